#include "runtime/observe/dump.hpp"

#include <algorithm>
#include <vector>

#include "codegen/source.hpp"
#include "ir/kernel/print.hpp"
#include "ir/support.hpp"
#include "ir/text/print.hpp"
#include "kiln/inspect.hpp"
#include "passes/optimize.hpp"
#include "runtime/observe/steps.hpp"

namespace kiln::detail::runtime {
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

}  // namespace kiln::detail::runtime
