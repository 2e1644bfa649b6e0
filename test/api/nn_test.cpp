#include <cmath>
#include <functional>
#include <numbers>

#include "api/support.hpp"

namespace kiln::test {
namespace {

using testing::FloatNear;
using testing::Pointwise;

#define EXPECT_VALUES(x, ...) \
  EXPECT_THAT((x).to_vector(), Pointwise(FloatNear(3e-7), std::vector<float> __VA_ARGS__))

template <class T>
Tensor<T> all_activations(const Tensor<T>& rows) {
  const std::vector<Tensor<T>> x = split(rows, 11, 0);
  return concatenate(
      {nn::relu(x[0]), nn::leaky_relu(x[1], 0.25), nn::prelu(x[2], 0.5), nn::elu(x[3], 0.5),
       nn::selu(x[4]), nn::gelu(x[5]), nn::gelu_tanh(x[6]), nn::gelu_sigmoid(x[7]),
       nn::sigmoid(x[8]), nn::silu(x[9]), nn::softplus(x[10])},
      0);
}

std::array<double, 11> plain_activations(double x) {
  const auto sigmoid = [](double t) { return 1 / (1 + std::exp(-t)); };
  const auto below = [&](double value) { return x > 0 ? x : value; };
  const double u = std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x);
  return {below(0),
          below(x / 4),
          below(x / 2),
          below(std::expm1(x) / 2),
          1.0507009873554805 * below(1.6732632423543772 * std::expm1(x)),
          x * std::erfc(-x / std::sqrt(2)) / 2,
          x * (1 + std::tanh(u)) / 2,
          x * sigmoid(1.702 * x),
          sigmoid(x),
          x * sigmoid(x),
          x > 50 ? x : std::log1p(std::exp(x))};
}

/// 1e30 is an infinity in `float16`.
template <class T>
void check_activations(double tolerance) {
  const std::vector<double> points{0, 100, -100, 1e30, -1e30, 0.5, -0.75, 3, -4};
  const Tensor x = astype<T>(broadcast_to(tensor(points), {11, points.size()}));
  const auto [outputs, gradients] = value_and_grad([](const Tensor<T>& at) {
    const Tensor y = all_activations(at);
    return std::pair{sum(y), y};
  })(x);
  const std::vector values = astype<double>(outputs.second).to_vector();
  const std::vector slopes = astype<double>(std::get<0>(gradients)).to_vector();
  for (std::size_t i = 0; i < values.size(); ++i) {
    const double at = points[i % points.size()];
    const auto plain = [&](double t) { return plain_activations(t)[i / points.size()]; };
    SCOPED_TRACE(testing::Message() << "activation " << i / points.size() << " at " << at);
    const double h = 1e-7 * std::max(std::abs(at), 1.0);
    EXPECT_NEAR(slopes[i], (plain(at) - plain(at - h)) / h, std::max(tolerance, 1e-6));
    if (std::is_same_v<T, float16> && std::abs(plain(at)) > 1e5) {
      EXPECT_EQ(values[i], plain(at) * inf);
    } else {
      EXPECT_NEAR(values[i], plain(at), tolerance * std::max(std::abs(plain(at)), 1.0));
    }
  }
}

using Networks = OnEveryDevice;
KILN_ON_EVERY_DEVICE_SAMPLED(Networks);
using NetworkCases = OnEveryDevice;
KILN_ON_EVERY_DEVICE(NetworkCases);

TEST_P(NetworkCases, GiveTheKnownValues) {
  EXPECT_VALUES(nn::sigmoid(tensor({3.5F, 12.4F, 0.5F, 6.5F})),
                {0.97068775, 0.9999959, 0.62245935, 0.9984988});
  EXPECT_VALUES(nn::softmax(tensor({1.0F, 2.0F, 3.0F, 4.0F})),
                {0.0320586, 0.08714432, 0.23688282, 0.6439142});
}

TEST_P(NetworkCases, ActivationsAndTheirGradientsHoldAtExtremes) { check_activations<float>(5e-7); }

TEST_P(NetworkCases, SoftmaxOfMaskedRows) {
  // OpenCL on a CPU compiles too slowly for every short length to have its kernels.
  const bool quick = device().backend() == "cpu" || device().is_gpu();
  for (std::size_t n = 1; n <= 300; n += quick ? 1 : 299) {
    std::vector<float> rows(2 * n, -inf);
    rows[n + (n / 2)] = -1e30F;
    const std::vector y = nn::softmax(tensor(rows, {2, n})).to_vector();
    for (std::size_t i = 0; i < n; ++i) {
      ASSERT_TRUE(std::isnan(y[i])) << i << " of " << n;
      ASSERT_EQ(y[n + i], i == n / 2 ? 1 : 0) << i << " of " << n;
    }
  }
}

TEST_P(Networks, ActivationsWorkInEveryFloatType) {
  check_activations<double>(1e-15);
  check_activations<float16>(1e-3);
  check_activations<bfloat16>(8e-3);
}

TEST_P(Networks, ActivationsAreElementwiseFunctions) {
  const Floats x = tensor({-2.0F, 4.0F, -6.0F, nan}, {1, 2, 2});
  EXPECT_TEXT(nn::relu(x), "[[[0. 4.] [0. nan]]]");
  EXPECT_TEXT(nn::relu(tensor({-1, 2})), "[0 2]");
  static_assert(holds<decltype(nn::sigmoid(tensor({1}))), double>);
  EXPECT_TEXT(nn::prelu(x, tensor({0.5F, 2.0F})), "[[[-1. 4.] [-12. nan]]]");
  EXPECT_TEXT(nn::prelu(x, tensor({0.5F, 2.0F}, {1, 2})), "[[[-1. 4.] [-3. nan]]]");
  EXPECT_TEXT(nn::prelu(x(0, slice(), 0), tensor({0.5F, 2.0F})), "[-1. -12.]");
  EXPECT_ERROR(nn::prelu(x, ones<float>(3)), ShapeError, "prelu: 3 slopes");
  const auto greater = [](auto a, auto b) { return a + nn::relu(b - a); };
  EXPECT_TEXT(scan(tensor({1.0F, 3.0F, 2.0F}), greater, 0), "[1. 3. 3.]");
}

TEST_P(Networks, NormalizationsAreStableAndFused) {
  const Floats far = tensor({1e30F, -1e30F, 1e30F, 1000.0F, 800.0F, -inf}, {2, 3});
  EXPECT_TEXT(nn::softmax(far), "[[0.5 0. 0.5] [1. 0. 0.]]");
  EXPECT_TEXT(nn::log_softmax(far)(1), "[0. -200. -inf]");
  EXPECT_TEXT(nn::softmax(zeros<float>({2, 2}), {0, 1}), "[[0.25 0.25] [0.25 0.25]]");
  EXPECT_EQ(nn::softmax(zeros<float>({2, 0})).shape(), Shape({2, 0}));
  EXPECT_TEXT(astype<float>(nn::softmax(full<float16>(4096, 60000))(7) * 4096), "1.0");

  const Floats x = tensor({1e6F, 1e6F + 2, 5.0F, 5.0F}, {2, 2});
  EXPECT_TEXT(nn::layer_norm(x, tensor({2.0F, 4.0F}), 1, 3), "[[0. 3.] [1. 1.]]");
  EXPECT_TEXT(round(nn::layer_norm(x, ones_like(x), 0)), "[[1. 1.] [-1. -1.]]");
  EXPECT_ERROR(nn::layer_norm(x, ones<float>(3), 0), ShapeError, "a gain of shape (3,)");

  const Floats rows = counting<float>({64, 256}), gain = counting<float>(256);
  EXPECT_FUSED_KERNELS(1, nn::gelu(nn::layer_norm(rows + gain, gain, gain)));
  EXPECT_FUSED_KERNELS(1, nn::softmax(nn::relu(rows + gain)) * gain);
}

TEST_P(Networks, CrossEntropyTakesClassesOrProbabilities) {
  const Floats logits = tensor({1000.0F, 0.0F, -inf, 0.0F, 6.0F, 1000.0F}, {2, 3});
  EXPECT_EQ(nn::cross_entropy(logits, tensor<std::uint8_t>({0, 1})).item(), 497);
  EXPECT_EQ(nn::cross_entropy(logits, tensor({-100, 1})).item(), 994);
  EXPECT_EQ(nn::cross_entropy(logits(1), full<int>({}, 0)).item(), 1000);
  EXPECT_EQ(nn::cross_entropy(expand_dims(transpose(logits), 0), tensor({1, 2}, {1, 2})).item(),
            500);
  EXPECT_EQ(nn::cross_entropy(logits, tensor({0.5, 0.5, 0.0, 0.0, 0.0, 1.0}, {2, 3})).item(), 250);
  for (const int label : {3, -1}) {
    const auto loss = [&](const Floats& x) { return nn::cross_entropy(x, tensor({0, label})); };
    EXPECT_THROW((void)loss(logits).item(), IndexError);
    EXPECT_THROW((void)std::get<0>(grad(loss)(logits)).to_vector(), IndexError);
  }
  EXPECT_ERROR(nn::cross_entropy(logits, tensor({0})), ShapeError, "of shape (2,), not (1,)");
}

TEST_P(Networks, PoolsTakeEveryOption) {
  const Floats line = tensor({-1.0F, -5.0F, -3.0F, -9.0F, -7.0F}, {1, 1, 5});
  EXPECT_TEXT(nn::max_pool(line, 2), "[[[-1. -3.]]]");
  EXPECT_TEXT(nn::max_pool(line, 2, {.ceil_mode = true}), "[[[-1. -3. -7.]]]");
  EXPECT_TEXT(nn::max_pool(line, 2, {.padding = 1, .ceil_mode = true}), "[[[-1. -3. -7.]]]");
  EXPECT_TEXT(nn::max_pool(line, 3, {.stride = 2, .padding = 2}), "[[[-1. -1. -3. -7.]]]");
  EXPECT_TEXT(nn::max_pool(line, 2, {.stride = 1, .dilation = 2}), "[[[-1. -5. -3.]]]");
  EXPECT_TEXT(nn::avg_pool(line, 2, {.padding = 1, .padding_end = 0}), "[[[-0.5 -4. -8.]]]");
  EXPECT_TEXT(nn::avg_pool(line, 2, {.padding = 1, .count_padding = false}), "[[[-1. -4. -8.]]]");
  EXPECT_TEXT(nn::avg_pool(line, 4, {.padding_end = 1, .ceil_mode = true}), "[[[-4.5 -3.5]]]");
  EXPECT_TEXT(nn::max_pool(counting({1, 1, 4, 6}), {2, 3}), "[[[[8 11] [20 23]]]]");
  EXPECT_TEXT(nn::avg_pool(counting<float16>({1, 2, 2, 2, 2}), 2), "[[[[[3.5]]] [[[11.5]]]]]");
  EXPECT_TEXT(nn::max_pool(tensor({1.0F, nan}, {1, 1, 2}), 2), "[[[nan]]]");

  EXPECT_ERROR(nn::max_pool(line, 6), ShapeError, "a window of 6 does not fit axis 2");
  EXPECT_ERROR(nn::max_pool(line, {2, 2}), ShapeError, "the window (2, 2) does not match");
  EXPECT_ERROR(nn::max_pool(line(0), 2), ShapeError, "1 to 3 spatial axes");
  EXPECT_ERROR(nn::avg_pool(line, 2, {.padding = 2}), ValueError, "not smaller than the window");
  EXPECT_ERROR(nn::avg_pool(line, 2, {.stride = 0}), ValueError, "the stride is 0");
}

TEST_P(Networks, WideMaxPoolsAreTheMaximaOfTheirWindows) {
  constexpr int rows = 19, columns = 23, reach = 4;
  // So few values that most windows have several maxima.
  const Floats x = astype<float>(Philox(1).integers<int>({1, 1, rows, columns}, 0, 30));
  const std::vector<float> values = x.to_vector();
  std::vector<float> peaks, wins(values.size());
  for (int at = 0; at < rows * columns; ++at) {
    int best = -1;
    for (int other = 0; other < rows * columns; ++other) {
      const bool is_near = std::abs((other / columns) - (at / columns)) <= reach &&
                           std::abs((other % columns) - (at % columns)) <= reach;
      if (is_near && (best < 0 || values[other] > values[best])) best = other;
    }
    peaks.push_back(values[best]);
    ++wins[best];
  }
  const auto pool = [](const Floats& it) {
    return nn::max_pool(it, (2 * reach) + 1, {.stride = 1, .padding = reach});
  };
  EXPECT_EQ(pool(x).to_vector(), peaks);
  EXPECT_EQ(std::get<0>(grad([&](const Floats& it) { return sum(pool(it)); })(x)).to_vector(),
            wins);
}

TEST_P(Networks, MaxPoolGivesItsGradientToTheFirstOfEquals) {
  const auto pooled = [](const Floats& x) { return sum(nn::max_pool(x, 2)); };
  EXPECT_TEXT(std::get<0>(grad(pooled)(ones<float>({1, 1, 2, 3}))), "[[[[1. 0. 0.] [0. 0. 0.]]]]");
  const Floats images = counting<float>({4, 8, 16, 16});
  EXPECT_FUSED_KERNELS(1, nn::relu(nn::max_pool(images + 1, 3, {.stride = 2, .padding = 1})));
}

}  // namespace
}  // namespace kiln::test
