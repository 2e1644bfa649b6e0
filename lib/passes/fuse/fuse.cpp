// Fusion. A value that goes from one kernel to another costs a write, a read and a launch, but one
// that is computed where it is read may be computed many times, or by too few threads. The search
// is greedy. From the outputs back, each unit is merged with all its readers if that gains time.
// Otherwise it is merged with one of them, copied into each, or stored, whichever gains most. Then
// assignments to edges join the kernels that compute their targets, and many kernels that are alike
// become a batch. Last, kernels that read the same value or have the same size are merged in pairs,
// and stencils become pipelines.
//
// There is no table of what may fuse. Each trial builds its loop nest, which fails if the fusion is
// illegal, and the cost model estimates the time of the nest.

#include "passes/fuse/fuse.hpp"

#include <algorithm>
#include <array>
#include <optional>
#include <ranges>

#include "passes/fuse/assess.hpp"
#include "passes/fuse/batches.hpp"
#include "passes/fuse/clusters.hpp"
#include "passes/fuse/late_reads.hpp"
#include "passes/fuse/pipelines.hpp"
#include "passes/fuse/update_form.hpp"
#include "passes/nest/nodes.hpp"

namespace kiln::detail::passes {
namespace {

using ir::NodeId;

/// Limits on the search.
constexpr std::size_t max_readers = 16;
constexpr std::size_t max_partners = 3;
/// Each copy of a loop's state is one more reader of the state before it, so without a low limit
/// every turn would compute its own history, in a kernel unlike any other.
constexpr std::size_t max_copies = 3;
/// Kernels that share nothing save only a launch by merging. Beside this many launches' worth of
/// work that is no gain, and with more buffers than a cache has ways they evict each other's lines.
constexpr double long_kernel_in_launches = 50;
constexpr std::size_t max_streams = 16;
/// Estimates are rough, and fewer kernels also mean less memory, so a near tie is fused.
constexpr double benefit_of_doubt = 1.05;
/// A table of all pairs may not fit in memory at all, so it is worth some time not to store one.
constexpr double benefit_for_expanded = 1.5;

double bytes_of(const ir::Node& node) {
  return static_cast<double>(node.type.count()) * size_of(node.type.dtype);
}

class Fuser {
 public:
  /// Each node of `apart` gets a kernel of its own.
  Fuser(const ir::Graph& graph, const ir::Target& target, bool enabled,
        const std::vector<NodeId>& apart = {})
      : graph_(graph),
        target_(target),
        enabled_(enabled),
        apart_(apart.begin(), apart.end()),
        units_(find_units(graph, enabled, apart)),
        clusters_(units_) {}

  Fusion run() {
    measure_sources();
    for (const Unit& unit : std::views::reverse(units_.units)) {
      frontier_ = unit.root;
      const ClusterId id = clusters_.add(unit);
      const Reason reason = enabled_ ? place(id) : Reason::fusion_off;
      for (const NodeId result : unit.results) {
        reasons_[result] = enabled_ && units_.stored[result] ? Reason::copied_view : reason;
        if (apart_.contains(result)) reasons_[result] = Reason::overwrites_operand;
      }
    }
    frontier_ = 0;
    if (enabled_) {
      merge_updates_with_targets();
      merge_into_batches(graph_, units_.stored, clusters_);
      merge_siblings();
      merge_into_pipelines(graph_, target_, units_.stored, clusters_,
                           [&](auto id) { return time_of(id); });
    }
    std::erase_if(reasons_,
                  [&](const auto& entry) { return clusters_.readers_of(entry.first).empty(); });
    return {clusters_.in_order(graph_), units_.stored, std::move(reasons_)};
  }

 private:
  /// A kernel that might be.
  struct Trial {
    std::vector<ClusterId> parts;
    Cluster cluster;
    std::optional<Estimate> cost;
    Reason refusal = Reason::none;
  };

  void measure_sources() {
    double working_set = 0;
    for (const NodeId id : graph_.outputs) working_set += bytes_of(graph_[id]);
    for (const ir::Node& node : graph_.nodes) {
      const double own = bytes_of(node);
      if (node.is<ir::op::Input>()) working_set += own;
      double sources = 0;
      for (const NodeId operand : node.operands) sources += source_bytes_[operand];
      const bool in_memory = node.is<ir::op::Input>() || is_opaque(node) || is_update(node);
      source_bytes_.push_back(in_memory ? own : std::min(own, sources));
    }
    is_cached_ = stays_in_cache(working_set, target_);
  }

  /// A producer that is still undecided will cost at most the bytes that it is computed from.
  [[nodiscard]] double nanoseconds(const Estimate& cost) const {
    return cost.nanoseconds(target_.rates.arithmetic_weight, [&](NodeId id) {
      if (id >= frontier_ || units_.required[id]) return 1.0;
      return source_bytes_[id] / bytes_of(graph_[id]);
    });
  }

