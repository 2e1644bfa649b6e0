#include "support/gpt2_config.hpp"

#include "support/json_file.hpp"

namespace example {

Gpt2Config read_gpt2_config(const std::string& path) {
  return read_json(path, [](const nlohmann::json& json) {
    require_setting(json, "model_type", "gpt2");
    require_setting(json, "activation_function", "gelu_new");
    require_setting(json, "tie_word_embeddings", true);
    require_setting(json, "scale_attn_weights", true);
    require_setting(json, "scale_attn_by_inverse_layer_idx", false);

    const auto read = [&](const std::string& key, std::int64_t& number, int least = 1) {
      if (!json.contains(key) || json[key].is_null()) return;
      if (!json[key].is_number_integer() || json[key] < least || json[key] > INT32_MAX)
        throw std::runtime_error(key + " cannot be " + json[key].dump());
      number = json[key];
    };
    Gpt2Config config;
    read("n_layer", config.layers);
    read("n_head", config.heads);
    read("n_embd", config.width);
    config.inner_width = 4 * config.width;
    read("n_inner", config.inner_width);
    read("n_positions", config.positions);
    read("vocab_size", config.vocabulary);
    read("eos_token_id", config.end_of_text, 0);
    config.eps = json.value("layer_norm_epsilon", config.eps);
    if (config.width % config.heads != 0) throw std::runtime_error("n_head must divide n_embd");
    return config;
  });
}

}  // namespace example
