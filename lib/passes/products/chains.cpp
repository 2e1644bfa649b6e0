// Attention, a kernel sum or a gradient of either is a product, element-wise work on the table that
// it gives, and a second product. The fuser can keep such a chain in one kernel if the table has
// one reader, and needs nothing from the far end of its rows. So each reader gets a copy of the
// table's formula, and a softmax's division moves past the product:
//
//   (exp(x - s) * r) v   becomes   w * exp(m - s) * r
//
// Here s and r are the same along a row. One reduction finds the maximum m of x, together with w,
// the sum of exp(x - m) v (online_softmax.hpp).

#include "passes/products/chains.hpp"

#include <algorithm>
#include <map>
#include <numeric>

#include "ir/builder/value.hpp"
#include "passes/fuse/units.hpp"
#include "passes/nest/build.hpp"
#include "passes/nest/nodes.hpp"
#include "passes/products/neighbourhood.hpp"
#include "passes/products/online_softmax.hpp"
#include "passes/products/tables.hpp"
#include "passes/schedule/generators.hpp"
#include "passes/simplify/dead_code.hpp"
#include "passes/simplify/rewrite.hpp"

namespace kiln::detail::passes {
namespace {

using namespace ir::formula;
using ir::NodeId;
using ir::op::Reduce;

Value matrix_transposed(Value x) {
  Integers order(shape_of(x).size());
  std::iota(order.begin(), order.end(), 0);
  std::swap(order.back(), order.end()[-2]);
  return transposed(x, order);
}

/// The two factors of a matrix product, over its result's axes and then the one that is summed.
std::pair<Value, Value> spread_factors(Value a, Value b, Shape result) {
  result.push_back(shape_of(a).back());
  const auto spread = [&](Value x, std::size_t from_end) {
    Shape shape = shape_of(x);
    shape.push_back(shape.back());
    shape[shape.size() - 2] = shape[shape.size() - 3];
    shape[shape.size() - from_end] = 1;
    return widened(broadcast(reshaped(x, shape), result));
  };
  const Value left = spread(a, 2);
  return {left, spread(matrix_transposed(b), 3)};
}

Value product_of(Value a, Value b, const Shape& result, bool is_table) {
  const auto [left, right] = spread_factors(a, b, result);
  return add_node(Reduce{.axes = {std::ssize(result)}, .of_product = true, .of_table = is_table},
                  {left * right});
}

class ChainWriter {
 public:
  ChainWriter(const ir::Graph& graph, std::vector<bool> is_table, const ir::Target& target)
      : graph_(graph),
        is_table_(std::move(is_table)),
        readers_(sole_readers(graph)),
        target_(target) {}

  ir::Graph write() {
    return remove_dead_code(rewrite(graph_, [&](ir::Graph& out, const ir::Node& node) {
      out_ = &out;
      copies_.clear();
      const auto id = static_cast<NodeId>(moved_.size());
      const bool reads_a_table =
          !is_table_[id] &&
          std::ranges::any_of(graph_[id].operands, [&](NodeId it) { return is_table_[it]; });
      const auto as_node = [&](Value x) {
        return cast(reshaped(x, node.type.shape), node.type.dtype).id;
      };
      moved_.push_back(!reads_a_table      ? out.add(node.operation, node.type, node.operands)
                       : node.is<Reduce>() ? as_node(reduction(id))
                                           : as_node(product(id)));
      return moved_.back();
    }));
  }

 private:
  /// exp(x - shift), where the graph also finds the maximum of each row of x.
  struct Powers {
    NodeId x, shift;
  };

  [[nodiscard]] bool is_map(NodeId id, ScalarOp op) const {
    return graph_[id].is<ir::op::Map>() && graph_[id].as<ir::op::Map>()->op == op;
  }

  [[nodiscard]] bool is_by_row(NodeId id) const {
    const Shape& shape = graph_[id].type.shape;
    return !is_table_[id] && (shape.empty() || shape.back() == 1);
  }

  [[nodiscard]] NodeId without_casts(NodeId id) const {
    while (is_map(id, ScalarOp::cast) && is_float(graph_[id].type.dtype) &&
           working_type(graph_[id].type.dtype) ==
               working_type(graph_[graph_[id].operands[0]].type.dtype)) {
      id = graph_[id].operands[0];
    }
    return id;
  }

