#line 1 "<defines>"
#define OFFSET 1


#line 1 "/tmp/st/k.cl"
typedef struct { int add; short times; } Rule;

kernel void apply(global const int *from, global int *to, Rule rule, int2 pair) {
    to[get_global_id(0)] = from[get_global_id(0)] * rule.times + rule.add + pair.y + OFFSET;
}

kernel void sum(global const int *values, local int *parts, global int *total, int weight) {
    parts[get_local_id(0)] = values[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) == 0) atomic_add(total, weight * (parts[0] + parts[7]));
}

kernel void judge(global const int *total, global int *done) { *done = *total > 5000; }

kernel void look_up(read_only image2d_t table, sampler_t sampler, global float *pool, int at, constant float *by) {
    pool[at + get_global_id(0)] = read_imageui(table, sampler, (int2)(get_global_id(0), 1)).x * *by;
}


