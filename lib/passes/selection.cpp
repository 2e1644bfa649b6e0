// Often only the first k elements of a sorted row are read, as by `topk`. Cut the row into blocks:
// each of those elements lies in one of the k blocks whose own best elements come first, or in the
// rest after the last block. So one reduction finds the best of each block, a smaller selection
// picks k blocks, and another picks from their elements. Blocks are taken in the order in which
// they lie, which keeps ties stable. All of it is ordinary nodes, and its time does not depend on
// the data.
//
// The row itself is never stored. Its producers, a matrix product too, are written twice: once
// for the reduction, with which they fuse, and once for the few elements that were picked.

#include "passes/selection.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <map>
#include <numeric>

#include "ir/builder/value.hpp"
#include "passes/optimize.hpp"
#include "passes/simplify/rewrite.hpp"

namespace kiln::detail::passes {
namespace {

using namespace ir::formula;
using ir::NodeId;

/// A row is pruned if it has at least this many elements, and this many for each that is wanted.
constexpr std::int64_t least_length = 192, least_ratio = 16;
/// Work on fewer elements than this takes less time than the launches that pruning adds.
constexpr std::int64_t least_elements = 1 << 14;
/// A product is fast in blocks of this many columns, and slow for the elements that are picked.
constexpr std::int64_t product_block = 32, least_product_ratio = 8;
constexpr std::int64_t deepest_product = 256, least_product_rows = 32;
constexpr std::size_t most_producers = 32;

struct Selected {
  Value values, positions;
};

/// The shape with its last axis replaced.
Shape ending_in(const Shape& shape, std::initializer_list<std::int64_t> extents) {
  Shape result(std::span(shape.begin(), shape.size() - 1));
  for (const std::int64_t extent : extents) result.push_back(extent);
  return result;
}

Value swapped(Value x, std::size_t a, std::size_t b) {
  Integers order(shape_of(x).size());
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[a], order[b]);
  return transposed(x, order);
}

/// result[..., i] = x[..., positions[..., i]].
Value taken(Value x, Value positions) {
  const Shape shape = shape_of(positions);
  std::vector operands{x};
  for (std::size_t axis = 0; axis + 1 < shape.size(); ++axis)
    operands.push_back(coordinate(*x.graph, index_type(shape[axis]), shape, axis));
  operands.push_back(positions);
  return add_node(ir::op::Gather{.checked = false}, operands);
}

/// Whole blocks of the last axis, as [..., blocks, rows, block].
Value in_blocks(Value x, std::int64_t block) {
  const Shape shape = shape_of(x);
  const std::size_t last = shape.size() - 1;
  const std::int64_t blocks = shape.back() / block;
  x = reshaped(sliced(x, last, 0, blocks * block), ending_in(shape, {blocks, block}));
  return swapped(x, last - 1, last);
}

/// Whether it is a product that is much larger than its factors, and so is better not stored.
bool is_table_of_pairs(const ir::Graph& graph, const ir::Node& node) {
  if (!node.is<ir::op::Matmul>() || !is_float(node.type.dtype)) return false;
  const Shape& left = graph[node.operands[0]].type.shape;
  return left.back() <= deepest_product && left[left.size() - 2] >= least_product_rows;
}

/// The element-wise work and the products that only a selection reads.
class Producers {
 public:
  /// `uses` counts the readers of each node, and is shorter than a graph that has grown since.
  Producers(Value row, const std::vector<int>& uses) : row_(row), shape_(shape_of(row)) {
    std::map<NodeId, int, std::greater<>> reached{{row.id, 1}};
    for (const auto& [id, count] : reached) {
      const ir::Node& node = (*row.graph)[id];
      const auto* map = node.as<ir::op::Map>();
      const bool is_product = is_table_of_pairs(*row.graph, node);
      const bool is_map = map != nullptr && map->op != ScalarOp::real && map->op != ScalarOp::imag;
      if ((!is_product && !is_map) || node.type.shape != shape_ || id >= uses.size() ||
          uses[id] != count || members_.size() == most_producers) {
        continue;
      }
      members_.insert(members_.begin(), id);
      has_product_ |= is_product;
      for (const NodeId operand : is_map ? node.operands : std::vector<NodeId>())
        ++reached[operand];
    }
  }

  [[nodiscard]] bool has_product() const { return has_product_; }

  /// The row as `in_blocks` gives it.
  [[nodiscard]] Value blocked(std::int64_t block) const {
    return rewritten([&](Value x) { return in_blocks(x, block); },
                     [&](const ir::op::Matmul& matmul, Value a, Value b) {
                       const Shape left = shape_of(a);
                       Shape spread = ending_in(left, {left[left.size() - 2], left.back()});
                       spread[left.size() - 2] = 1;
                       return add_node(matmul, {reshaped(a, spread), in_blocks(b, block)});
                     });
  }

