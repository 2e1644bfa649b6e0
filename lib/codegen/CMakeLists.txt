kiln_layer(codegen ir)
target_link_libraries(kiln_codegen PRIVATE kiln_llvm)
