#pragma OPENCL EXTENSION cl_khr_3d_image_writes : enable

constant sampler_t edges = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;

int4 voxel(void) { return (int4)(get_global_id(0), get_global_id(1), get_global_id(2), 0); }

float4 smoothed(read_only image3d_t from, int4 at) {
    const int4 x = (int4)(1, 0, 0, 0), y = (int4)(0, 1, 0, 0), z = (int4)(0, 0, 1, 0);
    return 0.125f * (2 * read_imagef(from, edges, at)
        + read_imagef(from, edges, at - x) + read_imagef(from, edges, at + x)
        + read_imagef(from, edges, at - y) + read_imagef(from, edges, at + y)
        + read_imagef(from, edges, at - z) + read_imagef(from, edges, at + z));
}

kernel void smooth(read_only image3d_t from, write_only image3d_t to) {
    write_imagef(to, voxel(), smoothed(from, voxel()));
}

kernel void brighten(read_only image3d_t from, write_only image3d_t to, float gain) {
    write_imagef(to, voxel(), read_imagef(from, edges, voxel()) * gain);
}

kernel void clip(read_only image3d_t from, write_only image3d_t to, float limit) {
    write_imagef(to, voxel(), clamp(read_imagef(from, edges, voxel()), -limit, limit));
}

/* What one would write by hand, for the benchmark to compare with. */
kernel void all_in_one(read_only image3d_t from, write_only image3d_t to, float gain, float limit) {
    write_imagef(to, voxel(), clamp(smoothed(from, voxel()) * gain, -limit, limit));
}
