// The GPT-2 of examples/gpt2.hpp, with the sizes of distilgpt2 and random weights. models.py gives
// the same weights to the transformers package.

#include "../../examples/gpt2.hpp"
#include "suites/support/measure.hpp"

namespace bench {
namespace {

constexpr example::Gpt2Config config{.layers = 6};

example::Gpt2Weights<float> random_weights() {
  example::Gpt2Weights<float> weights;
  for (const auto& [name, shape] : example::weight_shapes(config)) {
    const bool is_gain = shape.size() == 1 && name.ends_with("weight");
    const F values = pending_noise(shape, static_cast<std::uint32_t>(weights.size()));
    weights[name] = (values - 0.5F) * 0.125F + (is_gain ? 1.0F : 0.0F);
    kl::eval(weights[name]);
  }
  return weights;
}

/// Greedy tokens after a prompt of eight, each read by the host as it comes.
void measure_decoding(const std::string& name, std::int64_t count) {
  if (!is_wanted(name)) return;
  const example::Gpt2Weights<float> weights = random_weights();
  std::vector<std::int64_t> tokens;
  const auto call = [&] {
    example::Context<float> context(config, weights);
    tokens = {kl::argmax(context.read({1, 2, 3, 4, 5, 6, 7, 8})).item()};
    while (std::ssize(tokens) < count)
      tokens.push_back(kl::argmax(context.read({tokens.back()})).item());
  };
  time_program(name, call, [&] { return std::vector{as_real(kl::tensor(tokens))}; });
}

/// A step of AdamW. The outputs are the loss and one of the new weights.
void measure_training(const std::string& name, std::int64_t batch, std::int64_t length) {
  if (!is_wanted(name)) return;
  example::Gpt2Weights<float> weights = random_weights();
  const example::Tokens tokens =
      kl::astype<std::int64_t>(pending_noise({batch, length + 1}, 0) * 50'000.0F);
  kl::eval(tokens);
  kl::optim::Adam adam{weights, {.rate = 1e-4, .weight_decay = 0.01}};
  F last_loss;
  const auto call = [&] {
    auto [loss, gradients] = kl::value_and_grad(
        [&](const auto& w) { return example::prediction_loss(config, w, tokens); })(weights);
    adam.step(weights, std::move(std::get<0>(gradients)), loss);
    last_loss = loss;
  };
  time_program(name, call, [&] {
    return std::vector{as_real(last_loss), as_real(weights.at("h.0.mlp.c_fc.weight"))};
  });
}

}  // namespace

void run_programs() {
  measure_decoding("gpt2_first_token", 1);
  measure_decoding("gpt2_decode", 300);
  measure_training("gpt2_train", size(8, 2), size(512, 128));
}

}  // namespace bench
