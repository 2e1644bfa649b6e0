// A sort stores its operand and its result, which is nearly all the time of a median of nine. If
// only a few positions of a short sort are read, it becomes a sorting network of minima and maxima
// instead: Batcher's merge exchange (Knuth, volume 3, algorithm 5.2.2M). That fuses on both sides,
// and dead code elimination prunes it to the positions that are read.
//
// A network is not stable, which shows in the signs of zeros, in the bits of NaNs and in positions.
// So it runs on integer keys that are equal where the elements tie. The element at position k is
// then found by counting: among those with the network's k-th key, it is number k less the count of
// smaller keys.

#include "passes/simplify/networks.hpp"

#include <algorithm>
#include <bit>
#include <tuple>
#include <utility>

#include "ir/builder/value.hpp"
#include "passes/simplify/rewrite.hpp"

namespace kiln::detail::passes {
namespace {

using namespace ir;
using formula::Value;

constexpr std::int64_t longest_network = 32;
/// Every element of a slice computes all the positions of that slice.
constexpr std::int64_t most_positions = 4;
/// Few rows are sorted in less time than a long network takes to compile.
constexpr std::int64_t least_rows_per_element = 16;

/// The sort whose result a node is, if it is one.
const Node* sort_behind(const Graph& graph, NodeId id) {
  const Node& node = graph[id];
  return node.is<op::Result>() && graph[node.operands[0]].is<op::Sort>() ? &graph[node.operands[0]]
                                                                         : nullptr;
}

/// By node, whether it is a sort that is to be replaced.
std::vector<bool> find_short_sorts(const Graph& graph) {
  std::vector<std::int64_t> positions(graph.size());
  for (const Node& node : graph.nodes) {
    for (const NodeId id : node.operands) {
      const Node* sort = sort_behind(graph, id);
      if (sort == nullptr) continue;
      positions[graph[id].operands[0]] +=
          node.is<op::Slice>() ? node.type.shape[sort->as<op::Sort>()->axis] : longest_network;
    }
  }
  for (const NodeId id : graph.outputs) {
    if (sort_behind(graph, id) != nullptr) positions[graph[id].operands[0]] += longest_network;
  }
  std::vector<bool> is_short(graph.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    const auto* sort = graph[id].as<op::Sort>();
    if (sort == nullptr || graph[id].type.count() == 0 || positions[id] > most_positions) continue;
    const std::int64_t length = graph[id].type.shape[sort->axis];
    is_short[id] = length <= longest_network && !is_complex(graph[id].type.dtype) &&
                   graph[id].type.count() >= length * length * least_rows_per_element &&
                   !graph.has_dynamic_axis(graph[id].type.shape);
  }
  return is_short;
}

/// An integer that ascends in the order of the sort.
Value key_of(Value x, bool descending) {
  Value key = x;
  if (is_float(x.dtype())) {
    const DType type = integer_type(true, size_of(x.dtype()));
    const Value bits = bitcast(x, type);
    const Value magnitude = bits & Literal::highest(type).as_integer();
    const auto infinite = static_cast<std::int64_t>(Literal::highest(x.dtype()).bits);
    key = select(magnitude > infinite, infinite + 1, select(bits < 0, -magnitude, magnitude));
  }
  return descending ? ~key : key;
}

void merge_exchange(std::vector<Value>& keys) {
  const std::size_t top = std::bit_ceil(keys.size()) / 2;
  for (std::size_t p = top; p > 0; p /= 2) {
    for (std::size_t q = top, r = 0, d = p; d > 0; d = q - p, q /= 2, r = p) {
      for (std::size_t i = 0; i + d < keys.size(); ++i) {
        if ((i & p) == r)
          std::tie(keys[i], keys[i + d]) =
              std::pair(min(keys[i], keys[i + d]), max(keys[i], keys[i + d]));
      }
    }
  }
}

/// The rows of one sort that one slice reads.
class Network {
 public:
  Network(Value x, const op::Sort& sort, op::Slice rows, const Shape& shape) {
    rows.steps[sort.axis] = 1;
    const Type one{x.dtype(), formula::with_extent(shape, sort.axis, 1)};
    for (std::int64_t& i = rows.starts[sort.axis] = 0; i < shape_of(x)[sort.axis]; ++i) {
      elements_.push_back(formula::add_node(rows, {x}, one));
      keys_.push_back(key_of(elements_.back(), sort.descending));
    }
    sorted_ = keys_;
    merge_exchange(sorted_);
    is_own_key_ = keys_[0].id == elements_[0].id;
  }

  [[nodiscard]] Value value_at(std::int64_t position) const {
    return is_own_key_ ? sorted_[position] : chosen(position, elements_);
  }

  [[nodiscard]] Value index_at(std::int64_t position) const {
    std::vector<Value> indices;
    while (indices.size() < keys_.size())
      indices.push_back(integer(keys_[0], DType::i32, std::ssize(indices)));
    return broadcast(cast(chosen(position, indices), DType::i64), shape_of(keys_[0]));
  }

 private:
  /// The candidate of the element that a stable sort puts at the position.
  [[nodiscard]] Value chosen(std::int64_t position, const std::vector<Value>& candidates) const {
    const Value key = sorted_[position];
    const DType counter = integer_type(true, size_of(key.dtype()));
    // The ties that are still to be passed over. It falls below 0 just after the wanted element.
    Value left = integer(key, counter, position);
    for (std::int64_t i = 0; i < position; ++i) left = left - cast(sorted_[i] < key, counter);
    Value found = candidates[0];
    for (std::size_t i = 1; i < keys_.size(); ++i) {
      left = left - cast(equal(keys_[i - 1], key), counter);
      found = select(left < 0, found, candidates[i]);
    }
    return found;
  }

  std::vector<Value> elements_, keys_, sorted_;
  bool is_own_key_ = false;
};

}  // namespace

Graph expand_sorting_networks(const Graph& graph) {
  if (std::ranges::none_of(graph.nodes, &Node::is<op::Sort>)) return graph;
  const std::vector<bool> is_short = find_short_sorts(graph);
  NodeId next = 0;
  return rewrite(graph, [&](Graph& out, Node& node) -> std::optional<NodeId> {
    const Node& old = graph[next++];
    const auto* slice = old.as<op::Slice>();
    if (slice == nullptr || sort_behind(graph, old.operands[0]) == nullptr ||
        !is_short[graph[old.operands[0]].operands[0]] || old.type.count() == 0) {
      return std::nullopt;
    }
    const Node sorting = *sort_behind(out, node.operands[0]);
    const op::Sort& sort = *sorting.as<op::Sort>();
    const bool wants_values = out[node.operands[0]].as<op::Result>()->index == 0;
    const Network network({&out, sorting.operands[0]}, sort, *slice, node.type.shape);
    std::vector<Value> pieces;
    for (std::int64_t i = 0; i < node.type.shape[sort.axis]; ++i) {
      const std::int64_t position = slice->starts[sort.axis] + (i * slice->steps[sort.axis]);
      pieces.push_back(wants_values ? network.value_at(position) : network.index_at(position));
    }
    return pieces.size() == 1 ? pieces[0].id : add_node(op::Concatenate{sort.axis}, pieces).id;
  });
}

}  // namespace kiln::detail::passes
