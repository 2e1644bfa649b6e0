#include "passes/compile.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "ir/support.hpp"
#include "ir/text/print.hpp"
#include "ir/verify/verify.hpp"
#include "passes/buffers/assemble.hpp"
#include "passes/compilation.hpp"
#include "passes/generalize/dynamic_axes.hpp"
#include "passes/nest/nodes.hpp"
#include "passes/optimize.hpp"
#include "passes/parallel_scatters.hpp"
#include "passes/products/chains.hpp"
#include "passes/products/expand.hpp"
#include "passes/products/offload.hpp"
#include "passes/products/online_softmax.hpp"
#include "passes/selection.hpp"
#include "passes/sort/expand.hpp"
#include "passes/verify/fusion.hpp"
#include "passes/verify/graphs.hpp"
#include "passes/verify/program.hpp"
#include "passes/verify/verify.hpp"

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

LoopCompiler loop_compiler(const ir::Graph& graph, const ir::Target& target,
                           const CompileOptions& options) {
  const std::uint32_t counter = std::max(options.outer_scalars, scalar_count(graph));
  return {counter,
          [&, counter](const ir::Graph& subgraph, std::vector<bool> donated) {
            CompileOptions inner = options;
            inner.donated = std::move(donated);
            inner.outer_scalars = counter + 2;
            inner.observer = nullptr;
            return compile_in_stages(subgraph, target, inner);
          },
          options.fuse ? &target : nullptr,
          {.prints_loops = options.schedules.prints_loops}};
}

}  // namespace

ir::Graph prepare(const ir::Graph& graph, const ir::Target& target, const CompileOptions& options) {
  verify_after("record", [&] { ir::verify(graph); });
  ir::Graph result = offload_linalg(graph, target, options.libraries.linalg);
  verify_after("linalg", [&] { verify_rewrite(graph, result); });
  result = decompose_transforms(std::move(result), target, options.libraries.fourier);
  verify_after("fourier", [&] { verify_rewrite(graph, result); });
  result = optimize(result, options.fuse, options.observer);

  const auto verify_rewritten = [optimized = verifying() ? result : ir::Graph(), &result] {
    verify_rewrite(optimized, result);
    verify_optimized(result);
  };
  if (options.fuse) {
    result = chain_products(prune_sorts(std::move(result)), target);
    result = make_softmax_online(std::move(result), target);
  }
  result = parallelize_scatters(std::move(result), target);
  verify_after("scatters", [&] {
    verify_rewritten();
    verify_scatters_parallel(result, target);
  });
  finished("scatters", result, options);
  result = offload_products(std::move(result), target, options.libraries.products, options.fuse,
                            options.schedules);
  verify_after("libraries", [&] { verify_rewritten(); });
  result = expand_products(std::move(result), target);
  verify_after("products", [&] {
    verify_rewritten();
    verify_products_expanded(result);
  });
  finished("products", result, options);
  return result;
}

Compilation compile_in_stages(const ir::Graph& graph, const ir::Target& target,
                              const CompileOptions& options) {
  Compilation result{prepare(graph, target, options)};
  if (!keeps_dynamic_axes(result.graph)) throw NeedsExactExtents();
  result.fusion = fuse(result.graph, target, options.fuse);
  verify_after("fuse", [&] { verify_fusion(result.graph, result.fusion); });
  finished("fuse", result.graph, options);

  const auto verify_steps = [&] {
    verify_program(result.graph, result.program, target, options.donated);
  };
  Assembly assembly =
      assemble(result.graph, result.fusion, target, options.donated, options.schedules,
               loop_compiler(graph, target, options), /*keeps_nests=*/options.outer_scalars > 0);
  result.program = std::move(assembly.program);
  result.nests = std::move(assembly.nests);
  verify_after("lower", verify_steps);
  expand_sorts(result.program, target);
  verify_after("sorts", [&] {
    verify_sorts_expanded(result.program);
    if (std::ranges::any_of(result.graph.nodes, &ir::Node::is<ir::op::Sort>)) verify_steps();
  });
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
    if (optimized[cluster.members[0]].is<ir::op::Twiddles>()) {
      for (const ir::NodeId id : cluster.members) text += printer.line(id) + '\n';
      continue;
    }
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
