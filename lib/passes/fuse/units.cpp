// Each trial of the fuser builds and costs a nest, which would be wasted on the many element-wise
// operations that plainly belong with their one reader. So the graph is first cut into units. A
// walk forwards marks what must be in memory: outputs, the operands and results of calls, the
// targets of scatters, and views that are packed or too deep to read through. A walk backwards then
// adds each element-wise operation to the unit that alone reads it, until that unit is full. A
// table (products/tables.hpp) joins its reader whole, since no part of it would gain by itself.

#include "passes/fuse/units.hpp"

#include <algorithm>

#include "ir/support.hpp"
#include "passes/nest/build.hpp"
#include "passes/nest/nodes.hpp"

namespace kiln::detail::passes {
namespace {

using ir::NodeId;

constexpr std::size_t max_members = 96;
constexpr int max_leaves = 64;
/// A longer chain of views is stored, which bounds the depth of recursion.
constexpr int max_view_weight = 24;

constexpr std::size_t nobody = SIZE_MAX;
constexpr std::size_t several = SIZE_MAX - 1;

std::vector<bool> find_table_members(const ir::Graph& graph) {
  std::vector<bool> members;
  for (const ir::Node& node : graph.nodes) {
    const auto* reduce = node.as<ir::op::Reduce>();
    members.push_back(reduce != nullptr ? reduce->of_table
                                        : std::ranges::any_of(node.operands, [&](NodeId id) {
                                            return members[id];
                                          }));
  }
  return members;
}

class UnitFinder {
 public:
  UnitFinder(const ir::Graph& graph, bool fuse, std::vector<bool> stored)
      : graph_(graph),
        fuse_(fuse),
        result_{{}, std::vector<bool>(graph.size()), std::move(stored)},
        leaves_(graph.size(), 1),
        reader_(graph.size(), nobody),
        results_(graph.size()),
        in_table_(find_table_members(graph)) {}

  Units find(std::span<const NodeId> apart) {
    for (const NodeId id : apart) {
      require(id);
      result_.stored[id] = is_free(graph_[id]);
    }
    for (const NodeId output : graph_.outputs) require(output);
    mark_boundaries();
    for (NodeId id = graph_.size(); id-- > 0;) assign(id);
    for (Unit& unit : result_.units) finish(unit);
    std::ranges::reverse(result_.units);
    return std::move(result_);
  }

 private:
  void require(NodeId id) {
    id = storage_of(graph_, id);
    if (graph_[id].type.count() > 0) result_.required[id] = true;
  }

  [[nodiscard]] bool is_inlined(NodeId id) const {
    return is_free(graph_[id]) && !result_.stored[id];
  }

  /// Calls `found` on each node that is loaded or computed when `id` is read.
  template <class F>
  void for_each_source(NodeId id, const F& found) const {
    id = storage_of(graph_, id);
    if (!is_inlined(id)) {
      found(id);
      return;
    }
    for (const NodeId operand : graph_[id].operands) for_each_source(operand, found);
  }

  void mark_boundaries() {
    std::vector<int> weight(graph_.size());
    for (NodeId id = 0; id < graph_.size(); ++id) {
      const ir::Node& node = graph_[id];
      for (std::size_t i = 0; is_opaque(node) && i < node.operands.size(); ++i) {
        if (!takes_as_scalar(graph_, node, i)) require(node.operands[i]);
      }
      if (node.is<ir::op::Result>() && is_opaque(graph_[node.operands[0]])) require(id);
      if (is_update(node)) {
        if (!assigns_window(node)) require(node.operands[0]);
        // A part of the target can then be saved by itself, without a copy of the whole.
        const NodeId values = storage_of(graph_, node.operands[1]);
        if (!is_inlined(values)) continue;
        for_each_source(values, [&](NodeId source) {
          if (source == storage_of(graph_, node.operands[0])) result_.stored[values] = true;
        });
      } else if (node.is<ir::op::Reshape>()) {
        // It shares the buffer of its operand, so it is never stored by itself.
        weight[id] = weight[node.operands[0]];
        leaves_[id] = leaves_[node.operands[0]];
      } else if (ir::is_view(node.operation)) {
        leaves_[id] = 0;
        // The starts of a window are scalars, which add neither depth nor memory to read.
        const std::size_t sources = node.is<ir::op::DynamicSlice>() ? 1 : node.operands.size();
        for (const NodeId operand : std::span(node.operands).first(sources)) {
          weight[id] += weight[operand] + 1;
          leaves_[id] += leaves_[operand];
        }
        const auto* strided = node.as<ir::op::Strided>();
        const bool packed = strided != nullptr && strided->packed;
        if (packed) require(id);
        if (!packed && !result_.stored[id] && weight[id] <= max_view_weight && leaves_[id] <= 4)
          continue;
        result_.stored[id] = true;
        weight[id] = 0;
        leaves_[id] = 1;
      }
    }
  }

