find_package(benchmark REQUIRED)
find_package(CLI11 REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)

file(GLOB sources CONFIGURE_DEPENDS *.cpp harness/*.cpp programs/*.cpp)
add_executable(kiln-bench ${sources})
target_include_directories(kiln-bench PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(kiln-bench PRIVATE
  kiln::kiln kiln_settings benchmark::benchmark CLI11::CLI11 fmt::fmt OpenMP::OpenMP_CXX)
add_executable(kiln-sweep sweep/main.cpp)
target_link_libraries(kiln-sweep PRIVATE kiln::kiln kiln_settings CLI11::CLI11 fmt::fmt)

# Optimising CLI11 triples its build time.
set_source_files_properties(main.cpp sweep/main.cpp PROPERTIES COMPILE_OPTIONS -O0)

if(BUILD_TESTING)
  kiln_test(bench kiln-bench --scale check --no-timing)
  kiln_test(bench.json kiln-bench --scale check --only small --json)
  set(line "[{]\"workload\": \"small\", \"peer\": \"kiln\",[^\n]*\"first_ms\": [0-9][^\n]*\"ms\": [0-9]")
  set_tests_properties(bench.json PROPERTIES
    PASS_REGULAR_EXPRESSION "${line}" FAIL_REGULAR_EXPRESSION failed)
endif()
