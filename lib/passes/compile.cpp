#include "passes/compile.hpp"

#include <algorithm>
#include <set>

#include "ir/support.hpp"
#include "ir/text/print.hpp"
#include "passes/buffers/assemble.hpp"
#include "passes/fuse/fuse.hpp"
#include "passes/nest/nodes.hpp"
#include "passes/optimize.hpp"
#include "passes/parallel_scatters.hpp"
#include "passes/products/expand.hpp"
#include "passes/sort/expand.hpp"

namespace kiln::detail::passes {
namespace {

/// The members, and the free nodes that are computed with them.
std::set<ir::NodeId> nodes_in(const ir::Graph& graph, const Cluster& cluster) {
  std::set<ir::NodeId> nodes(cluster.members.begin(), cluster.members.end());
  for (auto id = nodes.end(); id != nodes.begin();) {
    --id;
    for (const ir::NodeId operand : graph[*id].operands) {
      if (is_free(graph[operand]) && !std::ranges::binary_search(cluster.inputs, operand))
        nodes.insert(operand);
    }
  }
  return nodes;
}

std::string names(const ir::NodePrinter& printer, const std::vector<ir::NodeId>& nodes) {
  std::string text;
  for (const ir::NodeId id : nodes) text += (text.empty() ? "" : ", ") + printer.name(id);
  return text;
}

/// The graph that is fused, with what only some targets need.
ir::Graph prepare(const ir::Graph& graph, const ir::Target& target, const CompileOptions& options) {
  return expand_products(parallelize_scatters(optimize(graph, options.fuse), target), target);
}

}  // namespace

ir::Program compile(const ir::Graph& graph, const ir::Target& target,
                    const CompileOptions& options) {
  const ir::Graph optimized = prepare(graph, target, options);
  ir::Program program =
      assemble(optimized, fuse(optimized, target, options.fuse), target, options.donated);
  expand_sorts(program, target);
  return program;
}

std::string describe_fusion(const ir::Graph& graph, const ir::Target& target,
                            const CompileOptions& options) {
  const ir::Graph optimized = prepare(graph, target, options);
  const Fusion fusion = fuse(optimized, target, options.fuse);
  const ir::NodePrinter printer(optimized);
  std::string text;
  for (ir::NodeId id = 0; id < optimized.size(); ++id) {
    if (optimized[id].is<ir::op::Input>()) text += printer.line(id) + '\n';
  }
  int number = 0;
  for (const Cluster& cluster : fusion.clusters) {
    text += fmt::format("kernel {} ({}) -> ({}) {{\n", number++, names(printer, cluster.inputs),
                        names(printer, cluster.outputs));
    for (const ir::NodeId id : nodes_in(optimized, cluster))
      text += "  " + printer.line(id, 2) + '\n';
    text += "}\n";
    for (const ir::NodeId output : cluster.outputs) {
      if (const auto reason = fusion.reasons.find(output); reason != fusion.reasons.end()) {
        text += fmt::format("# {} is stored: {}\n", printer.name(output), reason->second);
      }
    }
  }
  return text;
}

}  // namespace kiln::detail::passes
