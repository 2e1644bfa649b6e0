#include <cmath>

#include "api/support.hpp"

namespace kiln::test {
namespace {

using testing::DoubleNear;
using testing::Pointwise;

#define EXPECT_CLOSE(x, ...)                 \
  EXPECT_THAT(astype<double>(x).to_vector(), \
              Pointwise(DoubleNear(2e-6), std::vector<double> __VA_ARGS__))

Floats wavy(const Shape& shape, double phase) {
  std::vector<float> values(static_cast<std::size_t>(zeros<float>(shape).size()));
  for (float& value : values) value = static_cast<float>(std::sin(phase += 1.7));
  return tensor(values, shape);
}

/// Attention on [heads, length, width]. `bias(i, j)` is added to the score of query i and key j.
std::vector<double> plain_attention(const Floats& queries, const Floats& keys, const Floats& values,
                                    double scale, const auto& bias) {
  const auto [heads, length, width] =
      std::tuple{queries.shape()[0], queries.shape()[1], queries.shape()[2]};
  const auto [shared, seen, out] =
      std::tuple{values.shape()[0], values.shape()[1], values.shape()[2]};
  const std::vector q = queries.to_vector(), k = keys.to_vector(), v = values.to_vector();
  std::vector<double> result(heads * length * out);
  for (std::int64_t row = 0; row < heads * length; ++row) {
    const std::int64_t first_key = row / length / (heads / shared) * seen;
    double total = 0;
    for (std::int64_t j = 0; j < seen; ++j) {
      double score = 0;
      for (std::int64_t d = 0; d < width; ++d)
        score += q[(row * width) + d] * k[((first_key + j) * width) + d];
      const double weight = std::exp((scale * score) + bias(row % length, j));
      total += weight;
      for (std::int64_t d = 0; d < out; ++d)
        result[(row * out) + d] += weight * v[((first_key + j) * out) + d];
    }
    for (std::int64_t d = 0; d < out && total > 0; ++d) result[(row * out) + d] /= total;
  }
  return result;
}

using Layers = OnEveryDevice;
KILN_ON_EVERY_DEVICE_SAMPLED(Layers);

TEST_P(Layers, AttendWithSharedHeads) {
  const Floats q = wavy({4, 3, 9}, 0), k = wavy({2, 5, 9}, 1), v = wavy({2, 5, 2}, 2);
  const Floats y = nn::attention(q, k, v);
  EXPECT_EQ(y.shape(), Shape({4, 3, 2}));
  EXPECT_CLOSE(y, (plain_attention(q, k, v, 1.0 / 3, [](auto, auto) { return 0; })));
  const auto causal = [](auto i, auto j) { return j <= i ? 0 : -inf; };
  const Floats batch = nn::attention(stack({-q, q}, 0), k, v, {.causal = true, .scale = 0.5});
  EXPECT_CLOSE(batch(1), (plain_attention(q, k, v, 0.5, causal)));
  EXPECT_CLOSE(nn::attention(q(0), k(0, slice(0)), v(0, slice(0))), (6, 0.0));
}

TEST_P(Layers, AttendUnderAMask) {
  const Floats q = wavy({2, 3, 4}, 0), k = wavy({2, 3, 4}, 1), v = wavy({2, 3, 4}, 2);
  const std::vector<float> bias{0, -inf, 0, -inf, -inf, -inf, 0, 0, -inf};
  const auto at = [&](auto i, auto j) { return bias[(3 * i) + j]; };
  const Floats added = tensor(bias, {3, 3});
  EXPECT_CLOSE(nn::attention(q, k, v, added == 0), (plain_attention(q, k, v, 0.5, at)));
  const auto sloped = [&](auto i, auto j) { return j <= i ? at(i, j) + j : -inf; };
  EXPECT_CLOSE(nn::attention(q, k, v, added + arange<float>(3), {.causal = true}),
               (plain_attention(q, k, v, 0.5, sloped)));

  // The second query sees no key, and must not spoil the gradient.
  const auto [slope] = grad([&](const Floats& x) { return sum(nn::attention(q, x, v, added)); })(k);
  const Floats step = 0.01 * wavy(k.shape(), 5);
  const std::vector above = plain_attention(q, k + step, v, 0.5, at);
  const std::vector below = plain_attention(q, k - step, v, 0.5, at);
  EXPECT_NEAR(sum(slope * step).item(), sum(tensor(above) - tensor(below)).item() / 2, 2e-6);
}

TEST_P(Layers, AttendInFloatWhereHalvesWouldOverflow) {
  const Tensor x = astype<float16>(tensor({300.0, 0.0, 0.0, 400.0}, {2, 2}));
  const Tensor y = nn::attention(x, x, x);
  static_assert(holds<decltype(y), float16>);
  EXPECT_CLOSE(y, {300, 0, 0, 400});
}

TEST_P(Layers, NormalizeByTheRootMeanSquare) {
  const Floats x = tensor({1.0F, -7.0F, 0.0F, 0.0F}, {2, 2});
  const Floats y = nn::rms_norm(x, tensor({1.0F, 2.0F}));
  EXPECT_FUSED_KERNELS(1, y);
  EXPECT_CLOSE(y, {0.2, -2.8, 0, 0});
  EXPECT_CLOSE(nn::rms_norm(x, ones_like(x), 3.5), {0.25, -1.75, 0, 0});
}

TEST_P(Layers, NormalizeEachChannelOfABatch) {
  const Floats x = tensor({1.0F, 1.0F, 1e4F, 1e4F, 5.0F, 5.0F, 1e4F, 1e4F}, {2, 2, 2});
  const auto [y, mean, variance] = nn::batch_norm(x, 3, tensor({0.0F, 7.0F}), 5);
  EXPECT_CLOSE(y, {-2, -2, 7, 7, 2, 2, 7, 7});
  EXPECT_TEXT(mean, text(tensor({3.0F, 1e4F})));
  EXPECT_CLOSE(variance, {4, 0});
  // Shifting a channel changes nothing.
  const auto [slope] = grad([&](const Floats& at) {
    return sum(std::get<0>(nn::batch_norm(at, 1, 0, 1)) * wavy(x.shape(), 0));
  })(x);
  EXPECT_CLOSE(sum(slope, {0, 2}), {0, 0});
}

TEST_P(Layers, DropElementsOut) {
  Philox rng{1};
  const Floats x = full<float>(20'000, 3);
  const auto [outputs, slopes] = value_and_grad([&](const Floats& at) {
    const Floats y = nn::dropout(at, 0.25, rng);
    return std::pair{sum(y), y};
  })(x);
  const Floats y = outputs.second;
  EXPECT_TRUE(all(((y == 0) | (y == 4)) & (y == 3 * std::get<0>(slopes))).item());
  EXPECT_NEAR(mean(y == 0).item(), 0.25, 0.015);
  EXPECT_TRUE(any(nn::dropout(x, 0.25, rng) != y).item());
  EXPECT_TRUE(all(nn::dropout(x, 0, rng) == x).item());
  EXPECT_TRUE(all(nn::dropout(x, 1, rng) == 0).item());
}

TEST_P(Layers, ResizeAboutTheCentresOfCells) {
  const Floats row = tensor({0.0F, 4.0F, 12.0F});
  EXPECT_CLOSE(nn::resize(row, 6), {0, 1, 3, 6, 10, 12});
  EXPECT_CLOSE(nn::resize(row, 2), {1, 10});
  EXPECT_CLOSE(nn::resize(row, 5, {.mode = nn::Resize::nearest}), {0, 0, 4, 12, 12});
  const Floats image = counting<float>({1, 1, 2, 4});
  EXPECT_CLOSE(nn::resize(image, {4, 2}), {0.5, 2.5, 1.5, 3.5, 3.5, 5.5, 4.5, 6.5});
  EXPECT_CLOSE(nn::resize(image, 1), {3.5});
  const auto [slope] = grad([](const Floats& x) { return sum(nn::resize(x, 2)); })(row);
  EXPECT_CLOSE(slope, {0.75, 0.5, 0.75});
}

TEST(LayerErrors, NameWhatDoesNotFit) {
  const Doubles x = zeros({4, 3, 2});
  Philox rng{1};
  EXPECT_ERROR(nn::attention(x(0, 0), x, x), ShapeError, "each needs a length and a width");
  EXPECT_ERROR(nn::attention(x, zeros({4, 3, 5}), x), ShapeError, "differ in width");
  EXPECT_ERROR(nn::attention(x, x, zeros({4, 5, 2})), ShapeError, "differ in length");
  EXPECT_ERROR(nn::attention(x, x(slice(3)), x(slice(3))), ShapeError, "heads must divide");
  EXPECT_ERROR(nn::attention(x, x, x, x), ShapeError, "attention: a mask of shape");
  EXPECT_ERROR(nn::rms_norm(x, ones(3)), ShapeError, "rms_norm: a gain of shape");
  EXPECT_ERROR(nn::rms_norm(x, 1, -1), ValueError, "rms_norm: eps is -1");
  EXPECT_ERROR(nn::batch_norm(x(0, 0), 1, 0), ShapeError, "is not [batch, channels, ...]");
  EXPECT_ERROR(nn::batch_norm(x, 1, ones(2)), ShapeError, "a bias of shape");
  EXPECT_ERROR(nn::dropout(x, 1.5, rng), ValueError, "dropout: 1.5 is not a probability");
  EXPECT_ERROR(nn::resize(x, {1, 2, 3, 4}), ShapeError, "resize: 4 sizes");
  EXPECT_ERROR(nn::resize(x, 0), ShapeError, "cannot become 0 long");
}

}  // namespace
}  // namespace kiln::test
