// Long rows of which only the first few sorted elements are read.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "api/support.hpp"

namespace kiln::test {
namespace {

using Selection = OnEveryDevice;
KILN_ON_EVERY_DEVICE_SAMPLED(Selection);

/// Whole numbers from few enough values that most are tied.
template <class T>
Tensor<T> tied(const Shape& shape, int values) {
  return astype<T>(floor(Philox{7}.uniform<float>(shape) * values) - (values / 2));
}

/// The first k positions of each row's stable order, in which NaN is the largest value.
template <class T>
std::vector<std::int64_t> first_positions(const Tensor<T>& x, std::int64_t k, bool descending) {
  const std::vector all = astype<double>(x).to_vector();
  const std::int64_t length = x.shape()[-1];
  std::vector<std::int64_t> firsts;
  for (auto row = all.begin(); row != all.end(); row += length) {
    std::vector<std::int64_t> order(length);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, [&](std::int64_t i, std::int64_t j) {
      const double a = row[descending ? j : i];
      const double b = row[descending ? i : j];
      return !std::isnan(a) && (std::isnan(b) || a < b);
    });
    firsts.insert(firsts.end(), order.begin(), order.begin() + k);
  }
  return firsts;
}

template <class T>
void expect_selected(const Tensor<T>& x, std::int64_t k) {
  eval(x);
  const auto [values, positions] = topk(x, k);
  eval(values, positions);
  EXPECT_EQ(positions.to_vector(), first_positions(x, k, true));
  const Tensor taken = take_along_axis(x, positions, -1);
  EXPECT_TRUE(all(values == taken || (values != values && taken != taken)).item());
  EXPECT_EQ(argsort(x)(ellipsis, slice(k)).to_vector(), first_positions(x, k, false));
}

TEST_P(Selection, KeepsTiesInOrder) {
  expect_selected(tied<float>({5, 4099}, 50), 10);
  expect_selected(tied<std::int32_t>({40'001}, 9000), 300);
  expect_selected(tied<std::int8_t>({3, 2, 3000}, 200), 1);
}

TEST_P(Selection, TakesNanAsTheLargestValueAndBothZerosAsEqual) {
  Tensor x = tied<float>({6, 3001}, 1000);
  x(0, slice(5, {}, 700)) = NAN;
  x(1) = NAN;
  x(2) = where(x(2) > 0, 0.0F, -0.0F);
  x(3, slice(3, {})) = NAN;
  x(4, -1) = INFINITY;
  x(5, -1) = -INFINITY;
  expect_selected(x, 8);
}

TEST_P(Selection, RunsAlongAnyAxisAndServesAnySliceOfTheStart) {
  const Tensor x = tied<float>({5000, 4}, 3000);
  const Tensor whole = sort(x, 0);
  eval(whole);
  EXPECT_EQ(sort(x, 0)(slice(9, 2, -3)).to_vector(), whole(slice(9, 2, -3)).to_vector());
}

TEST_P(Selection, NeverStoresATableOfDistances) {
  const Tensor queries = tied<float>({64, 8}, 20);
  const Tensor points = tied<float>({20'011, 8}, 21);
  eval(queries, points);
  const auto nearness = [&]() -> Tensor<float> {
    return 2 * matmul(queries, transpose(points)) - sum(points * points, 1);
  };
  reset_stats();
  const std::int64_t before = stats().live_bytes;
  const Tensor nearest = std::get<1>(topk(nearness(), 5));
  eval(nearest);
  if (fused()) {
    EXPECT_LT(stats().peak_bytes - before, 64 * 20'011);
  }
  EXPECT_EQ(nearest.to_vector(), first_positions(nearness(), 5, true));
}

}  // namespace
}  // namespace kiln::test
