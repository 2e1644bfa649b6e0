#include <cmath>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <utility>

#include "programs/programs.hpp"

namespace bench {
namespace {

Floats take_sum(const Floats& table, const kl::Tensor<std::int32_t>& index, const Floats& weight) {
  return kl::sum(table(index) * weight);
}

}  // namespace

void run_take_sum(Trial& trial) {
  constexpr Index entries = 1 << 16;
  const Index n = trial.n();
  const auto table = trial.input(entries);
  const auto index = trial.input<std::int32_t>(n, 0, entries);
  const auto weight = trial.input(n);
  const auto check = [&](const Floats& result) {
    const double want = sum_of(n, [&](Index i) { return table[Index(index[i])] * weight[i]; });
    // The terms cancel, so the rounding error follows the sum's typical size and not the sum.
    const double typical = std::sqrt(static_cast<double>(n));
    expect(0, download(result, {})[0] / typical, want / typical, 1e-5);
  };
  trial.run(8 * n, [&] { return take_sum(table, index, weight); }, check);
}

void run_argsort(Trial& trial) {
  const Index n = trial.n() / 8;
  const auto x = trial.input(n);
  const auto check = [&](const kl::Tensor<Index>& result) {
    const auto order = download(result, n);
    // Pairs that strictly ascend hold no position twice, and are in the stable order.
    const auto entry = [&](Index i) { return std::pair(x[order[i]], order[i]); };
    for_all(n, [&](Index i) {
      if (order[i] < 0 || order[i] >= n || (i > 0 && entry(i - 1) >= entry(i))) {
        throw std::runtime_error("element " + std::to_string(i) + " is out of order");
      }
    });
  };
  trial.run(0, [&] { return kl::argsort(x.tensor()); }, check);
}

}  // namespace bench
