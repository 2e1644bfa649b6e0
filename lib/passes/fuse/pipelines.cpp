// Plain fusion can only inline a producer or store it. Where it is read at several offsets both are
// expensive, and a stage on chip is the third way. From the outputs back, each kernel of stencils
// takes in the kernels before it, the latest first. Of the pipelines that this passes through, the
// one that gains most replaces its parts.

#include "passes/fuse/pipelines.hpp"

#include <algorithm>

#include "passes/schedule/pipelines.hpp"
#include "passes/stages/split.hpp"

namespace kiln::detail::passes {
namespace {

constexpr std::size_t most_parts = 8;
/// A pipeline takes long to plan and to compile, so it must gain clearly: this share, and this many
/// launches' worth.
constexpr double least_gain = 0.1, least_gain_in_launches = 4;
/// In place of one kernel it saves only arithmetic, much of which that hides behind its memory.
constexpr double least_gain_alone = 0.3;

/// No pipeline of these nodes takes less time than its operands and results do to move.
double least_time_of(const ir::Graph& graph, const Cluster& cluster, const ir::Target& target) {
  const std::int64_t size = graph[cluster.outputs.back()].type.count();
  double bytes = 0;
  for (const ir::NodeId id : cluster.outputs) bytes += static_cast<double>(graph[id].type.bytes());
  for (const ir::NodeId id : cluster.inputs) {
    const ir::Type& type = graph[id].type;
    bytes += static_cast<double>(std::min(type.count(), size) * size_of(type.dtype));
  }
  return stays_in_cache(bytes, target) ? 0 : bytes / target.rates.bytes_per_ns;
}

/// Whether a value that the nodes compute is read at other positions than the reader's own.
bool shifts_a_member(const ir::Graph& graph, const Cluster& cluster) {
  const auto shifts = [&](ir::NodeId id) {
    bool moves = false;
    for (; ir::is_view(graph[id].operation); id = graph[id].operands[0])
      moves |= !graph[id].is<ir::op::Reshape>() && !graph[id].is<ir::op::Broadcast>();
    return moves && std::ranges::binary_search(cluster.members, id);
  };
  return std::ranges::any_of(cluster.members, [&](ir::NodeId member) {
    return std::ranges::any_of(graph[member].operands, shifts);
  });
}

}  // namespace

void merge_into_pipelines(const ir::Graph& graph, const ir::Target& target,
                          const std::vector<bool>& stored, Clusters& clusters,
                          const std::function<double(ClusterId)>& time_of) {
  const auto is_eligible = [&](ClusterId id) {
    return !clusters[id].is_staged && clusters[id].instances.empty() &&
           std::ranges::all_of(clusters[id].members,
                               [&](auto member) { return is_local(graph, graph[member]); });
  };
  const double least_ns = least_gain_in_launches * target.rates.launch_ns;

  for (ir::NodeId node = graph.size(); node-- > 0;) {
    const std::optional<ClusterId> last = clusters.home_of(node);
    if (!last || clusters[*last].outputs.back() != node || !is_eligible(*last)) continue;
    std::vector parts{*last};
    std::vector<ClusterId> best;
    double best_gain = least_ns;
    for (double apart = time_of(*last); parts.size() <= most_parts;
         apart += time_of(parts.back())) {
      const Cluster whole = clusters.merged(parts);
      const double wanted =
          std::max(best_gain, apart * (parts.size() == 1 ? least_gain_alone : least_gain));
      if (apart > 2 * least_ns && apart - wanted > least_time_of(graph, whole, target) &&
          shifts_a_member(graph, whole) && !clusters.would_cycle(parts)) {
        const auto pipeline = pipeline_of(graph, {whole.members, whole.outputs, &stored});
        const auto ranked = pipeline ? rank_tilings(*pipeline, target) : std::vector<Candidate>();
        const double gain = ranked.empty() ? 0 : apart - nanoseconds_for_a_turn(ranked[0], target);
        if (gain > wanted) {
          best = parts;
          best_gain = gain;
        }
      }
      const auto input = std::find_if(whole.inputs.rbegin(), whole.inputs.rend(), [&](auto id) {
        const std::optional<ClusterId> home = clusters.home_of(id);
        return home && is_eligible(*home) && std::ranges::count(parts, *home) == 0;
      });
      if (input == whole.inputs.rend()) break;
      parts.push_back(clusters.home_of(*input).value());
    }
    if (best.empty()) continue;
    Cluster whole = clusters.merged(best);
    whole.is_staged = true;
    clusters.replace(best, std::move(whole));
  }
}

}  // namespace kiln::detail::passes
