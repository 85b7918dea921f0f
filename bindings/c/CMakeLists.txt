# The example, the benchmarks and the tests, on an installed library:
#     cmake -S bindings/c -B build -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build && ctest --test-dir build

cmake_minimum_required(VERSION 3.20)
project(uberkernel_programs C CXX)
find_package(uberkernel 0.1 REQUIRED)
find_package(Threads REQUIRED)

set(CMAKE_C_STANDARD 99)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_CXX_STANDARD 11)
add_compile_options(-O2 -Wall -Wextra -Wpedantic -Werror)

add_executable(smooth examples/smooth.c)
target_link_libraries(smooth uberkernel::uberkernel)

add_executable(clblast_loop benches/clblast.c)
target_link_libraries(clblast_loop uberkernel::uberkernel clblast)

add_executable(launch benches/launch.c)
target_include_directories(launch PRIVATE include)
target_link_libraries(launch OpenCL::OpenCL)

add_executable(program tests/program.cpp)
target_link_libraries(program uberkernel::uberkernel Threads::Threads)

# Its calls find the loader first, and come to the library as to a layer.
add_executable(smooth_by_layer examples/smooth.c)
target_link_libraries(smooth_by_layer OpenCL::OpenCL uberkernel::uberkernel)

enable_testing()
add_test(smooth smooth)
add_test(smooth_by_layer smooth_by_layer)
add_test(clblast clblast_loop 64 25)
foreach(test replays threads mistakes memory lifetimes)
  add_test(${test} program ${test})
endforeach()
