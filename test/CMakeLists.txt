find_package(GTest REQUIRED)

# Test code is built without optimisation: compiling it costs more than running it.
add_library(kiln_test_settings INTERFACE)
target_compile_options(kiln_test_settings INTERFACE -O0)
target_include_directories(kiln_test_settings INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(kiln_test_settings INTERFACE kiln_settings GTest::gmock)

file(GLOB support CONFIGURE_DEPENDS support/*.cpp)
add_library(kiln_test_support STATIC ${support} ${PROJECT_SOURCE_DIR}/cmake/empty.cpp)
target_link_libraries(kiln_test_support PUBLIC kiln_internals kiln_test_settings)

# One binary for each folder, which mirrors a folder of lib.
foreach(layer ir passes codegen runtime api)
  file(GLOB sources CONFIGURE_DEPENDS ${layer}/*_test.cpp)
  if(sources)
    add_executable(kiln-test-${layer} ${sources})
    target_link_libraries(kiln-test-${layer} PRIVATE kiln_test_support GTest::gtest_main)
    add_test(NAME ${layer} COMMAND kiln-test-${layer})
  endif()
endforeach()