  [[nodiscard]] std::optional<Powers> as_powers(NodeId id) const {
    id = without_casts(id);
    if (!is_map(id, ScalarOp::exp) || !is_map(graph_[id].operands[0], ScalarOp::sub))
      return std::nullopt;
    const std::vector<NodeId>& operands = graph_[graph_[id].operands[0]].operands;
    const NodeId x = without_casts(operands[0]);
    return sums_.contains(x) && is_by_row(operands[1]) ? std::optional(Powers{x, operands[1]})
                                                       : std::nullopt;
  }

  /// Null unless the node reduces the rows of a table that way.
  [[nodiscard]] const Reduce* row_reduction(NodeId id, ir::Combiner combiner) const {
    const auto* reduce = graph_[id].as<Reduce>();
    const bool suits = reduce != nullptr && reduce->combiner == combiner &&
                       is_table_[graph_[id].operands[0]] &&
                       reduce->axes[0] + 1 == std::ssize(graph_[graph_[id].operands[0]].type.shape);
    return suits ? reduce : nullptr;
  }

  /// A map of new operands, in its working type.
  static Value remade(const ir::Node& node, const std::vector<Value>& operands) {
    if (node.as<ir::op::Map>()->op == ScalarOp::cast)
      return cast(operands[0], working_type(node.type.dtype));
    return add_node(node.operation, operands);
  }

  /// The present reader's own copy of a table, in its working type.
  Value copy_of(NodeId id) {
    if (!is_table_[id]) return widened(Value{out_, moved_[id]});
    if (const auto known = copies_.find(id); known != copies_.end()) return known->second;
    const ir::Node& node = graph_[id];
    if (node.is<ir::op::Matmul>())
      return copies_[id] = product_of({out_, moved_[node.operands[0]]},
                                      {out_, moved_[node.operands[1]]}, node.type.shape, true);
    std::vector<Value> operands;
    for (const NodeId operand : node.operands) operands.push_back(copy_of(operand));
    return copies_[id] = node.is<ir::op::Map>()
                             ? remade(node, operands)
                             : add_node(node.operation, operands,
                                        ir::Type{operands[0].dtype(), node.type.shape});
  }

  Value reduction(NodeId id) {
    Reduce op = *graph_[id].as<Reduce>();
    const NodeId table = without_casts(graph_[id].operands[0]);
    if (op.combiner == ir::Combiner::max) {
      maxima_.try_emplace(table, id);
      return (sums_[table] = add_softmax_sums(copy_of(table), op.axes)).peak;
    }
    const std::optional<Powers> powers =
        row_reduction(id, ir::Combiner::sum) != nullptr ? as_powers(table) : std::nullopt;
    if (powers) {
      const SoftmaxSums& sums = sums_[powers->x];
      return sums.total * map(Op::exp, sums.peak - copy_of(powers->shift));
    }
    op.contract = false;
    return add_node(op, {copy_of(table)});
  }

  /// A value of each row of x, computed from `sums` wherever it follows from that softmax. Were it
  /// not, the table would have to be computed for those too.
  Value by_row(NodeId id, NodeId x, const SoftmaxSums& sums, std::map<NodeId, Value>& done) {
    if (const auto known = done.find(id); known != done.end()) return known->second;
    const ir::Node& node = graph_[id];
    const Reduce* maximum = row_reduction(id, ir::Combiner::max);
    const Reduce* sum = row_reduction(id, ir::Combiner::sum);
    if (maximum != nullptr && maximum->keepdims && without_casts(node.operands[0]) == x)
      return sums.peak;
    if (const auto powers =
            sum != nullptr && sum->keepdims ? as_powers(node.operands[0]) : std::nullopt;
        powers && powers->x == x)
      return done[id] = sums.total * map(Op::exp, sums.peak - by_row(powers->shift, x, sums, done));
    if (id < maxima_[x] || !node.is<ir::op::Map>() || is_free(node) ||
        is_map(id, ScalarOp::bitcast))
      return copy_of(id);
    std::vector<Value> operands;
    for (const NodeId operand : node.operands) operands.push_back(by_row(operand, x, sums, done));
    return done[id] = remade(node, operands);
  }

  /// The 16-bit type that a table may be rounded to: that of the other factor, and of the result.
  [[nodiscard]] std::optional<DType> rounding_for(NodeId product, NodeId other) const {
    while (ir::is_view(graph_[other].operation)) other = graph_[other].operands[0];
    while (!is_half(graph_[product].type.dtype) && readers_[product] &&
           (ir::is_view(graph_[*readers_[product]].operation) ||
            is_map(*readers_[product], ScalarOp::cast))) {
      product = *readers_[product];
    }
    const DType type = graph_[product].type.dtype;
    const bool agree = is_half(type) && (graph_[other].type.dtype == type ||
                                         graph_[without_casts(other)].type.dtype == type);
    return agree && target_.matrix_units ? std::optional(type) : std::nullopt;
  }

