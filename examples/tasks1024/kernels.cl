// Eight one-line kernels, each too small to be worth a launch of its own.

kernel void scale(global const float *x, global float *y, float a) {
    size_t i = get_global_id(0);
    y[i] = a * x[i];
}

kernel void shift(global const float *x, global float *y, float a) {
    size_t i = get_global_id(0);
    y[i] = x[i] + a;
}

kernel void axpy(global const float *x, global float *y, float a) {
    size_t i = get_global_id(0);
    y[i] = fma(a, x[i], y[i]);
}

kernel void square(global const float *x, global float *y, float a) {
    size_t i = get_global_id(0);
    y[i] = a * x[i] * x[i];
}

kernel void relu(global const float *x, global float *y, float a) {
    size_t i = get_global_id(0);
    y[i] = fmax(x[i] - a, 0.0f);
}

kernel void limit(global const float *x, global float *y, float a) {
    size_t i = get_global_id(0);
    y[i] = clamp(x[i], -a, a);
}

kernel void distance_to(global const float *x, global float *y, float a) {
    size_t i = get_global_id(0);
    y[i] = fabs(x[i] - a);
}

kernel void root(global const float *x, global float *y, float a) {
    size_t i = get_global_id(0);
    y[i] = sqrt(fabs(x[i]) + a);
}
