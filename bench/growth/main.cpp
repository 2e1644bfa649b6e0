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
#include <utility>
#include <vector>

#include "ir/builder/value.hpp"
#include "passes/compile.hpp"

namespace {

namespace ir = kiln::detail::ir;
using ir::formula::Value;

Value add(ir::Graph& graph, const ir::Operation& operation, std::vector<ir::NodeId> operands = {}) {
  const ir::Type type{kiln::detail::DType::f32, {1000, 1000}};
  return {&graph, graph.add(operation, type, std::move(operands))};
}

Value chain(Value first, Value last) { return abs(last + first); }

/// One more input and one more output.
Value branch(Value first, Value last) {
  ir::Graph& graph = *first.graph;
  graph.outputs.push_back(last.id);
  return first * add(graph, ir::op::Input{static_cast<std::uint32_t>(graph.outputs.size())});
}

Value diamond(Value /*first*/, Value last) {
  const Value top = abs(last);
  return sqrt(top) + -top;
}

Value stencil(Value /*first*/, Value last) {
  const auto rolled = [&](int axis) { return add(*last.graph, ir::op::Roll{axis, 1}, {last.id}); };
  return rolled(0) + rolled(1) - last;
}

/// Graphs that are one step many times over.
struct Family {
  std::string_view name;
  Value (*step)(Value first, Value last);
};

constexpr auto families = std::to_array<Family>(
    {{"chain", chain}, {"wide", branch}, {"diamonds", diamond}, {"stencils", stencil}});

ir::Graph graph_of(const Family& family, int operations) {
  ir::Graph graph;
  const Value first = add(graph, ir::op::Input{0});
  Value last = first;
  while (std::cmp_less(graph.size(), operations)) last = family.step(first, last);
  graph.outputs.push_back(last.id);
  return graph;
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
