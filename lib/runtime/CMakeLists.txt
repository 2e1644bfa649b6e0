kiln_layer(runtime passes codegen)
target_link_libraries(kiln_runtime PUBLIC Threads::Threads ${CMAKE_DL_LIBS})
target_link_libraries(kiln_runtime PRIVATE kiln_llvm OpenMP::OpenMP_CXX)
set_source_files_properties(cpu/threads.cpp PROPERTIES COMPILE_OPTIONS -fno-sanitize=thread
                            SKIP_PRECOMPILE_HEADERS ON)
include(KilnGpuBackends)
include(KilnVendorLibraries)
