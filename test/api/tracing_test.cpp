// Lambdas and gradients share one tracer, and must keep out of each other's way.

#include "api/support.hpp"

namespace kiln::test {
namespace {

using Tracing = OnEveryDevice;
KILN_ON_EVERY_DEVICE_SAMPLED(Tracing);

/// 1, and then `step` of that, until it is at least 10.
template <class Step>
Floats first_past_ten(Step step) {
  return while_loop(ones<float>(2), [](auto y) { return y < 10; }, step);
}

TEST_P(Tracing, CapturesEachValueOnceAndOnlyIfAResultNeedsIt) {
  const Floats step = tensor({2.0F, 3.0F});
  const Floats unused = tensor({1.0F, 2.0F, 3.0F});  // it would not broadcast with the state
  const Floats y = first_past_ten([&](auto x) {
    [[maybe_unused]] const Floats dead = x * unused;
    return x * step + step;
  });
  const std::string graph = dump(Stage::graph, y);
  EXPECT_THAT(graph, testing::Not(testing::HasSubstr("f32[3]")));
  EXPECT_THAT(graph, testing::ContainsRegex("loop\\(%[0-9]+, %[0-9]+, %[0-9]+\\)"));
  EXPECT_TEXT(y, "[10. 21.]");
}

TEST_P(Tracing, LetsALambdaUseCompositesAndWhatAGradientFollows) {
  const auto f = [](const Floats& a) {
    const Floats bound = first_past_ten([&](auto x) { return nn::relu(stop_gradient(x * a)); });
    return sum(a * stop_gradient(bound));
  };
  EXPECT_TEXT(std::get<0>(grad(f)(tensor({2.0F, 3.0F}))), "[16. 27.]");
}

TEST_P(Tracing, LetsAGradientRunInsideALambda) {
  const Floats y = first_past_ten([&](auto x) {
    Floats scaled;
    const auto f = [&](const Floats& a) {
      scaled = x * a;
      return sum(a * a);
    };
    const Floats slope = std::get<0>(grad(f)(tensor({2.0F, 3.0F})));
    return scaled + slope;
  });
  EXPECT_TEXT(y, "[16. 33.]");
}

TEST_P(Tracing, RefusesAParameterThatHasLeftItsLambda) {
  Floats escaped;
  (void)first_past_ten([&](auto x) { return escaped = x * 2; });
  EXPECT_ERROR(first_past_ten([&](auto x) { return x + escaped; }).to_vector(), ValueError,
               "a lambda's parameter");
}

}  // namespace
}  // namespace kiln::test
