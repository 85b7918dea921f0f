// The filters of volume.cl, over every channel of 3-D images. The range is the image's size.

#pragma OPENCL EXTENSION cl_khr_3d_image_writes : enable

constant sampler_t repeat_edges = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;

int4 own_voxel(void) {
    return (int4)((int)get_global_id(0), (int)get_global_id(1), (int)get_global_id(2), 0);
}

float4 neighbour(read_only image3d_t volume, int dx, int dy, int dz) {
    return read_imagef(volume, repeat_edges, own_voxel() + (int4)(dx, dy, dz, 0));
}

// The mean of each 3 x 3 x 3 neighbourhood.
kernel void blur(read_only image3d_t from, write_only image3d_t to) {
    float4 sum = 0.0f;
    for (int dz = -1; dz <= 1; dz++)
        for (int dy = -1; dy <= 1; dy++)
            for (int dx = -1; dx <= 1; dx++) sum += neighbour(from, dx, dy, dz);
    write_imagef(to, own_voxel(), sum * (1.0f / 27.0f));
}

// The 7-point Laplacian.
kernel void laplacian(read_only image3d_t from, write_only image3d_t to) {
    float4 faces = neighbour(from, -1, 0, 0) + neighbour(from, 1, 0, 0) + neighbour(from, 0, -1, 0)
                 + neighbour(from, 0, 1, 0) + neighbour(from, 0, 0, -1) + neighbour(from, 0, 0, 1);
    write_imagef(to, own_voxel(), fma((float4)(-6.0f), neighbour(from, 0, 0, 0), faces));
}
