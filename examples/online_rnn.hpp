#pragma once

#include <cmath>
#include <cstdint>
#include <kiln/kiln.hpp>
#include <tuple>
#include <utility>

// Real-time recurrent learning (Williams and Zipser). Beside its state, a network carries the
// derivative of that state by each of its weights forward in time. So the exact gradient of each
// error is known at once, and nothing of the past is kept.

namespace example {

namespace kl = kiln;

using Floats = kl::Tensor<float>;

struct Rnn {
  BOOST_HANA_DEFINE_STRUCT(Rnn,                  //
                           (Floats, recurrent),  // [unit, the units, the sample and 1]
                           (Floats, readout));   // [unit]
};

inline Rnn initial_rnn(kl::Philox& rng, std::int64_t units) {
  const double spread = 0.7 / std::sqrt(double(units));
  return {rng.normal<float>({units, units + 2}, 0, spread), rng.normal<float>(units, 0, spread)};
}

/// The state after one more sample.
inline Floats advance(const Floats& recurrent, const Floats& state, float sample) {
  const Floats inputs = kl::concatenate({state, kl::full<float>(1, sample), kl::ones<float>(1)}, 0);
  return kl::tanh(kl::matmul(recurrent, inputs));
}

/// The square of the error with which a state predicts the next sample.
inline Floats squared_error(const Floats& readout, const Floats& state, float next) {
  return kl::square(kl::dot(readout, state) - next);
}

/// What a network remembers of a stream.
class Trace {
 public:
  explicit Trace(const Rnn& rnn)
      : state_(kl::zeros_like(rnn.readout)),
        influence_(kl::zeros<float>({rnn.recurrent.size(), rnn.readout.size()})) {}

  /// Takes in a sample. Gives the error in predicting the next one, and that error's gradient.
  std::pair<Floats, Rnn> observe(const Rnn& rnn, float sample, float next) {
    const kl::Shape shape = rnn.recurrent.shape();
    const auto step = [&](const Floats& w, const Floats& h) { return advance(w, h, sample); };
    // A weight moves the new state directly, and through what it did to the old one.
    const auto push = [&](const Floats& direction, const Floats& influence) {
      return std::get<1>(kl::jvp(step, std::tuple{rnn.recurrent, state_},
                                 std::tuple{kl::reshape(direction, shape), influence}));
    };
    influence_ = kl::vmap(push)(kl::eye<float>(rnn.recurrent.size()), influence_);
    state_ = step(rnn.recurrent, state_);

    const auto [error, slopes] = kl::value_and_grad([&](const Floats& readout, const Floats& h) {
      return squared_error(readout, h, next);
    })(rnn.readout, state_);
    const auto& [by_readout, by_state] = slopes;
    return {error, {kl::reshape(kl::matmul(influence_, by_state), shape), by_readout}};
  }

  /// Learns from one sample, and gives the error that the network made on it.
  Floats learn(Rnn& rnn, kl::optim::Optimizer& optimizer, float sample, float next) {
    auto [error, gradient] = observe(rnn, sample, next);
    optimizer.step(rnn, std::move(gradient), error, state_, influence_);
    return error;
  }

 private:
  Floats state_;
  Floats influence_;  ///< [recurrent weight, unit]
};

}  // namespace example
