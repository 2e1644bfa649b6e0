# A million chains of views. It is a binary of its own and is optimised throughout: linked with the
# other tests, it would get their unoptimised copies of the standard library's templates.
add_executable(kiln-test-views view_chains.cpp view_chains_test.cpp)
target_include_directories(kiln-test-views PRIVATE ${PROJECT_SOURCE_DIR}/test)
target_link_libraries(kiln-test-views PRIVATE kiln_test_random GTest::gtest_main)
set_target_properties(kiln-test-views PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test)
kiln_gtest(views kiln-test-views)
