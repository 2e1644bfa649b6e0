// Products with work between them, against the same program unfused.

#include <cmath>

#include "api/support.hpp"

namespace kiln::test {
namespace {

using ProductChains = OnEveryDevice;
[[maybe_unused]] const bool is_shared = share_on_slow_devices("ProductChains");
KILN_ON_EVERY_DEVICE_FUSED(ProductChains);

template <class T = float>
Tensor<T> random_operand(const Shape& shape, std::uint64_t seed) {
  const Tensor x = astype<T>(Philox(seed).normal<float>(shape));
  eval(x);
  return x;
}

/// Runs a function that gives tensors, checks them, and gives what that took.
template <class Function>
Stats checked(const Function& function, double tolerance) {
  reset_stats();
  const std::int64_t before = stats().live_bytes;
  const std::vector results = function();
  eval(results);
  Stats taken = stats();
  taken.peak_bytes -= before;

  const OptionsScope unfused{{.fuse = false}};
  const std::vector expected = function();
  for (std::size_t i = 0; i < results.size(); ++i) {
    const Floats x = astype<float>(results[i]), wanted = astype<float>(expected[i]);
    EXPECT_LE(max(abs(x - wanted)).item(), tolerance * max(abs(wanted)).item()) << i;
  }
  return taken;
}

/// Attention among the keys that are from `least` to `most` places before each query.
template <class T>
Tensor<T> attend(const Tensor<T>& q, const Tensor<T>& k, const Tensor<T>& v, int least, int most) {
  const auto behind = arange<int>(q.shape()[-2])(slice(), newaxis) - arange<int>(k.shape()[-2]);
  const auto scores = matmul(q, swapaxes(k, -1, -2)) * 0.25;
  return matmul(nn::softmax(where(behind >= least && behind <= most, scores, -INFINITY)), v);
}

TEST_P(ProductChains, AttentionStoresNoScores) {
  const Floats q = random_operand({3, 301, 24}, 1), k = random_operand({3, 333, 24}, 2),
               v = random_operand({3, 333, 40}, 3);
  for (const auto& window : {std::pair(0, INT32_MAX), {-70, 10}, {INT32_MIN, 0}}) {
    const Stats taken =
        checked([&] { return std::vector{attend(q, k, v, window.first, window.second)}; }, 1e-5);
    EXPECT_EQ(taken.kernels_launched, 1);
    EXPECT_LT(taken.peak_bytes, 3 * 301 * 333);
  }
}

TEST_P(ProductChains, AttentionKeepsItsScoresWiderThan16Bits) {
  const Tensor q = random_operand<bfloat16>({2, 256, 64}, 1),
               k = random_operand<bfloat16>({2, 256, 64}, 2);
  const Tensor v = random_operand<bfloat16>({2, 256, 64}, 3);
  const Floats narrow = astype<float>(attend(q, k, v, 0, 999));
  const Floats wide = attend<float>(astype<float>(q), astype<float>(k), astype<float>(v), 0, 999);
  EXPECT_LT(max(abs(narrow - wide)).item(), 0.02);
}

TEST_P(ProductChains, BlocksThatAreMaskedOutAreNotRead) {
  const Floats q = random_operand({16, 256, 16}, 1), k = random_operand({16, 1024, 16}, 2);
  Floats v = random_operand({16, 1024, 16}, 3);
  const Floats expected = attend(q, k, v, 0, 999);
  eval(expected);
  v(slice(), slice(512, {})) = NAN;
  eval(v);
  EXPECT_EQ(attend(q, k, v, 0, 999).to_vector(), expected.to_vector());
}

TEST_P(ProductChains, GradientTakesLinearMemory) {
  const Floats q = random_operand({1100, 16}, 1), k = random_operand({1100, 16}, 2),
               v = random_operand({1100, 16}, 3);
  const auto loss = [](const Floats& q, const Floats& k, const Floats& v) {
    const Floats y = attend(q, k, v, 0, 9999);
    return sum(y * y);
  };
  const auto gradients = [&] {
    const auto [dq, dk, dv] = grad(loss)(q, k, v);
    return std::vector{dq, dk, dv};
  };
  EXPECT_LT(checked(gradients, 1e-4).peak_bytes, 1100 * 1100);
}

TEST_P(ProductChains, ScoresThatAreReadAreStillThere) {
  const Floats q = random_operand({256, 16}, 1), k = random_operand({256, 16}, 2),
               v = random_operand({256, 16}, 3);
  const auto both = [&] {
    const Floats weights = nn::softmax(matmul(q, transpose(k)));
    return std::vector<Floats>{matmul(weights, v), weights};
  };
  checked(both, 1e-5);
}

TEST_P(ProductChains, KernelSumsNeedNoSoftmax) {
  const Floats x = random_operand({500, 3}, 1), y = random_operand({700, 3}, 2),
               weights = random_operand({700}, 3);
  const auto smoothed = [&] {
    const Floats near = exp(2 * matmul(x, transpose(y)) - sum(x * x, 1, keepdims) - sum(y * y, 1));
    return std::vector<Floats>{matmul(near, weights) / sum(near, 1)};
  };
  checked(smoothed, 1e-5);
}

TEST_P(ProductChains, TwoProductsShareAPassOverTheirMatrix) {
  const Tensor a = random_operand<double>({3001, 1999}, 1), x = random_operand<double>({1999}, 2);
  const auto normal = [&] { return std::vector<Tensor<double>>{matmul(matmul(a, x), a)}; };
  EXPECT_LE(checked(normal, 1e-6).kernels_launched, 3);
}

}  // namespace
}  // namespace kiln::test
