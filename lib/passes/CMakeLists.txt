kiln_layer(passes ir)
