/* Each kernel makes n elements of `out` from `to` on, out of n elements of `in` from `from` on. */
#define STEP(name) kernel void name(global const uint *in, global uint *out, uint n, int from, int to, uint k)
#define MIX(value) ((value) * 31 + k)

void put(global uint *at, uint value) { *at = value; }
size_t cell(void) { return get_global_id(1) * get_global_size(0) + get_global_id(0); }

/* One element an item. */
STEP(guarded) {
    int i = get_global_id(0);
    if (i < n) out[to + i] = MIX(in[from + i]);
}
STEP(returning) {
    size_t i = get_global_id(0);
    if (i >= n) return;
    in += from;
    put(out + to + i, MIX(in[i]) ^ 5);
}
STEP(grouped) {
    uint i = get_group_id(0) * get_local_size(0) + get_local_id(0);
    if (i < n) (out + to)[i] = MIX(*(in + from + i)) + get_local_id(0);
}
STEP(by_bytes) {
    uint i = get_global_id(0);
    global const uint *first = (global const uint *)((global const char *)in + 4 * from);
    if (n > i) out[to + i] = MIX(first[i] >> 1);
}
STEP(adding) {
    int i = get_global_id(0);
    if (i < n) out[to + i] += MIX(in[from + i]);
}
/* Each of these may leave an element as it was. */
STEP(in_some_rounds) {
    int i = get_global_id(0);
    if (i >= n) return;
    uint value = in[from + i];
    for (uint round = 0; round < (value >> 9) % 3; round++) out[to + i] = MIX(value) + round;
}
STEP(in_some_cases) {
    int i = get_global_id(0);
    if (i >= n) return;
    uint value = in[from + i];
    switch ((value >> 9) % 3) {
        case 0: return;
        case 1: value++;
    }
    out[to + i] = MIX(value);
}
STEP(neighbour) {
    int i = get_global_id(0);
    if (i + 1 < n) out[to + i] = MIX(in[from + i + 1]);
    else if (i < n) out[to + i] = k;
}
STEP(reversed) {
    int i = get_global_id(0);
    if (i < n) out[to + i] = MIX(in[from + n - 1 - i]);
}
STEP(scattered) {
    int i = get_global_id(0);
    if (i < n) out[to + n - 1 - i] = MIX(in[from + i]);
}
STEP(narrow) {
    int i = get_global_id(0);
    if (i < n) out[to + i] = MIX(((global const ushort *)(in + from))[i]);
}
STEP(wrapping) {
    uint i = get_global_id(0);
    uchar low = i;
    if (i < n) out[to + i] = MIX(in[from + low]);
}
STEP(counting) {
    int i = get_global_id(0);
    if (i < n) atomic_add(out + to + i / 2, MIX(in[from + i]));
}

/* One element an item of a 2-D range, which has n. */
STEP(rows) { out[to + cell()] = MIX(in[from + cell()]); }
STEP(rows_by_hand) {
    int x = get_global_id(0), y = get_global_id(1), width = get_global_size(0);
    out[to + y * width + x] = MIX(in[mad24(y, width, x) + from]) + x;
}
STEP(transposed) { out[to + cell()] = MIX(in[from + get_global_id(0) * get_global_size(1) + get_global_id(1)]); }

/* Four elements an item. */
STEP(channels) {
    int i = get_global_id(0);
    if (4 * i >= n) return;
    uint red = in[from + 4 * i], green = in[from + 4 * i + 1], blue = in[from + 4 * i + 2], alpha = in[from + 4 * i + 3];
    global uint *pixel = out + to + 4 * i;
    *pixel++ = MIX(blue);
    *pixel++ = red + green;
    pixel[0] = alpha;
    pixel[1] = green;
}
STEP(vectors) {
    int i = get_global_id(0);
    if (i < n / 4) ((global uint4 *)(out + to))[i] = MIX(((global const uint4 *)(in + from))[i].wzxy);
}
STEP(loading) {
    int i = get_global_id(0);
    if (i < n / 4) vstore4(MIX(vload4(i, in + from).yxwz), i, out + to);
}
STEP(halved) {
    int i = get_global_id(0);
    if (i < n / 4) vstore4(MIX(vload2(i, in + from).xyxy), i, out + to);
}

/* Fewer items than elements. */
STEP(striding) {
    for (size_t i = get_global_id(0); i < n; i += get_global_size(0)) out[to + i] = MIX(in[from + i]);
}
STEP(striding_by_groups) {
    int all = get_num_groups(0) * get_local_size(0), i;
    for (i = get_group_id(0) * get_local_size(0) + get_local_id(0); i < n; i += all) {
        out[to + i] = MIX(in[from + i]) ^ i;
    }
}
STEP(striding_back) {
    for (int i = get_global_id(0); i < n; i += get_global_size(0)) out[to + i] = MIX(in[from + n - 1 - i]);
}
