#include <algorithm>
#include <iterator>
#include <locale>
#include <numeric>

#include "api/support.hpp"

namespace kiln::test {
namespace {

using Rows = OnEveryDevice;
KILN_ON_EVERY_DEVICE_SAMPLED(Rows);

/// Compares reductions, a broadcast back and a scan of three rows with plain loops.
void expect_rows_of(int length) {
  std::vector<int> values(3 * static_cast<std::size_t>(length));
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = static_cast<int>((i * 7919) % 1009);
  std::vector<std::int64_t> positions;
  std::vector<std::int64_t> sums;
  std::vector<std::int64_t> centred;
  for (auto row = values.begin(); row != values.end(); row += length) {
    const auto largest = std::max_element(row, row + length);
    const int total = std::accumulate(row, row + length, 0);
    positions.push_back(largest - row);
    std::partial_sum(row, row + length, std::back_inserter(sums));
    for (int i = 0; i < length; ++i) centred.push_back(row[i] - *largest + total);
  }

  const Tensor x = tensor(values, {3, length});
  const std::tuple results{argmax(x, 1), cumsum(x, 1),
                           x - max(x, 1, keepdims) + sum(x, 1, keepdims)};
  eval(results);
  EXPECT_TRUE(std::get<0>(results).to_vector() == positions) << length;
  EXPECT_TRUE(std::get<1>(results).to_vector() == sums) << length;
  EXPECT_TRUE(std::get<2>(results).to_vector() == centred) << length;
}

TEST_P(Rows, OfEveryShortLength) {
  for (int length = 1; length <= 300; ++length) expect_rows_of(length);
}

TEST_P(Rows, AroundPowersOfTwo) {
  for (int length = 512; length <= 1 << 17; length *= 2) {
    for (const int offset : {-1, 0, 1}) expect_rows_of(length + offset);
  }
}

struct DecimalComma : std::numpunct<char> {
  [[nodiscard]] char do_decimal_point() const override { return ','; }
  [[nodiscard]] char do_thousands_sep() const override { return '.'; }
  [[nodiscard]] std::string do_grouping() const override { return "\3"; }
};

TEST_P(Rows, AreWrittenTheSameInEveryLocale) {
  const auto written = [] {
    const Tensor x = tensor({1234.5F, 0.25F});
    return dump(Stage::source, atan2pi(x, 1.5)) + printed(x);
  };
  const std::string plain = written();
  const std::locale outer = std::locale::global(std::locale(std::locale(), new DecimalComma));
  const std::string with_comma = written();
  std::locale::global(outer);
  EXPECT_EQ(with_comma, plain);
}

}  // namespace
}  // namespace kiln::test
