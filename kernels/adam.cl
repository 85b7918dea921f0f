// One step of the Adam optimiser. One item a weight.
//
// The caller corrects the bias, once for all items: at step t, counted from 1,
// `rate` is the learning rate times sqrt(1 - beta2^t) / (1 - beta1^t).
kernel void adam(global float *weights, global const float *gradients, global float *means, global float *squares,
                 float rate, float beta1, float beta2, float epsilon) {
    size_t i = get_global_id(0);
    float gradient = gradients[i];
    // With fma written out, the compiler has no contraction to choose, and every build gives the same bits.
    float mean = fma(beta1, means[i], (1.0f - beta1) * gradient);
    float square = fma(beta2, squares[i], (1.0f - beta2) * gradient * gradient);
    means[i] = mean;
    squares[i] = square;
    weights[i] = fma(-rate, mean / (sqrt(square) + epsilon), weights[i]);
}
