// Runs GoogleTest inside the set-ups that the other arguments name, the first outermost:
//
//     kiln-test-host small-stack odd-floats --gtest_filter='LargeProducts.*'

#include <gtest/gtest.h>

#include <iostream>
#include <map>
#include <span>

#include "host/setups.hpp"

namespace kiln::test {
namespace {

class ModesStay : public testing::EmptyTestEventListener {
  void OnTestStart(const testing::TestInfo& /*test*/) override { before_ = float_modes(); }
  void OnTestEnd(const testing::TestInfo& /*test*/) override { EXPECT_EQ(float_modes(), before_); }
  std::string before_;
};

void run_inside(std::span<char*> names, const Body& body) {
  static const std::map<std::string, std::function<void(const Body&)>> setups{
      {"busy", on_busy_machine},
      {"many-cores",
       [](const Body& inner) {
         pretend_processors(24);
         inner();
       }},
      {"odd-floats",
       [](const Body& inner) { with_odd_floats(FE_UPWARD, FE_INVALID | FE_DIVBYZERO, inner); }},
      {"openmp-region", in_openmp_region},
      {"small-stack", on_small_stack}};
  if (names.empty()) {
    body();
  } else if (const auto setup = setups.find(names[0]); setup != setups.end()) {
    setup->second([&] { run_inside(names.subspan(1), body); });
  } else {
    std::cerr << "there is no set-up '" << names[0] << "'\n";
  }
}

}  // namespace
}  // namespace kiln::test

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  testing::UnitTest::GetInstance()->listeners().Append(new kiln::test::ModesStay);
  int status = 2;
  kiln::test::run_inside(std::span(argv, argc).subspan(1), [&] { status = RUN_ALL_TESTS(); });
  return status;
}
