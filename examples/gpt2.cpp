// Continues a text with GPT-2, from a model's folder as Hugging Face publishes it.

#include "gpt2.hpp"

#include <chrono>
#include <cstdio>
#include <iostream>

#include "support/arguments.hpp"
#include "support/tokenizer.hpp"

namespace kl = kiln;

namespace {

struct Settings {
  std::string prompt, model;
  std::int64_t tokens = 64, top_k = 1, seed = 1;
  double temperature = 1;
  bool bfloat16 = false, ids = false;
};

template <class T>
void continue_text(const Settings& settings) {
  const example::Gpt2Config config = example::read_gpt2_config(settings.model + "/config.json");
  const example::Tokenizer tokenizer(settings.model + "/tokenizer.json");
  std::vector<std::int64_t> unread = tokenizer.encode(settings.prompt);
  if (unread.empty()) unread = {config.end_of_text};
  const std::int64_t room = config.positions - std::ssize(unread) + 1;
  example::Context<T> context(
      config, example::load_weights<T>(config, settings.model + "/model.safetensors"));

  kl::Philox rng{settings.seed};
  using Clock = std::chrono::steady_clock;
  const auto start = Clock::now();
  std::vector<double> times;
  do {
    const std::int64_t token =
        example::choose(context.read(unread), settings.top_k, settings.temperature, rng);
    if (times.empty() && !settings.ids) std::cout << settings.prompt;
    times.push_back(std::chrono::duration<double, std::milli>(Clock::now() - start).count());
    if (settings.ids) std::cout << token << ' ';
    if (token == config.end_of_text) break;
    std::cout << (settings.ids ? "" : tokenizer.decode(token)) << std::flush;
    unread = {token};
  } while (std::ssize(times) < std::min(settings.tokens, room));

  std::cout << std::endl;
  if (room < settings.tokens && std::ssize(times) == room)
    std::fprintf(stderr, "The model's %ld positions are full.\n", config.positions);
  std::fprintf(stderr, "%zu tokens in %.0f ms, the first after %.0f ms\n", times.size(),
               times.back(), times.front());
}

}  // namespace

int main(int argc, char** argv) try {
  Settings settings;
  example::parse_arguments(
      argc, argv, "Continues a text with GPT-2.",
      {{"prompt", &settings.prompt, "The start of the text"},
       {"--model", &settings.model, "A folder with config.json, tokenizer.json, model.safetensors"},
       {"--tokens", &settings.tokens, "The most to add"},
       {"--top-k", &settings.top_k, "How many of the likeliest tokens to draw from; 1 is greedy"},
       {"--temperature", &settings.temperature, "What the logits are divided by", 0},
       {"--seed", &settings.seed, "Of the random numbers", 0},
       {"--bfloat16", &settings.bfloat16, "Keep the weights and the states in 16 bits"},
       {"--ids", &settings.ids, "Print the numbers of the new tokens in place of the text"}});
  if (settings.model.empty())
    throw kl::ValueError("name a model's folder with --model, or let ./dev gpt2 download one");
  settings.bfloat16 ? continue_text<kl::bfloat16>(settings) : continue_text<float>(settings);
} catch (const std::exception& error) {
  return example::report(error);
}
