#include "api/support.hpp"

namespace kiln::test {
namespace {

using HugeCases = OnEveryDevice;
KILN_ON_EVERY_DEVICE_SAMPLED(HugeCases);

TEST_P(HugeCases, ScanPastTwoToThe32) {
  Tensor v = zeros<std::uint8_t>((std::int64_t{1} << 32) + 9);
  v(3) = 5;
  try {
    EXPECT_EQ(cummax(v)(-1).item(), 5);
  } catch (const OutOfMemory& error) {
    // PoCL limits one buffer to about a quarter of the host's memory.
    if (!compiles_slowly(device())) throw;
    GTEST_SKIP() << error.what();
  }
}

}  // namespace
}  // namespace kiln::test
