#include "gpt2.hpp"

#include <gmock/gmock.h>
#include <unistd.h>

#include <cmath>
#include <filesystem>
#include <fstream>
#include <iomanip>
#include <numbers>
#include <numeric>
#include <random>
#include <set>
#include <sstream>

#include "support/devices.hpp"
#include "support/tokenizer.hpp"

namespace example {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;
using Row = std::vector<double>;

constexpr Gpt2Config tiny{.layers = 2, .heads = 2, .width = 8, .positions = 24, .vocabulary = 11};

Gpt2Weights<float> tiny_weights() {
  Gpt2Weights<float> weights;
  std::minstd_rand random(1);
  for (const auto& [name, shape] : weight_shapes(tiny)) {
    std::vector<float> values(kl::zeros<float>(shape).size());
    for (float& value : values) value = (static_cast<float>(random() % 1024) / 1024) - 0.5F;
    weights[name] = kl::tensor(values, shape);
  }
  return weights;
}

/// The same model in plain loops, one token at a time.
class PlainGpt2 {
 public:
  explicit PlainGpt2(const Gpt2Weights<float>& weights) {
    for (const auto& [name, weight] : weights) w_[name] = weight.to_vector();
  }

  Row read(std::int64_t token) {
    Row x(width);
    for (std::size_t i = 0; i < width; ++i)
      x[i] = w_["wte.weight"][(token * width) + i] + w_["wpe.weight"][(position_ * width) + i];
    ++position_;
    for (const std::string block : {"h.0.", "h.1."}) {
      seen_[block].push_back(linear(norm(x, block + "ln_1"), block + "attn.c_attn"));
      add(x, linear(attend(seen_[block]), block + "attn.c_proj"));
      Row wide = linear(norm(x, block + "ln_2"), block + "mlp.c_fc");
      for (double& u : wide)
        u *= (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (u + 0.044715 * u * u * u))) / 2;
      add(x, linear(wide, block + "mlp.c_proj"));
    }
    x = norm(x, "ln_f");
    Row logits(tiny.vocabulary);
    for (std::size_t i = 0; i < logits.size(); ++i)
      logits[i] = std::inner_product(x.begin(), x.end(), &w_["wte.weight"][i * width], 0.0);
    return logits;
  }

 private:
  static constexpr std::size_t width = tiny.width, head = width / tiny.heads;

  static void add(Row& x, const Row& y) {
    for (std::size_t i = 0; i < width; ++i) x[i] += y[i];
  }

  /// Each row has a token's query, key and value.
  static Row attend(const std::vector<Row>& seen) {
    Row y(width);
    for (std::size_t first = 0; first < width; first += head) {
      double total = 0;
      for (const Row& other : seen) {
        const double* query = &seen.back()[first];
        const double score = std::inner_product(query, query + head, &other[width + first], 0.0);
        const double weight = std::exp(score / std::sqrt(head));
        total += weight;
        for (std::size_t i = first; i < first + head; ++i) y[i] += weight * other[(2 * width) + i];
      }
      for (std::size_t i = first; i < first + head; ++i) y[i] /= total;
    }
    return y;
  }

  Row norm(Row x, const std::string& name) {
    const double mean = std::reduce(x.begin(), x.end()) / width;
    for (double& value : x) value -= mean;
    const double deviation =
        std::sqrt((std::inner_product(x.begin(), x.end(), x.begin(), 0.0) / width) + tiny.eps);
    for (std::size_t i = 0; i < width; ++i)
      x[i] = (x[i] / deviation * w_[name + ".weight"][i]) + w_[name + ".bias"][i];
    return x;
  }

  Row linear(const Row& x, const std::string& name) {
    const std::vector<float>&weight = w_[name + ".weight"], &bias = w_[name + ".bias"];
    Row y(bias.begin(), bias.end());
    for (std::size_t i = 0; i < weight.size(); ++i) y[i % y.size()] += x[i / y.size()] * weight[i];
    return y;
  }

  std::map<std::string, std::vector<float>> w_;
  std::map<std::string, std::vector<Row>> seen_;
  std::size_t position_ = 0;
};

template <class T>
void expect_plain_logits(Context<T>& context, PlainGpt2& plain,
                         const std::vector<std::int64_t>& tokens, double tolerance) {
  Row expected;
  for (const std::int64_t token : tokens) expected = plain.read(token);
  EXPECT_THAT(kl::astype<double>(context.read(tokens)).to_vector(),
              testing::Pointwise(testing::DoubleNear(tolerance), expected));
}

/// A model has dozens of kernels, which would take OpenCL on a CPU a minute to compile.
class Gpt2 : public kiln::test::OnEveryDevice {
  void SetUp() override {
    if (kiln::test::compiles_slowly(device())) GTEST_SKIP() << "too slow to compile";
  }
};
KILN_ON_EVERY_DEVICE_FUSED(Gpt2);

TEST_P(Gpt2, GivesThePlainLogitsAndStopsPlanning) {
  Context context(tiny, tiny_weights());
  PlainGpt2 plain(tiny_weights());
  expect_plain_logits(context, plain, {3, 1, 4}, 1e-5);
  expect_plain_logits(context, plain, {1, 5}, 1e-5);
  for (std::int64_t position = 5; position < tiny.positions - 1; ++position) {
    if (position == 12) kl::reset_stats();
    expect_plain_logits(context, plain, {position * position % tiny.vocabulary}, 1e-5);
  }
  EXPECT_EQ(kl::stats().plans_made, 0);
  EXPECT_THAT([&] { context.read({0, 0}); }, ThrowsMessage<kl::ValueError>(HasSubstr("not 25")));
}

