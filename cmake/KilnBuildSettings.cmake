# Compiler settings for Kiln's own targets. None of them reaches a user's program.

option(KILN_WERROR "Treat compiler warnings as errors" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# -O3 lengthens the build and gains nothing: the hot loops are generated at run time.
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")
if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

find_program(KILN_CCACHE ccache)
if(KILN_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # Relative paths let several checkouts share one cache. The sloppiness admits precompiled headers.
  set(CMAKE_CXX_COMPILER_LAUNCHER
      env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_SLOPPINESS=pch_defines,time_macros
      ${KILN_CCACHE})
endif()

# As target_precompile_headers, but not with clang and ccache: its precompiled headers hold paths and
# dates, which defeat the cache.
function(kiln_precompile target)
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU OR NOT KILN_CCACHE)
    target_precompile_headers(${target} ${ARGN})
  endif()
endfunction()

add_library(kiln_settings INTERFACE)
target_compile_options(kiln_settings INTERFACE
  -Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off
  # g++ 12 reports these falsely inside std::string, std::vector and std::variant.
  $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict -Wno-maybe-uninitialized -Wno-array-bounds
                           -Wno-stringop-overflow -Wno-stringop-overread>
  # clang 19 reports this inside the std::stable_sort of libstdc++ 12.
  $<$<CXX_COMPILER_ID:Clang>:-Wno-deprecated-declarations>
  # A parent project that chose no build type would otherwise get a slow compiler.
  $<$<CONFIG:>:-O2>
  $<$<BOOL:${KILN_WERROR}>:-Werror>)

find_program(KILN_MOLD mold)
if(KILN_MOLD)
  target_link_options(kiln_settings INTERFACE -fuse-ld=mold)
endif()
