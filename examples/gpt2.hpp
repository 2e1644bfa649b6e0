#pragma once

#include <algorithm>
#include <cstdint>
#include <kiln/kiln.hpp>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "support/gpt2_config.hpp"

namespace example {

namespace kl = kiln;

using Tokens = kl::Tensor<std::int64_t>;

/// The weights, by the names that Hugging Face gives them.
template <class T>
using Gpt2Weights = std::map<std::string, kl::Tensor<T>>;

/// The logits [..., token] for what follows each state [..., width].
template <class T>
kl::Tensor<T> logits_of(const Gpt2Weights<T>& w, const kl::Tensor<T>& states) {
  return kl::matmul(states, kl::transpose(w.at("wte.weight")));
}

/// The states [batch, length, width] for tokens [batch, length] from the position `start` on.
/// `attend(layer, q, k, v)` is the attention of each layer, on [batch, heads, length, width].
template <class T, class Attend>
kl::Tensor<T> states_of(const Gpt2Config& config, const Gpt2Weights<T>& w, const Tokens& tokens,
                        std::int64_t start, Attend attend) {
  const std::int64_t batch = tokens.shape()[0], length = tokens.shape()[1];
  const auto norm = [&](const kl::Tensor<T>& x, const std::string& name) {
    return kl::nn::layer_norm(x, w.at(name + ".weight"), w.at(name + ".bias"), config.eps);
  };
  const auto linear = [&](const kl::Tensor<T>& x, const std::string& name) -> kl::Tensor<T> {
    return kl::matmul(x, w.at(name + ".weight")) + w.at(name + ".bias");
  };
  kl::Tensor x = w.at("wte.weight")(tokens) + w.at("wpe.weight")(kl::slice(start, start + length));
  for (std::int64_t layer = 0; layer < config.layers; ++layer) {
    const std::string block = "h." + std::to_string(layer) + ".";
    const kl::Tensor qkv =
        kl::transpose(kl::reshape(linear(norm(x, block + "ln_1"), block + "attn.c_attn"),
                                  {batch, length, 3, config.heads, -1}),
                      {2, 0, 3, 1, 4});
    const kl::Tensor heads = attend(layer, qkv(0), qkv(1), qkv(2));
    x += linear(kl::reshape(kl::swapaxes(heads, 1, 2), x.shape()), block + "attn.c_proj");
    const kl::Tensor wide = kl::nn::gelu_tanh(linear(norm(x, block + "ln_2"), block + "mlp.c_fc"));
    x += linear(wide, block + "mlp.c_proj");
  }
  return norm(x, "ln_f");
}

/// How badly the model predicts each of the tokens [batch, length] from those before it.
template <class T>
kl::Tensor<T> prediction_loss(const Gpt2Config& config, const Gpt2Weights<T>& w,
                              const Tokens& tokens) {
  const auto attend = [](std::int64_t /*layer*/, const auto& q, const auto& k, const auto& v) {
    return kl::nn::attention(q, k, v, {.causal = true});
  };
  const kl::Tensor states = states_of(config, w, tokens(kl::ellipsis, kl::slice(-1)), 0, attend);
  return kl::nn::cross_entropy(logits_of(w, kl::reshape(states, {-1, config.width})),
                               kl::flatten(tokens(kl::ellipsis, kl::slice(1, {}))));
}

/// A text that the model is reading. It keeps the keys and values of every token so far.
template <class T>
class Context {
 public:
  Context(const Gpt2Config& config, Gpt2Weights<T> weights)
      : config_(config), weights_(std::move(weights)) {
    const kl::Shape shape{1, config.heads, config.positions, config.width / config.heads};
    for (std::int64_t layer = 0; layer < config.layers; ++layer) {
      keys_.push_back(kl::zeros<T>(shape));
      values_.push_back(kl::zeros<T>(shape));
    }
  }

  /// Reads more tokens, and gives the logits for the one that follows them.
  kl::Tensor<T> read(const std::vector<std::int64_t>& tokens) {
    const std::int64_t start = length_, end = start + std::ssize(tokens);
    if (tokens.empty() || end > config_.positions) {
      throw kl::ValueError("the model reads from 1 to " + std::to_string(config_.positions) +
                           " tokens, and not " + std::to_string(tokens.empty() ? 0 : end));
    }
    const kl::Slice all = kl::slice(), fresh = kl::slice(start, end), seen = kl::slice(end);
    const auto attend = [&](std::int64_t layer, const auto& q, const auto& k, const auto& v) {
      keys_[layer](all, all, fresh) = k;
      values_[layer](all, all, fresh) = v;
      const kl::Tensor keys = keys_[layer](all, all, seen), values = values_[layer](all, all, seen);
      if (start == 0 || tokens.size() == 1)
        return kl::nn::attention(q, keys, values, {.causal = start == 0});
      return kl::nn::attention(q, keys, values,
                               kl::tril(kl::ones<bool>({end - start, end}), start));
    };
    const Tokens batch = kl::tensor(tokens, {1, end - start});
    const kl::Tensor states = states_of(config_, weights_, batch, start, attend);
    length_ = end;
    return logits_of<T>(weights_, states(0, -1));
  }

 private:
  Gpt2Config config_;
  Gpt2Weights<T> weights_;
  std::vector<kl::Tensor<T>> keys_, values_;  ///< [1, heads, positions, width] for each layer
  std::int64_t length_ = 0;
};

/// One of the `k` likeliest tokens, drawn with their probabilities at that temperature.
template <class T>
std::int64_t choose(const kl::Tensor<T>& logits, std::int64_t k, double temperature,
                    kl::Philox& rng) {
  if (k == 1 || temperature == 0) return kl::argmax(logits).item();
  const auto [best, tokens] = kl::topk(logits, std::min(k, logits.size()));
  return tokens(rng.categorical(kl::astype<float>(best) / temperature)).item();
}

/// The weights in a .safetensors file, which must be those that the configuration describes.
template <class T>
Gpt2Weights<T> load_weights(const Gpt2Config& config, const std::string& path) {
  const std::map file = kl::load_safetensors(path);
  const std::string prefix = file.contains("transformer.wte.weight") ? "transformer." : "";
  Gpt2Weights<T> weights;
  for (const auto& [name, shape] : weight_shapes(config)) {
    const auto found = file.find(prefix + name);
    if (found == file.end() || found->second.shape() != shape) {
      throw kl::IoError(path + " has no " + name + " of the shape " + kl::to_string(shape) +
                        ", which config.json calls for");
    }
    weights[name] = found->second.template astype<T>();
  }
  kl::eval(weights);
  return weights;
}

}  // namespace example
