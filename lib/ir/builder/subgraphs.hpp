#pragma once

#include <functional>
#include <map>
#include <span>
#include <vector>

#include "ir/builder/value.hpp"
#include "ir/liveness.hpp"

// Graphs as functions: how a pass calls one, cuts one out of another, and makes a loop of one.

namespace kiln::detail::ir::formula {

using Values = std::vector<Value>;

inline Type type_of(Value x) { return (*x.graph)[x.id].type; }

std::vector<NodeId> ids_of(std::span<const Value> values);

/// The lists, one after another.
Values joined(std::initializer_list<std::span<const Value>> lists);

/// The operands of a node of the graph, from number `first` on.
Values operands_of(Graph& graph, const Node& node, std::size_t first = 0);

/// All the results of a tuple.
Values results_of(Value tuple);

/// Copies the nodes of `from` that the `wanted` ones need, and gives the copies of those. A node
/// that is `bound` is not copied: that value stands for it. A `Scalar` becomes a constant.
Values copy_nodes(Graph& into, const Graph& from, const std::map<NodeId, Value>& bound,
                  std::span<const NodeId> wanted);

/// Copies the function into a graph, with these values for its inputs, and gives its outputs.
Values inlined(Graph& into, const Graph& function, std::span<const Value> inputs);

/// Adds an input of each type, or like each value, numbered after those that the graph has.
Values add_inputs(Graph& graph, std::span<const Type> types);
Values add_inputs(Graph& graph, std::span<const Value> like);

/// Adds nodes to the graph of some inputs, and gives its outputs.
using Body = std::function<Values(Graph& graph, const Values& inputs)>;

/// The function that `body` makes of inputs with the types of these values, without dead nodes.
std::shared_ptr<const Graph> make_function(std::span<const Value> like, const Body& body);

/// What a `For` runs over.
struct Bounds {
  Value first, last;
  std::int64_t turns = -1;
};

/// Adds a `For`, and gives its final states. `body` and `until` take (i, states..., captures...).
Values add_loop(const Bounds& bounds, const Values& states, const Values& captures,
                const Body& body, const Body& until = nullptr);

/// Adds a `Checkpoint`, and gives its results.
Values add_checkpoint(const Values& operands, const Body& body);

/// For each input of a function, whether `passes` lets a marked input reach it in any turn of a
/// loop, whose output k is input `first_state + k` of the next turn. It starts from `marked`.
std::vector<bool> carried_marks(const Graph& body, std::size_t first_state,
                                std::vector<bool> marked, bool (*passes)(const Node&));

/// For each node, whether a marked input reaches it through nodes for which `passes` holds.
std::vector<bool> reached_nodes(const Graph& graph, const std::vector<bool>& marked,
                                bool (*passes)(const Node&));

/// Element number `index`, a rank-0 integer that is in range, of the first axis of `stack`.
Value row_at(Value stack, Value index);
/// `stack` with `row` in that place.
Value with_row(Value stack, Value index, Value row);
/// Zeros to hold `count` rows of the type of `row`, in the graph of `peer`.
Value empty_stack(Value peer, std::int64_t count, const Type& row);

/// The shape with one more axis in front. Throws `ShapeError` if it can have no more.
Shape with_leading(std::int64_t extent, const Shape& shape);

}  // namespace kiln::detail::ir::formula
