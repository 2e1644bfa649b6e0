// Forward mode through operations that hold a function. Each becomes the same operation on dual
// numbers: every value that moves has its tangent beside it, and the function is replaced by its
// own forward derivative. That of an associative combiner is associative too, so a reduction or a
// scan stays parallel.

#include <algorithm>

#include "ir/builder/subgraphs.hpp"
#include "kiln/detail/promotion.hpp"
#include "passes/gradient/rules.hpp"

namespace kiln::detail::passes::gradient {
namespace {

/// The positions in a list of the values that have tangents.
class Moving {
 public:
  Moving(const std::vector<bool>& marks, std::size_t first, std::size_t end) : size_(end - first) {
    for (std::size_t i = first; i < end; ++i) {
      if (marks[i]) positions_.push_back(i - first);
    }
  }

  /// The length of the list with its tangents.
  [[nodiscard]] std::size_t dual_size() const { return size_ + positions_.size(); }

  /// The list that starts at `first`, and then its tangents, with zeros for those that are missing.
  [[nodiscard]] Values dual(const Values& values, Given tangents, std::size_t first = 0) const {
    Values all = joined({std::span(values).subspan(first, size_)});
    for (const std::size_t i : positions_) {
      all.push_back(tangents[first + i] ? *tangents[first + i] : zeros_like(all[i]));
    }
    return all;
  }

  /// The inverse, which appends to `values` and `tangents`, and moves `next` on.
  void split(Values::const_iterator& next, Values& values, Tangents& tangents) const {
    const std::size_t first = values.size();
    while (values.size() < first + size_) values.push_back(*next++);
    tangents.resize(values.size());
    for (const std::size_t i : positions_) tangents[first + i] = *next++;
  }

  [[nodiscard]] Tangents tangents_in(const Values& dual) const {
    Values values;
    Tangents tangents;
    auto next = dual.begin();
    split(next, values, tangents);
    return tangents;
  }

 private:
  std::size_t size_;
  std::vector<std::size_t> positions_;
};

std::vector<bool> marks_of(Given tangents) {
  std::vector<bool> marks;
  for (const std::optional<Value>& tangent : tangents) marks.push_back(tangent.has_value());
  return marks;
}

/// The function on dual numbers, whose inputs are these lists. With no `outputs` it gives its own
/// outputs alone, as a condition does.
Body dual_function(const ir::Graph& function, std::vector<Moving> lists, const Moving* outputs,
                   bool contract) {
  return [=, &function](ir::Graph& graph, const Values& inputs) {
    Values values;
    Tangents tangents;
    auto next = inputs.begin();
    for (const Moving& list : lists) list.split(next, values, tangents);
    Values results = inlined(graph, function, values);
    if (outputs == nullptr) return results;
    std::vector<Direction> directions;
    for (std::size_t i = 0; i < values.size(); ++i) {
      if (tangents[i]) directions.push_back({values[i].id, tangents[i]->id});
    }
    return outputs->dual(results, push_forward(graph, directions, results, contract));
  };
}

ir::Region dual_region(const Values& like, const Body& body) {
  ir::Graph elements;
  Values inputs;
  for (const Value x : like)
    inputs.push_back({&elements, elements.add(op::Input{}, {x.dtype(), {}})});
  return make_function(inputs, body);
}

Tangents through_loop(const Values& x, Given dx, const op::For& loop, bool contract) {
  const std::size_t states_end = 1 + loop.results.size();
  const std::vector marks = carried_marks(*loop.body.graph, 1, marks_of(dx.subspan(1)), can_vary);
  const Moving states(marks, 1, states_end);
  const Moving captures(marks, states_end, marks.size());
  const std::vector lists{Moving(marks, 0, 1), states, captures};
  const Body until =
      loop.until.graph ? dual_function(*loop.until.graph, lists, nullptr, contract) : nullptr;
  return states.tangents_in(add_loop(
      {x[0], x[1], loop.turns}, states.dual(x, dx, 2), captures.dual(x, dx, 1 + states_end),
      dual_function(*loop.body.graph, lists, &states, contract), until));
}

Tangents through_while(const Values& x, Given dx, const ir::Node& node, bool contract) {
  const op::Loop& loop = *node.as<op::Loop>();
  const std::vector marks = carried_marks(*loop.body, 0, marks_of(dx), can_vary);
  const Moving states(marks, 0, loop.arity);
  const Moving captures(marks, loop.arity, marks.size());
  const Values operands = joined({states.dual(x, dx), captures.dual(x, dx, loop.arity)});
  const op::Loop dual{
      static_cast<std::uint32_t>(states.dual_size()),
      dual_region(operands, dual_function(*loop.condition, {states, captures}, nullptr, contract)),
      dual_region(operands, dual_function(*loop.body, {states, captures}, &states, contract))};
  return states.tangents_in(results_of(add_node(dual, operands, node.type)));
}

/// For a `Reduce` or a `Scan`. Any result may be on either side of the combiner, so every float has
/// a tangent.
template <class Combining>
Tangents through_combiner(const Values& x, Given dx, Combining operation, bool contract) {
  const std::size_t arity = operation.arity;
  const std::size_t lists = std::is_same_v<Combining, op::Reduce> ? 2 : 1;  // with the identities
  std::vector<bool> marks = marks_of(dx);
  for (std::size_t i = 0; i < arity; ++i) marks[i] = kind_of(x[i].dtype()) >= 2;
  const Moving states(marks, 0, arity);
  const Values values = states.dual(x, dx);
  const Moving captures(marks, lists * arity, marks.size());
  const Values captured = captures.dual(x, dx, lists * arity);
  const ir::Region combiner = operation.region;
  operation.arity = static_cast<std::uint32_t>(values.size());
  operation.region =
      dual_region(joined({values, values, captured}),
                  dual_function(*combiner, {states, states, captures}, &states, contract));
  const Values identities = lists == 2 ? states.dual(x, dx, arity) : Values();
  return states.tangents_in(
      results_of(add_node(operation, joined({values, identities, captured}))));
}

Tangents through_checkpoint(const Values& x, Given dx, const ir::Graph& body, bool contract) {
  const std::vector marks = marks_of(dx);
  const std::vector<bool> reached = reached_nodes(body, marks, can_vary);
  std::vector<bool> moves;
  for (const ir::NodeId id : body.outputs) moves.push_back(reached[id]);
  const Moving inputs(marks, 0, marks.size());
  const Moving outputs(moves, 0, moves.size());
  return outputs.tangents_in(
      add_checkpoint(inputs.dual(x, dx), dual_function(body, {inputs}, &outputs, contract)));
}

}  // namespace

Tangents through_function(Value tuple, Given tangents, bool contract) {
  const ir::Node node = (*tuple.graph)[tuple.id];
  const Values x = operands_of(*tuple.graph, node);
  if (const auto* loop = node.as<op::For>()) return through_loop(x, tangents, *loop, contract);
  if (const auto* reduce = node.as<op::Reduce>())
    return through_combiner(x, tangents, *reduce, contract);
  if (const auto* scan = node.as<op::Scan>()) return through_combiner(x, tangents, *scan, contract);
  if (node.is<op::Loop>()) return through_while(x, tangents, node, contract);
  return through_checkpoint(x, tangents, *node.as<op::Checkpoint>()->body.graph, contract);
}

}  // namespace kiln::detail::passes::gradient
