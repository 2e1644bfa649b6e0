find_package(benchmark REQUIRED)
find_package(CLI11 REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)

file(GLOB sources CONFIGURE_DEPENDS harness/*.cpp)
add_library(kiln_harness STATIC ${sources})
target_include_directories(kiln_harness PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(kiln_harness PUBLIC
  kiln::kiln kiln_settings benchmark::benchmark fmt::fmt OpenMP::OpenMP_CXX)
kiln_compile_in_batches(kiln_harness)

file(GLOB sources CONFIGURE_DEPENDS *.cpp programs/*.cpp)
file(GLOB fields CONFIGURE_DEPENDS fields/*.cpp)
add_executable(kiln-bench ${sources} ${fields})
target_link_libraries(kiln-bench PRIVATE kiln_harness CLI11::CLI11 ${CMAKE_DL_LIBS})
# These spend their time in generated kernels, and are several times quicker to build this way.
set_source_files_properties(${fields} PROPERTIES COMPILE_OPTIONS -Og)
kiln_precompile(kiln-bench PRIVATE harness/trial.hpp)

# Each file in suites/ is a suite of whole programs, and an executable.
add_library(kiln_suite_support STATIC suites/support/measure.cpp)
target_include_directories(kiln_suite_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(kiln_suite_support PUBLIC kiln::kiln kiln_settings)
target_compile_options(kiln_suite_support PRIVATE -Og)
add_custom_target(kiln-suites)
file(GLOB suites CONFIGURE_DEPENDS suites/*.cpp)
foreach(source IN LISTS suites)
  cmake_path(GET source STEM suite)
  add_executable(kiln-${suite} ${source})
  target_link_libraries(kiln-${suite} PRIVATE kiln_suite_support)
  add_dependencies(kiln-suites kiln-${suite})
endforeach()

add_executable(kiln-growth growth/main.cpp)
target_link_libraries(kiln-growth PRIVATE kiln_internals)

add_executable(kiln-candidates candidates/main.cpp candidates/cases.cpp)
target_link_libraries(kiln-candidates PRIVATE kiln_internals CLI11::CLI11)

# It runs only on the kind of processor that built it, so it is built only when asked for.
find_package(Eigen3 3.4 QUIET NO_MODULE)
if(Eigen3_FOUND)
  add_executable(kiln-native EXCLUDE_FROM_ALL native/main.cpp native/eigen.cpp native/loops.cpp)
  target_link_libraries(kiln-native PRIVATE kiln_harness Eigen3::Eigen)
  set(native -O3 -march=native -ffp-contract=fast)
  set_source_files_properties(native/eigen.cpp PROPERTIES COMPILE_OPTIONS "${native}")
  # glibc offers its vector maths only under -ffast-math.
  set_source_files_properties(native/loops.cpp PROPERTIES COMPILE_OPTIONS "${native};-ffast-math")
endif()

add_executable(kiln-sweep sweep/main.cpp)
target_link_libraries(kiln-sweep PRIVATE kiln::kiln kiln_settings CLI11::CLI11 fmt::fmt)

# Optimising CLI11 triples its build time.
set_source_files_properties(main.cpp sweep/main.cpp candidates/main.cpp PROPERTIES
                            COMPILE_OPTIONS -O0 SKIP_PRECOMPILE_HEADERS ON)

if(BUILD_TESTING)
  find_package(Python3 3.11 REQUIRED)
  set(KILN_TEST_LABELS long)
  kiln_test(bench kiln-bench --scale check --no-timing)
  kiln_test(bench.fields kiln-bench --fields --scale check --no-timing)
  kiln_test(bench.candidates kiln-candidates --device cpu --shapes 1 --only row_sum)
  kiln_test(bench.json kiln-bench --scale check --only small --json)
  kiln_test(bench.kernels ${CMAKE_COMMAND} -E env KILN_COMMAND=$<TARGET_FILE:kiln_command>
    KILN_BENCH=$<TARGET_FILE:kiln-bench> ${Python3_EXECUTABLE}
    ${PROJECT_SOURCE_DIR}/test/tools/kernel_diff_test.py)
  set(line "[{]\"workload\": \"small\", \"peer\": \"kiln\",[^\n]*\"first_ms\": [0-9][^\n]*\"ms\": [0-9]")
  set_tests_properties(bench.json PROPERTIES
    PASS_REGULAR_EXPRESSION "${line}" FAIL_REGULAR_EXPRESSION failed)
endif()
