#pragma once

#include <cstdint>
#include <kiln/shape.hpp>
#include <map>
#include <string>

namespace example {

/// The sizes of a GPT-2. The defaults are those of the smallest that OpenAI published.
struct Gpt2Config {
  std::int64_t layers = 12, heads = 12, width = 768, inner_width = 4 * width;
  std::int64_t positions = 1024, vocabulary = 50'257, end_of_text = 50'256;
  double eps = 1e-5;
};

/// Reads a config.json. Throws `IoError` if it is not that of a GPT-2 which gpt2.hpp computes.
Gpt2Config read_gpt2_config(const std::string& path);

/// The shape of each weight, by its name.
inline std::map<std::string, kiln::Shape> weight_shapes(const Gpt2Config& config) {
  const std::int64_t width = config.width;
  std::map<std::string, kiln::Shape> shapes{{"wte.weight", {config.vocabulary, width}},
                                            {"wpe.weight", {config.positions, width}}};
  const auto add = [&](const std::string& name, const kiln::Shape& shape) {
    shapes[name + ".weight"] = shape;
    shapes[name + ".bias"] = shape.back();
  };
  for (std::int64_t layer = 0; layer < config.layers; ++layer) {
    const std::string block = "h." + std::to_string(layer) + ".";
    add(block + "ln_1", width);
    add(block + "attn.c_attn", {width, 3 * width});
    add(block + "attn.c_proj", {width, width});
    add(block + "ln_2", width);
    add(block + "mlp.c_fc", {width, config.inner_width});
    add(block + "mlp.c_proj", {config.inner_width, width});
  }
  add("ln_f", width);
  return shapes;
}

}  // namespace example
