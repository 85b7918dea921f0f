// One explicit step for the inner cells of a square plate. It raises `residual` to the largest change of any cell.
kernel void diffuse(global const float *current, global float *next, global float *residual, float rate) {
    local uint largest;
    int x = get_global_id(0), y = get_global_id(1), side = get_global_size(0), at = y * side + x;
    bool is_first = get_local_id(0) == 0 && get_local_id(1) == 0;
    if (is_first) largest = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (x > 0 && y > 0 && x < side - 1 && y < side - 1) {
        float own = current[at], around = current[at - 1] + current[at + 1] + current[at - side] + current[at + side];
        float value = fma(rate, fma(-4.0f, own, around), own);
        next[at] = value;
        // Floats that are not negative are in the order of their bits.
        atomic_max(&largest, as_uint(fabs(value - own)));
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (is_first) atomic_max((global uint *)residual, largest);
}
