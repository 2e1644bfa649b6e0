# The CUDA and OpenCL back ends of kiln_runtime. Each needs only its vendor's headers to build, and
# is left out without them.

option(KILN_CUDA "Build the CUDA back end if its headers are found" ON)
option(KILN_OPENCL "Build the OpenCL back end if its headers are found" ON)

find_path(KILN_CUDA_INCLUDE_DIR nvrtc.h
  HINTS ${CUDAToolkit_ROOT} ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda /opt/cuda
  PATH_SUFFIXES include)
find_path(KILN_OPENCL_INCLUDE_DIR CL/cl.h HINTS ${KILN_CUDA_INCLUDE_DIR})

function(kiln_gpu_backend folder header)
  string(TOUPPER ${folder} name)
  if(KILN_${name} AND EXISTS "${KILN_${name}_INCLUDE_DIR}/${header}")
    message(STATUS "Kiln: ${name} back end, with the headers in ${KILN_${name}_INCLUDE_DIR}")
    target_compile_definitions(kiln_runtime PUBLIC KILN_WITH_${name}=1)
    target_include_directories(kiln_runtime SYSTEM PUBLIC ${KILN_${name}_INCLUDE_DIR})
  else()
    message(STATUS "Kiln: no ${name} back end: it is turned off, or ${header} was not found")
    target_compile_definitions(kiln_runtime PUBLIC KILN_WITH_${name}=0)
    file(GLOB sources ${folder}/*.cpp)
    set_source_files_properties(${sources} PROPERTIES HEADER_FILE_ONLY ON)
  endif()
endfunction()

kiln_gpu_backend(cuda cuda.h)
kiln_gpu_backend(opencl CL/cl.h)
