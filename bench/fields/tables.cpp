#include <algorithm>
#include <array>
#include <cstdint>
#include <tuple>
#include <vector>

#include "fields/fields.hpp"

namespace bench {
namespace {

using Integers = kl::Tensor<std::int32_t>;

/// One step of Lloyd's algorithm.
Floats k_means(const Floats& points, const Floats& centres) {
  const auto gaps = points(kl::slice(), kl::newaxis) - centres;
  const auto labels = kl::argmin(kl::sum(kl::square(gaps), -1), 1);
  const Floats sums = kl::scatter_add(kl::zeros_like(centres), labels, points);
  const Floats counts = kl::scatter_add(kl::zeros<float>({centres.shape()[0]}), labels, 1.0F);
  return sums / kl::maximum(counts, 1)(kl::slice(), kl::newaxis);
}

/// A square matrix, as a list of its entries, times a vector.
Floats sparse_product(const Integers& rows, const Integers& columns, const Floats& values,
                      const Floats& x) {
  return kl::scatter_add(kl::zeros_like(x), rows, values * x(columns));
}

/// The mean and the greatest of the discounted prices, for each key.
std::tuple<Doubles, Doubles> group_by(const Integers& keys, Index groups, const Doubles& price,
                                      const Doubles& discount) {
  const Doubles paid = price * (1 - discount), none = kl::zeros<double>({groups});
  return {kl::scatter_add(none, keys, paid) / kl::maximum(kl::scatter_add(none, keys, 1.0), 1),
          kl::scatter_max(none, keys, paid)};
}

}  // namespace

void run_k_means(Trial& trial) {
  constexpr Index k = 16, width = 8;
  const Index n = trial.n() / 32;
  // Whole numbers, so that the distances are exact and ties fall as they do in the reference.
  const auto points = trial.input<std::int8_t>({n, width}, -8, 8);
  const auto centres = trial.input<std::int8_t>({k, width}, -4, 4);
  const Floats x = kl::astype<float>(points.tensor()), start = kl::astype<float>(centres.tensor());
  kl::eval(x, start);
  const auto nearest = [&](Index i) {
    std::array<double, k> distances{};
    for (Index d = 0; d < width; ++d) {
      const double coordinate = points[i * width + d];
      for (Index c = 0; c < k; ++c)
        distances[c] += std::pow(coordinate - centres[c * width + d], 2);
    }
    return std::ranges::min_element(distances) - distances.begin();
  };
  const auto check = [&](const Floats& result) {
    const HostArray<Index> labels(n, nearest);
    std::array<double, k * width> sums{}, counts{};
    for (Index i = 0; i < n * width; ++i) {
      const Index cell = labels[i / width] * width + i % width;
      sums[cell] += points[i];
      ++counts[cell];
    }
    const auto got = download(result, {k, width});
    for_all(k * width,
            [&](Index i) { expect(i, got[i], sums[i] / std::max(counts[i], 1.0), 1e-5); });
  };
  trial.run(4 * n * width, [&] { return k_means(x, start); }, check);
}

void run_sparse_product(Trial& trial) {
  const Index entries = trial.n() / 4, n = entries / 32;
  const auto row_of = [](Index entry) { return entry / 32; };
  const HostArray<std::int32_t> sorted(entries, row_of);
  const Integers rows = kl::tensor(std::span<const std::int32_t>(sorted.span()));
  const auto columns = trial.input<std::int32_t>(entries, 0, static_cast<double>(n));
  const auto values = trial.input(entries), x = trial.input(n);
  const auto check = [&](const Floats& result) {
    std::vector<double> want(n);
    for (Index i = 0; i < entries; ++i) want[row_of(i)] += values[i] * x[Index(columns[i])];
    const auto got = download(result, n);
    for_all(n, [&](Index i) { expect(i, got[i], want[i], 1e-5); });
  };
  trial.run(12 * entries, [&] { return sparse_product(rows, columns, values, x); }, check);
}

void run_group_by(Trial& trial) {
  constexpr Index groups = 1000;
  const Index n = trial.n() / 4;
  const auto keys = trial.input<std::int32_t>(n, 0, groups);
  const auto price = trial.input<double>(n, 1, 100), discount = trial.input<double>(n, 0, 0.1);
  const auto check = [&](const Doubles& means, const Doubles& greatest) {
    std::vector<double> sums(groups), counts(groups), peaks(groups);
    for (Index i = 0; i < n; ++i) {
      const auto key = Index(keys[i]);
      const double paid = price[i] * (1 - discount[i]);
      sums[key] += paid;
      ++counts[key];
      peaks[key] = std::max(peaks[key], paid);
    }
    const auto mean = download(means, groups), peak = download(greatest, groups);
    for_all(groups, [&](Index i) {
      expect(i, mean[i], sums[i] / std::max(counts[i], 1.0), 1e-12);
      expect(i, peak[i], peaks[i], 0);
    });
  };
  trial.run(20 * n, [&] { return group_by(keys, groups, price, discount); }, check);
}

}  // namespace bench
