// Scans, reductions and sorts at lengths on both sides of each tile and chunk. The kernel
// interpreter checks the same schedules, so what these tests add is the device's own compiler.

#include <gmock/gmock.h>

#include <algorithm>
#include <kiln/kiln.hpp>
#include <numeric>

#include "support/devices.hpp"
#include "support/retargeted_device.hpp"

namespace kiln::test {
namespace {

/// Every device, and each OpenCL device that is no GPU a second time, with a GPU's schedules.
std::vector<Configuration> own_and_gpu_schedules() {
  std::vector<Configuration> all = configurations(false);
  for (const Device& device : test_devices()) {
    if (device.backend() == "opencl" && !device.is_gpu())
      all.push_back({retargeted(device, detail::ir::opencl_target())});
  }
  return all;
}

using Boundaries = OnEveryDevice;
INSTANTIATE_TEST_SUITE_P(, Boundaries, testing::ValuesIn(own_and_gpu_schedules()),
                         configuration_name);

/// One less and one more than each multiple of `step` from `first` to `last`. Odd lengths of like
/// size share their kernels, so there can be many.
std::vector<int> around_multiples(int step, int first, int last) {
  std::vector<int> lengths;
  for (int edge = first; edge <= last; edge += step)
    lengths.insert(lengths.end(), {edge - 1, edge + 1});
  return lengths;
}

/// From a few tiles in one group to many chunks. A tile is a power of two, of at least 256 elements
/// on a GPU, and a chunk is whole tiles.
std::vector<int> long_lengths() {
  std::vector<int> lengths = around_multiples(256, 2048, 72 << 10);
  lengths.insert(lengths.end(), {100'001, (1 << 20) - 1, (1 << 20) + 1});
  return lengths;
}

/// Values in no order, with many ties.
std::vector<int> scrambled(int length) {
  std::vector<int> values(length);
  for (int i = 0; i < length; ++i) values[i] = static_cast<int>((i * 2'654'435'761U) >> 24) - 128;
  return values;
}

TEST_P(Boundaries, FlatnonzeroFindsTheLastElementAndNoMore) {
  for (const int length : {8959, 100'001}) {
    std::vector<std::int64_t> all(length);
    std::iota(all.begin(), all.end(), 0);
    const Tensor x = tensor(std::vector(length, 1));
    const std::vector found = flatnonzero(x).to_vector();
    EXPECT_EQ(found.back(), length - 1);
    EXPECT_TRUE(found == all) << length;
    EXPECT_EQ(x(x > 0).to_vector().size(), all.size());
  }
}

TEST_P(Boundaries, ScansAndReductionsOfOneRow) {
  for (const int length : long_lengths()) {
    const std::vector values = scrambled(length);
    std::vector<int> sums(length);
    std::partial_sum(values.begin(), values.end(), sums.begin());
    const Tensor x = tensor(values);
    ASSERT_TRUE(astype<int>(cumsum(x)).to_vector() == sums) << length;
    ASSERT_EQ(sum(x).item(), sums.back()) << length;
  }
}

// A masked store that went astray would land in the next row.
TEST_P(Boundaries, ScansAndReductionsOfRowsAndColumns) {
  constexpr int lines = 36;
  for (const int length : {1023, 1025}) {
    const std::vector values = scrambled(lines * length);
    for (const int axis : {0, 1}) {
      const int step = axis == 0 ? lines : 1;
      std::vector<int> sums = values;
      std::vector<int> totals;
      for (int i = 0; i < std::ssize(sums); ++i) {
        if (i / step % length > 0) sums[i] += sums[i - step];
        if (i / step % length == length - 1) totals.push_back(sums[i]);
      }
      const Tensor x = tensor(values, axis == 0 ? Shape{length, lines} : Shape{lines, length});
      ASSERT_TRUE(astype<int>(cumsum(x, axis)).to_vector() == sums) << length << ", axis " << axis;
      ASSERT_EQ(astype<int>(sum(x, axis)).to_vector(), totals) << length << ", axis " << axis;
    }
  }
}

// Its comparisons are those that PoCL's vectoriser gathers across a barrier.
TEST_P(Boundaries, AScanDownAFewColumns) {
  const Tensor x = tensor(std::vector(1500, 1.0F), {300, 5});
  const std::vector sums = cumsum(x, 0).to_vector();
  for (int i = 0; i < 1500; ++i) ASSERT_EQ(sums[i], (i / 5) + 1) << i;
}

// Keys of one byte take the fewest kernels.
TEST_P(Boundaries, Sorts) {
  std::vector<int> lengths = around_multiples(1024, 2048, 17 << 10);
  lengths.insert(lengths.end(), {127, 129});
  for (const int length : lengths) {
    const std::vector values = scrambled(length);
    std::vector<std::int64_t> order(length);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](std::int64_t i) { return values[i]; });
    const Tensor x = tensor(std::vector<std::int8_t>(values.begin(), values.end()));
    ASSERT_TRUE(argsort(x).to_vector() == order) << length;
  }
}

}  // namespace
}  // namespace kiln::test
