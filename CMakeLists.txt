cmake_minimum_required(VERSION 3.25)
project(kiln VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "A C++20 array library with a fusing compiler inside")

option(KILN_BUILD_EXAMPLES "Build the programs in examples" OFF)
option(KILN_BUILD_BENCHMARKS "Build kiln-bench" OFF)
option(KILN_LONG_TESTS "Build the tests that have the label long" ON)
option(KILN_INSTALL "Install Kiln along with the project" ${PROJECT_IS_TOP_LEVEL})

list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
include(KilnBuildSettings)
include(KilnDependencies)

add_subdirectory(lib)

if(KILN_INSTALL)
  include(KilnInstall)
endif()

if(PROJECT_IS_TOP_LEVEL)
  include(KilnTesting)
  add_subdirectory(tools)
  if(KILN_BUILD_EXAMPLES)
    add_subdirectory(examples)
  endif()
  if(KILN_BUILD_BENCHMARKS)
    add_subdirectory(bench)
  endif()
  if(BUILD_TESTING)
    add_subdirectory(test)
  endif()
  include(KilnPackages)
endif()
