// The stages of a Burrows-Wheeler compressor, for blocks that fit in local memory.

#ifndef MAX_BLOCK
#define MAX_BLOCK 1024
#endif

// `twice` holds the block twice over, so that no rotation wraps. Equal rotations keep their order.
bool comes_before(local const uchar *twice, uint length, uint a, uint b) {
    uint same = 0;
    while (same < length && twice[a + same] == twice[b + same]) same++;
    return same < length ? twice[a + same] < twice[b + same] : a < b;
}

// The starts of the block's rotations, in sorted order. One group of any size; `length` is at most MAX_BLOCK.
kernel void sort_rotations(global const uchar *block, uint length, global ushort *order) {
    local uchar twice[2 * MAX_BLOCK];
    local ushort starts[MAX_BLOCK];
    uint item = get_local_id(0), items = get_local_size(0);
    for (uint i = item; i < length; i += items) {
        twice[i] = twice[length + i] = block[i];
        starts[i] = i;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    // A bitonic network whose comparisons all point one way, so those past the end can be left out.
    for (uint sorted = 1; sorted < length; sorted *= 2) {
        for (uint stride = sorted; stride > 0; stride /= 2) {
            for (uint pair = item, low; (low = 2 * pair - (pair & (stride - 1))) < length; pair += items) {
                uint high = low ^ (stride == sorted ? 2 * stride - 1 : stride);
                if (high < length) {
                    ushort a = starts[low], b = starts[high];
                    if (comes_before(twice, length, b, a)) {
                        starts[low] = b;
                        starts[high] = a;
                    }
                }
            }
            barrier(CLK_LOCAL_MEM_FENCE);
        }
    }
    for (uint i = item; i < length; i += items) order[i] = starts[i];
}

// The last byte of each sorted rotation, and the row that holds the block itself. One item a byte.
kernel void last_column(global const uchar *block, global const ushort *order, global uchar *last, global uint *origin) {
    uint row = get_global_id(0), start = order[row];
    last[row] = block[(start == 0 ? get_global_size(0) : start) - 1];
    if (start == 0) *origin = row;
}

// Move-to-front coding, from a list that starts as 0 to 255. One item a byte: a byte's rank is the number of
// different bytes since it last came, joined by all smaller ones if it never did.
kernel void move_to_front(global const uchar *bytes, global uchar *ranks) {
    const long4 first_bits = (long4)(0, 64, 128, 192);
    int i = get_global_id(0), earlier = i - 1;
    uchar own = bytes[i];
    long4 ahead = 0;
    for (; earlier >= 0 && bytes[earlier] != own; earlier--) {
        long other = bytes[earlier];
        ahead |= (first_bits == (other & 192)) & (long)(1UL << (other & 63));
    }
    if (earlier < 0) {
        long word = own & 192;
        ahead |= (first_bits < word) | ((first_bits == word) & (long)((1UL << (own & 63)) - 1));
    }
    long4 counts = popcount(ahead);
    ranks[i] = counts.x + counts.y + counts.z + counts.w;
}
