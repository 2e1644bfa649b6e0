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
using Bytes = kl::Tensor<std::uint8_t>;

/// A filter or a matrix, and then its bias, for each of two convolutions and two dense layers.
inline Weights initial_network(kl::Philox& rng) {
  Weights weights;
  const auto add_layer = [&](const kl::Shape& shape, int inputs, int outputs) {
    weights.push_back(rng.normal<float>(shape, 0, std::sqrt(1.0 / inputs)));
    weights.push_back(kl::zeros<float>(outputs));
  };
  add_layer({16, 1, 3, 3}, 9, 16);
  add_layer({32, 16, 3, 3}, 16 * 9, 32);
  add_layer({32 * 7 * 7, 128}, 32 * 7 * 7, 128);
  add_layer({128, 10}, 128, 10);
  return weights;
}

/// The logits (image, class) for images of 28 by 28 bytes.
inline Floats classify(const Weights& w, const Bytes& pixels) {
  namespace nn = kl::nn;
  Floats x = kl::reshape(kl::astype<float>(pixels) / 90 - 0.8, {-1, 1, 28, 28});
  x = nn::relu(nn::max_pool(nn::conv(x, w[0], w[1], {.padding = 1}), 2));
  x = nn::relu(nn::max_pool(nn::conv(x, w[2], w[3], {.padding = 1}), 2));
  x = nn::relu(kl::matmul(kl::reshape(x, {-1, 32 * 7 * 7}), w[4]) + w[5]);
  return kl::matmul(x, w[6]) + w[7];
}

/// Starts one step of training on a batch, and gives its loss.
inline Floats learn(Weights& weights, kl::optim::Adam& adam, const Bytes& pixels,
                    const Bytes& labels) {
  auto [loss, gradients] = kl::value_and_grad([&](const Weights& w) {
    return kl::nn::cross_entropy(classify(w, pixels), labels);
  })(weights);
  adam.step(weights, std::move(std::get<0>(gradients)), loss);
  return loss;
}

}  // namespace example
