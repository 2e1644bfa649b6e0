#include "runtime/evaluate/preview.hpp"

#include "kiln/inspect.hpp"
#include "kiln/options.hpp"
#include "passes/generalize/generalize.hpp"
#include "runtime/device/device_state.hpp"
#include "runtime/evaluate/plan_cache.hpp"
#include "runtime/evaluate/rolling.hpp"
#include "runtime/evaluate/translate.hpp"
#include "runtime/observe/dump.hpp"
#include "runtime/plan/plan.hpp"
#include "runtime/plan/tuning.hpp"
#include "runtime/support/isolate.hpp"
#include "runtime/vendor/choose.hpp"

namespace kiln::detail {
namespace runtime {

Preview preview(std::span<const Handle> values, bool roots_only) {
  DeviceState& device = values.empty() ? state_of(current_device()) : *values[0].get()->device;
  Snapshot snapshot;
  snapshot.take(values, nullptr);
  const bool fuse = current_options().fuse;
  if (roots_only) {
    Preview result{to_graph(snapshot), {.fuse = fuse}, &device};
    result.graph.outputs.assign(snapshot.roots().begin(), snapshot.roots().end());
    result.graph = passes::expand_abbreviations(result.graph);
    return result;
  }
  find_usage(snapshot, device);
  Translation translated = translate(snapshot, fuse);
  Preview result{std::move(translated.graph), std::move(translated.options), &device};
  const std::vector<ir::NodeId>& outputs = result.graph.outputs;
  const std::span<const Entry> entries = snapshot.entries();
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i] >= entries.size() || !entries[outputs[i]].root)
      result.optional_outputs.push_back(i);
  }
  result.graph = passes::expand_abbreviations(result.graph);
  if (fuse && !current_options().autotune) result.notes = explain_loops(snapshot, device);
  if (PlanCache plans; !plans.find(snapshot, device)) {
    if (std::string reason = plans.why_missed(); !reason.empty())
      result.notes.push_back(std::move(reason));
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
