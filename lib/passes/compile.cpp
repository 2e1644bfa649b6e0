#include "passes/compile.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "ir/support.hpp"
#include "ir/text/print.hpp"
#include "passes/buffers/assemble.hpp"
#include "passes/compilation.hpp"
#include "passes/moving_slices.hpp"
#include "passes/nest/nodes.hpp"
#include "passes/optimize.hpp"
#include "passes/parallel_scatters.hpp"
#include "passes/products/expand.hpp"
#include "passes/products/offload.hpp"
#include "passes/sort/expand.hpp"

namespace kiln::detail::passes {
namespace {

void finished(std::string_view pass, const ir::Graph& graph, const CompileOptions& options) {
  if (options.observer) options.observer(pass, graph);
}

std::string names(const ir::NodePrinter& printer, const std::vector<ir::NodeId>& nodes) {
  std::string text;
  for (const ir::NodeId id : nodes) text += (text.empty() ? "" : ", ") + printer.name(id);
  return text;
}

}  // namespace

ir::Graph prepare(const ir::Graph& graph, const ir::Target& target, const CompileOptions& options) {
  ir::Graph result = options.moving.empty() ? optimize(graph, options.fuse, options.observer)
                                            : optimize(move_slices(graph, options.moving),
                                                       options.fuse, options.observer);
  result = parallelize_scatters(std::move(result), target);
  finished("scatters", result, options);
  result = expand_products(offload_products(std::move(result), target, options), target);
  finished("products", result, options);
  return result;
}

Compilation compile_in_stages(const ir::Graph& graph, const ir::Target& target,
                              const CompileOptions& options) {
  Compilation result{prepare(graph, target, options)};
  result.fusion = fuse(result.graph, target, options.fuse);
  finished("fuse", result.graph, options);
  result.program = assemble(result.graph, result.fusion, target, options.donated);
  expand_sorts(result.program, target);
  finished("lower", result.graph, options);
  return result;
}

ir::Program compile(const ir::Graph& graph, const ir::Target& target,
                    const CompileOptions& options) {
  return compile_in_stages(graph, target, options).program;
}

std::vector<ir::NodeId> nodes_in(const ir::Graph& graph, const Cluster& cluster) {
  std::set<ir::NodeId> nodes(cluster.members.begin(), cluster.members.end());
  for (auto id = nodes.end(); id != nodes.begin();) {
    --id;
    for (const ir::NodeId operand : graph[*id].operands) {
      if (is_free(graph[operand]) && !std::ranges::binary_search(cluster.inputs, operand))
        nodes.insert(operand);
    }
  }
  return {nodes.begin(), nodes.end()};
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
        text += fmt::format("# {} is stored: {}\n", printer.name(output),
                            text_of(reason->second).cause);
      }
    }
  }
  return text;
}

}  // namespace kiln::detail::passes
