#include "online_rnn.hpp"

#include <gmock/gmock.h>

#include "support/devices.hpp"

namespace example {
namespace {

using testing::FloatNear;
using testing::Pointwise;

float sample_at(int t) { return std::sin(0.7F * static_cast<float>(t + 1)); }

Rnn stored_rnn() {
  kl::Philox rng{3};
  const Rnn rnn = initial_rnn(rng, 5);
  kl::eval(rnn);
  return rnn;
}

using OnlineRnn = kiln::test::OnEveryDevice;
KILN_ON_EVERY_DEVICE_FUSED(OnlineRnn);

TEST_P(OnlineRnn, HasTheGradientOfBackpropagationThroughTime) {
  if (kiln::test::compiles_slowly(device())) GTEST_SKIP() << "too slow to compile";
  constexpr int length = 4;
  const Rnn rnn = stored_rnn();
  Trace trace(rnn);
  for (int t = 0; t < length - 1; ++t) kl::eval(trace.observe(rnn, sample_at(t), sample_at(t + 1)));
  const auto [error, forward] = trace.observe(rnn, sample_at(length - 1), sample_at(length));

  const auto [last_error, gradients] = kl::value_and_grad([](const Rnn& weights) {
    Floats state = kl::zeros_like(weights.readout);
    for (int t = 0; t < length; ++t) state = advance(weights.recurrent, state, sample_at(t));
    return squared_error(weights.readout, state, sample_at(length));
  })(rnn);
  const Rnn& backward = std::get<0>(gradients);
  kl::eval(error, forward, last_error, backward);
  EXPECT_GT(error.item(), 0.01);
  EXPECT_NEAR(error.item(), last_error.item(), 1e-6);
  EXPECT_THAT(forward.recurrent.to_vector(),
              Pointwise(FloatNear(1e-6), backward.recurrent.to_vector()));
  EXPECT_THAT(forward.readout.to_vector(),
              Pointwise(FloatNear(1e-6), backward.readout.to_vector()));
}

TEST_P(OnlineRnn, LearnsInConstantMemory) {
  Rnn rnn = stored_rnn();
  kl::optim::Sgd sgd{rnn, {.rate = 0.1}};
  Trace trace(rnn);
  const auto mean_error = [&](int first, int last) {
    double total = 0;
    for (int t = first; t < last; ++t)
      total += trace.learn(rnn, sgd, sample_at(t), sample_at(t + 1)).item();
    return total / (last - first);
  };
  const double early = mean_error(0, 20);
  const kl::Stats before = kl::stats();
  mean_error(20, 280);
  EXPECT_LT(mean_error(280, 300), early / 20);
  EXPECT_EQ(kl::stats().live_bytes, before.live_bytes);
  EXPECT_EQ(kl::stats().plans_made, before.plans_made);
}

}  // namespace
}  // namespace example
