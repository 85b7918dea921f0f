/* The engine's own steps. Values are structs of raw bits, so that they take any type of their size. */

#define COPY(bytes, T) \
    kernel void copy##bytes(global const void *from, global void *to) { \
        ((global T *)to)[get_global_id(0)] = ((global const T *)from)[get_global_id(0)]; \
    }

#define FILL(bytes, T) \
    typedef struct { T bits; } value##bytes; \
    kernel void fill##bytes(global void *to, value##bytes value) { ((global T *)to)[get_global_id(0)] = value.bits; }

COPY(1, uchar)
COPY(2, ushort)
COPY(4, uint)
COPY(8, uint2)
COPY(16, uint4)

FILL(1, uchar)
FILL(2, ushort)
FILL(4, uint)
FILL(8, uint2)

kernel void empty(void) {}
