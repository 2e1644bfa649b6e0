# How Kiln's tests are registered with CTest.

include(CTest)
if(NOT BUILD_TESTING)
  return()
endif()
find_package(GTest REQUIRED)

# CTest sees whole binaries. This lists the cases inside them that were skipped, and the totals.
set(KILN_TEST_REPORTS ${PROJECT_BINARY_DIR}/Testing/reports)
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/CTestCustom.cmake @ONLY CONTENT [[
set(CTEST_CUSTOM_PRE_TEST "\"@CMAKE_COMMAND@\" -E rm -rf \"@KILN_TEST_REPORTS@\"")
set(CTEST_CUSTOM_POST_TEST "\"@CMAKE_COMMAND@\" \"-DREPORTS=@KILN_TEST_REPORTS@\" \
  -P \"@CMAKE_CURRENT_LIST_DIR@/SummarizeTests.cmake\"")
]])

# kiln_test(NAME COMMAND...)
#
# A test that keeps out of the user's kernel cache and verifies every pass. Tests share the cores,
# so idle threads sleep. PoCL would compile each kernel a second time, for the size of its groups.
# Its labels are those in KILN_TEST_LABELS.
function(kiln_test name)
  add_test(NAME ${name} COMMAND ${ARGN})
  set_property(TEST ${name} PROPERTY TIMEOUT 900)
  set_property(TEST ${name} PROPERTY LABELS ${KILN_TEST_LABELS})
  set_property(TEST ${name} PROPERTY ENVIRONMENT KILN_CACHE_DIR=${PROJECT_BINARY_DIR}/Testing/kernels
               KILN_VERIFY=1 OMP_WAIT_POLICY=passive POCL_WORK_GROUP_SPECIALIZATION=0)
endfunction()

# kiln_gtest(NAME TARGET [SHARDS count])
#
# Runs a GoogleTest binary in a few processes. A process for each case would start the compilers
# and drivers, and build the common kernels, hundreds of times.
function(kiln_gtest name target)
  cmake_parse_arguments(arg "" SHARDS "" ${ARGN})
  if(NOT arg_SHARDS)
    set(arg_SHARDS 1)
  endif()
  foreach(shard RANGE 1 ${arg_SHARDS})
    set(test ${name})
    if(arg_SHARDS GREATER 1)
      string(APPEND test .${shard})
    endif()
    math(EXPR index "${shard} - 1")
    kiln_test(${test} ${target} --gtest_brief=1 --gtest_output=xml:${KILN_TEST_REPORTS}/${test}.xml)
    set_property(TEST ${test} APPEND PROPERTY ENVIRONMENT
                 GTEST_TOTAL_SHARDS=${arg_SHARDS} GTEST_SHARD_INDEX=${index})
  endforeach()
endfunction()

# kiln_mpi_test(NAME RANKS TARGET [arguments...])
#
# Runs a program as that many ranks, which talk over this host's shared memory and loopback alone.
# A single rank is started without mpirun.
function(kiln_mpi_test name ranks target)
  if(ranks GREATER 1)
    execute_process(COMMAND id -u OUTPUT_VARIABLE user OUTPUT_STRIP_TRAILING_WHITESPACE)
    set(launcher ${MPIEXEC_EXECUTABLE} -n ${ranks} --oversubscribe --bind-to none
                 --mca pml ob1 --mca btl self,vader --mca oob_tcp_if_include lo)
    if(user EQUAL 0)
      list(APPEND launcher --allow-run-as-root)
    endif()
  endif()
  kiln_test(${name} ${launcher} $<TARGET_FILE:${target}> ${ARGN})
  set_property(TEST ${name} PROPERTY TIMEOUT 300)
  set_property(TEST ${name} APPEND PROPERTY ENVIRONMENT KILN_DEVICE=cpu OMPI_MCA_pml=ob1
               OMPI_MCA_btl=self,vader OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_mpi_yield_when_idle=1)
  # Open MPI leaks from modules that it has unloaded by the end, which no suppression can name.
  set_property(TEST ${name} APPEND PROPERTY ENVIRONMENT LSAN_OPTIONS=detect_leaks=0)
endfunction()
