find_package(CLI11 REQUIRED)

add_executable(kiln_command kiln.cpp)
target_link_libraries(kiln_command PRIVATE kiln::kiln kiln_settings CLI11::CLI11)
target_include_directories(kiln_command PRIVATE ${PROJECT_BINARY_DIR}/layers/api)
target_compile_definitions(kiln_command PRIVATE KILN_VERSION="${PROJECT_VERSION}")
# Optimising CLI11 triples its build time.
target_compile_options(kiln_command PRIVATE -O0)

# It finds the library beside it, wherever the install is moved.
file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(kiln_command PROPERTIES OUTPUT_NAME kiln INSTALL_RPATH $ORIGIN/${bin_to_lib})
install(TARGETS kiln_command)
