#include "runtime/plan/command_graphs.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "runtime/device/device_state.hpp"
#include "runtime/support/counters.hpp"

namespace kiln::detail::runtime {
namespace {

/// A smaller command graph saves less than it costs.
constexpr std::size_t least_nodes = 3;
constexpr std::size_t most_nodes = 64;
/// It holds all its buffers at once. Kernels that write more hide the cost of their launches.
constexpr std::int64_t most_bytes = 16 << 20;

template <class T>
void append(std::vector<T>& to, const std::vector<T>& more) {
  to.insert(to.end(), more.begin(), more.end());
}

/// Where the graph that starts at `first` ends. Only its first step may have buffers zeroed.
std::size_t end_of_graph(const Plan& plan, const std::vector<std::optional<CommandNode>>& kernels,
                         std::size_t first) {
  std::int64_t room = std::min(most_bytes, plan.device->pool.limit() / 16);
  std::size_t end = first;
  for (; end < kernels.size() && end - first < most_nodes && kernels[end]; ++end) {
    for (const PhysicalBufferId id : plan.steps[end].allocate) room -= plan.buffers[id].bytes;
    if (room < 0 || (end > first && !plan.steps[end].zero.empty())) break;
  }
  return end;
}

/// Gives nothing if the device has no command graphs.
std::optional<Plan::Step> join(std::span<const Plan::Step> steps,
                               std::span<const std::optional<CommandNode>> kernels,
                               Driver& driver) {
  Plan::Step joined{.zero = steps[0].zero};
  std::size_t buffers = 0;
  for (const Plan::Step& step : steps) buffers += step.operands.size();
  std::vector<CommandNode> nodes;
  for (const Plan::Step& step : steps) {
    CommandNode& node = nodes.emplace_back(kernels[nodes.size()].value());
    node.arguments.resize(step.operands.size() + step.parameters.size());
    const auto parameters = node.arguments.begin() + std::ssize(step.operands);
    std::iota(node.arguments.begin(), parameters, joined.operands.size());
    std::iota(parameters, node.arguments.end(), buffers + joined.parameters.size());
    append(joined.allocate, step.allocate);
    append(joined.operands, step.operands);
    append(joined.release, step.release);
    append(joined.parameters, step.parameters);
    joined.bytes_moved += step.bytes_moved;
  }
  // The pool then gives each buffer the same memory next time, and the graph needs no update.
  std::ranges::sort(joined.release, std::greater());
  std::shared_ptr<CommandGraph> graph = driver.command_graph(nodes);
  if (!graph) return std::nullopt;
  joined.action = [graph = std::move(graph), count = std::ssize(steps)](Arguments arguments) {
    graph->launch(arguments);
    counters.kernels_launched += count;
  };
  return joined;
}

}  // namespace

void build_command_graphs(Plan& plan, const std::vector<std::optional<CommandNode>>& kernels) {
  if (kernels.size() < least_nodes) return;
  std::vector<Plan::Step> steps;
  const std::size_t first_overwrite = plan.first_overwrite;
  for (std::size_t first = 0; first < plan.steps.size();) {
    const std::size_t count = end_of_graph(plan, kernels, first) - first;
    std::optional<Plan::Step> joined;
    if (count >= least_nodes) {
      joined = join(std::span(plan.steps).subspan(first, count),
                    std::span(kernels).subspan(first, count), plan.device->driver());
    }
    const std::size_t end = first + (joined ? count : 1);
    if (first <= first_overwrite && first_overwrite < end) plan.first_overwrite = steps.size();
    steps.push_back(joined ? std::move(*joined) : std::move(plan.steps[first]));
    first = end;
  }
  plan.steps = std::move(steps);
}

}  // namespace kiln::detail::runtime