  [[nodiscard]] bool stands_alone(ClusterId id) const {
    return is_opaque(graph_[clusters_[id].members[0]]) || !clusters_[id].instances.empty() ||
           apart_.contains(clusters_[id].outputs.back());
  }

  [[nodiscard]] Trial attempt(std::vector<ClusterId> parts, Cluster cluster,
                              Leeway leeway = Leeway::none) const {
    auto [cost, refusal] = assess(graph_, cluster, units_.stored, target_, leeway);
    // A small kernel among large ones finds nothing left in the cache.
    if (cost) cost->is_cached &= is_cached_;
    return {std::move(parts), std::move(cluster), std::move(cost), refusal};
  }

  [[nodiscard]] Trial attempt_merge(std::vector<ClusterId> parts) const {
    if (std::ranges::any_of(parts, [&](ClusterId id) { return stands_alone(id); })) {
      return {.refusal = Reason::own_kernels};
    }
    if (clusters_.would_cycle(parts)) return {.refusal = Reason::kernel_between};
    Cluster cluster = clusters_.merged(parts);
    return attempt(std::move(parts), std::move(cluster));
  }

  const Estimate& cost_of(ClusterId id) {
    if (!costs_.contains(id))
      costs_[id] = attempt({}, clusters_[id], Leeway::no_limits).cost.value_or(Estimate{});
    return costs_[id];
  }

  double time_of(ClusterId id) { return nanoseconds(cost_of(id)); }

  /// Whether the cluster gives a value that is larger than what it is computed from.
  [[nodiscard]] bool is_broadcast_expanded(ClusterId id) const {
    return std::ranges::any_of(clusters_[id].outputs, [&](NodeId output) {
      return source_bytes_[output] < bytes_of(graph_[output]);
    });
  }

  /// The time saved if the trials replace their parts, and `dropped` goes too. None if one fails.
  std::optional<double> gain_of(const std::vector<Trial>& trials,
                                std::optional<ClusterId> dropped = {}) {
    if (!std::ranges::all_of(trials, [](const Trial& trial) { return trial.cost.has_value(); }))
      return std::nullopt;
    double gain = dropped ? time_of(*dropped) * benefit_of_doubt : 0;
    for (const Trial& trial : trials) {
      const bool saves_a_table = std::ranges::any_of(trial.parts, [&](ClusterId part) {
        return is_broadcast_expanded(part) &&
               !std::ranges::includes(trial.cluster.outputs, clusters_[part].outputs);
      });
      for (const ClusterId part : trial.parts)
        gain += time_of(part) * (saves_a_table ? benefit_for_expanded : benefit_of_doubt);
      gain -= nanoseconds(trial.cost.value_or(Estimate{}));
    }
    return gain;
  }

  /// What is most to blame if the parts are slower as one kernel.
  Reason why_slower(const std::vector<ClusterId>& parts, const Estimate& merged) {
    double operations = 0;
    double occupancy = 0;
    for (const ClusterId part : parts) {
      operations += cost_of(part).operations;
      occupancy = std::max(occupancy, cost_of(part).occupancy);
    }
    if (merged.occupancy < occupancy / 2) return Reason::idle_device;
    return merged.operations > 1.25 * operations ? Reason::repeated_work : Reason::slower;
  }

  ClusterId adopt(Trial trial) {
    for (const ClusterId part : trial.parts) costs_.erase(part);
    const ClusterId id = clusters_.replace(trial.parts, std::move(trial.cluster));
    costs_[id] = std::move(trial.cost).value_or(Estimate{});
    return id;
  }

  [[nodiscard]] bool can_be_copied(ClusterId id) const {
    return std::ranges::all_of(clusters_[id].members,
                               [&](NodeId member) { return repeats_exactly(graph_[member]); }) &&
           std::ranges::none_of(clusters_[id].outputs,
                                [&](NodeId output) { return units_.required[output]; });
  }

  /// A value that is larger than its sources is worth more copies: storing it would cost memory.
  [[nodiscard]] std::size_t most_copies(ClusterId id) const {
    return is_broadcast_expanded(id) ? max_readers : max_copies;
  }

  /// Fuses a new producer with its readers as far as that pays. Says why it goes no further.
  Reason place(ClusterId producer) {
    const std::vector<ClusterId> readers = clusters_.readers(producer);
    if (readers.empty() || stands_alone(producer)) return Reason::own_kernels;

    std::vector<Trial> best;
    double best_gain = 0;
    Reason reason = Reason::many_readers;
    const auto consider = [&](std::vector<Trial> trials, std::optional<ClusterId> dropped = {}) {
      const auto gain = gain_of(trials, dropped);
      if (gain && *gain > best_gain) {
        best_gain = *gain;
        best = std::move(trials);
      }
    };
    if (readers.size() <= max_readers) {
      std::vector<ClusterId> all = readers;
      all.push_back(producer);
      Trial together = attempt_merge(std::move(all));
      reason = together.cost ? why_slower(together.parts, *together.cost) : together.refusal;
      consider({std::move(together)});
    }
    if (readers.size() > 1 && best.empty()) {
      for (std::size_t i = 0; i < std::min(readers.size(), max_partners); ++i) {
        consider({attempt_merge({readers[i], producer})});
      }
      if (readers.size() <= most_copies(producer) && can_be_copied(producer))
        consider(copies(producer, readers), producer);
    }

    if (best.size() > 1) clusters_.remove(producer);
    for (Trial& trial : best) adopt(std::move(trial));
    return reason;
  }

