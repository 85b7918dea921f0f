// Counts the values of `length` bytes. Each group writes 256 counts of its own share, so one group counts them all.
kernel void histogram(global const uchar *bytes, uint length, global uint *counts) {
    local uint bins[256];
    uint item = get_local_id(0), items = get_local_size(0);
    for (uint bin = item; bin < 256; bin += items) bins[bin] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (size_t i = get_global_id(0); i < length; i += get_global_size(0)) atomic_inc(&bins[bytes[i]]);
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint bin = item; bin < 256; bin += items) counts[get_group_id(0) * 256 + bin] = bins[bin];
}
