#include "support/random/check.hpp"

#include <cstdio>
#include <cstdlib>
#include <fstream>

#include "ir/support.hpp"
#include "ir/text/parse.hpp"
#include "ir/text/print.hpp"
#include "support/random/expected.hpp"
#include "support/random/generate.hpp"
#include "support/random/shrink.hpp"

namespace kiln::test {
namespace {

constexpr int most_failures = 3;

std::string setting(const char* name, const std::string& usual = "") {
  const char* value = std::getenv(name);
  return value != nullptr && *value != '\0' ? value : usual;
}

void announce(const std::string& text) {
  std::fputs(text.c_str(), stdout);
  std::fflush(stdout);
}

std::string report(const ir::Graph& graph, const Engine& engine) {
  if (fault_of(graph, engine).empty()) return {};
  const ir::Graph small = shrink(
      graph, [&](const ir::Graph& candidate) { return !fault_of(candidate, engine).empty(); });
  const std::string fault = fault_of(small, engine);
  return fmt::format("{}\n{}", fault.empty() ? "fails only at times" : fault, ir::print(small));
}

}  // namespace

std::string fault_of(const ir::Graph& graph, const Engine& engine) {
  Expectations expected(graph);
  if (std::string undefined = expected.why_undefined(); !undefined.empty()) return undefined;
  try {
    const Tensors outputs = engine(graph, input_data(graph));
    for (std::size_t i = 0; i < graph.outputs.size(); ++i) {
      const std::string difference = mismatch(expected.of(graph.outputs[i]), outputs.at(i));
      if (!difference.empty()) return fmt::format("output {} {}", i, difference);
    }
  } catch (const std::exception& error) {
    return fmt::format("threw: {}", error.what());
  }
  return {};
}

Seeds chosen_seeds(int count) {
  const std::uint64_t first = std::stoull(setting("KILN_RANDOM_SEED", "1"));
  return {first, first + std::stoull(setting("KILN_RANDOM_COUNT", std::to_string(count)))};
}

std::string check_random_graphs(int count, const Engine& engine, std::string_view features) {
  if (const std::string path = setting("KILN_RANDOM_FILE"); !path.empty()) {
    std::ifstream file(path);
    const ir::Graph graph = ir::parse(file, path);
    return report(graph, engine);
  }
  const auto [first, end] = chosen_seeds(count);
  const std::string wanted = setting("KILN_RANDOM_FEATURES");
  const Features chosen = parse_features(wanted.empty() ? features : wanted);
  announce(fmt::format("seeds {} to {}\n", first, end - 1));

  std::string failures;
  int failed = 0;
  for (std::uint64_t seed = first; seed != end && failed < most_failures; ++seed) {
    const ir::Graph graph = random_graph(seed, chosen);
    if (!setting("KILN_RANDOM_VERBOSE").empty())
      announce(fmt::format("# seed {}\n{}", seed, print(graph)));
    const std::string failure = report(graph, engine);
    if (failure.empty()) continue;
    failures += fmt::format("\nKILN_RANDOM_SEED={}: {}", seed, failure);
    announce(fmt::format("seed {} fails\n", seed));  // in case a later one crashes
    ++failed;
  }
  return failures;
}

}  // namespace kiln::test
