#include <algorithm>
#include <vector>

#include "codegen/source.hpp"
#include "ir/kernel/print.hpp"
#include "ir/support.hpp"
#include "ir/text/print.hpp"
#include "kiln/inspect.hpp"
#include "kiln/options.hpp"
#include "passes/optimize.hpp"
#include "runtime/device_state.hpp"
#include "runtime/dump.hpp"
#include "runtime/plan.hpp"
#include "runtime/retention.hpp"
#include "runtime/translate.hpp"

namespace kiln::detail {
namespace runtime {
namespace {

std::string kernel_listing(const ir::Program& program) {
  std::string text;
  for (const ir::Step& step : program.steps) {
    if (const auto* launch = std::get_if<ir::Launch>(&step.action)) {
      text += fmt::format("# {} groups: {}\n{}\n", launch->groups, launch->schedule,
                          kernel::print(*launch->kernel));
    } else if (const auto* call = std::get_if<ir::Call>(&step.action)) {
      text += fmt::format("# a call of the runtime: {}\n\n", ir::name_of(call->operation));
    } else {
      text += "# a copy of a buffer\n\n";
    }
  }
  return text;
}

std::string source_listing(const ir::Program& program, const ir::Target& target) {
  std::vector<const kernel::Kernel*> shown;
  std::string text;
  for (const ir::Step& step : program.steps) {
    const auto* launch = std::get_if<ir::Launch>(&step.action);
    if (launch == nullptr) continue;
    const kernel::Kernel& kernel = *launch->kernel;
    if (std::ranges::any_of(shown, [&](const auto* other) { return *other == kernel; })) continue;
    shown.push_back(&kernel);
    text += codegen::source(kernel, target) + '\n';
  }
  return text;
}

}  // namespace

std::string dump(Stage stage, const ir::Graph& graph, const ir::Target& target,
                 const passes::CompileOptions& options) {
  switch (stage) {
    case Stage::graph: return ir::print(graph);
    case Stage::optimized: return ir::print(passes::optimize(graph, options.fuse));
    case Stage::fused: return passes::describe_fusion(graph, target, options);
    case Stage::kernel: return kernel_listing(passes::compile(graph, target, options));
    case Stage::source: return source_listing(passes::compile(graph, target, options), target);
  }
  fail<ValueError>("dump: there is no stage number {}", static_cast<int>(stage));
}

Preview preview(std::span<const Handle> values, bool roots_only) {
  DeviceState& device = values.empty() ? current_device().state() : *values[0].get()->device;
  Snapshot snapshot;
  snapshot.take(values, nullptr);
  if (!roots_only) choose_outputs(snapshot, device);
  Preview result{to_graph(snapshot), compile_options(snapshot, current_options().fuse), &device};
  if (roots_only) result.graph.outputs.assign(snapshot.roots().begin(), snapshot.roots().end());
  return result;
}

}  // namespace runtime

std::string dump(Stage stage, std::span<const Handle> values) {
  auto [graph, options, device] = runtime::preview(values, stage <= Stage::optimized);
  if (stage > Stage::optimized && !device->info.has_double) {
    device = runtime::compile_for(*device, graph, options, current_options().fallback).device;
  }
  return runtime::dump(stage, graph, device->info.target, options);
}

}  // namespace kiln::detail
