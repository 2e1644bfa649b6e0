// Prints, as JSON lines, how planning time grows with the graph. No device is needed.

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <ctime>
#include <exception>
#include <map>
#include <string>
#include <string_view>

#include "ir/text/parse.hpp"
#include "passes/compile.hpp"

namespace {

namespace ir = kiln::detail::ir;

/// A graph that is one step many times over. In the step, {0} is its number and {1} the next.
struct Family {
  std::string_view name;
  int operations;
  std::string_view step;
  bool keeps_every_result = false;
};

constexpr auto families = std::to_array<Family>({
    {"chain", 2, "%a{0} = add(%v{0}, %v0)\n%v{1} = abs(%a{0})\n"},
    {"wide", 2, "%k{0}: f32[1000, 1000] = input({1})\n%v{1} = mul(%v0, %k{0})\n", true},
    {"diamonds", 4,
     "%t{0} = abs(%v{0})\n%l{0} = sqrt(%t{0})\n%r{0} = neg(%t{0})\n%v{1} = add(%l{0}, %r{0})\n"},
    {"stencils", 4,
     "%l{0} = roll(%v{0}, axis=0, shift=1)\n%r{0} = roll(%v{0}, axis=1, shift=1)\n"
     "%s{0} = add(%l{0}, %r{0})\n%v{1} = sub(%s{0}, %v{0})\n"},
});

ir::Graph graph_of(const Family& family, int operations) {
  std::string text = "kir 1\n%v0: f32[1000, 1000] = input(0)\n", outputs = "output ";
  const int steps = operations / family.operations;
  for (int i = 0; i < steps; ++i) {
    text += fmt::format(fmt::runtime(family.step), i, i + 1);
    if (family.keeps_every_result && i > 0) outputs += fmt::format("%v{}, ", i);
  }
  return ir::parse(fmt::format("{}{}%v{}", text, outputs, steps));
}

/// Planning runs on one thread, so processor time serves, and other programs disturb it less.
void measure(const Family& family, int operations, const ir::Target& target) {
  const ir::Graph graph = graph_of(family, operations);
  const int repeats = std::max(1, 1000 / operations);
  std::size_t kernels = 0;
  const std::clock_t start = std::clock();
  for (int i = 0; i < repeats; ++i) {
    kernels = kiln::detail::passes::compile(graph, target).steps.size();
  }
  const double ms = 1e3 * static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC / repeats;
  fmt::print(R"({{"graph": "{}", "operations": {}, "plan_ms": {:.3f}, "kernels": {}}}{})",
             family.name, operations, ms, kernels, '\n');
  std::fflush(stdout);
}

}  // namespace

int main(int argc, char** argv) try {
  const std::map<std::string_view, ir::Target> targets{
      {"cpu", ir::cpu_target(32)}, {"cuda", ir::cuda_target()}, {"opencl", ir::opencl_target()}};
  if (argc < 2 || argc > 3 || !targets.contains(argv[1])) {
    std::fputs("Usage: kiln-growth cpu|cuda|opencl [MOST_OPERATIONS = 100000]\n", stderr);
    return 2;
  }
  const int most = std::min(argc > 2 ? std::stoi(argv[2]) : 100'000, 1'000'000);
  for (const Family& family : families) {
    for (int count = 100; count <= most; count *= 10) measure(family, count, targets.at(argv[1]));
  }
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "kiln-growth: %s\n", error.what());
  return 1;
}
