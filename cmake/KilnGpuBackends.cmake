# The CUDA and OpenCL back ends of kiln_runtime. Each needs only its vendor's headers to build, and
# is left out if they are missing or too old.

option(KILN_CUDA "Build the CUDA back end if its headers are found" ON)
option(KILN_OPENCL "Build the OpenCL back end if its headers are found" ON)

# NVIDIA's own folders come before the system's, where a distribution may have an older toolkit.
find_path(KILN_CUDA_INCLUDE_DIR nvrtc.h
  HINTS ${CUDAToolkit_ROOT} ENV CUDA_HOME ENV CUDA_PATH /usr/local/cuda /opt/cuda
  PATH_SUFFIXES include)
find_path(KILN_OPENCL_INCLUDE_DIR CL/cl.h HINTS ${KILN_CUDA_INCLUDE_DIR})

# kiln_gpu_backend(FOLDER HEADER WANTED CONDITION), with the last three as for kiln_header_problem.
# Leaves the reason that it is left out, or nothing, in KILN_<FOLDER>_PROBLEM.
function(kiln_gpu_backend folder header wanted condition)
  string(TOUPPER ${folder} name)
  set(headers ${KILN_${name}_INCLUDE_DIR})
  set(problem "KILN_${name} is off")
  if(KILN_${name})
    kiln_header_problem(problem ${header} ${wanted} ${condition} ${headers})
  endif()
  set(KILN_${name}_PROBLEM "${problem}" CACHE INTERNAL "Why there is no ${name} back end")
  if(problem)
    message(STATUS "Kiln: no ${name} back end: ${problem}")
    target_compile_definitions(kiln_runtime PUBLIC KILN_WITH_${name}=0)
    set_property(SOURCE device/backend.cpp vendor/libraries.cpp APPEND PROPERTY
                 COMPILE_DEFINITIONS KILN_${name}_PROBLEM="${problem}")
    file(GLOB sources ${folder}/*.cpp)
    set_source_files_properties(${sources} PROPERTIES HEADER_FILE_ONLY ON)
  else()
    message(STATUS "Kiln: ${name} back end, with the headers in ${headers}")
    target_compile_definitions(kiln_runtime PUBLIC KILN_WITH_${name}=1)
    target_include_directories(kiln_runtime SYSTEM PUBLIC ${headers})
  endif()
endfunction()

kiln_gpu_backend(cuda cuda.h "the toolkit of CUDA 12" "CUDA_VERSION >= 12000")
kiln_gpu_backend(opencl CL/cl.h "the headers of OpenCL 1.2 (opencl-c-headers)" CL_VERSION_1_2)
