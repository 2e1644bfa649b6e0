find_package(CLI11 REQUIRED)

# The verbs show the compiler's insides, which libkiln does not export, so the command links the
# library's objects itself.
file(GLOB sources CONFIGURE_DEPENDS command/*.cpp)
add_executable(kiln_command ${sources})
target_link_libraries(kiln_command PRIVATE kiln_internals kiln_settings CLI11::CLI11)
target_link_options(kiln_command PRIVATE LINKER:--build-id LINKER:--gc-sections)
target_compile_definitions(kiln_command PRIVATE KILN_VERSION="${PROJECT_VERSION}")
kiln_compile_in_batches(kiln_command)
# Optimising CLI11 triples its build time.
set_source_files_properties(command/main.cpp PROPERTIES COMPILE_OPTIONS -O0)

set_target_properties(kiln_command PROPERTIES OUTPUT_NAME kiln)
install(TARGETS kiln_command)
