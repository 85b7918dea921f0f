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

add_executable(heat examples/heat.c)
target_link_libraries(heat OpenCL::OpenCL)

add_executable(clblast_loop benches/clblast.c)
target_link_libraries(clblast_loop uberkernel::uberkernel clblast)

add_executable(launch benches/launch.c)
target_include_directories(launch PRIVATE include)
target_link_libraries(launch OpenCL::OpenCL)

add_library(fake_extension SHARED tests/fake_extension.c)

set(tests tests/extensions.cpp tests/held.cpp tests/memory.cpp tests/ordering.cpp tests/plans.cpp tests/sources.cpp)
add_executable(tests tests/main.cpp ${tests})
target_link_options(tests PRIVATE LINKER:--no-as-needed)
target_link_libraries(tests uberkernel::uberkernel fake_extension OpenCL::OpenCL Threads::Threads)

# It is not linked with the library, so that it can run without it.
add_executable(generated tests/generated/main.cpp)
target_include_directories(generated PRIVATE include)
target_link_libraries(generated OpenCL::OpenCL Threads::Threads ${CMAKE_DL_LIBS})

set_source_files_properties(tests/main.cpp tests/generated/main.cpp ${tests} PROPERTIES COMPILE_OPTIONS -O0)

# Its calls find the loader first, and come to the library as to a layer.
add_executable(smooth_by_layer examples/smooth.c)
target_link_libraries(smooth_by_layer OpenCL::OpenCL uberkernel::uberkernel)

enable_testing()
add_test(smooth smooth)
add_test(smooth_by_layer smooth_by_layer)
add_test(clblast clblast_loop 64 25)
set(prefix $<TARGET_FILE_DIR:uberkernel::uberkernel>/..)
set(under_exec ${CMAKE_CURRENT_SOURCE_DIR}/tests/under-exec ${prefix})
add_test(NAME heat COMMAND ${under_exec} $<TARGET_FILE:heat> 1000)
add_test(NAME generated COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/tests/generated/compare $<TARGET_FILE:generated> ${prefix})
foreach(file ${tests})
  file(STRINGS ${file} lines REGEX "^TEST\\(")
  set(runner)
  if(file STREQUAL tests/held.cpp)
    set(runner ${under_exec})
  endif()
  foreach(line ${lines})
    string(REGEX REPLACE "^TEST\\(([a-z_0-9]+).*" "\\1" test ${line})
    file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/folders/${test})
    add_test(NAME ${test} COMMAND ${runner} $<TARGET_FILE:tests> ${test} WORKING_DIRECTORY folders/${test})
  endforeach()
endforeach()
