kiln_layer(api runtime)
