// Products that are large enough for vendors' libraries, and for the generated code's packing. Each
// is compared with the same product in integers, which no library takes.

#include <cmath>

#include "api/support.hpp"

namespace kiln::test {
namespace {

using testing::HasSubstr;
using testing::Not;

constexpr std::string_view library_call = "a library routine";

class LargeProducts : public OnEveryDevice {
 protected:
  Tensor<int> data(const Shape& shape) {
    Tensor<int> values = rng_.integers<int>(shape, -3, 4);
    eval(values);
    return values;
  }

  template <class T>
  static Tensor<T> stored(const Tensor<int>& x) {
    Tensor<T> converted = astype<T>(x);
    eval(converted);
    return converted;
  }

  /// Checks a program with and without libraries, and gives its steps with them.
  template <class T = float, class Program, class... Inputs>
  static std::string check(const Program& program, const Inputs&... inputs) {
    const std::vector<T> wanted = astype<T>(program(inputs...)).to_vector();
    std::string steps;
    for (const bool libraries : {false, true}) {
      const OptionsScope scope{{.libraries = libraries}};
      const Tensor<T> result = program(stored<T>(inputs)...);
      steps = dump(Stage::kernel, result);
      if (!libraries) {
        EXPECT_THAT(steps, Not(HasSubstr(library_call)));
      }
      // Winograd's transforms are not exact, even on small integers.
      const bool exact = steps.find("Winograd") == std::string::npos;
      const double slack = exact ? 0 : sizeof(T) == 2 ? 4 : 0.05;
      const auto is_close = [&](T a, T b) { return std::abs(double(a) - double(b)) <= slack; };
      EXPECT_TRUE(std::ranges::equal(result.to_vector(), wanted, is_close)) << calls_in(steps);
    }
    return calls_in(steps);
  }

  /// A line for each step: the name of a library call, or "kernel".
  static std::string calls_in(const std::string& listing) {
    std::istringstream lines(listing);
    std::string calls;
    for (std::string line; std::getline(lines, line);) {
      if (line.starts_with("# "))
        calls += line.find(library_call) != std::string::npos ? line + '\n' : "kernel\n";
    }
    return calls;
  }

  /// Requires a library call where the device has libraries for plain operands, and then no copies.
  static void expect_no_copies(const std::string& plain, const std::string& strided) {
    if (plain.find("kernel") == std::string::npos) {
      EXPECT_THAT(strided, Not(HasSubstr("kernel")));
    }
  }