  /// Its elements at the positions.
  [[nodiscard]] Value at(Value positions) const {
    return rewritten([&](Value x) { return taken(x, positions); },
                     [&](const ir::op::Matmul& /*matmul*/, Value a, Value b) {
                       return dot_products(a, b, positions);
                     });
  }

 private:
  template <class Leaf, class Product>
  [[nodiscard]] Value rewritten(const Leaf& leaf, const Product& product) const {
    ir::Graph& graph = *row_.graph;
    std::map<NodeId, Value> made;
    const auto value = [&](NodeId id) {
      if (const auto known = made.find(id); known != made.end()) return known->second;
      const Value x{&graph, id};
      return made[id] = graph[id].type.count() == 1 ? reshaped(x, {}) : leaf(broadcast(x, shape_));
    };
    for (const NodeId id : members_) {
      const ir::Node node = graph[id];
      if (const auto* matmul = node.as<ir::op::Matmul>()) {
        made[id] = product(*matmul, {&graph, node.operands[0]}, {&graph, node.operands[1]});
        continue;
      }
      std::vector<Value> operands;
      for (const NodeId operand : node.operands) operands.push_back(value(operand));
      made[id] = ir::Builder<Value>::map(node.as<ir::op::Map>()->op, node.type.dtype, operands);
    }
    return value(row_.id);
  }

  /// Each row of `a` times the columns of `b` that its positions name.
  static Value dot_products(Value a, Value b, Value positions) {
    const Shape left = shape_of(a);
    const Shape picked = shape_of(positions);
    const std::size_t last = picked.size() - 1;
    const Shape terms = ending_in(picked, {picked.back(), left.back()});
    Shape right = ending_in(picked, {shape_of(b).back()});
    right[last - 1] = left.back();

    std::vector operands{broadcast(b, right)};
    for (std::size_t axis = 0; axis + 1 < last; ++axis)
      operands.push_back(coordinate(*a.graph, index_type(terms[axis]), terms, axis));
    operands.push_back(coordinate(*a.graph, index_type(left.back()), terms, last + 1));
    operands.push_back(reshaped(positions, ending_in(picked, {picked.back(), 1})));
    const Value columns = add_node(ir::op::Gather{.checked = false}, operands);
    const Value rows = reshaped(a, ending_in(left, {1, left.back()}));
    const Value sums = summed(widened(rows) * widened(columns), {std::ssize(picked)}, true);
    return cast(reshaped(sums, picked), a.dtype());
  }

  Value row_;
  Shape shape_;
  std::vector<NodeId> members_;  ///< ascending
  bool has_product_ = false;
};

/// Integers in the order of a sort, in which NaN is largest. `min` would put it first.
Value sort_keys(Value x) {
  if (!is_float(x.dtype())) return x;
  x = widened(x);
  const DType type = x.dtype() == DType::f32 ? DType::i32 : DType::i64;
  const std::int64_t highest = ir::Literal::highest(type).as_integer();
  const Value size = bitcast(x, type) & highest;
  return select(differ(x, x), highest, select(x < 0, -size, size));
}

bool is_worth_pruning(const Shape& shape, std::size_t axis, std::int64_t k) {
  // Blocks take an axis, and so does the sum of a product.
  return shape[axis] >= std::max(least_length, least_ratio * k) &&
         ir::element_count(shape) >= least_elements && shape.size() + 2 <= max_rank;
}

class Selector {
 public:
  Selector(std::int64_t k, bool descending, const std::vector<int>& uses)
      : k_(k), descending_(descending), uses_(uses) {}

  [[nodiscard]] Selected along(Value x, std::size_t axis) const {
    const Shape shape = shape_of(x);
    const std::size_t last = shape.size() - 1;
    if (!is_worth_pruning(shape, axis, k_)) {
      const Selected all = sorted(x, axis, descending_);
      return {sliced(all.values, axis, 0, k_), sliced(all.positions, axis, 0, k_)};
    }
    if (shape.size() == 1) {
      const Selected row = pruned(reshaped(x, {1, shape[0]}));
      return {reshaped(row.values, k_), reshaped(row.positions, k_)};
    }
    const Selected rows = pruned(swapped(x, axis, last));
    return {swapped(rows.values, axis, last), swapped(rows.positions, axis, last)};
  }

 private:
  static Selected sorted(Value x, std::size_t axis, bool descending) {
    const Value both = add_node(ir::op::Sort{static_cast<std::int64_t>(axis), descending}, {x});
    return {add_node(ir::op::Result{0}, {both}), add_node(ir::op::Result{1}, {both})};
  }

