// What the CUDA peers share: checked calls, and the time of a graph from its launch to the end of the wait.

#pragma once

#include <cuda_runtime.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <vector>

#define CHECK(call)                                                            \
    do {                                                                       \
        cudaError_t status = (call);                                           \
        if (status != cudaSuccess) {                                           \
            std::fprintf(stderr, "%s: %s\n", #call, cudaGetErrorString(status)); \
            std::exit(1);                                                      \
        }                                                                      \
    } while (0)

cudaStream_t spinning_stream() {
    cudaStream_t stream;
    CHECK(cudaSetDeviceFlags(cudaDeviceScheduleSpin));
    CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    return stream;
}

double run_us(cudaGraphExec_t graph, cudaStream_t stream) {
    auto start = std::chrono::steady_clock::now();
    CHECK(cudaGraphLaunch(graph, stream));
    CHECK(cudaStreamSynchronize(stream));
    return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count();
}

double median_us(cudaGraphExec_t graph, cudaStream_t stream) {
    for (double warm_us = 0; warm_us < 20e3;) warm_us += run_us(graph, stream);
    std::vector<double> samples;
    for (double total_us = 0; samples.size() < 15 || total_us < 100e3; total_us += samples.back())
        samples.push_back(run_us(graph, stream));
    std::sort(samples.begin(), samples.end());
    return samples[samples.size() / 2];
}
