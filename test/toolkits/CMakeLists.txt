# Kiln on machines that are not this one: other headers, drivers and libraries.

if(NOT KILN_CUDA_PROBLEM)
  # The mock must have every function that Kiln imports. Those that mock_cuda.cpp leaves out fail.
  set(stubs "#include <cuda.h>\n#define TEXT(name) #name\n")
  string(APPEND stubs "#define STUB(name, symbol) __attribute__((weak)) int stub_##name(void) \\\n"
    "  __asm__(symbol); int stub_##name(void) { return CUDA_ERROR_NOT_SUPPORTED; }\n"
    "#define KILN_IMPORT(name) STUB(name, TEXT(name))\nSTUB(elapsed, \"cuEventElapsedTime\")\n")
  foreach(file cuda/api.hpp vendor/cublas.cpp)
    set(file ${PROJECT_SOURCE_DIR}/lib/runtime/${file})
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
    file(READ ${file} text)
    string(REGEX MATCHALL "KILN_IMPORT\\([A-Za-z0-9]+\\)" imports "${text}")
    list(JOIN imports "\n" imports)
    string(APPEND stubs "${imports}\n")
  endforeach()
  file(CONFIGURE OUTPUT stubs.c CONTENT "${stubs}" @ONLY)
  add_library(kiln_mock_cuda MODULE mock_cuda.cpp ${CMAKE_CURRENT_BINARY_DIR}/stubs.c)
  target_include_directories(kiln_mock_cuda SYSTEM PRIVATE ${KILN_CUDA_INCLUDE_DIR})
  set(mock KILN_MOCK_CUDA=$<TARGET_FILE:kiln_mock_cuda>)
endif()

kiln_test(machines ${CMAKE_COMMAND} -E env KILN_COMMAND=$<TARGET_FILE:kiln_command> ${mock}
  CMAKE=${CMAKE_COMMAND} ${Python3_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/machines_test.py)
