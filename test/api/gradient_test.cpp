// The rules of `grad`: what is a constant, what it gives, and what it costs.

#include <algorithm>
#include <future>

#include "api/support.hpp"

namespace kiln::test {
namespace {

using In = const Floats&;
using Function = std::function<Floats(In)>;

Floats gradient(const Function& f, In x) { return std::get<0>(grad(f)(x)); }

using Gradients = OnEveryDevice;
KILN_ON_EVERY_DEVICE_SAMPLED(Gradients);

TEST_P(Gradients, MirrorNestedArguments) {
  const Floats a = tensor({1.0F, 2.0F});
  const std::vector layers{std::tuple{a, tensor({3.0})}, std::tuple{a, tensor({4.0})}};
  const auto f = [](const auto& list, const auto& pair, const auto& /*unused*/) {
    const auto& [w, b] = list[1];
    return sum(w * b * pair.first) + sum(pair.second[0]);
  };
  const auto [value, gradients] = value_and_grad(f)(layers, std::pair{a * 2, std::array{a}}, a);
  const auto& [list, pair, unused] = gradients;
  static_assert(std::is_same_v<decltype(list), decltype(layers)>);
  EXPECT_EQ(value.item(), 43);
  EXPECT_TEXT(std::get<0>(list[0]), "[0. 0.]");
  EXPECT_TEXT(std::get<0>(list[1]), "[8. 16.]");
  EXPECT_TEXT(std::get<1>(list[1]), "[10.]");
  EXPECT_TEXT(pair.first, "[4. 8.]");
  EXPECT_TEXT(pair.second[0], "[1. 1.]");
  EXPECT_TEXT(unused, "[0. 0.]");
}

TEST_P(Gradients, ComeWithExtraOutputs) {
  const auto f = [calls = 0](In x) mutable { return std::tuple{sum(x * x), x + 1, ++calls}; };
  const auto [outputs, gradients] = value_and_grad(f)(tensor({1.0F, 2.0F}));
  EXPECT_EQ(std::get<0>(outputs).item(), 5);
  EXPECT_TEXT(std::get<1>(outputs), "[2. 3.]");
  EXPECT_EQ(std::get<2>(outputs), 1);
  EXPECT_TEXT(std::get<0>(gradients), "[2. 4.]");
}

TEST_P(Gradients, TakeCapturedTensorsAsConstants) {
  const Floats x = tensor({2.0F, 3.0F});
  EXPECT_TEXT(gradient([&](In a) { return sum(a * x); }, x), "[2. 3.]");
  EXPECT_TEXT(gradient([](In a) { return sum(a * stop_gradient(a * a)); }, x), "[4. 9.]");
  EXPECT_TEXT(gradient([&](In) { return sum(x); }, x), "[0. 0.]");
  const auto [left, right] = grad([](In a, In b) { return sum(a * a * b); })(x, x);
  EXPECT_TEXT(left, "[8. 18.]");
  EXPECT_TEXT(right, "[4. 9.]");

  Floats escaped;
  (void)gradient([&](In a) { return sum(escaped = a * 2); }, x);
  EXPECT_TEXT(gradient([&](In a) { return sum(a * escaped); }, x), "[4. 6.]");
}

TEST_P(Gradients, SurviveReadsFlushesAndOtherThreads) {
  const auto f = [](In x) {
    Floats y = sort(x * x);
    EXPECT_TEXT(y, "[4. 9.]");
    y = std::async(std::launch::async, [&] { return Floats(y * 2); }).get();
    for (int i = 0; i < 3000; ++i) y = y + x;
    return sum(y);
  };
  EXPECT_TEXT(gradient(f, tensor({3.0F, 2.0F})), "[3012. 3008.]");
}

TEST_P(Gradients, OfALongLoopTakeLinearWork) {
  constexpr int turns = 1000;
  const auto f = [](In x) {
    Floats y = x;
    for (int i = 0; i < turns; ++i) y = maximum(y, x - 1);
    return sum(y);
  };
  const Floats x = counting<float>(2);
  const auto before = stats().kernels_launched;
  EXPECT_TEXT(gradient(f, x), "[1. 1.]");
  EXPECT_LT(stats().kernels_launched - before, fused() ? turns / 2 : turns * 40);
}

TEST_P(Gradients, Nest) {
  const Floats two = full<float>({}, 2);
  const Function fourth = [](In x) -> Floats { return pow(x, 4); };
  const auto derived = [](const Function& f) { return [f](In x) { return gradient(f, x); }; };
  EXPECT_EQ(derived(derived(derived(fourth)))(two).item(), 48);
  // The inner gradient is 2 x y with x a constant, and the outer one sees both uses of x.
  const auto mixed = [](In x) { return gradient([&](In y) -> Floats { return x * y * y; }, x); };
  EXPECT_EQ(gradient(mixed, two).item(), 8);
  const Function stopped = [](In x) -> Floats { return x * x * stop_gradient(x); };
  EXPECT_EQ(derived(derived(stopped))(two).item(), 4);
}

TEST_P(Gradients, ShareTiesAndAvoidPoles) {
  const Floats x = tensor({0.0F, 3.0F, 3.0F});
  EXPECT_TEXT(gradient([](In a) { return max(a); }, x), "[0. 0.5 0.5]");
  EXPECT_TEXT(gradient([](In a) { return sum(maximum(a, 0)); }, x), "[0.5 1. 1.]");
  EXPECT_TEXT(gradient([](In a) { return sum(cummax(a)); }, x), "[1. 1. 1.]");
  EXPECT_TEXT(gradient([](In a) { return prod(a); }, x), "[9. 0. 0.]");
  const auto at_zero = [](In a) { return sum(abs(a) + hypot(a, 0) + pow(a, zeros_like(a))); };
  EXPECT_TEXT(gradient(at_zero, x), "[0. 2. 2.]");
  EXPECT_EQ(gradient([](In a) { return sum(a); }, zeros<float>({2, 0})).shape(), Shape({2, 0}));
}

TEST_P(Gradients, OfSixteenBitFloatsAccumulateInFloat) {
  const Tensor many = ones<bfloat16>({1024, 2});
  const auto [g] = grad([&](const auto& b) { return sum(many + b); })(ones<bfloat16>(2));
  EXPECT_TEXT(astype<float>(g), "[1024. 1024.]");
}

TEST_P(Gradients, RefuseWhatHasNone) {
  const Floats x = tensor({1.0F, 2.0F});
  const auto add = [](auto a, auto b) { return a + b; };
  const auto doubled = [](In a) {
    return std::get<0>(while_loop(
        std::tuple{a}, [](auto y) { return y < 9; }, [](auto y) { return std::tuple{y * 2}; }));
  };
  EXPECT_ERROR(gradient([&](In a) { return sum(doubled(a)); }, x), ValueError, "while_loop");
  EXPECT_ERROR(gradient([&](In a) { return reduce(a, 0, add, 0); }, x), ValueError, "combiner");
  EXPECT_ERROR(gradient([&](In a) { return sum(scan(a, add, 0)); }, x), ValueError, "combiner");
  EXPECT_ERROR(gradient([](In a) { return a; }, x), ShapeError, "not the shape (2,)");
  const auto around = [&](In a) { return sum(a * stop_gradient(doubled(a)) + doubled(x)); };
  EXPECT_TEXT(gradient(around, x), "[16. 16.]");
}

TEST_P(Gradients, ReportABadIndex) {
  const Floats g = gradient([](In a) { return sum(a(tensor({0, 2}))); }, ones<float>(2));
  EXPECT_THROW((void)g.to_vector(), IndexError);
}

TEST_P(Gradients, OfACustomOpComeFromItsDefinition) {
  using Tensors = std::span<const AnyTensor>;
  CustomOpDefinition definition{
      .shape = [](std::span<const TensorType> in) { return std::vector{in[0]}; },
      .host =
          [](std::span<const HostInput> in, std::span<const HostOutput> out) {
            std::ranges::transform(in[0].elements<float>(), out[0].elements<float>().begin(),
                                   [](float v) { return v * v * v; });
          }};
  const Floats x = tensor({1.0F, 2.0F});
  const auto through = [&](In at) {
    const CustomOp cube = custom_op("cube", definition);
    return gradient([&](In a) { return sum(2 * cube(a)); }, at);
  };
  EXPECT_ERROR(through(x), ValueError, "'cube' has no gradient");
  definition.gradient = [](Tensors, Tensors, Tensors g) {
    return std::vector<AnyTensor>{sum(g[0].as<float>())};
  };
  EXPECT_ERROR(through(x), ShapeError, "is f32[2], but its gradient is f32[]");
  definition.gradient = [](Tensors in, Tensors out, Tensors g) {
    return std::vector<AnyTensor>{g[0].as<float>() * 3 * out[0].as<float>() / in[0].as<float>()};
  };
  EXPECT_TEXT(through(x), "[6. 24.]");
  EXPECT_TEXT(gradient([&](In a) { return sum(through(a)); }, x), "[12. 24.]");
}

TEST_P(Gradients, FuseWithTheForwardPass) {
  const Floats x = counting<float>({64, 256});
  const Floats weights = counting<float>(256);
  EXPECT_FUSED_KERNELS(1, gradient([](In a) { return sum(nn::gelu(a) * sin(a)); }, x));
  EXPECT_FUSED_KERNELS(1, gradient([&](In a) { return sum(nn::softmax(a) * weights); }, x));
}

TEST_P(Gradients, OfARepeatedStepCompileNothingAndKeepNothing) {
  Philox rng{1};
  const Floats x = rng.normal<float>({32, 8});
  const Tensor labels = argmax(x(slice(), slice(0, 3)), 1);
  std::vector<Floats> weights{rng.normal<float>({8, 16}, 0, 0.3),
                              rng.normal<float>({16, 3}, 0, 0.3)};
  eval(x, labels, weights);
  const auto loss = value_and_grad([&](const std::vector<Floats>& w) {
    return nn::cross_entropy(matmul(nn::relu(matmul(x, w[0])), w[1]), labels);
  });
  const auto step = [&](double rate) {
    const auto [value, gradients] = loss(weights);
    for (const int i : {0, 1}) weights[i] -= rate * std::get<0>(gradients)[i];
    eval(weights, value);
    return value.item();
  };
  EXPECT_GT(step(0.5), 0.8);
  const Stats before = stats();
  for (int i = 0; i < 200; ++i) step(0.5 - (0.001 * i));
  EXPECT_LT(step(0.1), 0.05);
  EXPECT_EQ(stats().kernels_compiled, before.kernels_compiled);
  EXPECT_EQ(stats().disk_cache_hits, before.disk_cache_hits);
  EXPECT_EQ(stats().live_bytes, before.live_bytes);
}

TEST(GradientsAcrossDevices, LiveWithTheirArguments) {
  const std::vector<Device> all = test_devices();
  if (all.size() < 2) GTEST_SKIP() << "there is one device";
  const Floats x = tensor({1.0F, 2.0F}).to(all[0]);
  const Floats g = gradient([&](In a) { return sum(square(a.to(all[1]))); }, x);
  EXPECT_EQ(g.device(), all[0]);
  EXPECT_TEXT(g, "[2. 4.]");
}

}  // namespace
}  // namespace kiln::test
