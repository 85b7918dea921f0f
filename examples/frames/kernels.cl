// Stretches a 16-bit frame to the range 0 to 1, and counts its values in bins.

// One item a row: the row's least and greatest value.
kernel void row_ranges(global const ushort *frame, global ushort2 *ranges, uint width) {
    size_t row = get_global_id(0);
    ushort low = USHRT_MAX, high = 0;
    for (uint column = 0; column < width; column++) {
        low = min(low, frame[row * width + column]);
        high = max(high, frame[row * width + column]);
    }
    ranges[row] = (ushort2)(low, high);
}

// One item: the range of all rows.
kernel void frame_range(global const ushort2 *ranges, global ushort2 *range, uint height) {
    ushort2 all_rows = ranges[0];
    for (uint row = 1; row < height; row++)
        all_rows = (ushort2)(min(all_rows.x, ranges[row].x), max(all_rows.y, ranges[row].y));
    *range = all_rows;
}

kernel void normalise(global const ushort *frame, global const ushort2 *range, global float *normalised) {
    size_t i = get_global_id(1) * get_global_size(0) + get_global_id(0);
    normalised[i] = (float)(frame[i] - range->x) / (float)max(range->y - range->x, 1);
}

// The bin comes from the integers, so it does not depend on how a device rounds a division.
kernel void histogram(global const ushort *frame, global const ushort2 *range, global uint *bins, uint bin_count, uint len) {
    size_t i = get_global_id(0);
    if (i < len)
        atomic_inc(&bins[(frame[i] - range->x) * bin_count / (range->y - range->x + 1)]);
}
