# The vendors' libraries that kiln_runtime can open at run time. Each needs only its
# header to build, and is left out if that is missing or of a version that Kiln cannot use.

# kiln_vendor_library(NAME HEADER WANTED CONDITION [arguments of find_path...]) builds
# vendor/NAME*.cpp, if it can. The three in the middle are as for kiln_header_problem.
function(kiln_vendor_library library header wanted condition)
  string(TOUPPER ${library} name)
  option(KILN_${name} "Use ${library} if its header is found" ON)
  find_path(KILN_${name}_INCLUDE_DIR ${header} ${ARGN})
  set(headers ${KILN_${name}_INCLUDE_DIR})
  file(GLOB sources vendor/${library}*.cpp)
  if(NOT KILN_${name})
    set(problem "KILN_${name} is off")
  elseif(library MATCHES ^cu AND KILN_CUDA_PROBLEM)
    set(problem "there is no CUDA back end")
  else()
    kiln_header_problem(problem ${header} ${wanted} ${condition} ${headers} ${KILN_CUDA_INCLUDE_DIR})
  endif()
  if(problem)
    message(STATUS "Kiln: no ${library}: ${problem}")
    set(definitions KILN_WITH_${name}=0 KILN_${name}_PROBLEM="${problem}")
    set_source_files_properties(${sources} PROPERTIES HEADER_FILE_ONLY ON)
  else()
    message(STATUS "Kiln: ${library}, with the headers in ${headers}")
    set(definitions KILN_WITH_${name}=1)
    if(NOT headers IN_LIST CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES)
      set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS -isystem${headers})
    endif()
  endif()
  set_property(SOURCE vendor/libraries.cpp APPEND PROPERTY COMPILE_DEFINITIONS ${definitions})
endfunction()

kiln_vendor_library(cublas cublasLt.h "cuBLAS 12" "CUBLAS_VER_MAJOR >= 12"
  HINTS ${KILN_CUDA_INCLUDE_DIR})
kiln_vendor_library(cudnn cudnn.h "cuDNN 8.8" "CUDNN_VERSION >= 8800" HINTS ${KILN_CUDA_INCLUDE_DIR})
kiln_vendor_library(cufft cufft.h "cuFFT 11" "CUFFT_VER_MAJOR >= 11" HINTS ${KILN_CUDA_INCLUDE_DIR})
kiln_vendor_library(cusolver cusolverDn.h "cuSOLVER 11" "CUSOLVER_VER_MAJOR >= 11"
  HINTS ${KILN_CUDA_INCLUDE_DIR})
kiln_vendor_library(onednn oneapi/dnnl/dnnl.h "oneDNN 2" "DNNL_VERSION_MAJOR >= 2")

# OpenBLAS gives its version as a string, which the preprocessor cannot compare.
find_path(KILN_OPENBLAS_INCLUDE_DIR openblas_config.h PATH_SUFFIXES openblas-openmp openblas)
set(is_recent 0)
if(EXISTS "${KILN_OPENBLAS_INCLUDE_DIR}/openblas_config.h")
  file(STRINGS ${KILN_OPENBLAS_INCLUDE_DIR}/openblas_config.h line REGEX "define OPENBLAS_VERSION")
  if(line MATCHES "[0-9]+\\.[0-9]+" AND CMAKE_MATCH_0 VERSION_GREATER_EQUAL 0.3)
    set(is_recent 1)
  endif()
endif()
kiln_vendor_library(openblas openblas_config.h "OpenBLAS 0.3" ${is_recent})
