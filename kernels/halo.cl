// Copies between a box of a 3-D grid, x fastest, and a dense message. The range is the box's size.

#ifndef T
#define T float
#endif

size_t in_grid(int width, int height, int3 corner) {
    return ((corner.z + get_global_id(2)) * height + corner.y + get_global_id(1)) * width + corner.x + get_global_id(0);
}

size_t in_message(void) {
    return (get_global_id(2) * get_global_size(1) + get_global_id(1)) * get_global_size(0) + get_global_id(0);
}

kernel void pack(global const T *grid, int width, int height, int3 corner, global T *message) {
    message[in_message()] = grid[in_grid(width, height, corner)];
}

// Give `grid` shared access where the boxes do not overlap, so that they are unpacked together.
kernel void unpack(global T *grid, int width, int height, int3 corner, global const T *message) {
    grid[in_grid(width, height, corner)] = message[in_message()];
}
