// Makes the OpenCL calls of a generated program. It orders commands by their events, so its results are always the
// same.

#ifndef HOST_HPP
#define HOST_HPP

#include "program.hpp"

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <list>
#include <map>
#include <thread>

#include <CL/cl.h>

#define MUST(call) must(call, #call)

inline void must(cl_int status, const char *call) {
    if (status != CL_SUCCESS) {
        (void)fprintf(stderr, "%s failed with %d\n", call, status);
        exit(1);
    }
}

constexpr const char *kernels = R"(
kernel void mix_in(global const uint *from, global uint *to, uint value) {
    to[get_global_id(0)] = 31 * to[get_global_id(0)] + from[get_global_id(0)] + value;
}
kernel void shift(global const uint *from, global uint *to, uint value) {
    to[get_global_id(0)] = from[(get_global_id(0) + value % 7) % get_global_size(0)] ^ value;
}
kernel void reverse(global const uint *from, global uint *to, uint value) {
    local uint tile[32];
    tile[get_local_id(0)] = from[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    to[get_global_id(0)] += tile[31 - get_local_id(0)] * (value | 1);
})";

class Host {
  public:
    Host(cl_context in, cl_device_id device, cl_program built, const Program &program) : context(in), code(built) {
        for (const bool is_out_of_order : program.queues) {
            const cl_command_queue_properties order = is_out_of_order ? CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE : 0;
            queues.push_back(clCreateCommandQueue(context, device, order, nullptr));
        }
        for (unsigned variable = 0; variable < variables; variable++) {
            buffers.push_back(
                {clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, bytes, data(variable), nullptr), nullptr, nullptr, {}});
        }
    }
    Host(const Host &) = delete;
    Host &operator=(const Host &) = delete;

    ~Host() {
        for (cl_command_queue queue : queues) MUST(clFinish(queue));
        for (const Buffer &buffer : buffers) release(buffer);
        for (const Use &use : uses) MUST(clReleaseEvent(use.event));
        for (cl_command_queue queue : queues) MUST(clReleaseCommandQueue(queue));
    }

    void run(const std::vector<Operation> &operations) {
        for (const Operation &operation : operations) {
            if (operation.is_on_worker) {
                std::thread([&] { run_one(operation); }).join();
            } else {
                run_one(operation);
            }
        }
    }

    using Enqueue = std::function<cl_int(cl_command_queue, cl_uint, const cl_event *, cl_event *)>;

    // Enqueues a command on the first queue that may touch every buffer, and that follows all that is in that queue.
    void run_as_one(const Enqueue &command) {
        std::vector<Buffer *> all;
        for (Buffer &buffer : buffers) all.push_back(&buffer);
        enqueue(0, all, command, true);
    }

    // Of all that the program has read, and of what its buffers hold now.
    uint64_t digest() {
        for (unsigned queue = 0; queue < queues.size(); queue++) finish(queue);
        for (unsigned variable = 0; variable < variables; variable++) run_one({Kind::Read, 0, variable, 0, 0, false});
        return hash;
    }

    std::vector<cl_command_queue> queues;

  private:
    static constexpr size_t bytes = words * sizeof(uint32_t);

    struct Use {
        cl_event event;
        unsigned queue;
    };

    struct Buffer {
        cl_mem memory;
        // Null until a command has used it.
        const Use *last;
        // The latest use that the host knows to have ended.
        const Use *ended;
        std::vector<cl_mem> sub_buffers;
    };

    static cl_mem half(Buffer &of, size_t which) {
        const cl_buffer_region region = {which * bytes / 2, bytes / 2};
        of.sub_buffers.push_back(clCreateSubBuffer(of.memory, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, nullptr));
        return of.sub_buffers.back();
    }

    // PoCL 7 can crash in a command on a buffer once one of its sub-buffers is released, so those go last.
    static void release(const Buffer &buffer) {
        if (!buffer.sub_buffers.empty()) MUST(clWaitForEvents(1, &buffer.last->event));
        for (cl_mem part : buffer.sub_buffers) MUST(clReleaseMemObject(part));
        MUST(clReleaseMemObject(buffer.memory));
    }

    // It lives as long as the program, since a write may read it late.
    uint32_t *data(uint32_t first) {
        host_data.emplace_back(words);
        std::iota(host_data.back().begin(), host_data.back().end(), first);
        return host_data.back().data();
    }

    bool is_in_order(unsigned queue) const {
        cl_command_queue_properties properties = 0;
        MUST(clGetCommandQueueInfo(queues[queue], CL_QUEUE_PROPERTIES, sizeof properties, &properties, nullptr));
        return (properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) == 0;
    }

    // The command waits for the last use of each buffer, unless its queue sees to that.
    void enqueue(unsigned queue, const std::vector<Buffer *> &touched, const Enqueue &command, bool follows = false) {
        std::vector<cl_event> waits;
        for (const Buffer *buffer : touched) {
            if (buffer->last == buffer->ended) continue;
            if (buffer->last->queue == queue && (follows || is_in_order(queue))) continue;
            MUST(clFlush(queues[buffer->last->queue]));
            waits.push_back(buffer->last->event);
        }
        cl_event event = nullptr;
        MUST(
            command(queues[queue], static_cast<cl_uint>(waits.size()), waits.empty() ? nullptr : waits.data(), &event));
        uses.push_back({event, queue});
        for (Buffer *buffer : touched) buffer->last = &uses.back();
    }

    // With `is_on_halves`, it runs from the second half of one buffer to the first half of the other.
    void launch(const char *name, const Operation &operation, Buffer &from, Buffer &to, bool is_on_halves = false) {
        const size_t size = is_on_halves ? words / 2 : words, group = 32;
        const cl_mem arguments[] = {is_on_halves ? half(from, 1) : from.memory, is_on_halves ? half(to, 0) : to.memory};
        cl_kernel kernel = clCreateKernel(code, name, nullptr);
        for (cl_uint i = 0; i < 2; i++) MUST(clSetKernelArg(kernel, i, sizeof(cl_mem), &arguments[i]));
        MUST(clSetKernelArg(kernel, 2, sizeof operation.value, &operation.value));
        enqueue(operation.queue, {&from, &to},
                [&](cl_command_queue on, cl_uint count, const cl_event *waits, cl_event *done) {
                    return clEnqueueNDRangeKernel(on, kernel, 1, nullptr, &size, &group, count, waits, done);
                });
        MUST(clReleaseKernel(kernel));
    }

    void transfer(const Operation &operation) {
        Buffer &from = buffers[operation.from], &to = buffers[operation.to];
        const size_t start = operation.value % (words / 2) * sizeof(uint32_t), size = bytes / 2;
        uint32_t *host = data(operation.value);
        enqueue(operation.queue, {&from, &to},
                [&](cl_command_queue on, cl_uint count, const cl_event *waits, cl_event *done) {
                    switch (operation.kind) {
                    case Kind::Fill:
                        return clEnqueueFillBuffer(on, to.memory, host, sizeof *host, start, size, count, waits, done);
                    case Kind::Copy:
                        return clEnqueueCopyBuffer(on, from.memory, to.memory, 0, start, size, count, waits, done);
                    case Kind::Read:
                        return clEnqueueReadBuffer(on, from.memory, CL_TRUE, 0, bytes, host, count, waits, done);
                    case Kind::LateRead:
                        late_reads[operation.queue].push_back(host);
                        return clEnqueueReadBuffer(on, from.memory, CL_FALSE, 0, bytes, host, count, waits, done);
                    default:
                        const cl_bool blocks = operation.kind == Kind::BlockingWrite;
                        return clEnqueueWriteBuffer(on, to.memory, blocks, start, size, host, count, waits, done);
                    }
                });
        if (operation.kind == Kind::Read) note(host);
    }

    void note(const uint32_t *read) {
        for (unsigned at = 0; at < words; at++) hash = hash * 1000003 + read[at];
    }

    void finish(unsigned queue) {
        MUST(clFinish(queues[queue]));
        for (const uint32_t *read : late_reads[queue]) note(read);
        late_reads[queue].clear();
    }

    void change_by_map(const Operation &operation, Buffer &to) {
        void *mapped = nullptr;
        enqueue(operation.queue, {&to}, [&](cl_command_queue on, cl_uint count, const cl_event *waits, cl_event *done) {
            cl_int status = CL_SUCCESS;
            const cl_map_flags access = CL_MAP_READ | CL_MAP_WRITE;
            mapped = clEnqueueMapBuffer(on, to.memory, CL_TRUE, access, 0, bytes, count, waits, done, &status);
            return status;
        });
        static_cast<uint32_t *>(mapped)[operation.value % words] += operation.value;
        enqueue(operation.queue, {&to}, [&](cl_command_queue on, cl_uint count, const cl_event *waits, cl_event *done) {
            return clEnqueueUnmapMemObject(on, to.memory, mapped, count, waits, done);
        });
    }

    // Later commands on the buffer then wait for nothing, since the host knows that they need not.
    void learn_of_end(Kind how, Buffer &of) {
        if (!of.last) return;
        std::atomic<cl_int> status{CL_QUEUED};
        const auto store = [](cl_event, cl_int ended, void *to) { *static_cast<std::atomic<cl_int> *>(to) = ended; };
        MUST(clFlush(queues[of.last->queue]));
        if (how == Kind::CallBackOnLastEvent) MUST(clSetEventCallback(of.last->event, CL_COMPLETE, store, &status));
        if (how == Kind::WaitForLastEvent) status = clWaitForEvents(1, &of.last->event);
        for (cl_int polled = 0; status > CL_COMPLETE; std::this_thread::yield()) {
            if (how != Kind::PollLastEvent) continue;
            MUST(clGetEventInfo(of.last->event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof polled, &polled, nullptr));
            status = polled;
        }
        MUST(status);
        of.ended = of.last;
    }

    void launch_behind_gate(const Operation &operation, Buffer &from, Buffer &to) {
        cl_event gate = clCreateUserEvent(context, nullptr);
        MUST(clEnqueueBarrierWithWaitList(queues[operation.queue], 1, &gate, nullptr));
        launch("mix_in", operation, from, to);
        MUST(clSetUserEventStatus(gate, CL_COMPLETE));
        uses.push_back({gate, operation.queue});
    }

    void run_one(const Operation &operation) {
        Buffer &from = buffers[operation.from], &to = buffers[operation.to];
        switch (operation.kind) {
        case Kind::Mix: return launch("mix_in", operation, from, to);
        case Kind::Shift: return launch("shift", operation, from, to);
        case Kind::Reverse: return launch("reverse", operation, from, to);
        case Kind::MixHalves: return launch("mix_in", operation, from, to, true);
        case Kind::ThroughTemporary:
        case Kind::Replace: {
            Buffer made = {clCreateBuffer(context, CL_MEM_READ_WRITE, bytes, nullptr, nullptr), nullptr, nullptr, {}};
            launch("shift", operation, from, made);
            launch("mix_in", operation, operation.kind == Kind::Replace ? to : made,
                   operation.kind == Kind::Replace ? made : to);
            if (operation.kind == Kind::Replace) std::swap(made, to);
            return release(made);
        }
        case Kind::Map: return change_by_map(operation, to);
        case Kind::Finish: return finish(operation.queue);
        case Kind::WaitForLastEvent:
        case Kind::PollLastEvent:
        case Kind::CallBackOnLastEvent: return learn_of_end(operation.kind, to);
        case Kind::Gated: return launch_behind_gate(operation, from, to);
        case Kind::Swap: return std::swap(from, to);
        default: return transfer(operation);
        }
    }

    cl_context context;
    cl_program code;
    std::vector<Buffer> buffers;
    std::list<Use> uses;
    std::list<std::vector<uint32_t>> host_data;
    // By queue.
    std::map<unsigned, std::vector<const uint32_t *>> late_reads;
    uint64_t hash = 0;
};

#endif
