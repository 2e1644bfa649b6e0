# Kiln as a guest: tests of what it must leave alone and not depend on, and a part of the API's
# tests, in each state that a host program may be in.

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
set(api gradient libraries print products)
list(TRANSFORM api REPLACE "(.+)" "../api/\\1_test.cpp")
add_executable(kiln-test-host ${sources} ${api} ../private_cache.cpp)
target_link_libraries(kiln-test-host PRIVATE kiln_test_support)
set_source_files_properties(../private_cache.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON
  COMPILE_DEFINITIONS KILN_TEST_CACHE_DIR="${PROJECT_BINARY_DIR}/Testing/kernels")
set_source_files_properties(openmp_test.cpp setups.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON
  COMPILE_OPTIONS ${OpenMP_CXX_FLAGS})
kiln_compile_in_batches(kiln-test-host)
kiln_precompile(kiln-test-host REUSE_FROM kiln_test_support)

# kiln_host_test(NAME FILTER [SETUPS names that main.cpp knows...] [VARIABLES NAME=value...])
function(kiln_host_test name filter)
  cmake_parse_arguments(arg "" "" "SETUPS;VARIABLES" ${ARGN})
  kiln_test(${name} ${CMAKE_COMMAND} -E env --unset=OMP_WAIT_POLICY ${arg_VARIABLES}
    $<TARGET_FILE:kiln-test-host> ${arg_SETUPS} --gtest_filter=${filter} --gtest_brief=1
    --gtest_output=xml:${KILN_TEST_REPORTS}/${name}.xml)
  set_property(TEST ${name} APPEND PROPERTY LABELS host)
endfunction()

# The disk cache is off wherever the compilers themselves must meet the set-up.
set(cold KILN_CACHE_LIMIT=0)
set(cpu KILN_TEST_DEVICES=cpu)
set(products "HostOpenMp.Regions*:LargeProducts.Multiply*:LargeProducts.Convolve*")
set(part "LargeProducts.*:Products.*:Printing.*:Gradients.*")
# OpenCL compiles slowly, so it is left the tests that are about its kernels and its compiler.
set(slow "*Libraries/opencl*:*Scalars*/opencl*:*Ranges*/opencl*:*Loop/opencl*:*Arrays/opencl*")
kiln_host_test(host "Host*-${slow}" VARIABLES ${cold})
kiln_host_test(host-thread-limit ${products} VARIABLES ${cpu} OMP_THREAD_LIMIT=1)
kiln_host_test(host-dynamic ${products} VARIABLES ${cpu} OMP_DYNAMIC=true OMP_NUM_THREADS=64)
kiln_host_test(host-nested "${products}:HostThreads.*"
  VARIABLES ${cpu} OMP_NUM_THREADS=2,3 OMP_PROC_BIND=true)
kiln_host_test(host-many-cores "${products}:HostTiles.*:HostFloats.DoNotReachLib*"
  SETUPS many-cores VARIABLES ${cpu})
kiln_host_test(host-region ${part} SETUPS openmp-region busy VARIABLES ${cpu})
kiln_host_test(host-thread ${part} SETUPS small-stack odd-floats VARIABLES ${cpu} ${cold})
