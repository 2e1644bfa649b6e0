#include <algorithm>
#include <vector>

#include "codegen/source.hpp"
#include "ir/kernel/print.hpp"
#include "ir/support.hpp"
#include "ir/text/print.hpp"
#include "kiln/inspect.hpp"
#include "kiln/options.hpp"
#include "passes/optimize.hpp"
#include "runtime/device/device_state.hpp"
#include "runtime/evaluate/translate.hpp"
#include "runtime/observe/dump.hpp"
#include "runtime/observe/steps.hpp"
#include "runtime/plan/plan.hpp"
#include "runtime/plan/tuning.hpp"
#include "runtime/support/isolate.hpp"
#include "runtime/vendor/choose.hpp"

namespace kiln::detail {
namespace runtime {
namespace {

/// Each launch with `text_of` it, and the other steps in a line.
template <class F>
std::string listing(const ir::Program& program, const F& text_of) {
  std::string text;
  for (const ir::Step& step : program.steps) {
    if (const auto* launch = std::get_if<ir::Launch>(&step.action)) {
      text +=
          fmt::format("# {} groups: {}\n{}\n", launch->groups, launch->schedule, text_of(*launch));
    } else {
      const StepSummary summary = summarize(step, program);
      text += fmt::format("# {}: {}\n\n", summary.name, details_of(summary));
    }
  }
  return text;
}

}  // namespace

std::string list_kernels(const ir::Program& program, const KernelPrinter& print) {
  std::vector<const kernel::Kernel*> shown;
  std::string text;
  for (const ir::Step& step : program.steps) {
    const auto* launch = std::get_if<ir::Launch>(&step.action);
    if (launch == nullptr) continue;
    const kernel::Kernel& kernel = *launch->kernel;
    if (std::ranges::any_of(shown, [&](const auto* other) { return *other == kernel; })) continue;
    shown.push_back(&kernel);
    text += print(kernel) + '\n';
  }
  return text;
}

std::string dump(Stage stage, const ir::Graph& graph, const ir::Target& target,
                 const passes::CompileOptions& options) {
  switch (stage) {
    case Stage::graph: return ir::print(graph);
    case Stage::optimized: return ir::print(passes::optimize(graph, options.fuse));
    case Stage::fused: return passes::describe_fusion(graph, target, options);
    case Stage::loops: {
      passes::CompileOptions printing = options;
      printing.schedules.prints_loops = true;
      return listing(passes::compile(graph, target, printing),
                     [](const ir::Launch& launch) { return launch.loops; });
    }
    case Stage::kernel:
      return listing(passes::compile(graph, target, options),
                     [](const ir::Launch& launch) { return kernel::print(*launch.kernel); });
    case Stage::source:
      return list_kernels(passes::compile(graph, target, options),
                          [&](const auto& kernel) { return codegen::source(kernel, target); });
  }
  fail<ValueError>("dump: there is no stage number {}", static_cast<int>(stage));
}

Preview preview(std::span<const Handle> values, bool roots_only) {
  DeviceState& device = values.empty() ? state_of(current_device()) : *values[0].get()->device;
  Snapshot snapshot;
  snapshot.take(values, nullptr);
  const bool fuse = current_options().fuse;
  if (roots_only) {
    Preview result{to_graph(snapshot), {.fuse = fuse}, &device};
    result.graph.outputs.assign(snapshot.roots().begin(), snapshot.roots().end());
    return result;
  }
  find_usage(snapshot, device);
  Translation translated = translate(snapshot, fuse);
  Preview result{std::move(translated.graph), std::move(translated.options), &device};
  const std::vector<ir::NodeId>& outputs = result.graph.outputs;
  const std::span<const Entry> entries = snapshot.entries();
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i] >= entries.size() || !entries[outputs[i]].root) result.held.push_back(i);
  }
  if (!device.info.has_double) {
    result.device =
        compile_for(device, result.graph, result.options, current_options().fallback).device;
  }
  if (result.device == &device) {
    result.options.libraries = vendor::libraries_of(device);
    result.options.schedules = schedule_options_for(device, {});
  }
  return result;
}

}  // namespace runtime

std::string dump(Stage stage, std::span<const Handle> values) {
  return runtime::isolated([&] {
    const runtime::Preview preview = runtime::preview(values, stage <= Stage::optimized);
    return runtime::dump(stage, preview.graph, preview.device->info.target, preview.options);
  });
}

}  // namespace kiln::detail
