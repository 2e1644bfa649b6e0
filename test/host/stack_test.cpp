#include "runtime/support/stack.hpp"

#include "api/support.hpp"
#include "host/setups.hpp"

namespace kiln::test {
namespace {

using testing::Each;
using testing::HasSubstr;

class HostStack : public OnEveryDevice {
 protected:
  static void on_small_stacks(const Body& body) {
    on_small_stack([&] {
      const DeviceScope scope(device());
      body();
    });
  }
};
KILN_ON_EVERY_DEVICE_FUSED(HostStack);

Tensor<float> iterated(Tensor<float> y, int steps) {
  for (int i = 0; i < steps; ++i) y = y * 0.5F + 1;
  return y;
}

TEST_P(HostStack, NeedNotHoldALongChain) {
  on_small_stacks([] {
    const Tensor x = counting<float>({9});
    EXPECT_THAT(iterated(x, 300).to_vector(), Each(2));
    const Tensor pending = iterated(x, 95);
    EXPECT_THAT(explain(pending), HasSubstr("kernel 0"));
    EXPECT_THAT(to_dot(pending), HasSubstr("digraph"));
    EXPECT_THAT(dump(Stage::source, pending), HasSubstr("fma"));
    const auto f = [](const Tensor<float>& y) { return sum(iterated(y, 90)); };
    EXPECT_THAT(std::get<0>(grad(f)(x)).to_vector(), Each(0x1p-90F));
  });
}

TEST_P(HostStack, NeedNotHoldAKernelsArrays) {
  on_small_stacks([] {
    const Tensor rows = tensor(std::vector<float>(std::size_t{2} << 16, 3), {2, 1 << 16});
    EXPECT_THAT(nn::softmax(rows, -1).to_vector(), Each(0x1p-16F));
  });
}

TEST(HostStacks, NeedNotHoldADeepGraphThatEnds) {
  on_small_stack([] {
    const DeviceScope cpu("cpu");
    const auto abandoned = [](Tensor<float> y) -> Tensor<float> {
      y = iterated(y, 10'000);
      throw std::runtime_error("enough");
    };
    EXPECT_THROW(std::ignore = grad(abandoned)(tensor<float>({1})), std::runtime_error);
  });
}

TEST(HostStacks, MayBeAFibres) {
  on_fibre([] {
    const DeviceScope cpu("cpu");
    EXPECT_THAT(iterated(counting<float>({11}), 300).to_vector(), Each(2));
  });
}

TEST(HostStacks, ChangeForACallAndPassOnWhatItThrows) {
  namespace runtime = detail::runtime;
  on_small_stack([] {
    const auto left = [] { return runtime::stack_left(); };
    EXPECT_LT(left(), runtime::compiler_stack_bytes);
    EXPECT_GE(runtime::with_stack(runtime::compiler_stack_bytes, left),
              runtime::compiler_stack_bytes);
    const auto nested = [] { runtime::call_on_own_stack([] { throw ValueError("inside"); }); };
    EXPECT_ERROR(runtime::call_on_own_stack(nested), ValueError, "inside");
    EXPECT_LT(left(), runtime::compiler_stack_bytes);
  });
}

}  // namespace
}  // namespace kiln::test
