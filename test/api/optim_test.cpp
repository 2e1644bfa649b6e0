#include <unistd.h>

#include <cmath>
#include <filesystem>
#include <map>

#include "api/support.hpp"

namespace kiln::test {
namespace {

using List = std::vector<Floats>;
using testing::ElementsAre;
using testing::FloatNear;

/// AdamW on one number, as its paper writes it.
struct PlainAdam {
  void step(double gradient, const optim::AdamOptions& options) {
    ++steps;
    mean = (options.beta1 * mean) + ((1 - options.beta1) * gradient);
    square = (options.beta2 * square) + ((1 - options.beta2) * gradient * gradient);
    const double root = std::sqrt(square / (1 - std::pow(options.beta2, steps)));
    const double direction = mean / (1 - std::pow(options.beta1, steps)) / (root + options.eps);
    weight -= options.rate * (direction + (options.weight_decay * weight));
  }

  double weight = 0, mean = 0, square = 0;
  int steps = 0;
};

using Optimizers = OnEveryDevice;
KILN_ON_EVERY_DEVICE_SAMPLED(Optimizers);

TEST_P(Optimizers, TakeAdamsStepsAtAChangingRate) {
  optim::AdamOptions options{
      .rate = 0.1, .beta1 = 0.8, .beta2 = 0.9, .eps = 0.01, .weight_decay = 0.2};
  std::map<std::string, Floats> weights{{"w", tensor({1.0F, -2.0F})}};
  optim::Adam adam{weights, options};
  PlainAdam first{1}, second{-2};
  for (int step = 0; step < 5; ++step) {
    if (step == 2) reset_stats();
    adam.set_rate(options.rate *= 0.9);
    auto [loss, gradients] =
        value_and_grad([](const auto& w) { return sum(square(w.at("w"))); })(weights);
    adam.step(weights, std::move(std::get<0>(gradients)), loss);
    const auto launched = stats().kernels_launched;
    EXPECT_NEAR(loss.item(), std::pow(first.weight, 2) + std::pow(second.weight, 2), 1e-5);
    EXPECT_EQ(stats().kernels_launched, launched);
    for (PlainAdam* plain : {&first, &second}) plain->step(2 * plain->weight, options);
  }
  EXPECT_EQ(stats().plans_made, 0);
  EXPECT_THAT(weights["w"].to_vector(),
              ElementsAre(FloatNear(first.weight, 1e-6), FloatNear(second.weight, 1e-6)));
}

TEST_P(Optimizers, DescendWithAndWithoutMomentum) {
  Floats a = tensor({8.0F}), b = a;
  const Floats before = a;
  optim::Sgd plain{a, {.rate = 0.5}};
  optim::Sgd heavy{std::tie(b), {.rate = 0.5, .momentum = 0.25}};
  for (int step = 0; step < 2; ++step) {
    plain.step(a, 2 * ones_like(a));
    heavy.step(std::tie(b), std::tuple{2 * ones_like(b)});
  }
  EXPECT_EQ(a.item(), 6);
  EXPECT_EQ(b.item(), 5.75);
  EXPECT_EQ(before.item(), 8);
}

TEST_P(Optimizers, UpdateHalvesComplexNumbersAndLoadedTensors) {
  using Complex = std::complex<float>;
  std::tuple weights{ones<float16>(2), full<Complex>(2, Complex(1, 1)), AnyTensor(ones<float>(2))};
  optim::Adam adam{weights, {.rate = 0.25}};
  // The square of the first gradient is too small for a float16.
  adam.step(weights, std::tuple{full<float16>(2, 1e-4), full<Complex>(2, Complex(3, -4)),
                                full<float>(2, -5)});
  EXPECT_EQ(astype<float>(std::get<0>(weights))(0).item(), 0.75);
  EXPECT_LT(std::abs(std::get<1>(weights)(0).item() - Complex(0.75, 1.25)), 1e-6);
  EXPECT_NEAR(std::get<2>(weights).as<float>()(0).item(), 1.25, 1e-6);
}

TEST_P(Optimizers, UpdateManySizesInPlaceInAFewKernels) {
  const bool has_tables = !device().id().starts_with("opencl");
  const int count = !fused() ? 8 : has_tables ? 300 : 20;
  List weights, gradients;
  for (int i = 0; i < count; ++i) {
    weights.push_back(counting<float>(i % 2 == 0 ? Shape{2 + (7 * i)} : Shape{3, 1 + i}));
    gradients.push_back(
        tensor(std::vector<float>(weights[i].size(), i % 3 == 0 ? 2 : -3), weights[i].shape()));
  }
  optim::Adam adam{weights, {.rate = 0.25}};
  adam.step(weights, gradients);
  reset_stats();
  adam.step(weights, gradients);
  eval(weights);
  if (fused()) {
    EXPECT_LE(stats().kernels_launched, has_tables ? 1 : 3);
    EXPECT_EQ(stats().peak_bytes, stats().live_bytes);
  }
  for (int i = 0; i < count; ++i) {
    std::vector expected = counting<float>(weights[i].shape()).to_vector();
    for (float& value : expected) value += i % 3 == 0 ? -0.5F : 0.5F;
    EXPECT_THAT(weights[i].to_vector(), testing::Pointwise(FloatNear(1e-4), expected)) << i;
  }
}

TEST_P(Optimizers, AreUnchangedByAStepThatIsRefused) {
  Floats weights = tensor({1.0F, 2.0F});
  optim::Adam adam{weights, {.rate = 0.5}};
  const auto body = [&](auto /*i*/, Floats x) {
    adam.step(x, x);
    return x;
  };
  EXPECT_ERROR(fori_loop(0, 3, weights, body), ValueError, "step: it computes its results");
  adam.step(weights, weights);
  EXPECT_NEAR(weights(0).item(), 0.5, 1e-6);
}

TEST_P(Optimizers, GoOnFromASavedState) {
  const auto descend = [](optim::Adam& adam, Floats& w) { adam.step(w, sin(w)); };
  Floats weights = tensor({1.0F, 2.0F, 3.0F});
  optim::Adam adam{weights, {.rate = 0.3}};
  descend(adam, weights);
  Floats resumed = weights;
  const std::string path = testing::TempDir() + "kiln-adam-" + std::to_string(getpid());
  save_safetensors(path, adam.state());
  optim::Adam other{resumed};
  other.load_state(load_safetensors(path));
  std::filesystem::remove(path);
  descend(adam, weights);
  descend(other, resumed);
  EXPECT_EQ(other.rate(), 0.3);
  EXPECT_EQ(resumed.to_vector(), weights.to_vector());
}

TEST(OptimizerErrors, LeaveTheWeightsAndTheStateAlone) {
  List weights{ones<float>(2), ones<float>(3)};
  List fewer{weights[0]}, others{weights[1], weights[0]};
  optim::Adam adam{weights};
  EXPECT_ERROR(adam.step(weights, fewer), ValueError, "step: the structures differ");
  EXPECT_ERROR(adam.step(fewer, fewer), ValueError, "the optimizer was made for 2");
  EXPECT_ERROR(adam.step(others, others), ShapeError, "step: weight 0 is f32[3]");
  EXPECT_ERROR(adam.step(weights, List(2, weights[0])), ShapeError, "gradient 1 is f32[2]");
  EXPECT_ERROR(adam.set_rate(nan), ValueError, "the rate is nan");
  EXPECT_ERROR(adam.load_state(optim::Adam(fewer).state()), ValueError, "has no 'mean.1'");
  EXPECT_ERROR(adam.load_state(optim::Adam(others).state()), ShapeError, "'mean.0' is f32[3]");
  EXPECT_ERROR(optim::Sgd(weights).load_state(adam.state()), ValueError, "keeps no 'mean.0'");
  EXPECT_ERROR(optim::Adam(weights, {.beta2 = 1}), ValueError, "Adam: beta2 is 1");
  EXPECT_ERROR(optim::Sgd(AnyTensor(ones<int>(2))), ValueError, "has no gradient");
  EXPECT_THAT(weights[0].to_vector(), ElementsAre(1, 1));
  EXPECT_EQ(adam.state().at("steps").as<std::int64_t>().item(), 0);
}

}  // namespace
}  // namespace kiln::test
