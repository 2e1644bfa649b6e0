# Test code is built without optimisation: compiling it costs more than running it.
add_library(kiln_test_settings INTERFACE)
target_compile_options(kiln_test_settings INTERFACE -O0)
target_include_directories(kiln_test_settings INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(kiln_test_settings INTERFACE kiln_settings GTest::gmock)

# The binaries reuse the support library's precompiled header, so their flags must be the same.
set(CMAKE_POSITION_INDEPENDENT_CODE OFF)
file(GLOB support CONFIGURE_DEPENDS support/*.cpp)
add_library(kiln_test_support STATIC ${support})
target_link_libraries(kiln_test_support PUBLIC kiln_internals kiln_test_settings)
kiln_compile_in_batches(kiln_test_support)
kiln_precompile(kiln_test_support PRIVATE <gmock/gmock.h> <complex> <random>)

set_source_files_properties(private_cache.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON
  COMPILE_DEFINITIONS KILN_TEST_CACHE_DIR="${PROJECT_BINARY_DIR}/Testing/kernels")

set_property(SOURCE support/source_file.cpp PROPERTY
             COMPILE_DEFINITIONS KILN_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

# Random programs are the exception: their error bounds are computed for millions of elements.
file(GLOB sources CONFIGURE_DEPENDS support/random/*.cpp)
add_library(kiln_test_random STATIC ${sources})
target_include_directories(kiln_test_random PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_options(kiln_test_random PRIVATE -O1)
target_link_libraries(kiln_test_random PUBLIC kiln_internals kiln_settings)
kiln_compile_in_batches(kiln_test_random)

# Makes the binary kiln-test-NAME, run in a shard for every four of its sources. Those are the
# tests in the folder NAME, or for `slow` every *_slow_test.cpp.
function(kiln_test_binary name)
  if(name STREQUAL slow)
    file(GLOB sources CONFIGURE_DEPENDS */*_slow_test.cpp)
    list(APPEND KILN_TEST_LABELS slow)
  else()
    file(GLOB sources CONFIGURE_DEPENDS ${name}/*_test.cpp)
    list(FILTER sources EXCLUDE REGEX "_slow_test\\.cpp$")
  endif()
  add_executable(kiln-test-${name} ${sources} private_cache.cpp)
  target_link_libraries(kiln-test-${name} PRIVATE kiln_test_support)
  kiln_precompile(kiln-test-${name} REUSE_FROM kiln_test_support)
  kiln_compile_in_batches(kiln-test-${name})
  list(LENGTH sources count)
  math(EXPR shards "(${count} + 3) / 4")
  kiln_gtest(${name} kiln-test-${name} SHARDS ${shards})
endfunction()

foreach(layer ir passes codegen runtime api)
  kiln_test_binary(${layer})
endforeach()
target_link_libraries(kiln-test-passes PRIVATE kiln_test_random)

# The maths functions take other paths where there is no AVX-512.
kiln_test(ulp-avx2 ${CMAKE_COMMAND} -E env KILN_CPU_ISA=avx2 KILN_TEST_DEVICES=cpu
  $<TARGET_FILE:kiln-test-api> --gtest_brief=1 --gtest_filter=Ulp.*)
kiln_test(two-devices ${CMAKE_COMMAND} -E env "POCL_DEVICES=pthread pthread"
  $<TARGET_FILE:kiln-test-runtime> --gtest_filter=Transfers.*)
add_subdirectory(plugin)
if(TARGET kiln_dist)
  add_subdirectory(dist)
endif()

find_package(Python3 3.11 REQUIRED)
kiln_test(command ${CMAKE_COMMAND} -E env KILN_COMMAND=$<TARGET_FILE:kiln_command>
  ${Python3_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/tools/command_test.py)
kiln_test(layers ${Python3_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/layers/includes_test.py)
if(TARGET walkthrough)
  kiln_test(docs ${Python3_EXECUTABLE} ${PROJECT_SOURCE_DIR}/tools/update_docs.py
    ${PROJECT_BINARY_DIR} --check)
endif()

# The rest are the long tests: random and whole programs, and other hosts, toolkits and builds.
if(NOT KILN_LONG_TESTS)
  return()
endif()
set(KILN_TEST_LABELS long)

foreach(name random toolkits slow)
  kiln_test_binary(${name})
endforeach()
target_link_libraries(kiln-test-random PRIVATE kiln_test_random)
if(TARGET gammatone)
  kiln_test_binary(examples)
  target_include_directories(kiln-test-examples PRIVATE ${PROJECT_SOURCE_DIR}/examples)
  target_link_libraries(kiln-test-examples PRIVATE PkgConfig::sndfile kiln_gpt2_support)
endif()
foreach(folder fuzz host numpy toolkits)
  add_subdirectory(${folder})
endforeach()

# The headers are checked with clang too, whichever compiler builds the library.
find_program(KILN_CLANG NAMES clang++-19 clang++ REQUIRED)
kiln_test(manual ${CMAKE_COMMAND} -E env CXX=${CMAKE_CXX_COMPILER} CLANG=${KILN_CLANG}
  HANA=${KILN_HANA_INCLUDE_DIR} ${Python3_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/docs/manual_test.py)

kiln_test(install ${CMAKE_COMMAND}
  -DBUILD=${PROJECT_BINARY_DIR} -DWORK=${CMAKE_CURRENT_BINARY_DIR}/install
  -DDIST=$<TARGET_EXISTS:kiln_dist>
  -DLIBDIR=${CMAKE_INSTALL_LIBDIR} -DGENERATOR=${CMAKE_GENERATOR}
  -DCXX=${CMAKE_CXX_COMPILER} -DCLANG=${KILN_CLANG} -DFLAGS=${CMAKE_CXX_FLAGS}
  -P ${CMAKE_CURRENT_SOURCE_DIR}/install/check_install.cmake)

kiln_test(compile-errors ${CMAKE_COMMAND} -DCXX=${CMAKE_CXX_COMPILER} -DCLANG=${KILN_CLANG}
  -DINCLUDE=${PROJECT_SOURCE_DIR}/include -DHANA=${KILN_HANA_INCLUDE_DIR}
  -DSOURCE=${CMAKE_CURRENT_SOURCE_DIR}/api/compile_errors/mistakes.cpp.in
  -P ${CMAKE_CURRENT_SOURCE_DIR}/api/compile_errors/check.cmake)
