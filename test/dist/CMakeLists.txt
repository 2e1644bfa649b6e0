# Every rank runs every test, against the shared libraries as a user would.
find_package(MPI REQUIRED COMPONENTS C)
file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
add_executable(kiln-test-dist ${sources} ../private_cache.cpp)
target_include_directories(kiln-test-dist PRIVATE ${PROJECT_SOURCE_DIR}/examples)
target_compile_definitions(kiln-test-dist PRIVATE
  KILN_TEST_CACHE_DIR="${PROJECT_BINARY_DIR}/Testing/kernels")
target_link_libraries(kiln-test-dist PRIVATE kiln::dist kiln_test_settings GTest::gtest_main)
kiln_compile_in_batches(kiln-test-dist)

foreach(ranks RANGE 1 4)
  kiln_mpi_test(dist.${ranks} ${ranks} kiln-test-dist --gtest_brief=1 --gtest_filter=-Large.*)
endforeach()
kiln_mpi_test(dist.large 2 kiln-test-dist --gtest_brief=1 --gtest_filter=Large.*)
set_property(TEST dist.large PROPERTY LABELS slow long)

add_executable(kiln-test-dist-job job.cpp)
target_compile_definitions(kiln-test-dist-job PRIVATE OMPI_SKIP_MPICXX)
target_link_libraries(kiln-test-dist-job PRIVATE
  kiln::dist kiln_test_settings MPI::MPI_C OpenMP::OpenMP_CXX)

kiln_mpi_test(dist.own-mpi 3 kiln-test-dist-job own-mpi)
kiln_mpi_test(dist.rank-leaves 2 kiln-test-dist-job leaves)
foreach(end fails is-killed)
  kiln_mpi_test(dist.rank-${end} 2 kiln-test-dist-job ${end})
  set_tests_properties(dist.rank-${end} PROPERTIES TIMEOUT 60)
endforeach()
# What mpirun says when it ends a job with a status other than 0.
set_tests_properties(dist.rank-fails PROPERTIES PASS_REGULAR_EXPRESSION "Exit code: +3")
set_tests_properties(dist.rank-is-killed PROPERTIES PASS_REGULAR_EXPRESSION "exited on signal 9")
