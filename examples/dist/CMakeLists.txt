# Builds NAME.cpp as NAME_dist. Its test runs three ranks, and looks for EXPECTED in what they print.
function(kiln_dist_example name expected)
  add_executable(${name}_dist ${name}.cpp)
  target_link_libraries(${name}_dist PRIVATE kiln_example_support kiln::dist)
  kiln_precompile(${name}_dist REUSE_FROM kiln_example_support)
  if(BUILD_TESTING)
    kiln_mpi_test(run.${name}_dist 3 ${name}_dist ${ARGN})
    set_tests_properties(run.${name}_dist PROPERTIES
      PASS_REGULAR_EXPRESSION "${expected}" FAIL_REGULAR_EXPRESSION "Error: ")
  endif()
endfunction()

kiln_dist_example(health_index "The longest mean time is [0-9.]+ weeks" --runs 64 --values 5)
kiln_dist_example(advect "The tracer's mean is 0\\.05" --cells 32 --time 0.1)
kiln_dist_example(train "Epoch 2: loss 1\\.4[0-9]+, [45][0-9]\\.[0-9]+% right" --images 500 --epochs 2)
