// Conjugate gradients on a matrix in compressed rows. Every kernel that sums runs in groups of GROUP.
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#pragma OPENCL FP_CONTRACT OFF

// The five-point Laplacian of a square grid, with `shift` added to its diagonal. A row has five entries, some of them 0.
kernel void laplacian(global int *starts, global int *columns, global double *values, int n, double shift) {
    int row = get_global_id(0), side = (int)sqrt((double)n);
    int neighbours[5] = {row - side, row % side ? row - 1 : -1, row, (row + 1) % side ? row + 1 : -1, row + side};
    for (int k = 0; k < 5; k++) {
        bool exists = neighbours[k] >= 0 && neighbours[k] < n;
        columns[5 * row + k] = exists ? neighbours[k] : row;
        values[5 * row + k] = k == 2 ? 4 + shift : exists ? -1 : 0;
    }
    starts[row + 1] = 5 * (row + 1);
}

kernel void multiply(global const int *starts, global const int *columns, global const double *values,
                     global const double *p, global double *q) {
    int row = get_global_id(0);
    double sum = 0;
    for (int at = starts[row]; at < starts[row + 1]; at++) sum += values[at] * p[columns[at]];
    q[row] = sum;
}

double group_sum(local double *sums, double own) {
    int item = get_local_id(0);
    sums[item] = own;
    for (int reach = GROUP / 2; reach > 0; reach /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (item < reach) sums[item] += sums[item + reach];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    return sums[0];
}

// Leaves a part of the product for each group.
kernel void dot_parts(global const double *a, global const double *b, global double *parts, int n) {
    local double sums[GROUP];
    int i = get_global_id(0);
    double part = group_sum(sums, i < n ? a[i] * b[i] : 0);
    if (get_local_id(0) == 0) parts[get_group_id(0)] = part;
}

double sum_of_parts(local double *sums, global const double *parts, int count) {
    double own = 0;
    for (int at = get_local_id(0); at < count; at += GROUP) own += parts[at];
    return group_sum(sums, own);
}

// The elements of a system's `scalars`. RESIDUAL and GOAL are squared norms.
enum { RESIDUAL, GOAL, ALPHA, BETA };

kernel void begin(global const double *parts, int count, global double *scalars, double tolerance) {
    local double sums[GROUP];
    double residual = sum_of_parts(sums, parts, count);
    if (get_local_id(0) == 0) scalars[RESIDUAL] = residual, scalars[GOAL] = tolerance * tolerance * residual;
}

kernel void step_length(global const double *parts, int count, global double *scalars) {
    local double sums[GROUP];
    double curvature = sum_of_parts(sums, parts, count);
    if (get_local_id(0) == 0) scalars[ALPHA] = scalars[RESIDUAL] / curvature;
}

kernel void advance(global double *x, global double *r, global const double *p, global const double *q,
                    global const double *scalars) {
    int i = get_global_id(0);
    x[i] += scalars[ALPHA] * p[i];
    r[i] -= scalars[ALPHA] * q[i];
}

kernel void judge(global const double *parts, int count, global double *scalars, global int *done) {
    local double sums[GROUP];
    double residual = sum_of_parts(sums, parts, count);
    if (get_local_id(0) == 0) {
        scalars[BETA] = residual / scalars[RESIDUAL];
        scalars[RESIDUAL] = residual;
        *done = residual <= scalars[GOAL];
    }
}

kernel void turn(global double *p, global const double *r, global const double *scalars) {
    int i = get_global_id(0);
    p[i] = r[i] + scalars[BETA] * p[i];
}
