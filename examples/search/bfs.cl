// Breadth-first search, a level at a time. Each node has `degree` edges, and a depth of -1 until it is reached.

// An edge is a random number, which leads to a node at most `reach` places away on a ring.
int target_of(int node, int edge, int reach, int nodes) {
    return (node + nodes - reach + edge % (2 * reach + 1)) % nodes;
}

kernel void mark(global const int *edges, int degree, int reach, global const int *depths, int level,
                 global int *is_marked) {
    int node = get_global_id(0);
    if (depths[node] != level) return;
    for (int k = 0; k < degree; k++)
        atomic_or(&is_marked[target_of(node, edges[node * degree + k], reach, get_global_size(0))], 1);
}

kernel void descend(global int *level, global int *has_grown) {
    *level += 1;
    *has_grown = 0;
}

kernel void visit(global const int *is_marked, global int *depths, int level, global int *has_grown) {
    int node = get_global_id(0);
    if (is_marked[node] && depths[node] < 0) {
        depths[node] = level;
        atomic_or(has_grown, 1);
    }
}
