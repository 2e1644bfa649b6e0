kiln_layer(ir)
