// Tables spread forwards from their products. Those that meet in an operation stand or fall
// together, since one that is stored anyway is cheaper to read than to compute again.

#include "passes/products/tables.hpp"

#include <algorithm>
#include <numeric>

#include "passes/schedule/generators.hpp"

namespace kiln::detail::passes {
namespace {

using ir::NodeId;

/// A smaller table stays in a cache, and takes less time than its kernel does to compile.
constexpr std::int64_t least_elements = 1 << 16;
constexpr std::int64_t least_rows = 32;
/// A table that several kernels would each compute must save much memory: it is at least so large,
/// and so many times longer than its sum.
constexpr std::int64_t least_recomputed = 1 << 20, least_recomputed_ratio = 8;

class TableFinder {
 public:
  TableFinder(const ir::Graph& graph, const ir::Target& target)
      : graph_(graph),
        target_(target),
        is_table_(graph.size()),
        families_(graph.size()),
        parents_(graph.size()) {
    std::iota(parents_.begin(), parents_.end(), 0);
  }

  std::vector<bool> find() && {
    for (NodeId id = 0; id < graph_.size(); ++id) visit(id);
    for (const NodeId id : graph_.outputs) families_[root_of(id)].is_stored = true;
    for (NodeId id = 0; id < graph_.size(); ++id) {
      const Family& family = families_[root_of(id)];
      if (family.is_stored || family.products == 0 || (family.products > 1 && !family.is_long))
        is_table_[id] = false;
    }
    return std::move(is_table_);
  }

 private:
  struct Family {
    bool is_stored = false, is_long = true;
    int products = 0;  ///< that read its tables
  };

  NodeId root_of(NodeId id) {
    while (parents_[id] != id) id = parents_[id] = parents_[parents_[id]];
    return id;
  }

  void join(NodeId a, NodeId b) {
    a = root_of(a);
    b = root_of(b);
    if (a == b) return;
    parents_[b] = a;
    families_[a] = {families_[a].is_stored || families_[b].is_stored,
                    families_[a].is_long && families_[b].is_long,
                    families_[a].products + families_[b].products};
  }

  [[nodiscard]] const Shape& shape_of(NodeId id) const { return graph_[id].type.shape; }

  void start_table(NodeId id) {
    const auto& [dtype, shape] = graph_[id].type;
    const std::int64_t depth = shape_of(graph_[id].operands[0]).back();
    const std::int64_t count = graph_[id].type.count();
    // Libraries have matrix units for these too, and chains do not.
    if (target_.matrix_units &&
        (dtype == DType::f64 || graph_[id].as<ir::op::Matmul>()->options.tf32))
      return;
    is_table_[id] = is_float(dtype) && depth <= widest_chain && count >= least_elements &&
                    shape.size() < max_rank && std::min(shape[-1], shape[-2]) >= least_rows &&
                    shape[-1] >= 2 * depth && graph_.dynamic(depth) == nullptr;
    families_[id].is_long = count >= least_recomputed &&
                            std::min(shape[-1], shape[-2]) >= least_recomputed_ratio * depth;
  }

  /// Whether the node is a table if this operand is.
  [[nodiscard]] bool extends(const ir::Node& node, NodeId table) const {
    const Shape& shape = node.type.shape;
    if (node.is<ir::op::Reshape>())
      return shape.size() >= 2 && shape.size() < max_rank && shape.back() == shape_of(table).back();
    if (const auto* transpose = node.as<ir::op::Transpose>())
      return std::min(transpose->permutation.back(), transpose->permutation.end()[-2]) ==
             std::ssize(shape) - 2;
    const auto* map = node.as<ir::op::Map>();
    if (map == nullptr || shape != shape_of(table) || is_complex(node.type.dtype)) return false;
    // A table is kept wider than its type. Its bits would differ, and it might not equal its own
    // maximum.
    const auto is_one = [&](NodeId id) { return graph_[id].type.count() == 1; };
    return map->op != ScalarOp::bitcast && map->op != ScalarOp::nextafter &&
           (!ir::is_comparison(map->op) || std::ranges::any_of(node.operands, is_one));
  }

  /// Whether the node can read that table without its being stored.
  [[nodiscard]] bool consumes(const ir::Node& node, NodeId table) const {
    if (!is_float(node.type.dtype)) return false;
    if (node.is<ir::op::Matmul>()) {
      const bool is_left = node.operands[0] == table;
      const Shape& shape = node.type.shape;
      // Groups do not share a row, so a few long ones would leave the device idle.
      const std::int64_t length = shape_of(table)[is_left ? -1 : -2];
      const std::int64_t rows = graph_[table].type.count() / length;
      return rows >= std::min(length / 4, least_rows * target_.processors) &&
             !is_table_[node.operands[is_left ? 1 : 0]] &&
             shape[is_left ? -1 : -2] <= widest_chain && shape.size() == shape_of(table).size() &&
             std::equal(shape.begin(), shape.end() - 2, shape_of(table).begin());
    }
    const auto* reduce = node.as<ir::op::Reduce>();
    if (reduce == nullptr || reduce->in_order || reduce->axes.size() != 1) return false;
    const std::int64_t from_end = std::ssize(shape_of(table)) - reduce->axes[0];
    return (reduce->combiner == ir::Combiner::sum && from_end <= 2) ||
           (reduce->combiner == ir::Combiner::max && from_end == 1);
  }

  void visit(NodeId id) {
    const ir::Node& node = graph_[id];
    bool reads_a_table = false;
    for (const NodeId operand : node.operands) {
      if (!is_table_[operand]) continue;
      reads_a_table = true;
      if (extends(node, operand)) {
        is_table_[id] = true;
        join(operand, id);
      } else {
        Family& family = families_[root_of(operand)];
        family.is_stored |= !consumes(node, operand);
        family.products += node.is<ir::op::Matmul>() ? 1 : 0;
      }
    }
    if (!reads_a_table && node.is<ir::op::Matmul>()) start_table(id);
  }

  const ir::Graph& graph_;
  const ir::Target& target_;
  std::vector<bool> is_table_;
  std::vector<Family> families_;  ///< by the root of each
  std::vector<NodeId> parents_;
};

}  // namespace

std::vector<bool> find_tables(const ir::Graph& graph, const ir::Target& target) {
  return TableFinder(graph, target).find();
}

}  // namespace kiln::detail::passes