  /// Whether the operand is read once for each of its elements, in order.
  [[nodiscard]] bool reads_plainly(const ir::Node& node, std::size_t i) const {
    const Shape& shape = graph_[node.operands[i]].type.shape;
    if (const auto* reduce = node.as<ir::op::Reduce>())
      return i == 0 || (reduce->of_softmax && i < reduce->arity);
    return (node.is<ir::op::Map>() || node.is<ir::op::Scan>()) && shape == node.type.shape;
  }

  [[nodiscard]] int leaves_of(const ir::Node& node) const {
    int count = 0;
    for (const NodeId operand : node.operands) count += leaves_[operand];
    return count;
  }

  [[nodiscard]] bool joins_reader(NodeId id) const {
    const std::size_t unit = reader_[id];
    if (unit >= several) return false;
    if (in_table_[id] && !result_.required[id]) return true;
    const auto* reduce = graph_[result_.units[unit].root].as<ir::op::Reduce>();
    const bool wanted = fuse_ || (reduce != nullptr && reduce->of_product);
    return wanted && graph_[id].is<ir::op::Map>() && !is_free(graph_[id]) &&
           !result_.required[id] && result_.units[unit].members.size() < max_members &&
           unit_leaves_[unit] + leaves_of(graph_[id]) <= max_leaves;
  }

  void assign(NodeId id) {
    const ir::Node& node = graph_[id];
    if (node.is<ir::op::Result>()) {
      results_[node.operands[0]].push_back(id);
      return;
    }
    if (node.is<ir::op::Input>() ||
        (!result_.required[id] && reader_[id] == nobody && results_[id].empty()))
      return;

    std::size_t unit = reader_[id];
    if (!joins_reader(id)) {
      unit = result_.units.size();
      result_.units.push_back(
          {id, results_[id], results_[id].empty() ? std::vector{id} : results_[id]});
      unit_leaves_.push_back(1);
    }
    result_.units[unit].members.push_back(id);
    unit_leaves_[unit] += leaves_of(node) - 1;
    for (std::size_t i = 0; i < node.operands.size(); ++i) {
      if (takes_as_scalar(graph_, node, i)) continue;
      const auto note = [&](NodeId source) {
        const bool plain =
            in_table_[source] || (source == node.operands[i] && reads_plainly(node, i));
        reader_[source] =
            plain && (reader_[source] == nobody || reader_[source] == unit) ? unit : several;
        result_.units[unit].inputs.push_back(source);
      };
      if (is_opaque(node) || (is_update(node) && i == 0)) {
        if (graph_[node.operands[i]].type.count() > 0) note(storage_of(graph_, node.operands[i]));
      } else {
        for_each_source(node.operands[i], note);
      }
    }
  }

  static void finish(Unit& unit) {
    std::ranges::sort(unit.members);
    std::ranges::sort(unit.results);
    std::ranges::sort(unit.inputs);
    unit.inputs.erase(std::unique(unit.inputs.begin(), unit.inputs.end()), unit.inputs.end());
    std::erase_if(unit.inputs,
                  [&](NodeId id) { return std::ranges::binary_search(unit.members, id); });
  }

  const ir::Graph& graph_;
  bool fuse_;
  Units result_;
  std::vector<int> leaves_;          ///< by node: the arguments that reading it may take
  std::vector<std::size_t> reader_;  ///< by node: the one unit that reads it plainly
  std::vector<std::vector<NodeId>> results_;
  std::vector<bool> in_table_;
  std::vector<int> unit_leaves_;
};

bool reads_a_view(const ir::Graph& graph, const Unit& unit) {
  const auto moves_elements = [&](NodeId id) {
    return ir::is_view(graph[id].operation) && !graph[graph[id].operands[0]].type.shape.empty();
  };
  return std::ranges::any_of(unit.members, [&](NodeId member) {
    return std::ranges::any_of(graph[member].operands, moves_elements);
  });
}

/// Marks a view as stored for each unit whose indices are refused. Says whether there was any.
bool cut_complex_views(const ir::Graph& graph, Units& units) {
  bool any = false;
  for (const Unit& unit : units.units) {
    if (is_opaque(graph[unit.root]) || !reads_a_view(graph, unit)) continue;
    const Built built = build_nest(graph, {unit.members, unit.results, &units.stored});
    if (built.refusal != Reason::complex_index) continue;
    if (!built.cut) {
      fail<OutOfMemory>("the operands of a tensor of type {} are too large to address",
                        to_string(graph[unit.root].type));
    }
    units.stored[*built.cut] = any = true;
  }
  return any;
}

}  // namespace

// What an index becomes depends on the whole chain of views and on its reader, so the nest builder
// is asked. Each cut makes a new unit, whose own chain may need another.
Units find_units(const ir::Graph& graph, bool fuse, std::span<const NodeId> apart) {
  Units units{.stored = std::vector<bool>(graph.size())};
  do {
    units = UnitFinder(graph, fuse, std::move(units.stored)).find(apart);
  } while (cut_complex_views(graph, units));
  return units;
}

}  // namespace kiln::detail::passes
