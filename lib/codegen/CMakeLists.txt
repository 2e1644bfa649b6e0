kiln_layer(codegen ir)
target_link_libraries(kiln_codegen PRIVATE kiln_llvm)
kiln_compile_apart(opencl c/opencl.cpp)
kiln_compile_apart(scalar c/scalar.cpp)
