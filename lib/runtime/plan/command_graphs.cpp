#include "runtime/plan/command_graphs.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include <bit>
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

/// Launches the nodes so many times over, each with `arguments` of its own. Empty if the device has
/// no command graphs.
Action repeated(const std::vector<CommandNode>& nodes, std::size_t arguments, std::int64_t times,
                Driver& driver) {
  std::vector<CommandNode> all;
  for (std::int64_t time = 0; time < times; ++time) {
    for (const CommandNode& node : nodes) {
      for (std::size_t& position : all.emplace_back(node).arguments) position += time * arguments;
    }
  }
  std::shared_ptr<CommandGraph> graph = driver.command_graph(all);
  if (!graph) return {};
  return [graph = std::move(graph), count = std::ssize(all)](Arguments values) {
    graph->launch(values);
    counters.kernels_launched += count;
  };
}

/// Gives nothing if the device has no command graphs. A step that `is_a_turn` of a loop also gets
/// graphs of several turns.
std::optional<Plan::Step> join(std::span<const Plan::Step> steps,
                               std::span<const std::optional<CommandNode>> kernels, bool is_a_turn,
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
  const std::size_t arguments = buffers + joined.parameters.size();
  joined.action = steps.size() == 1 ? steps[0].action : repeated(nodes, arguments, 1, driver);
  // After an even number of turns, states that alternate between two buffers are back in the first.
  auto turns = static_cast<std::int64_t>(is_a_turn ? std::bit_floor(most_nodes / nodes.size()) : 0);
  for (; turns >= 2 && turns * std::ssize(nodes) >= std::int64_t{least_nodes}; turns /= 4) {
    if (Action action = repeated(nodes, arguments, turns, driver))
      joined.batches.push_back({turns, std::move(action)});
  }
  const bool has_graph = steps.size() == 1 ? !joined.batches.empty() : joined.action != nullptr;
  return has_graph ? std::optional(std::move(joined)) : std::nullopt;
}

/// Whether these steps are all that a loop's trips do, and need nothing else in between.
bool are_a_turn(const Plan& plan, std::size_t first, std::size_t end) {
  if (first == 0 || first == end || end == plan.steps.size()) return false;
  const std::optional<Plan::Control>& before = plan.steps[first - 1].control;
  const std::optional<Plan::Control>& after = plan.steps[end].control;
  const auto* begin = before ? std::get_if<ir::LoopBegin>(&*before) : nullptr;
  return begin != nullptr && !begin->table && after &&
         std::holds_alternative<ir::LoopEnd>(*after) && plan.steps[first].zero.empty();
}

}  // namespace

void build_command_graphs(Plan& plan, const std::vector<std::optional<CommandNode>>& kernels) {
  if (kernels.size() < least_nodes) return;
  std::vector<Plan::Step> steps;
  const std::size_t first_overwrite = plan.first_overwrite;
  for (std::size_t first = 0; first < plan.steps.size();) {
    const std::size_t count = end_of_graph(plan, kernels, first) - first;
    std::optional<Plan::Step> joined;
    const bool is_a_turn = are_a_turn(plan, first, first + count);
    if (count >= least_nodes || is_a_turn) {
      joined = join(std::span(plan.steps).subspan(first, count),
                    std::span(kernels).subspan(first, count), is_a_turn, plan.device->driver());
    }
    const std::size_t end = first + (joined ? count : 1);
    if (first <= first_overwrite && first_overwrite < end) plan.first_overwrite = steps.size();
    steps.push_back(joined ? std::move(*joined) : plan.steps[first]);
    first = end;
  }
  plan.steps = std::move(steps);
}

}  // namespace kiln::detail::runtime
