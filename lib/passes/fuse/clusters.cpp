// Two kernels cannot be merged if a third must run between them. Searching the whole graph for such
// a path at each trial would make fusion quadratic. So every cluster has a height, which is greater
// than those of its readers and is raised as clusters merge. A path only descends, and the search
// stops at the height of the lowest part.

#include "passes/fuse/clusters.hpp"

#include <algorithm>
#include <iterator>
#include <tuple>

#include "passes/nest/nodes.hpp"

namespace kiln::detail::passes {
namespace {

using ir::NodeId;

constexpr ClusterId nowhere = SIZE_MAX;
/// A search for a cycle gives up after this many clusters, so that planning stays linear.
constexpr std::size_t search_limit = 256;

void unite(std::vector<NodeId>& into, const std::vector<NodeId>& more) {
  std::vector<NodeId> result;
  std::ranges::set_union(into, more, std::back_inserter(result));
  into = std::move(result);
}

void absorb(Cluster& into, const Cluster& part) {
  unite(into.members, part.members);
  unite(into.inputs, part.inputs);
  std::erase_if(into.inputs,
                [&](NodeId id) { return std::ranges::binary_search(into.members, id); });
}

bool has(std::span<const ClusterId> parts, ClusterId id) {
  return std::ranges::find(parts, id) != parts.end();
}

}  // namespace

Clusters::Clusters(const Units& units)
    : required_(units.required), readers_(required_.size()), homes_(required_.size(), nowhere) {}

ClusterId Clusters::insert(Cluster cluster, int height) {
  const ClusterId id = clusters_.size();
  for (const NodeId input : cluster.inputs) readers_[input].insert(id);
  for (const NodeId output : cluster.outputs) {
    homes_[output] = id;
    for (const ClusterId reader : readers_[output]) height = std::max(height, heights_[reader] + 1);
  }
  clusters_.push_back(std::move(cluster));
  heights_.push_back(height);

  for (std::vector<ClusterId> raised{id}; !raised.empty();) {
    const ClusterId reader = raised.back();
    raised.pop_back();
    for (const NodeId input : clusters_[reader].inputs) {
      const ClusterId producer = homes_[input];
      if (producer == nowhere || heights_[producer] > heights_[reader]) continue;
      heights_[producer] = heights_[reader] + 1;
      raised.push_back(producer);
    }
  }
  return id;
}

ClusterId Clusters::add(const Unit& unit) {
  return insert({unit.members, unit.results, unit.inputs}, 0);
}

void Clusters::remove(ClusterId id) {
  for (const NodeId input : clusters_[id].inputs) readers_[input].erase(id);
  for (const NodeId output : clusters_[id].outputs) homes_[output] = nowhere;
  clusters_[id] = {};
}

ClusterId Clusters::replace(std::span<const ClusterId> parts, Cluster cluster) {
  for (const ClusterId part : parts) remove(part);
  return insert(std::move(cluster), 0);
}

Cluster Clusters::merged(std::span<const ClusterId> parts) const {
  Cluster result;
  for (const ClusterId part : parts) {
    absorb(result, clusters_[part]);
    unite(result.outputs, clusters_[part].outputs);
  }
  std::erase_if(result.outputs, [&](NodeId id) {
    return !required_[id] &&
           std::ranges::all_of(readers_[id], [&](ClusterId reader) { return has(parts, reader); });
  });
  return result;
}

Cluster Clusters::with_copy(ClusterId reader, ClusterId producer) const {
  Cluster result = clusters_[reader];
  absorb(result, clusters_[producer]);
  return result;
}

std::optional<ClusterId> Clusters::home_of(NodeId node) const {
  return homes_[node] != nowhere ? std::optional(homes_[node]) : std::nullopt;
}

std::vector<ClusterId> Clusters::readers(ClusterId id) const {
  std::set<ClusterId> all;
  for (const NodeId output : clusters_[id].outputs)
    all.insert(readers_[output].begin(), readers_[output].end());
  std::vector<ClusterId> result(all.begin(), all.end());
  std::ranges::stable_sort(result, std::greater(),
                           [&](ClusterId reader) { return heights_[reader]; });
  return result;
}

bool Clusters::would_cycle(std::span<const ClusterId> parts) const {
  int lowest = heights_[parts[0]];
  for (const ClusterId part : parts) lowest = std::min(lowest, heights_[part]);
  std::set<ClusterId> seen;
  for (std::vector<ClusterId> open(parts.begin(), parts.end()); !open.empty();) {
    const ClusterId from = open.back();
    open.pop_back();
    for (const NodeId output : clusters_[from].outputs) {
      for (const ClusterId reader : readers_[output]) {
        if (has(parts, reader)) {
          if (!has(parts, from)) return true;
        } else if (heights_[reader] > lowest && seen.insert(reader).second) {
          open.push_back(reader);
        }
      }
    }
    if (seen.size() > search_limit) return true;
  }
  return false;
}

std::vector<Cluster> Clusters::in_order(const ir::Graph& graph) const {
  std::vector<std::size_t> waiting(size());
  std::set<std::tuple<bool, NodeId, ClusterId>> ready;
  const auto release = [&](ClusterId id) {
    const std::vector<NodeId>& outputs = clusters_[id].outputs;
    const bool updates =
        std::ranges::any_of(outputs, [&](NodeId node) { return is_update(graph[node]); });
    ready.emplace(updates, outputs.back(), id);
  };
  for (ClusterId id = 0; id < size(); ++id) {
    for (const NodeId input : clusters_[id].inputs) waiting[id] += homes_[input] != nowhere ? 1 : 0;
    if (is_live(id) && waiting[id] == 0) release(id);
  }
  std::vector<Cluster> order;
  while (!ready.empty()) {
    order.push_back(clusters_[std::get<ClusterId>(ready.extract(ready.begin()).value())]);
    for (const NodeId output : order.back().outputs) {
      for (const ClusterId reader : readers_[output]) {
        if (--waiting[reader] == 0) release(reader);
      }
    }
  }
  return order;
}

}  // namespace kiln::detail::passes
