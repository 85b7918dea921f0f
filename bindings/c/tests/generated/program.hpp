// A generated OpenCL host program, as plain data. A seed gives the same one on every machine.
//
// To cover more of OpenCL, add a kind of operation here, and its calls in host.hpp.

#ifndef PROGRAM_HPP
#define PROGRAM_HPP

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <random>
#include <vector>

// The program's variables that each hold a buffer, and the words in each.
constexpr unsigned variables = 4, words = 256;

enum class Kind {
    // Kernels, from `from` to `to`.
    Mix,
    Shift,
    Reverse,
    // A kernel on sub-buffers that are made for it.
    MixHalves,
    // Two kernels, with a buffer between them that is made and released for them.
    ThroughTemporary,
    Fill,
    Copy,
    Write,
    BlockingWrite,
    Read,
    // The host looks at the data only after a later `Finish` of that queue.
    LateRead,
    // The host changes a word in mapped memory.
    Map,
    Finish,
    WaitForLastEvent,
    // The host learns in one of these ways that the last command on `to` has ended.
    PollLastEvent,
    CallBackOnLastEvent,
    // A kernel waits for a user event, which is set after its call.
    Gated,
    // The two variables trade buffers.
    Swap,
    // A kernel writes a new buffer, which takes the place of that of `to`.
    Replace,
};

// Whether a capture may refuse it.
inline bool is_wild_kind(Kind kind) {
    return kind == Kind::Read || kind == Kind::LateRead || kind == Kind::Map || kind == Kind::Gated ||
           kind == Kind::Replace;
}

struct Operation {
    Kind kind;
    unsigned queue, from, to;
    uint32_t value;
    // A thread is started for it, and joined.
    bool is_on_worker;
};

struct Program {
    // For each queue, whether it is out of order. The first is the one to capture.
    std::vector<bool> queues;
    // It is repeated, with one of `interludes` after each round.
    std::vector<Operation> step;
    std::vector<std::vector<Operation>> interludes;

    // Whether a capture of the step must succeed. If not, it may still do so.
    bool must_replay() const {
        return std::none_of(step.begin(), step.end(), [](const Operation &operation) {
            return is_wild_kind(operation.kind) || (operation.is_on_worker && operation.queue != 0);
        });
    }
};

class Generator {
  public:
    explicit Generator(uint32_t seed) : random(seed) {}

    Program program() {
        Program made;
        for (unsigned left = 1 + below(3); left > 0; left--) made.queues.push_back(below(3) == 0);
        const bool is_wild = below(4) == 0;
        std::vector<unsigned> order(variables);
        std::iota(order.begin(), order.end(), 0);
        for (unsigned left = 2 + below(14); left > 0; left--) {
            Operation next = operation(made);
            if (!is_wild && is_wild_kind(next.kind)) continue;
            next.is_on_worker = next.is_on_worker && (is_wild || next.queue == 0);
            if (next.kind == Kind::Swap) std::swap(order[next.from], order[next.to]);
            made.step.push_back(next);
        }
        // A plan repeats the same commands, so the step ends with each buffer back in its variable.
        for (unsigned place = 0; place < variables; place++) {
            while (order[place] != place) {
                made.step.push_back({Kind::Swap, 0, place, order[place], 0, false});
                std::swap(order[place], order[order[place]]);
            }
        }
        made.interludes.resize(3 + below(3));
        for (auto &interlude : made.interludes) {
            for (unsigned left = below(3); left > 0; left--) {
                const Operation next = operation(made);
                if (next.kind != Kind::Swap && next.kind != Kind::Replace) interlude.push_back(next);
            }
        }
        return made;
    }

  private:
    // The standard fixes the engine's numbers, but not those of its distributions.
    unsigned below(size_t limit) { return static_cast<unsigned>(random() % limit); }

    Operation operation(const Program &within) {
        const unsigned kinds = static_cast<unsigned>(Kind::Replace) + 1;
        // Kernels are the commonest.
        const Kind kind = static_cast<Kind>(below(3) == 0 ? below(3) : below(kinds));
        const unsigned queue = below(within.queues.size()), from = below(variables);
        const unsigned to = (from + 1 + below(variables - 1)) % variables;
        const uint32_t value = static_cast<uint32_t>(random());
        return {kind, queue, from, to, value, below(8) == 0};
    }

    std::mt19937 random;
};

#endif
