// Loops of small statements whose indices and lengths keep changing. They are those of steps.py,
// statement for statement, and stay as they are: Kiln is what gets faster.

#include "suites/support/measure.hpp"

namespace bench {
namespace {

using kl::slice;

const auto all = slice();

F running_rows(const F& x) {
  F y = x;
  for (std::int64_t j = 1; j < x.shape()[0]; ++j) y(j) = 0.5 * y(j - 1) + x(j);
  return y;
}

D back_substitution(const D& upper, const D& b) {
  const auto n = b.size();
  D x = 0 * b;
  for (auto i = n - 1; i >= 0; --i) {
    x(i) = (b(i) - kl::dot(upper(i, slice(i + 1, {})), x(slice(i + 1, {})))) / (n + upper(i, i));
  }
  return x;
}

D element_walk(const D& x) {
  D total = 0 * x(0, 0);
  for (std::int64_t i = 0; i < x.shape()[0]; ++i)
    total = total + kl::sqrt(x(i, i % 7)) * x(-1 - i, 0);
  return total;
}

D orthogonalise(const D& x) {
  D q = x - 0.5;
  for (std::int64_t i = 0; i < q.shape()[0]; ++i) {
    for (std::int64_t j = 0; j < i; ++j) q(i) -= kl::sum(q(i) * q(j)) * q(j);
    q(i) /= kl::sqrt(kl::sum(q(i) * q(i)));
  }
  return q;
}

F masked_means(const F& key, const F& value) {
  F means = 0 * key(slice(500));
  for (int i = 0; i < 500; ++i)
    means(i) = kl::mean(value(key >= i / 500.0 && key < (i + 1) / 500.0));
  return means;
}

F ragged_maxima(const F& x) {
  F maxima = 0 * x(slice(40'000));
  for (std::int64_t i = 0, start = 0; i < 40'000; ++i) {
    const auto stop = start + 1 + i * i % 47;
    maxima(i) = kl::max(x(slice(start, stop)));
    start = stop;
  }
  return maxima;
}

D growing_update(const D& x) {
  D y = 0 * x;
  for (std::int64_t k = 1; k < x.size(); ++k) y(slice(k)) += x(k) * x(slice(-k, {}));
  return y;
}

D swarm(D x) {
  D v = 0 * x, spread = kl::zeros<double>(2000);
  for (int t = 0; t < 2000; ++t) {
    const D apart = x(kl::newaxis) - x(all, kl::newaxis);
    D pull = kl::sum(apart * apart, 2);
    pull(pull > 0.25) = 0.25;
    v = 0.99 * v + 1e-3 * kl::sum(apart * pull(all, all, kl::newaxis), 1);
    x = x + 0.01 * v;
    spread(t) = kl::sum(v * v);
  }
  return spread;
}

F decode(const F& x, F weights) {
  const auto tokens = x.shape()[0];
  weights = (weights - 0.5) / 8;
  F keys = kl::zeros<float>({4, 4, tokens, 64}), values = keys, h = x(0);
  for (std::int64_t t = 0; t < tokens; ++t) {
    h = x(t) + 0.5 * h;
    for (int layer = 0; layer < 4; ++layer) {
      const F qkv = kl::reshape(kl::matmul(weights(layer), h), {3, 4, 64});
      keys(layer, all, t) = qkv(1);
      values(layer, all, t) = qkv(2);
      const F scores = kl::exp(kl::matmul(keys(layer, all, slice(t + 1)),
                                          qkv(0, all, all, kl::newaxis))(kl::ellipsis, 0) /
                               8);
      const F shares = scores / kl::sum(scores, 1, kl::keepdims);
      h = kl::tanh(
          h + kl::flatten(kl::matmul(shares(all, kl::newaxis), values(layer, all, slice(t + 1)))));
    }
    (void)h(0).item();
  }
  return h;
}

}  // namespace

void run_programs() {
  measure<float>("running_rows", {{100'000, 64}},
                 [](auto& in) { return std::vector{running_rows(in[0])}; });
  measure<double>("back_substitution", {{12'000, 12'000}, {12'000}},
                  [](auto& in) { return std::vector{back_substitution(in[0], in[1])}; });
  measure<double>("element_walk", {{50'000, 7}},
                  [](auto& in) { return std::vector{element_walk(in[0])}; });
  measure<double>("orthogonalise", {{250, 400}},
                  [](auto& in) { return std::vector{orthogonalise(in[0])}; });
  measure<float>("masked_means", {{1'000'000}, {1'000'000}},
                 [](auto& in) { return std::vector{masked_means(in[0], in[1])}; });
  measure<float>("ragged_maxima", {{2'000'000}},
                 [](auto& in) { return std::vector{ragged_maxima(in[0])}; });
  measure<double>("growing_update", {{20'000}},
                  [](auto& in) { return std::vector{growing_update(in[0])}; });
  measure<double>("swarm", {{40, 3}}, [](auto& in) { return std::vector{swarm(in[0])}; });
  measure<float>("decode", {{600, 256}, {4, 768, 256}},
                 [](auto& in) { return std::vector{decode(in[0], in[1])}; });
}

}  // namespace bench
