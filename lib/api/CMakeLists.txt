kiln_layer(api runtime)
kiln_compile_apart(einsum einsum*.cpp)