  [[nodiscard]] std::vector<Trial> copies(ClusterId producer,
                                          const std::vector<ClusterId>& readers) const {
    std::vector<Trial> trials;
    for (const ClusterId reader : readers) {
      trials.push_back(attempt({reader}, clusters_.with_copy(reader, producer)));
      if (!trials.back().cost) break;
    }
    return trials;
  }

  /// An edge is too small to be written whole for its own sake, so the walk from the outputs back
  /// leaves edges apart. From the front, each can join the kernel that computes its target.
  void merge_updates_with_targets() {
    for (NodeId id = 0; id < graph_.size(); ++id) {
      if (!assigns_window(graph_[id])) continue;
      const auto own = clusters_.home_of(id);
      const auto target = clusters_.home_of(storage_of(graph_, graph_[id].operands[0]));
      if (!own || !target || *own == *target) continue;
      const std::vector parts{*target, *own};
      const Cluster both = clusters_.merged(parts);
      if (!may_write_whole(graph_, both.members, both.outputs)) continue;
      std::vector<Trial> trial{attempt_merge(parts)};
      if (gain_of(trial).value_or(0) > 0) adopt(std::move(trial[0]));
    }
  }

  bool would_only_add_streams(ClusterId a, ClusterId b) {
    const Cluster both = clusters_.merged(std::array{a, b});
    return both.inputs.size() == clusters_[a].inputs.size() + clusters_[b].inputs.size() &&
           both.inputs.size() + both.outputs.size() > max_streams &&
           std::min(time_of(a), time_of(b)) > long_kernel_in_launches * target_.rates.launch_ns;
  }

  /// Tries each cluster with the last few before it.
  void merge_among(const std::vector<ClusterId>& candidates) {
    std::vector<ClusterId> kept;
    for (ClusterId id : candidates) {
      if (!clusters_.is_live(id) || stands_alone(id)) continue;
      for (std::size_t i = kept.size(); i-- > 0 && kept.size() - i <= max_partners;) {
        if (!tried_.emplace(kept[i], id).second || would_only_add_streams(kept[i], id)) continue;
        std::vector<Trial> trial{attempt_merge({kept[i], id})};
        if (gain_of(trial).value_or(0) <= 0) continue;
        id = adopt(std::move(trial[0]));
        kept.erase(kept.begin() + static_cast<std::ptrdiff_t>(i));
        break;
      }
      kept.push_back(id);
    }
  }

  void merge_siblings() {
    for (NodeId id = 0; id < graph_.size(); ++id) {
      const std::set<ClusterId>& readers = clusters_.readers_of(id);
      if (readers.size() > 1) merge_among({readers.begin(), readers.end()});
    }
    std::map<std::int64_t, std::vector<ClusterId>> by_size;
    for (ClusterId id = 0; id < clusters_.size(); ++id) {
      if (!clusters_.is_live(id)) continue;
      by_size[ir::element_count(domain_of(graph_, graph_[clusters_[id].outputs.back()]))].push_back(
          id);
    }
    for (const auto& [size, candidates] : by_size) merge_among(candidates);
  }

  const ir::Graph& graph_;
  const ir::Target& target_;
  bool enabled_;
  std::set<NodeId> apart_;
  Units units_;
  Clusters clusters_;
  NodeId frontier_ = 0;  ///< nodes below it are still to be placed
  std::vector<double> source_bytes_;
  bool is_cached_ = false;
  std::map<ClusterId, Estimate> costs_;
  std::set<std::pair<ClusterId, ClusterId>> tried_;
  std::map<NodeId, Reason> reasons_;
};

}  // namespace

bool repeats_exactly(const ir::Node& node) {
  const auto* reduce = node.as<ir::op::Reduce>();
  const auto* scan = node.as<ir::op::Scan>();
  return (reduce == nullptr || reduce->in_order) && (scan == nullptr || scan->in_order);
}

Fusion fuse(const ir::Graph& graph, const ir::Target& target, bool enabled) {
  Fusion fusion = Fuser(graph, target, enabled).run();
  const std::vector<NodeId> late = enabled ? find_late_reads(graph, fusion) : std::vector<NodeId>();
  if (!late.empty()) fusion = Fuser(graph, target, enabled, late).run();
  return fusion;
}

}  // namespace kiln::detail::passes
