#include "api/support.hpp"

namespace kiln::test {
namespace {

using HugeCases = OnEveryDevice;
KILN_ON_QUICK_DEVICES(HugeCases);

TEST_P(HugeCases, ScanPastTwoToThe32) {
  Tensor v = zeros<std::uint8_t>((std::int64_t{1} << 32) + 9);
  v(3) = 5;
  EXPECT_EQ(cummax(v)(-1).item(), 5);
}

}  // namespace
}  // namespace kiln::test
