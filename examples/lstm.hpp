#pragma once

#include <cmath>
#include <cstdint>
#include <kiln/kiln.hpp>
#include <utility>
#include <vector>

namespace example {

namespace kl = kiln;

using Floats = kl::Tensor<float>;
using Weights = std::vector<Floats>;

/// What an LSTM carries from one sample to the next, each (signal, unit).
struct Memory {
  Floats output, cell;
};

/// The gate arithmetic of one step, which is one kernel. `sums` is (signal, 4 * units).
inline Memory open_gates(const Floats& sums, const Floats& cell) {
  const std::vector<Floats> gates = kl::split(sums, 4, 1);
  const auto keep = kl::nn::sigmoid(gates[0] + 1), admit = kl::nn::sigmoid(gates[1]);
  const Floats next = keep * cell + admit * kl::tanh(gates[2]);
  return {kl::nn::sigmoid(gates[3]) * kl::tanh(next), next};
}

/// The weights of the input, of the last output and of 1 in the gates, and those of the prediction.
inline Weights initial_lstm(kl::Philox& rng, std::int64_t units) {
  const double spread = 1 / std::sqrt(double(units));
  return {rng.normal<float>(4 * units), rng.normal<float>({units, 4 * units}, 0, spread),
          kl::zeros<float>(4 * units), rng.normal<float>(units, 0, spread)};
}

/// For signals (time, signal), what each sample and those before it say of the next.
inline Floats predict(const Weights& w, const Floats& signals) {
  const Floats zero = kl::zeros<float>({signals.shape()[1], w[3].size()});
  Memory memory{zero, zero};
  std::vector<Floats> outputs;
  for (std::int64_t t = 0; t < signals.shape()[0]; ++t) {
    const auto input = signals(t, kl::slice(), kl::newaxis);
    memory = open_gates(input * w[0] + kl::matmul(memory.output, w[1]) + w[2], memory.cell);
    outputs.push_back(memory.output);
  }
  return kl::matmul(kl::stack(outputs, 0), w[3]);
}

/// Sine waves (time, signal), each of its own frequency and phase.
inline Floats draw_signals(kl::Philox& rng, std::int64_t length, std::int64_t count) {
  const auto time = kl::reshape(kl::arange<float>(length), {-1, 1});
  const auto frequency = rng.uniform<float>(count, 0.3, 1.2);
  return kl::sin(time * frequency + rng.uniform<float>(count, 0, 6.28));
}

/// Starts one step of training through time, and gives the mean squared error. The first few
/// predictions do not count: they cannot know the frequency.
inline Floats learn_signals(Weights& weights, kl::optim::Adam& adam, const Floats& signals) {
  auto [loss, gradients] = kl::value_and_grad([&](const Weights& w) {
    const auto error = predict(w, signals(kl::slice({}, -1))) - signals(kl::slice(1, {}));
    return kl::mean(kl::square(error(kl::slice(3, {}))));
  })(weights);
  adam.step(weights, std::move(std::get<0>(gradients)), loss);
  return loss;
}

}  // namespace example
