#include <algorithm>
#include <vector>

#include "programs/programs.hpp"

namespace bench {
namespace {

Floats conv_bias_relu(const Floats& x, const Floats& w, const Floats& bias) {
  return kl::nn::relu(kl::nn::conv(x, w) + bias);
}

/// The row-major positions in a cube of that side, of the elements of a smaller one at its corner.
std::vector<Index> corner_of(Index side, Index smaller, int axes) {
  std::vector<Index> positions{0};
  for (int axis = 0; axis < axes; ++axis) {
    std::vector<Index> finer;
    for (const Index outer : positions) {
      for (Index i = 0; i < smaller; ++i) finer.push_back((outer * side) + i);
    }
    positions = std::move(finer);
  }
  return positions;
}

struct Layer {
  int axes;
  Index inputs, outputs, side, taps;
};

void run_layer(Trial& trial, const Layer& layer) {
  const auto cube = [&](kl::Shape shape, Index side) {
    for (int axis = 0; axis < layer.axes; ++axis) shape.push_back(side);
    return shape;
  };
  const Index batch = trial.size(32, 2, 1);
  const Index side = layer.side - layer.taps + 1;
  const kl::Shape x_shape = cube({batch, layer.inputs}, layer.side);
  const kl::Shape w_shape = cube({layer.outputs, layer.inputs}, layer.taps);
  const kl::Shape y_shape = cube({batch, layer.outputs}, side);
  const auto x = trial.input(x_shape), w = trial.input(w_shape);
  const auto bias = trial.input(cube({layer.outputs}, 1));

  const auto origins = corner_of(layer.side, side, layer.axes);
  const auto taps = corner_of(layer.side, layer.taps, layer.axes);
  const Index image = count_of(cube({}, layer.side));
  const auto check = [&](const Floats& result) {
    const auto y = download(result, y_shape);
    for_sample(count_of(y_shape), 4096, [&](Index i) {
      const Index plane = i / std::ssize(origins);
      const Index output = plane % layer.outputs;
      Index in_w = output * layer.inputs * std::ssize(taps);
      double sum = bias[output];
      for (Index channel = 0; channel < layer.inputs; ++channel) {
        const Index first = (((plane / layer.outputs * layer.inputs) + channel) * image) +
                            origins[i % std::ssize(origins)];
        for (const Index tap : taps) sum += x[first + tap] * w[in_w++];
      }
      expect(i, y[i], std::max(sum, 0.0), 2e-3);
    });
  };
  trial.run(0, [&] { return conv_bias_relu(x, w, bias); }, check);
}

}  // namespace

void run_conv2d_bias_relu(Trial& trial) {
  run_layer(trial, {.axes = 2, .inputs = 128, .outputs = 256, .side = 56, .taps = 3});
}

void run_conv3d_bias_relu(Trial& trial) {
  run_layer(trial, {.axes = 3, .inputs = 3, .outputs = 32, .side = 64, .taps = 4});
}

}  // namespace bench
