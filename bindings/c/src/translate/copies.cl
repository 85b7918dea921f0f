/* The driver's commands that the engine's own fill and copy do not cover. Pitches count elements. */

#define COPY_RECT(name, T) \
    kernel void name(global const void *from, global void *to, \
                     ulong from_row, ulong from_slice, ulong to_row, ulong to_slice) { \
        size_t x = get_global_id(0), y = get_global_id(1), z = get_global_id(2); \
        ((global T *)to)[x + y * to_row + z * to_slice] = ((global const T *)from)[x + y * from_row + z * from_slice]; \
    }

COPY_RECT(copy_rect1, uchar)
COPY_RECT(copy_rect4, uint)

kernel void fill_pattern(global void *to, global const void *pattern, uint words) {
    ((global uint *)to)[get_global_id(0)] = ((global const uint *)pattern)[get_global_id(0) % words];
}
