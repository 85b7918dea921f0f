// The dependent steps of benches/chain.rs as CUDA graphs: plain, and with programmatic dependent launch.
//
//     nvcc -O3 -arch=native chain.cu -o chain && ./chain 500 4096 256x256
//
// The arguments are the steps, then the sizes of chains and of plates. For each it prints "plain_us dependent_us"; the second
// is nan on a GPU before compute capability 9.

#include <cmath>
#include <cstring>
#include <numeric>

#include "timing.cuh"

struct Chain {
    using Value = unsigned;
    static dim3 range(unsigned size) { return {size}; }
    static dim3 block() { return {256}; }
    __host__ __device__ static Value next(const Value *x, int i, int, int n, unsigned step) {
        return x[(i + 12352) & (n - 1)] * 3 + x[n - 1 - i] + step;
    }
};

struct Plate {
    using Value = float;
    static dim3 range(unsigned size) { return {size, size}; }
    static dim3 block() { return {32, 8}; }
    __host__ __device__ static Value next(const Value *u, int x, int y, int n, unsigned) {
        return 0.25f * (u[y * n + max(x - 1, 0)] + u[y * n + min(x + 1, n - 1)] + u[max(y - 1, 0) * n + x] + u[min(y + 1, n - 1) * n + x]);
    }
};

template <class Work, bool STARTS_EARLY>
__global__ void advance(const typename Work::Value *from, typename Work::Value *to, unsigned step) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y, n = gridDim.x * blockDim.x;
#if __CUDA_ARCH__ >= 900
    if (STARTS_EARLY) {
        cudaTriggerProgrammaticLaunchCompletion();
        cudaGridDependencySynchronize();
    }
#endif
    to[y * n + x] = Work::next(from, x, y, n, step);
}

template <class Work, class Value>
cudaGraphExec_t capture(Value *const buffers[2], unsigned size, unsigned steps, bool starts_early, cudaStream_t stream) {
    cudaLaunchAttribute attribute = {};
    attribute.id = cudaLaunchAttributeProgrammaticStreamSerialization;
    attribute.val.programmaticStreamSerializationAllowed = 1;
    const dim3 range = Work::range(size), block = Work::block();
    cudaLaunchConfig_t launch = {dim3(range.x / block.x, range.y / block.y), block, 0, stream, &attribute, starts_early};
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    for (unsigned step = 0; step < steps; step++) {
        const Value *from = buffers[step % 2];
        const auto kernel = starts_early ? advance<Work, true> : advance<Work, false>;
        CHECK(cudaLaunchKernelEx(&launch, kernel, from, buffers[1 - step % 2], step));
    }
    cudaGraph_t graph;
    cudaGraphExec_t instance;
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphInstantiateWithFlags(&instance, graph, 0));
    CHECK(cudaGraphDestroy(graph));
    return instance;
}

// Checks one run against the host first.
template <class Work, class Value>
double time_us(unsigned size, const std::vector<Value> &start, const std::vector<Value> &expected, unsigned steps, bool starts_early,
               cudaStream_t stream) {
    const size_t bytes = start.size() * sizeof(Value);
    Value *buffers[2];
    for (Value *&buffer : buffers) CHECK(cudaMalloc(&buffer, bytes));
    CHECK(cudaMemcpyAsync(buffers[0], start.data(), bytes, cudaMemcpyHostToDevice, stream));
    cudaGraphExec_t graph = capture<Work>(buffers, size, steps, starts_early, stream);
    run_us(graph, stream);
    std::vector<Value> found(start.size());
    CHECK(cudaMemcpy(found.data(), buffers[steps % 2], bytes, cudaMemcpyDeviceToHost));
    if (found != expected) {
        std::fprintf(stderr, "the result for %zu items is wrong\n", start.size());
        std::exit(1);
    }
    const double us = median_us(graph, stream);
    CHECK(cudaGraphExecDestroy(graph));
    for (Value *buffer : buffers) CHECK(cudaFree(buffer));
    return us;
}

template <class Work> void print_times(unsigned size, unsigned steps, cudaStream_t stream) {
    int major;
    CHECK(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, 0));
    if (size < Work::block().x || (size & (size - 1))) {
        std::fprintf(stderr, "%u is no power of two from %u up\n", size, Work::block().x);
        std::exit(2);
    }
    const dim3 range = Work::range(size);
    std::vector<typename Work::Value> start(range.x * range.y), next(start.size());
    std::iota(start.begin(), start.end(), 0);
    auto expected = start;
    for (unsigned step = 0; step < steps; step++, expected.swap(next))
        for (unsigned y = 0; y < range.y; y++)
            for (unsigned x = 0; x < range.x; x++) next[y * size + x] = Work::next(expected.data(), x, y, size, step);
    const double plain_us = time_us<Work>(size, start, expected, steps, false, stream);
    std::printf("%.3f %.3f\n", plain_us, major >= 9 ? time_us<Work>(size, start, expected, steps, true, stream) : NAN);
}

int main(int count, char **arguments) {
    cudaStream_t stream = spinning_stream();
    for (int at = 2; at < count; at++) {
        const auto print = std::strchr(arguments[at], 'x') ? print_times<Plate> : print_times<Chain>;
        print(std::atoi(arguments[at]), std::atoi(arguments[1]), stream);
    }
}
