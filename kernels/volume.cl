// Neighbourhood filters over volumes of floats in buffers, x fastest. The range is the volume's size, and edges repeat.

float neighbour(global const float *volume, int dx, int dy, int dz) {
    int width = get_global_size(0), height = get_global_size(1), depth = get_global_size(2);
    int x = clamp((int)get_global_id(0) + dx, 0, width - 1);
    int y = clamp((int)get_global_id(1) + dy, 0, height - 1);
    int z = clamp((int)get_global_id(2) + dz, 0, depth - 1);
    return volume[(z * height + y) * width + x];
}

size_t own_voxel(void) {
    return (get_global_id(2) * get_global_size(1) + get_global_id(1)) * get_global_size(0) + get_global_id(0);
}

// The mean of each 3 x 3 x 3 neighbourhood.
kernel void blur(global const float *from, global float *to) {
    float sum = 0.0f;
    for (int dz = -1; dz <= 1; dz++)
        for (int dy = -1; dy <= 1; dy++)
            for (int dx = -1; dx <= 1; dx++) sum += neighbour(from, dx, dy, dz);
    to[own_voxel()] = sum * (1.0f / 27.0f);
}

// The 7-point Laplacian.
kernel void laplacian(global const float *from, global float *to) {
    float faces = neighbour(from, -1, 0, 0) + neighbour(from, 1, 0, 0) + neighbour(from, 0, -1, 0)
                + neighbour(from, 0, 1, 0) + neighbour(from, 0, 0, -1) + neighbour(from, 0, 0, 1);
    to[own_voxel()] = fma(-6.0f, neighbour(from, 0, 0, 0), faces);
}