  /// The power of two that makes the two smaller selections about equally long.
  [[nodiscard]] std::int64_t block_for(std::int64_t length) const {
    const double even = std::sqrt(2 * static_cast<double>(length) / static_cast<double>(k_));
    return static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(even)));
  }

  [[nodiscard]] Selected pruned(Value x) const {
    const Shape shape = shape_of(x);
    const std::size_t last = shape.size() - 1;
    std::int64_t block = block_for(shape.back());
    Producers producers(x, uses_);
    if (producers.has_product() && shape.back() >= least_product_ratio * k_ * product_block) {
      block = std::max(block, product_block);
    } else if (producers.has_product()) {
      producers = Producers(x, {});  // too much of it would be computed again, so it is stored
    }

    const ir::op::Reduce best{descending_ ? ir::Combiner::max : ir::Combiner::min,
                              {std::ssize(shape)}};
    const Value blocks = producers.has_product() ? producers.blocked(block)
                                                 : swapped(in_blocks(x, block), last - 1, last);
    Value bests = add_node(best, {descending_ ? blocks : sort_keys(blocks)});
    if (producers.has_product()) bests = swapped(bests, last - 1, last);

    // The rest of the row is one more block, which is always taken and comes last.
    const DType index = index_type(shape.back() + block);
    const Value picked = sorted(cast(along(bests, last).positions, index), last, false).values;
    const Value starts = add_node(ir::op::Pad{Integers(shape.size())},
                                  {picked, picked.constant(shape.back() / block)},
                                  ir::Type{index, ending_in(shape, {k_ + 1})}) *
                         block;
    const Value spans =
        reshaped(starts, ending_in(shape, {k_ + 1, 1})) + positions(*x.graph, index, block);
    const Value candidates = sliced(reshaped(spans, ending_in(shape, {(k_ + 1) * block})), last, 0,
                                    (k_ * block) + (shape.back() % block));

    const Selected among = along(producers.at(candidates), last);
    const Value start = taken(starts, among.positions / block);
    return {among.values, cast(start, DType::i64) + (among.positions & (block - 1))};
  }

  std::int64_t k_;
  bool descending_;
  const std::vector<int>& uses_;
};

/// For each sort that is worth pruning, how many elements of each row are read.
std::map<NodeId, std::int64_t> find_selections(const ir::Graph& graph) {
  std::map<NodeId, std::int64_t> read;
  const auto note = [&](NodeId operand, const ir::Node* reader) {
    if (!graph[operand].is<ir::op::Result>()) return;
    const NodeId tuple = graph[operand].operands[0];
    const auto* sort = graph[tuple].as<ir::op::Sort>();
    if (sort == nullptr) return;
    std::int64_t count = graph[tuple].type.shape[sort->axis];
    if (const auto* slice = reader != nullptr ? reader->as<ir::op::Slice>() : nullptr) {
      const std::int64_t span = slice->steps[sort->axis] * (reader->type.shape[sort->axis] - 1);
      count = slice->starts[sort->axis] + std::max<std::int64_t>(span, 0) + 1;
    }
    read[tuple] = std::max(read[tuple], count);
  };
  for (const ir::Node& node : graph.nodes) {
    for (const NodeId operand : node.operands) note(operand, &node);
  }
  for (const NodeId output : graph.outputs) note(output, nullptr);
  std::erase_if(read, [&](const auto& it) {
    const ir::Node& sort = graph[it.first];
    return !is_worth_pruning(sort.type.shape, sort.as<ir::op::Sort>()->axis, it.second);
  });
  return read;
}

std::vector<int> count_uses(const ir::Graph& graph) {
  std::vector<int> uses(graph.size());
  for (const NodeId output : graph.outputs) ++uses[output];
  for (const ir::Node& node : graph.nodes) {
    for (const NodeId operand : node.operands) ++uses[operand];
  }
  return uses;
}

}  // namespace

ir::Graph prune_sorts(ir::Graph graph) {
  const std::map<NodeId, std::int64_t> selections = find_selections(graph);
  if (selections.empty()) return graph;
  const std::vector<int> old_uses = count_uses(graph);

  std::vector<int> uses;  // of the new graph's nodes; 0 for those that this pass adds
  std::map<NodeId, Selected> selected;
  NodeId next = 0;
  // The slices keep their starts, and read the shorter rows.
  const Rule prune = [&](ir::Graph& out, const ir::Node& node) -> std::optional<NodeId> {
    const NodeId id = next++;
    if (node.is<ir::op::Result>() && selected.contains(node.operands[0])) {
      const Selected& both = selected.at(node.operands[0]);
      return node.as<ir::op::Result>()->index == 0 ? both.values.id : both.positions.id;
    }
    if (const auto k = selections.find(id); k != selections.end()) {
      const auto& sort = *node.as<ir::op::Sort>();
      const Selector selector(k->second, sort.descending, uses);
      const Selected both = selector.along({&out, node.operands[0]}, sort.axis);
      selected.emplace(out.size(), both);
    }
    uses.resize(out.size());
    uses.push_back(old_uses[id]);
    return std::nullopt;
  };
  return optimize(rewrite(graph, prune), /*fuse=*/true);
}

}  // namespace kiln::detail::passes
