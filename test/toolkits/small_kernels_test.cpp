// The schedules that keep values in shared memory, at the smallest sizes that get them, so that a
// simulator such as Oclgrind can run them too.

#include <gmock/gmock.h>

#include <kiln/kiln.hpp>

#include "support/devices.hpp"

namespace kiln::test {
namespace {

class SmallKernels : public OnEveryDevice {
 protected:
  void SetUp() override {
    if (!device().is_gpu()) GTEST_SKIP() << "it has no shared memory";
  }

  /// Eighths, whose sums and products are exact.
  static Tensor<float> eighths(std::int64_t rows, std::int64_t columns) {
    std::vector<float> values(rows * columns);
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = static_cast<float>(i * 7 % 11) / 8;
    return tensor(values, {rows, columns});
  }

  /// Compares a program's result with the CPU's, and gives the number of its launches.
  template <class Program>
  static std::int64_t launches_of(const Program& program) {
    const OptionsScope generated{{.libraries = false}};
    reset_stats();
    const std::vector<float> values = program().to_vector();
    const std::int64_t launches = stats().kernels_launched;
    const DeviceScope on_cpu{kiln::device("cpu")};
    EXPECT_THAT(values, testing::Pointwise(testing::FloatNear(1e-5F), program().to_vector()));
    return launches;
  }
};
KILN_ON_EVERY_DEVICE_FUSED(SmallKernels);

TEST_P(SmallKernels, TakeSeveralStepsOfAStencil) {
  const auto diffuse = [] {
    const Slice inner = slice(1, -1), before = slice(-2), after = slice(2, {});
    Tensor u = eighths(70, 101);
    for (int step = 0; step < 8; ++step) {
      u(inner, inner) =
          0.25F * (u(before, inner) + u(after, inner) + u(inner, before) + u(inner, after));
    }
    return u;
  };
  EXPECT_LT(launches_of(diffuse), 8);
}

TEST_P(SmallKernels, WalkARecurrence) {
  const auto sweep = [] {
    Tensor x = eighths(60, 45);
    for (int i = 1; i < 60; ++i) x(i) += 0.5F * x(i - 1);
    return x;
  };
  EXPECT_LT(launches_of(sweep), 8);
}

TEST_P(SmallKernels, ChainTwoProducts) {
  const auto attend = [] {
    const Tensor x = eighths(260, 16);
    return Tensor(matmul(nn::softmax(matmul(x, transpose(eighths(257, 16)))), eighths(257, 16)));
  };
  EXPECT_EQ(launches_of(attend), 1);
}

}  // namespace
}  // namespace kiln::test
