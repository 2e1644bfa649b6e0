#include <omp.h>

#include <array>

#include "runtime/cpu/threads.hpp"
#include "runtime/fixtures.hpp"
#include "runtime/support/resources.hpp"

namespace kiln::test {
namespace {

class HostOpenMp : public testing::Test {
 protected:
  ~HostOpenMp() override {
    omp_set_num_threads(threads_);
    omp_set_max_active_levels(levels_);
  }

 private:
  DeviceScope cpu_{"cpu"};
  int threads_ = omp_get_max_threads();
  int levels_ = omp_get_max_active_levels();
};

/// No two calls have the same factor, so that an old result in a reused buffer cannot pass.
void expect_whole_products() {
  static std::atomic<int> calls = 0;
  const int factor = ++calls;
  const DeviceScope cpu("cpu");
  current_device().trim();
  const auto is_all = [&](const auto& x, int each) { return all(x == each * factor).item(); };
  const Tensor x = filled({16, 32, 28, 28}, factor);
  EXPECT_TRUE(
      is_all(nn::conv_backward_filter(x, filled({16, 32, 26, 26}, 1), {32, 32, 3, 3}), 10816));
  EXPECT_TRUE(
      is_all(nn::conv_backward_filter(x, filled({16, 32, 28, 28}, 1), {32, 32, 1, 1}), 12544));
  EXPECT_TRUE(is_all(matmul(filled({512, 512}, factor), filled({512, 512}, 1)), 512));
  EXPECT_TRUE(
      is_all(matmul(filled<double>({512, 512}, factor), filled<double>({512, 512}, 1)), 512));
}

TEST_F(HostOpenMp, RegionsGetWholeProducts) {
  expect_whole_products();  // planned outside
  for (const int levels : {1, 2}) {
    omp_set_max_active_levels(levels);
#pragma omp parallel for num_threads(2)
    for (int i = 0; i < 3; ++i) expect_whole_products();
  }
}

TEST_F(HostOpenMp, ThreadsMayChangeAfterPlanningAndChangeNoBit) {
  Philox rng(3);
  const Tensor a = rng.normal<float>({200, 700});
  const Tensor x = rng.normal<float>({6, 32, 20, 20});
  eval(a, x);
  const auto products = [&] {
    return std::pair{matmul(a, transpose(a)).to_vector(),
                     nn::conv_backward_filter(x, x, {32, 32, 3, 3}, {.padding = 1}).to_vector()};
  };
  const auto first = products();
  for (const int threads : {1, 7, 2}) {
    omp_set_num_threads(threads);
    expect_whole_products();
    EXPECT_TRUE(products() == first);
    EXPECT_EQ(omp_get_max_threads(), threads);
  }
}

TEST_F(HostOpenMp, SettingsSayHowManyThreadsAreWanted) {
  using detail::runtime::cpu::wanted_threads;
  if (omp_get_thread_limit() < 3 || omp_get_dynamic() != 0 || omp_in_parallel() != 0 ||
      detail::runtime::quotas().cores.value_or(3) < 3) {
    GTEST_SKIP() << "this process is held to fewer threads";
  }
  omp_set_num_threads(3);
  EXPECT_EQ(wanted_threads(), 3);
  for (const int levels : {1, 2}) {
    omp_set_max_active_levels(levels);
#pragma omp parallel num_threads(2)
    EXPECT_EQ(wanted_threads(), levels == 1 ? 1 : 3);
  }
}

int own_value = 0;
#pragma omp threadprivate(own_value)

TEST_F(HostOpenMp, ThreadPrivateDataOutlastsAFork) {
  if (omp_get_dynamic() != 0) GTEST_SKIP() << "OpenMP promises that only for fixed teams";
  expect_whole_products();
#pragma omp parallel num_threads(2)
  own_value = 1 + omp_get_thread_num();
  const auto in_child = [] {
    expect_whole_products();
    return !HasFailure();
  };
  EXPECT_EQ(wait_for(start_child(in_child)), 0);
#pragma omp parallel num_threads(2)
  EXPECT_EQ(own_value, 1 + omp_get_thread_num());
}

}  // namespace
}  // namespace kiln::test
