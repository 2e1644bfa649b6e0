# What libkiln is built from. CUDA and OpenCL are opened at run time, and are not linked.

include(KilnHeaders)

find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_path(KILN_HANA_INCLUDE_DIR boost/hana/tuple.hpp REQUIRED)
find_path(KILN_XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
find_path(KILN_JSON_INCLUDE_DIR nlohmann/json.hpp REQUIRED)
# Debian's CMake package for libzip fails unless libzip's command-line tools are installed too.
find_path(KILN_ZIP_INCLUDE_DIR zip.h REQUIRED)
find_library(KILN_ZIP_LIBRARY zip REQUIRED)
find_path(KILN_DLPACK_INCLUDE_DIR dlpack/dlpack.h REQUIRED)
kiln_header_problem(dlpack_problem dlpack/dlpack.h "DLPack 0.6"
  "DLPACK_VERSION >= 60 || DLPACK_MAJOR_VERSION >= 1" ${KILN_DLPACK_INCLUDE_DIR})
if(dlpack_problem)
  message(FATAL_ERROR "Kiln: in ${KILN_DLPACK_INCLUDE_DIR}, ${dlpack_problem}")
endif()
set(KILN_HEADER_ONLY_DIRS
    ${KILN_HANA_INCLUDE_DIR} ${KILN_XXHASH_INCLUDE_DIR} ${KILN_DLPACK_INCLUDE_DIR})
find_package(OpenMP REQUIRED COMPONENTS CXX)
include(KilnLLVM)
