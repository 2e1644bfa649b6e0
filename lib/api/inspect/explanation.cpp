#include "api/inspect/explanation.hpp"

#include <algorithm>
#include <utility>

#include "kiln/inspect.hpp"
#include "passes/nest/nodes.hpp"
#include "runtime/device/device_state.hpp"
#include "runtime/evaluate/preview.hpp"
#include "runtime/support/isolate.hpp"

namespace kiln::detail {
namespace inspect {
namespace {

using passes::Reason;

/// By node, what becomes of it if it is stored.
std::vector<Stored> find_uses(const passes::Compilation& compiled, const Subject& subject) {
  const ir::Graph& graph = compiled.graph;
  std::vector<Stored> uses(graph.size());
  for (ir::NodeId id = 0; id < graph.size(); ++id) uses[id].node = id;
  for (std::size_t i = 0; i < graph.outputs.size(); ++i) {
    Stored& use = uses[passes::storage_of(graph, graph.outputs[i])];
    (std::ranges::binary_search(subject.optional_outputs, i) ? use.is_optional : use.is_result) =
        true;
  }
  for (std::size_t i = 0; i < compiled.fusion.clusters.size(); ++i) {
    for (const ir::NodeId input : compiled.fusion.clusters[i].inputs)
      uses[input].readers.push_back(i);
  }
  for (const auto& [id, reason] : compiled.fusion.reasons) uses[id].reason = reason;
  return uses;
}

Reason why_apart(const passes::Compilation& compiled, std::size_t kernel, bool fuse) {
  const auto is_opaque = [&](std::size_t i) {
    return passes::is_opaque(compiled.graph[compiled.fusion.clusters[i].members[0]]);
  };
  if (kernel + 1 == compiled.fusion.clusters.size()) return Reason::none;
  if (!fuse) return Reason::fusion_off;
  return is_opaque(kernel) || is_opaque(kernel + 1) ? Reason::own_kernels : Reason::independent;
}

/// Tables are constants of the plan, and no kernel computes them.
void leave_out_tables(passes::Compilation& compiled) {
  std::vector<passes::Cluster>& clusters = compiled.fusion.clusters;
  const auto is_table = [&](const passes::Cluster& cluster) {
    return compiled.graph[cluster.members[0]].is<ir::op::Twiddles>();
  };
  std::vector<std::uint32_t> numbers{0};
  for (const passes::Cluster& cluster : clusters)
    numbers.push_back(numbers.back() + (is_table(cluster) ? 0 : 1));
  for (ir::Step& step : compiled.program.steps) step.cluster = numbers[step.cluster];
  std::erase_if(clusters, is_table);
}

Subject subject_of(std::span<const Handle> values) {
  runtime::Preview preview = runtime::preview(values, false);
  const runtime::DeviceInfo& device = preview.device->info;
  return {std::move(preview.graph),
          std::move(preview.options),
          device.target,
          device.id,
          std::move(preview.optional_outputs),
          std::move(preview.notes)};
}

}  // namespace

Explanation explain(const Subject& subject) {
  passes::Compilation compiled =
      passes::compile_in_stages(subject.graph, subject.target, subject.options);
  leave_out_tables(compiled);
  const std::vector<Stored> uses = find_uses(compiled, subject);
  Explanation result{subject.target_name, subject.notes};
  const ir::NodePrinter printer(compiled.graph);
  for (const passes::Cluster& cluster : compiled.fusion.clusters) {
    KernelReport kernel{passes::nodes_in(compiled.graph, cluster), cluster.inputs};
    for (const ir::NodeId output : cluster.outputs) kernel.writes.push_back(uses[output]);
    if (std::ranges::all_of(kernel.writes, [](const Stored& use) { return use.readers.empty(); })) {
      kernel.apart = why_apart(compiled, result.kernels.size(), subject.options.fuse);
    }
    kernel.warnings = warnings_of(compiled, result.kernels.size(), subject.target,
                                  subject.options.donated, printer);
    result.kernels.push_back(std::move(kernel));
  }
  for (const ir::Step& step : compiled.program.steps) {
    const runtime::StepSummary summary = runtime::summarize(step, compiled.program);
    result.launches += summary.kind == "kernel" || summary.kind == "call" ? 1 : 0;
    result.bytes += summary.bytes;
    result.operations += summary.operations;
    result.kernels.at(step.cluster).steps.push_back(summary);
  }
  result.graph = std::move(compiled.graph);
  return result;
}

}  // namespace inspect

std::string explain(std::span<const Handle> values) {
  return runtime::isolated(
      [&] { return inspect::to_text(inspect::explain(inspect::subject_of(values))); });
}

std::string to_dot(std::span<const Handle> values) {
  return runtime::isolated(
      [&] { return inspect::to_dot(inspect::explain(inspect::subject_of(values))); });
}

}  // namespace kiln::detail
