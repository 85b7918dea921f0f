// The fastest peer: the work of examples/tasks1024 as a CUDA graph of 1, 8 or 32 parallel chains.
//
//     nvcc -O3 -arch=native --prec-sqrt=false independent.cu -o independent && ./independent 1024x1000 8x1048576
//
// For each TASKSxITEMS it prints "chains median_us" for the quickest graph, from launch to the end of the wait.

#include <cmath>

#include "timing.cuh"

constexpr int KERNELS = 8;
constexpr float SCALARS[KERNELS] = {2.5f, 1.5f, 0.75f, 3.0f, 0.25f, 0.5f, 0.125f, 1.0f};

// `kernel` is a constant on the device, so each kernel is one line and only axpy loads y.
__host__ __device__ inline float apply(int kernel, float x, const float *y, float a) {
    switch (kernel) {
    case 0: return a * x;
    case 1: return x + a;
    case 2: return fmaf(a, x, *y);
    case 3: return a * x * x;
    case 4: return fmaxf(x - a, 0.0f);
    case 5: return fminf(fmaxf(x, -a), a);
    case 6: return fabsf(x - a);
    default: return sqrtf(fabsf(x) + a);
    }
}

template <int KERNEL> __global__ void task(const float *x, float *y, float a, unsigned items) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < items) y[i] = apply(KERNEL, x[i], &y[i], a);
}

using Task = void (*)(const float *, float *, float, unsigned);
const Task TASKS[KERNELS] = {task<0>, task<1>, task<2>, task<3>, task<4>, task<5>, task<6>, task<7>};

// Each task has its own x and y, which start on multiples of 256 bytes as separate allocations would.
struct Work {
    size_t tasks, items, stride, bytes;
    std::vector<float> input;
    float *x = nullptr, *y = nullptr;

    Work(size_t tasks, size_t items)
        : tasks(tasks), items(items), stride((items + 63) / 64 * 64), bytes(tasks * stride * sizeof(float)),
          input(tasks * stride) {
        unsigned state = 1;
        for (float &value : input) {
            state = state * 1664525u + 1013904223u;
            value = (state >> 8) / 8388608.0f - 1.0f;
        }
        CHECK(cudaMalloc(&x, bytes));
        CHECK(cudaMalloc(&y, bytes));
        CHECK(cudaMemcpy(x, input.data(), bytes, cudaMemcpyHostToDevice));
        CHECK(cudaDeviceSynchronize());
    }

    Work(const Work &) = delete;

    ~Work() {
        cudaFree(x);
        cudaFree(y);
    }
};

cudaGraphExec_t instantiate(const Work &work, size_t chains) {
    cudaGraph_t graph;
    CHECK(cudaGraphCreate(&graph, 0));
    std::vector<cudaGraphNode_t> nodes(work.tasks);
    for (size_t index = 0; index < work.tasks; index++) {
        float *x = work.x + index * work.stride, *y = work.y + index * work.stride, a = SCALARS[index % KERNELS];
        unsigned items = work.items, block = std::min(256u, (items + 31) / 32 * 32);
        void *arguments[] = {&x, &y, &a, &items};
        cudaKernelNodeParams node = {};
        node.func = reinterpret_cast<void *>(TASKS[index % KERNELS]);
        node.gridDim = dim3((items + block - 1) / block);
        node.blockDim = dim3(block);
        node.kernelParams = arguments;
        const cudaGraphNode_t *previous = index >= chains ? &nodes[index - chains] : nullptr;
        CHECK(cudaGraphAddKernelNode(&nodes[index], graph, previous, previous ? 1 : 0, &node));
    }
    cudaGraphExec_t instance;
    CHECK(cudaGraphInstantiateWithFlags(&instance, graph, 0));
    CHECK(cudaGraphDestroy(graph));
    return instance;
}

void check_results(const Work &work, cudaGraphExec_t graph, cudaStream_t stream) {
    CHECK(cudaMemsetAsync(work.y, 0, work.bytes, stream));
    run_us(graph, stream);
    std::vector<float> found(work.items);
    const float zero = 0.0f;
    for (size_t index = 0; index < work.tasks; index++) {
        size_t first = index * work.stride;
        CHECK(cudaMemcpy(found.data(), work.y + first, work.items * sizeof(float), cudaMemcpyDeviceToHost));
        for (size_t i = 0; i < work.items; i++) {
            float expected = apply(index % KERNELS, work.input[first + i], &zero, SCALARS[index % KERNELS]);
            if (!(std::fabs(found[i] - expected) <= 2e-6f)) {
                std::fprintf(stderr, "task %zu has %g at %zu, not %g\n", index, found[i], i, expected);
                std::exit(1);
            }
        }
    }
}

int main(int count, char **shapes) {
    cudaStream_t stream = spinning_stream();
    for (int shape = 1; shape < count; shape++) {
        size_t tasks, items;
        if (std::sscanf(shapes[shape], "%zux%zu", &tasks, &items) != 2 || !tasks || !items || items >> 31) {
            std::fprintf(stderr, "`%s` is not TASKSxITEMS\n", shapes[shape]);
            return 2;
        }
        Work work(tasks, items);
        size_t best_chains = 0;
        double best_us = INFINITY;
        for (size_t chains : {1, 8, 32}) {
            cudaGraphExec_t graph = instantiate(work, chains);
            check_results(work, graph, stream);
            double us = median_us(graph, stream);
            if (us < best_us) {
                best_us = us;
                best_chains = std::min(chains, tasks);
            }
            CHECK(cudaGraphExecDestroy(graph));
            if (chains >= tasks) break;
        }
        std::printf("%zu %.3f\n", best_chains, best_us);
    }
}
