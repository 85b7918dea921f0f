#ifndef T
#define T float
#endif

kernel void axpy(global const T *x, global T *y, T a) { y[get_global_id(0)] += a * x[get_global_id(0)]; }

kernel void scale(global T *x, T factor) { x[get_global_id(0)] *= factor; }