  std::optional<Value> softmax_product(NodeId id) {
    const auto [left, right] = std::pair(graph_[id].operands[0], graph_[id].operands[1]);
    std::vector<std::pair<ScalarOp, NodeId>> factors;
    NodeId table = without_casts(storage_of(graph_, without_casts(left)));
    for (; is_map(table, ScalarOp::mul) || is_map(table, ScalarOp::div);) {
      auto [a, b] = std::pair(graph_[table].operands[0], graph_[table].operands[1]);
      if (is_map(table, ScalarOp::mul) && is_by_row(a)) std::swap(a, b);
      if (!is_by_row(b)) return std::nullopt;
      factors.emplace_back(graph_[table].as<ir::op::Map>()->op, b);
      table = without_casts(a);
    }
    const std::optional<Powers> powers = as_powers(table);
    if (!powers) return std::nullopt;

    const Shape& result = graph_[id].type.shape;
    const auto [x, values] = spread_factors(reshaped(copy_of(powers->x), graph_[left].type.shape),
                                            {out_, moved_[right]}, result);
    SoftmaxSums sums =
        add_softmax_sums(x, {std::ssize(result)}, values, rounding_for(id, right).has_value());
    const Shape& rows = graph_[table].type.shape;
    for (Value* part : {&sums.peak, &sums.total, &sums.weighted})
      *part = reshaped(*part, with_extent(rows, rows.size() - 1, result.back()));
    std::map<NodeId, Value> done;
    Value y =
        sums.weighted * map(Op::exp, sums.peak - by_row(powers->shift, powers->x, sums, done));
    for (const auto& [op, factor] : factors) y = map(op, y, by_row(factor, powers->x, sums, done));
    return y;
  }

  Value product(NodeId id) {
    const std::vector<NodeId>& operands = graph_[id].operands;
    const std::size_t side = is_table_[operands[0]] ? 0 : 1;
    if (const std::optional<Value> weighted = side == 0 ? softmax_product(id) : std::nullopt)
      return *weighted;
    std::array<Value, 2> factors;
    factors[side] = copy_of(operands[side]);
    factors[1 - side] = {out_, moved_[operands[1 - side]]};
    // Only a softmax's weights are sure to be in the range of `float16`.
    const std::optional<DType> type = rounding_for(id, operands[1 - side]);
    if (type == DType::bf16 || type == graph_[operands[side]].type.dtype)
      factors[side] = cast(factors[side], *type);
    return product_of(factors[0], factors[1], graph_[id].type.shape, false);
  }

  const ir::Graph& graph_;
  std::vector<bool> is_table_;
  std::vector<std::optional<NodeId>> readers_;
  const ir::Target& target_;
  ir::Graph* out_ = nullptr;
  std::vector<NodeId> moved_;
  std::map<NodeId, Value> copies_;
  std::map<NodeId, SoftmaxSums> sums_;  ///< of the tables whose maxima are wanted
  std::map<NodeId, NodeId> maxima_;     ///< and the first node that is one
};

/// Any other schedule would compute a table again for each column of its reader.
bool has_kernels_for_tables(const ir::Graph& graph, const ir::Target& target) {
  const auto is_table = [&](NodeId id) {
    return graph[id].is<Reduce>() && graph[id].as<Reduce>()->of_table;
  };
  const Units units = find_units(graph, true);
  return std::ranges::all_of(units.units, [&](const Unit& unit) {
    if (std::ranges::none_of(unit.members, is_table)) return true;
    Built built = build_nest(graph, {unit.members, unit.results, &units.stored});
    if (!built.nest || std::cmp_greater(built.nest->argument_count(), target.argument_bytes / 16))
      return false;
    Proposals proposals(std::move(*built.nest), target, false);
    propose_tile_products(proposals);
    return !std::move(proposals).take().empty();
  });
}

}  // namespace

ir::Graph chain_products(ir::Graph graph, const ir::Target& target) {
  if (std::ranges::none_of(graph.nodes, &ir::Node::is<ir::op::Matmul>)) return graph;
  std::vector<bool> is_table = find_tables(graph, target);
  if (std::ranges::count(is_table, true) == 0) return graph;
  ir::Graph chained = ChainWriter(graph, std::move(is_table), target).write();
  return has_kernels_for_tables(chained, target) ? std::move(chained) : std::move(graph);
}

}  // namespace kiln::detail::passes
