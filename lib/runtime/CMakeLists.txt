kiln_layer(runtime passes codegen)
target_link_libraries(kiln_runtime PUBLIC Threads::Threads ${CMAKE_DL_LIBS})
target_link_libraries(kiln_runtime PRIVATE kiln_llvm OpenMP::OpenMP_CXX ${KILN_ZIP_LIBRARY})
target_include_directories(kiln_runtime SYSTEM PRIVATE
  ${KILN_JSON_INCLUDE_DIR} ${KILN_ZIP_INCLUDE_DIR})
set_source_files_properties(cpu/threads.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON
  COMPILE_OPTIONS $<$<CXX_COMPILER_ID:Clang>:-fno-sanitize=function>)
include(KilnGpuBackends)
include(KilnVendorLibraries)
