# What libkiln is built from. CUDA and OpenCL are opened at run time, and are not linked.

find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_path(KILN_HANA_INCLUDE_DIR boost/hana/tuple.hpp REQUIRED)
find_path(KILN_XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
find_path(KILN_DLPACK_INCLUDE_DIR dlpack/dlpack.h REQUIRED)
set(KILN_HEADER_ONLY_DIRS
    ${KILN_HANA_INCLUDE_DIR} ${KILN_XXHASH_INCLUDE_DIR} ${KILN_DLPACK_INCLUDE_DIR})
find_package(OpenMP REQUIRED COMPONENTS CXX)
include(KilnLLVM)
