/* Each result depends on the old one, so a wrong value stays wrong through all later runs. */
#define STEP(name) kernel void name(global const uint *x, global uint *y, uint salt)
#define LINE(name, at) \
    STEP(name) { \
        int i = get_global_id(0), n = get_global_size(0); \
        y[i] = y[i] * 31 + (x[at] ^ salt); \
    }

LINE(own, i)
LINE(mirror, n - 1 - i)

STEP(neighbours) {
    int i = get_global_id(0), n = get_global_size(0);
    y[i] = y[i] * 31 + x[max(i - 40, 0)] * 3 + x[min(i + 40, n - 1)] + salt;
}

STEP(overwrite) { y[get_global_id(0)] = x[get_global_id(0)] * salt; }

kernel void tile(global const uint *x, global uint *y, uint salt, local uint *near) {
    local uint total;
    uint lane = get_local_id(0);
    if (lane == 0) total = salt;
    near[lane] = x[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_add(&total, near[get_local_size(0) - 1 - lane] * lane);
    barrier(CLK_LOCAL_MEM_FENCE);
    y[get_global_id(0)] += total + get_group_id(0);
}

kernel void look_up(constant uint *table, global uint *y, uint salt) {
    uint i = get_global_id(1) * get_global_size(0) + get_global_id(0);
    y[i] += table[(i + salt) % 64] + get_local_id(1);
}

kernel void decide(global const uint *x, global uint *flag) { *flag = *x % 16 == 0; }

#ifdef __IMAGE_SUPPORT__
kernel void paint(global const uint *x, write_only image2d_t image) {
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    write_imageui(image, at, (uint4)(x[at.y * 8 + at.x]));
}

kernel void sample(read_only image2d_t image, sampler_t sampler, global uint *y) {
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    y[at.y * 8 + at.x] += read_imageui(image, sampler, at.yx - 1).z;
}
#endif
