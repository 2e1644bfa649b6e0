#include "passes/fuse/assess.hpp"

#include <algorithm>
#include <utility>

#include "passes/fourier/cost.hpp"
#include "passes/fuse/memo.hpp"
#include "passes/fuse/update_form.hpp"
#include "passes/nest/nodes.hpp"
#include "passes/schedule/search.hpp"

namespace kiln::detail::passes {
namespace {

/// Limits on a merged kernel. A unit alone always fits.
constexpr std::size_t max_terms = 512;
constexpr std::size_t max_arguments = 200;
constexpr std::size_t arguments_for_sizes = 24;

Assessment build_and_cost(const ir::Graph& graph, const Group& group, const ir::Target& target,
                          Leeway leeway) {
  const bool limited = leeway != Leeway::no_limits;
  // Which buffers are free to be overwritten is known only when the kernels have their order.
  const IsSpent hopefully = [](ir::NodeId /*target*/) { return true; };
  Built built = build_kernel(graph, group, hopefully);
  if (!built.nest) return {.refusal = built.refusal};
  const auto room = static_cast<std::size_t>(target.argument_bytes / 8) - arguments_for_sizes;
  if (limited && built.nest->argument_count() > std::min(room, max_arguments))
    return {.refusal = Reason::too_many_arguments};
  if (!built.nest->transforms.empty()) {
    std::optional<Estimate> cost = fourier::estimate(*built.nest, target);
    if (!cost) return {.refusal = Reason::too_large};
    return {std::move(cost)};
  }
  double copied = 0;
  for (const BufferId id : updates_needing_copies(graph, *built.nest, hopefully)) {
    // Storing the values apart moves no more than a copy of the target, unless they outnumber it.
    const ir::Node& update = graph[built.nest->buffers[id].node];
    if (limited && ir::element_count(domain_of(graph, update)) <= update.type.count())
      return {.refusal = Reason::overwrites_operand};
    copied += 2 * static_cast<double>(update.type.count()) * size_of(update.type.dtype);
  }
  Estimate cost = choose_form(built, target);
  cost.other_bytes += copied;
  return {std::move(cost)};
}

}  // namespace

Assessment assess(const ir::Graph& graph, const Cluster& cluster, const std::vector<bool>& stored,
                  const ir::Target& target, Leeway leeway) {
  const Group group{cluster.members, cluster.outputs, &stored,
                    leeway == Leeway::no_limits ? SIZE_MAX : max_terms};
  Signature signature(graph, group);
  signature.words.push_back(static_cast<std::uint64_t>(leeway));
  Memo<Assessment>& memo = Memo<Assessment>::of_process();
  if (const auto known = memo.find(signature, target)) {
    Assessment same = known->value;
    if (!same.cost) return same;
    for (const auto& [id, bytes] : std::exchange(same.cost->reads, {}))
      same.cost->reads[signature.node_for(known->signature, id)] = bytes;
    return same;
  }
  Assessment assessment = build_and_cost(graph, group, target, leeway);
  memo.add({std::move(signature), target, assessment});
  return assessment;
}

}  // namespace kiln::detail::passes
