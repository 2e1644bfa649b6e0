# kiln-fuzz, which runs random programs for as long as asked.

add_library(kiln_fuzz_campaign STATIC campaign.cpp child.cpp failure.cpp)
target_link_libraries(kiln_fuzz_campaign PUBLIC kiln_test_random kiln_test_settings)

add_executable(kiln-fuzz main.cpp)
target_link_libraries(kiln-fuzz PRIVATE kiln_fuzz_campaign)
set_target_properties(kiln-fuzz PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test)
kiln_test(fuzz-programs kiln-fuzz --seed 1 --programs 50 --elements 600)
kiln_test(fuzz-long-programs kiln-fuzz --seed 1 --programs 6 --elements 30000 --least-steps 10
  --view-chains 50)

# It forks, so it cannot share a process with tests that use devices.
add_executable(kiln-test-campaign campaign_test.cpp)
target_link_libraries(kiln-test-campaign PRIVATE kiln_fuzz_campaign GTest::gtest_main)
kiln_gtest(campaign kiln-test-campaign)
