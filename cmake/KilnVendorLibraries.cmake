# The vendors' libraries that kiln_runtime can open at run time for products. Each needs only its
# header to build, and is left out without it.

# kiln_vendor_library(NAME HEADER [arguments of find_path...]) builds vendor/NAME.cpp, if it can.
function(kiln_vendor_library library header)
  string(TOUPPER ${library} name)
  option(KILN_${name} "Use ${library} for products if its header is found" ON)
  find_path(KILN_${name}_INCLUDE_DIR ${header} ${ARGN})
  if(KILN_${name} AND KILN_${name}_INCLUDE_DIR AND NOT library IN_LIST unusable)
    set(found 1)
    message(STATUS "Kiln: ${library}, with the headers in ${KILN_${name}_INCLUDE_DIR}")
    if(NOT KILN_${name}_INCLUDE_DIR IN_LIST CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES)
      set_source_files_properties(vendor/${library}.cpp PROPERTIES
        COMPILE_OPTIONS -isystem${KILN_${name}_INCLUDE_DIR})
    endif()
  else()
    set(found 0)
    message(STATUS "Kiln: no ${library}: it is turned off, or no usable ${header} was found")
    set_source_files_properties(vendor/${library}.cpp PROPERTIES HEADER_FILE_ONLY ON)
  endif()
  set_property(SOURCE vendor/choose.cpp APPEND PROPERTY
               COMPILE_DEFINITIONS KILN_WITH_${name}=${found})
endfunction()

set(unusable)
if(NOT KILN_CUDA OR NOT EXISTS "${KILN_CUDA_INCLUDE_DIR}/crt/host_defines.h")
  list(APPEND unusable cublas cudnn)
endif()
# oneDNN 3 has another interface.
find_file(KILN_ONEDNN_VERSION_FILE oneapi/dnnl/dnnl_version.h HINTS ${KILN_ONEDNN_INCLUDE_DIR})
if(KILN_ONEDNN_VERSION_FILE)
  file(STRINGS ${KILN_ONEDNN_VERSION_FILE} is_version_2 REGEX "define DNNL_VERSION_MAJOR +2")
endif()
if(NOT is_version_2)
  list(APPEND unusable onednn)
endif()

kiln_vendor_library(cublas cublasLt.h HINTS ${KILN_CUDA_INCLUDE_DIR})
kiln_vendor_library(cudnn cudnn.h HINTS ${KILN_CUDA_INCLUDE_DIR})
kiln_vendor_library(onednn oneapi/dnnl/dnnl.h)
kiln_vendor_library(openblas openblas_config.h PATH_SUFFIXES openblas-openmp openblas)
