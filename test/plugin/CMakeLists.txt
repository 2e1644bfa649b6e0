# A program that opens and closes a plugin. Both use the shared library, as they would in the field.
add_library(kiln-test-plugin-module MODULE plugin.cpp)
target_link_libraries(kiln-test-plugin-module PRIVATE kiln kiln_settings)
# The loader never unloads a library that has one of GCC's unique symbols.
target_compile_options(kiln-test-plugin-module PRIVATE -O0 $<$<CXX_COMPILER_ID:GNU>:-fno-gnu-unique>)

add_executable(kiln-test-plugin plugin_test.cpp)
target_link_libraries(kiln-test-plugin PRIVATE
  kiln kiln_test_settings GTest::gtest_main ${CMAKE_DL_LIBS})
target_compile_definitions(kiln-test-plugin PRIVATE
  KILN_TEST_PLUGIN="$<TARGET_FILE:kiln-test-plugin-module>")
add_dependencies(kiln-test-plugin kiln-test-plugin-module)
kiln_gtest(plugin kiln-test-plugin)
