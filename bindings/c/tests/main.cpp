// Runs the test that its argument names.

#include "support.hpp"

#include <map>

cl_device_id device;
cl_context context;
cl_command_queue queue;

static std::map<std::string, void (*)()> &tests() {
    static std::map<std::string, void (*)()> all;
    return all;
}

bool list_test(const char *name, void (*test)()) { return tests().emplace(name, test).second; }

int main(int count, char **words) {
    EXPECT(count == 2 && tests().count(words[1]) == 1);
    device = best_device();
    context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
    queue = new_queue();
    tests().at(words[1])();
    // Some drivers crash at exit if work is in flight.
    CHECK(clFinish(queue));
}
