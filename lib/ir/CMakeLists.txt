kiln_layer(ir)

# The interpreters are the tests' oracles, and are far too slow unoptimised under a sanitizer.
if(CMAKE_BUILD_TYPE STREQUAL Debug AND CMAKE_CXX_FLAGS MATCHES -fsanitize)
  target_compile_options(kiln_ir PRIVATE -O1)
endif()