 private:
  Philox rng_{6};
};
KILN_ON_EVERY_DEVICE_SAMPLED(LargeProducts);

const auto times = [](const auto& a, const auto& b) { return matmul(a, b); };
const auto convolved = [](const auto& x, const auto& w) { return nn::conv(x, w); };

TEST_P(LargeProducts, MultiplyStridedMatrices) {
  const Tensor a = data({130, 136});
  const Tensor b = data({136, 192});
  const std::string plain = check(times, a, b);
  RecordProperty("steps", plain);
  expect_no_copies(plain,
                   check([](auto x, auto y) { return matmul(transpose(y), transpose(x)); }, a, b));
  expect_no_copies(
      plain, check([](auto x, auto y) { return matmul(x(slice(), slice(1, {})), y(slice(1, {}))); },
                   a, b));
  check([](auto x, auto y) { return matmul(flip(x, 0), y); }, a, b);
  check(times, data({2, 130, 136}), b);
  check(times, a, data({2, 136, 129}));
  check(times, data({2, 1, 130, 136}), data({2, 136, 128}));
  check<double>(times, a, b);
  check<float16>(times, a, b);
  check<bfloat16>(times, a, b);
}

TEST_P(LargeProducts, ConvolveInEveryDirection) {
  const auto each_kind = [&](const Shape& x_shape, const Shape& w_shape,
                             const nn::ConvOptions& options) {
    const Tensor x = data(x_shape);
    const Tensor w = data(w_shape);
    const Tensor y = data(nn::conv(x, w, options).shape());
    return check([&](auto a, auto b) { return nn::conv(a, b, options); }, x, w) +
           check([&](auto a, auto b) { return nn::conv_backward_data(a, b, x_shape, options); }, y,
                 w) +
           check([&](auto a, auto b) { return nn::conv_backward_filter(a, b, w_shape, options); },
                 x, y);
  };
  RecordProperty("steps",
                 each_kind({4, 32, 400}, {48, 16, 3}, {.padding = 2, .dilation = 2, .groups = 2}) +
                     each_kind({4, 16, 30, 31}, {32, 16, 3, 2},
                               {.stride = {2, 1}, .padding = 1, .flip = true}) +
                     each_kind({2, 16, 8, 10, 12}, {32, 16, 2, 3, 3},
                               {.stride = {1, 1, 2}, .padding_end = 1}));
}

TEST_P(LargeProducts, ConvolveChannelsLastAndInEveryFloat) {
  const Tensor x = data({4, 16, 20, 20});
  const Tensor w = data({32, 16, 3, 3});
  const auto channels_last = [](auto a, auto b) { return nn::conv(transpose(a, {0, 3, 1, 2}), b); };
  const std::string strided = check(channels_last, data({4, 20, 20, 16}), w);
  expect_no_copies(check(convolved, x, w), strided);
  RecordProperty("steps", strided + check<double>(convolved, x, w) +
                              check<float16>(convolved, x, w) + check<bfloat16>(convolved, x, w));
}

TEST_P(LargeProducts, FoldInABiasAndAReluOnlyIfANaNSurvives) {
  const auto layer = [](auto x, auto w, auto bias) {
    return Tensor(nn::relu(nn::conv(x, w, bias)));
  };
  const auto dense = [](auto x, auto w, auto bias) {
    return Tensor(nn::relu(matmul(x, w) + bias));
  };
  const Tensor x = data({4, 16, 20, 20});
  const Tensor w = data({32, 16, 3, 3});
  const Tensor a = data({128, 128});
  RecordProperty("steps", check(layer, x, w, data(32)) + check(dense, a, a, data(128)));
  check(dense, a, a, data({128, 1}));
  check(layer, data({8, 3, 40, 40}), data({16, 3, 3, 3}), data(16));

  const auto spoilt = [](const Tensor<int>& like) {
    Tensor result = full<float>(like.shape(), nan);
    eval(result);
    return result;
  };
  EXPECT_TRUE(all(isnan(layer(spoilt(x), stored<float>(w), stored<float>(data(32))))).item());
  EXPECT_TRUE(all(isnan(dense(spoilt(a), stored<float>(a), stored<float>(data(128))))).item());
}

TEST_P(LargeProducts, KeepEveryBitOfAFloatUnlessTf32IsSet) {
  const float odd = 1 + 0x1p-16F;  // TF32 rounds it to 1
  const auto excess = [&] {
    const Tensor product = matmul(full<float>({256, 128}, odd), ones<float>({128, 256}));
    const Tensor sums = nn::conv(full<float>({4, 32, 20, 20}, odd), ones<float>({64, 32, 2, 2}));
    return std::pair{min(product).item() - 128, min(sums).item() - 128};
  };
  EXPECT_EQ(excess(), std::pair(0x1p-9F, 0x1p-9F));
  const OptionsScope scope{{.tf32 = true}};
  EXPECT_THAT(excess(), testing::Pair(testing::AnyOf(0, 0x1p-9F), testing::AnyOf(0, 0x1p-9F)));
}

TEST_P(LargeProducts, StayWithinTheWorkspaceLimit) {
  const Tensor x = stored<float>(data({4, 32, 20, 20}));
  const Tensor w = stored<float>(data({32, 32, 3, 3}));
  const Tensor usual = nn::conv(x, w);
  const OptionsScope scope{{.workspace_limit = 0}};
  const Tensor frugal = nn::conv(x, w);
  EXPECT_THAT(dump(Stage::fused, frugal), Not(HasSubstr("u8[")));
  EXPECT_TRUE(allclose(frugal, usual, {.atol = 0.05}));
}

TEST_P(LargeProducts, RememberATimedSearch) {
  const Tensor x = stored<float>(data({4, 32, 20, 20}));
  const Tensor w = stored<float>(data({32, 32, 3, 3}));
  const Tensor a = data({128, 128});
  const Tensor usual = nn::conv(x, w);
  const OptionsScope scope{{.autotune = true}};
  check(times, a, a);
  const std::string chosen = calls_in(dump(Stage::kernel, nn::conv(x, w)));
  RecordProperty("steps", chosen);
  if (chosen.find(library_call) != std::string::npos) {
    EXPECT_THAT(chosen, HasSubstr("timed"));
  }
  EXPECT_EQ(calls_in(dump(Stage::kernel, nn::conv(x, w))), chosen);
  EXPECT_TRUE(allclose(nn::conv(x, w), usual, {.atol = 0.05}));
}

}  // namespace
}  // namespace kiln::test
