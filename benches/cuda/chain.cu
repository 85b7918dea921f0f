// The chain of benches/chain.rs as a CUDA graph: plain, and with programmatic dependent launch.
//
//     nvcc -O3 -arch=native chain.cu -o chain && ./chain 500 4096 65536
//
// The arguments are the steps, then sizes. For each size it prints "plain_us dependent_us"; the second is nan on a GPU
// before compute capability 9.

#include <cmath>
#include <numeric>

#include "timing.cuh"

constexpr unsigned BLOCK = 256;

__host__ __device__ inline unsigned stirred(const unsigned *x, unsigned i, unsigned n, unsigned step) {
    return x[(i + 12352) & (n - 1)] * 3 + x[n - 1 - i] + step;
}

template <bool STARTS_EARLY> __global__ void stir(const unsigned *x, unsigned *y, unsigned step) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x, n = gridDim.x * blockDim.x;
#if __CUDA_ARCH__ >= 900
    if (STARTS_EARLY) {
        cudaTriggerProgrammaticLaunchCompletion();
        cudaGridDependencySynchronize();
    }
#endif
    y[i] = stirred(x, i, n, step);
}

cudaGraphExec_t capture(unsigned *const buffers[2], unsigned items, unsigned steps, bool starts_early, cudaStream_t stream) {
    cudaLaunchAttribute attribute = {};
    attribute.id = cudaLaunchAttributeProgrammaticStreamSerialization;
    attribute.val.programmaticStreamSerializationAllowed = 1;
    cudaLaunchConfig_t launch = {dim3(items / BLOCK), dim3(BLOCK), 0, stream, &attribute, starts_early};
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    for (unsigned step = 0; step < steps; step++) {
        const unsigned *from = buffers[step % 2];
        CHECK(cudaLaunchKernelEx(&launch, starts_early ? stir<true> : stir<false>, from, buffers[1 - step % 2], step));
    }
    cudaGraph_t graph;
    cudaGraphExec_t instance;
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphInstantiateWithFlags(&instance, graph, 0));
    CHECK(cudaGraphDestroy(graph));
    return instance;
}

// Checks one run against the host first.
double time_us(const std::vector<unsigned> &start, const std::vector<unsigned> &expected, unsigned steps, bool starts_early,
               cudaStream_t stream) {
    const size_t bytes = start.size() * sizeof(unsigned);
    unsigned *buffers[2];
    for (unsigned *&buffer : buffers) CHECK(cudaMalloc(&buffer, bytes));
    CHECK(cudaMemcpyAsync(buffers[0], start.data(), bytes, cudaMemcpyHostToDevice, stream));
    cudaGraphExec_t graph = capture(buffers, start.size(), steps, starts_early, stream);
    run_us(graph, stream);
    std::vector<unsigned> found(start.size());
    CHECK(cudaMemcpy(found.data(), buffers[steps % 2], bytes, cudaMemcpyDeviceToHost));
    if (found != expected) {
        std::fprintf(stderr, "the chain of %zu items is wrong\n", start.size());
        std::exit(1);
    }
    const double us = median_us(graph, stream);
    CHECK(cudaGraphExecDestroy(graph));
    for (unsigned *buffer : buffers) CHECK(cudaFree(buffer));
    return us;
}

int main(int count, char **arguments) {
    cudaStream_t stream = spinning_stream();
    int major;
    CHECK(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, 0));
    for (int at = 2; at < count; at++) {
        const unsigned steps = std::atoi(arguments[1]), items = std::atoi(arguments[at]);
        if (items < BLOCK || (items & (items - 1))) {
            std::fprintf(stderr, "`%s` is no power of two from %u up\n", arguments[at], BLOCK);
            return 2;
        }
        std::vector<unsigned> start(items), next(items);
        std::iota(start.begin(), start.end(), 0);
        std::vector<unsigned> expected = start;
        for (unsigned step = 0; step < steps; step++, expected.swap(next))
            for (unsigned i = 0; i < items; i++) next[i] = stirred(expected.data(), i, items, step);
        const double plain_us = time_us(start, expected, steps, false, stream);
        std::printf("%.3f %.3f\n", plain_us, major >= 9 ? time_us(start, expected, steps, true, stream) : NAN);
    }
}
