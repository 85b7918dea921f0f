// The kernels of benches/support/suite.rs, written as for one launch each.

#pragma OPENCL FP_CONTRACT OFF

kernel void product(global const float *a, global const float *b, global float *c, int n) {
    int x = get_global_id(0), y = get_global_id(1);
    float sum = 0;
    for (int k = 0; k < n; k++) sum += a[y * n + k] * b[k * n + x];
    c[y * n + x] = sum / n;
}

kernel void tiled_product(global const float *a, global const float *b, global float *c, int n) {
    local float rows[16][16], columns[16][16];
    int u = get_local_id(0), v = get_local_id(1), x = get_global_id(0), y = get_global_id(1);
    float sum = 0;
    for (int start = 0; start < n; start += 16) {
        rows[v][u] = a[y * n + start + u];
        columns[v][u] = b[(start + v) * n + x];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; k < 16; k++) sum += rows[v][k] * columns[k][u];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    c[y * n + x] = sum / (1 + fabs(sum));
}

kernel void sparse_product(global const int *starts, global const int *columns, global const float *values,
                           global const float *x, global float *y) {
    int row = get_global_id(0);
    float sum = 0;
    for (int at = starts[row]; at < starts[row + 1]; at++) sum += values[at] * x[columns[at]];
    y[row] = sum / (1 + fabs(sum)) + 0.1f;
}

kernel void transpose(global const float *from, global float *to, int n) {
    int x = get_global_id(0), y = get_global_id(1);
    to[y * n + x] = from[x * n + y];
}

kernel void tiled_transpose(global const float *from, global float *to, int n) {
    local float tile[16][17];
    int u = get_local_id(0), v = get_local_id(1), left = get_group_id(0) * 16, top = get_group_id(1) * 16;
    tile[v][u] = from[(top + v) * n + left + u];
    barrier(CLK_LOCAL_MEM_FENCE);
    to[(left + v) * n + top + u] = tile[u][v];
}

float4 pull(float4 own, float4 other) {
    float4 d = other - own;
    float inverse = 1 / sqrt(d.x * d.x + d.y * d.y + d.z * d.z + 0.01f);
    return d * (inverse * inverse * inverse);
}

kernel void attract(global const float4 *places, global float4 *speeds, int n) {
    float4 own = places[get_global_id(0)], sum = 0;
    for (int other = 0; other < n; other++) sum += pull(own, places[other]);
    speeds[get_global_id(0)] += sum / n;
}

kernel void tiled_attract(global const float4 *places, global float4 *speeds, int n) {
    local float4 tile[256];
    float4 own = places[get_global_id(0)], sum = 0;
    for (int start = 0; start < n; start += 256) {
        tile[get_local_id(0)] = places[start + get_local_id(0)];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int other = 0; other < 256; other++) sum += pull(own, tile[other]);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    speeds[get_global_id(0)] += sum / n;
}

kernel void axpy(global const float *x, global float *y, float a) { y[get_global_id(0)] += a * x[get_global_id(0)]; }

kernel void scan_groups(global uint *data, global uint *totals) {
    local uint sums[256];
    uint lane = get_local_id(0);
    sums[lane] = data[get_global_id(0)];
    for (uint step = 1; step < 256; step *= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        uint before = lane >= step ? sums[lane - step] : 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        sums[lane] += before;
    }
    data[get_global_id(0)] = sums[lane];
    if (lane == 255) totals[get_group_id(0)] = sums[lane];
}

kernel void add_totals(global uint *data, global const uint *totals) {
    if (get_group_id(0) > 0) data[get_global_id(0)] += totals[get_group_id(0) - 1];
}

kernel void sort_step(global uint *keys, uint run, uint gap) {
    uint i = get_global_id(0), low = 2 * i - (i & (gap - 1)), a = keys[low], b = keys[low + gap];
    if ((a > b) == ((low & run) == 0)) {
        keys[low] = b;
        keys[low + gap] = a;
    }
}

kernel void histogram(global const uint *values, global uint *bins, uint n) {
    local uint own[256];
    own[get_local_id(0)] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint i = get_global_id(0); i < n; i += get_global_size(0)) atomic_inc(&own[values[i] >> 24]);
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_add(&bins[get_local_id(0)], own[get_local_id(0)]);
}

kernel void tiled_blur(global const float *from, global float *to, int n) {
    local float tile[18][18];
    int u = get_local_id(0), v = get_local_id(1), left = get_group_id(0) * 16 - 1, top = get_group_id(1) * 16 - 1;
    for (int at = v * 16 + u; at < 18 * 18; at += 256)
        tile[at / 18][at % 18] = from[clamp(top + at / 18, 0, n - 1) * n + clamp(left + at % 18, 0, n - 1)];
    barrier(CLK_LOCAL_MEM_FENCE);
    to[get_global_id(1) * n + get_global_id(0)] =
        0.2f * (tile[v + 1][u + 1] + tile[v][u + 1] + tile[v + 2][u + 1] + tile[v + 1][u] + tile[v + 1][u + 2]);
}

kernel void diffuse(global const float *from, global float *to, int n) {
    int x = get_global_id(0), y = get_global_id(1), z = get_global_id(2), i = (z * n + y) * n + x;
    if (min(min(x, y), z) == 0 || max(max(x, y), z) == n - 1) return;
    to[i] = (from[i - 1] + from[i + 1] + from[i - n] + from[i + n] + from[i - n * n] + from[i + n * n]) / 6;
}

kernel void mandelbrot(global uint *rounds, float left, float top, float pixel) {
    float2 c = (float2)(left + pixel * get_global_id(0), top + pixel * get_global_id(1)), z = 0;
    uint round = 0;
    for (; round < 500 && z.x * z.x + z.y * z.y < 4; round++) z = (float2)(z.x * z.x - z.y * z.y, 2 * z.x * z.y) + c;
    rounds[get_global_id(1) * get_global_size(0) + get_global_id(0)] = round;
}

kernel void collatz(global uint *steps, uint first) {
    uint count = 0;
    for (ulong n = first + get_global_id(0); n > 1; count++) n = n & 1 ? 3 * n + 1 : n / 2;
    steps[get_global_id(0)] = count;
}

// One group for each row.
kernel void layer(global const float *weights, global const float *x, global float *y, int n) {
    local float sums[64];
    int lane = get_local_id(0), row = get_group_id(0);
    float sum = 0;
    for (int column = lane; column < n; column += 64) sum += weights[row * n + column] * x[column];
    sums[lane] = sum;
    for (int gap = 32; gap > 0; gap /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (lane < gap) sums[lane] += sums[lane + gap];
    }
    if (lane == 0) y[row] = sums[0];
}

kernel void squash(global float *x) { x[get_global_id(0)] /= 1 + fabs(x[get_global_id(0)]); }
