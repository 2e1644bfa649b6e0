kiln_layer(codegen ir)