TEST_P(Gpt2, RunsInBfloat16) {
  const auto narrow = [](const auto& x) { return kl::astype<kl::bfloat16>(x); };
  Context context(tiny, kl::tree_map(narrow, tiny_weights()));
  PlainGpt2 plain(tiny_weights());
  expect_plain_logits(context, plain, {3, 1, 4}, 0.03);
}

TEST_P(Gpt2, HasThePlainLoss) {
  const std::vector<std::int64_t> tokens{3, 1, 4, 1};
  PlainGpt2 plain(tiny_weights());
  double expected = 0;
  for (std::size_t i = 1; i < tokens.size(); ++i) {
    const Row logits = plain.read(tokens[i - 1]);
    double total = 0;
    for (const double logit : logits) total += std::exp(logit - logits[tokens[i]]);
    expected += std::log(total) / 3;
  }
  EXPECT_NEAR(prediction_loss(tiny, tiny_weights(), kl::tensor(tokens, {1, 4})).item(), expected,
              1e-5);
}

TEST_P(Gpt2, ChoosesAmongTheLikeliestTokens) {
  const kl::Tensor logits = kl::tensor({1.0F, 1.2F, 0.9F, 1.1F});
  kl::Philox rng{1};
  std::set<std::int64_t> chosen;
  for (int i = 0; i < 30; ++i) chosen.insert(choose(logits, 2, 1, rng));
  EXPECT_THAT(chosen, ElementsAre(1, 3));
  EXPECT_EQ(choose(logits, 1, 1, rng), 1);
  EXPECT_EQ(choose(logits, 100, 1e-3, rng), 1);
}

class Gpt2Files : public testing::Test {
 protected:
  ~Gpt2Files() override { std::filesystem::remove(path); }

  const std::string& written(const std::string& text) {
    std::ofstream(path) << text;
    return path;
  }

  /// A tokenizer whose first 256 tokens are the bytes.
  Tokenizer tokenizer_with(const std::string& merges) {
    std::string vocabulary = R"("ab": 256, "bc": 257, "Ġa": 258, "Ã©": 259, "aĠ": 260, "'s": 261)";
    for (int byte = 0, spare = 256; byte < 256; ++byte) {
      const bool is_moved = byte <= 32 || (byte >= 127 && byte <= 160) || byte == 173;
      std::ostringstream entry;
      entry << ", \"\\u" << std::hex << std::setw(4) << std::setfill('0')
            << (is_moved ? spare++ : byte) << "\": " << std::dec << byte;
      vocabulary += entry.str();
    }
    return Tokenizer(written(R"({"added_tokens": [{"id": 300, "content": "<end>"}],
        "pre_tokenizer": {"type": "ByteLevel"}, "model": {"vocab": {)" +
                             vocabulary + R"(}, "merges": [)" + merges + "]}}"));
  }

  const std::string path = testing::TempDir() + "kiln-gpt2-" + std::to_string(getpid());
};

TEST_F(Gpt2Files, GiveATokenizerThatMergesInOrderWithinWords) {
  const Tokenizer tokenizer = tokenizer_with(R"("a Ġ", "b c", ["a", "b"], "Ġ a", "Ã ©", "' s")");
  EXPECT_THAT(tokenizer.encode("abc ab"), ElementsAre('a', 257, ' ', 256));
  EXPECT_THAT(tokenizer.encode("a  a's<end>é\n"), ElementsAre('a', ' ', 258, 261, 300, 259, '\n'));
  const std::string text = "<end> naïve\t日本語 🙂\r\n<end";
  std::string decoded;
  for (const std::int64_t token : tokenizer.encode(text)) decoded += tokenizer.decode(token);
  EXPECT_EQ(decoded, text);
  EXPECT_THAT([&] { (void)tokenizer.encode("caf\xE9 noir"); },
              ThrowsMessage<kl::ValueError>(HasSubstr("UTF-8")));
  EXPECT_THAT([&] { tokenizer_with(R"("c a")"); },
              ThrowsMessage<kl::IoError>(HasSubstr("'ca' is no token")));
}

TEST_F(Gpt2Files, GiveTheConfigurationOrTheReasonWhyNot) {
  const Gpt2Config config = read_gpt2_config(
      written("\xEF\xBB\xBF{\r\n\"n_embd\": 24, \"n_inner\": null, \"n_layer\": 3}\r\n"));
  EXPECT_EQ(std::tuple(config.layers, config.heads, config.inner_width), std::tuple(3, 12, 96));
  for (const auto& [text, reason] : {std::pair{R"({"model_type": "bert"})", "model_type is \"bert"},
                                     {R"({"n_head": 0})", "n_head cannot be 0"},
                                     {R"({"n_head": 7})", "must divide"},
                                     {"<html>", "parse error"}}) {
    written(text);
    EXPECT_THAT([&] { read_gpt2_config(path); }, ThrowsMessage<kl::IoError>(HasSubstr(reason)));
  }
}

TEST_F(Gpt2Files, GiveTheWeightsWithOrWithoutAPrefix) {
  for (const std::string prefix : {"", "transformer."}) {
    std::map<std::string, kl::AnyTensor> file;
    for (const auto& [name, weight] : tiny_weights()) file[prefix + name] = weight;
    kl::save_safetensors(path, file);
    EXPECT_EQ(load_weights<float>(tiny, path).at("h.1.ln_2.bias").to_vector(),
              tiny_weights().at("h.1.ln_2.bias").to_vector());
  }
  EXPECT_THAT([&] { load_weights<float>({}, path); },
              ThrowsMessage<kl::IoError>(HasSubstr("has no h.0.attn.c_attn.bias of the shape")));
}

}  // namespace
}  // namespace example
