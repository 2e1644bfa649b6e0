# kiln::dist, which is left out without Open MPI. It uses only what libkiln exports. NCCL needs its
# header to build, and is opened at run time.

option(KILN_DIST "Build kiln::dist if Open MPI is found" ON)
if(KILN_DIST)
  find_package(MPI QUIET COMPONENTS C)
endif()
if(KILN_DIST AND MPI_C_FOUND)
  include(CheckSymbolExists)
  set(CMAKE_REQUIRED_INCLUDES ${MPI_C_INCLUDE_DIRS})
  check_symbol_exists(OPEN_MPI mpi.h KILN_HAS_OPEN_MPI)
endif()
if(NOT KILN_DIST OR NOT KILN_HAS_OPEN_MPI)
  message(STATUS "Kiln: no kiln::dist: it is turned off, or Open MPI was not found")
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(kiln_dist SHARED ${sources} ../runtime/support/environment.cpp
  ../runtime/support/floating_point.cpp ../runtime/gpu/library.cpp)
add_library(kiln::dist ALIAS kiln_dist)
target_include_directories(kiln_dist PRIVATE ${PROJECT_SOURCE_DIR}/lib)
target_compile_definitions(kiln_dist PRIVATE OMPI_SKIP_MPICXX)
target_link_libraries(kiln_dist PUBLIC kiln PRIVATE
  MPI::MPI_C OpenMP::OpenMP_CXX Threads::Threads fmt::fmt ${CMAKE_DL_LIBS} kiln_settings)
# Its exit handlers must outlast a dlclose.
target_link_options(kiln_dist PRIVATE LINKER:-z,nodelete)
set_target_properties(kiln_dist PROPERTIES
  EXPORT_NAME dist INSTALL_RPATH $ORIGIN CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
kiln_shared_library(kiln_dist)

find_path(KILN_NCCL_INCLUDE_DIR nccl.h HINTS ${KILN_CUDA_INCLUDE_DIR} ENV NCCL_HOME
          PATH_SUFFIXES include)
set(problem "there is no CUDA back end")
if(NOT KILN_CUDA_PROBLEM)
  kiln_header_problem(problem nccl.h "NCCL 2.7" "NCCL_VERSION_CODE >= 2700"
    ${KILN_NCCL_INCLUDE_DIR} ${KILN_CUDA_INCLUDE_DIR})
endif()
if(NOT problem)
  message(STATUS "Kiln: kiln::dist, with the NCCL header in ${KILN_NCCL_INCLUDE_DIR}")
  target_include_directories(kiln_dist SYSTEM PRIVATE
    ${KILN_NCCL_INCLUDE_DIR} ${KILN_CUDA_INCLUDE_DIR})
  target_compile_definitions(kiln_dist PRIVATE KILN_WITH_NCCL=1)
else()
  message(STATUS "Kiln: kiln::dist, without NCCL: ${problem}")
  target_compile_definitions(kiln_dist PRIVATE KILN_WITH_NCCL=0)
endif()
