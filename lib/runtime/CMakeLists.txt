kiln_layer(runtime passes codegen)
target_link_libraries(kiln_runtime PUBLIC Threads::Threads ${CMAKE_DL_LIBS})
