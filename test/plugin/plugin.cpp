// A plugin whose closures, and the code that destroys them, go away when it is closed.

#include <algorithm>
#include <memory>

#include "kiln/kiln.hpp"

namespace kl = kiln;

/// The sum over x = 1, 2, 3 of `factor` x^2, or of its derivative.
extern "C" __attribute__((visibility("default"))) float run_plugin(float factor, bool derivative) {
  const auto owned = std::make_shared<float>(factor);
  using Tensors = std::span<const kl::AnyTensor>;
  const kl::CustomOp square = kl::custom_op(
      "square",
      {.shape = [owned](std::span<const kl::TensorType> in) { return std::vector{in[0]}; },
       .host =
           [owned](std::span<const kl::HostInput> in, std::span<const kl::HostOutput> out) {
             std::ranges::transform(in[0].elements<float>(), out[0].elements<float>().begin(),
                                    [&](float x) { return *owned * x * x; });
           },
       .gradient =
           [owned](Tensors in, Tensors /*results*/, Tensors g) {
             return std::vector<kl::AnyTensor>{2 * *owned * in[0].as<float>() * g[0].as<float>()};
           }});
  const auto loss = [&](const kl::Tensor<float>& at) { return kl::sum(square(at)); };
  const kl::Tensor x = kl::tensor<float>({1, 2, 3});
  return derivative ? kl::sum(std::get<0>(kl::grad(loss)(x))).item() : loss(x).item();
}
