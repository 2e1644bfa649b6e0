#include "ir/builder/subgraphs.hpp"

#include <algorithm>
#include "ir/typing/infer.hpp"

namespace kiln::detail::ir::formula {
namespace {

std::vector<Type> output_types(const Graph& graph) {
  std::vector<Type> types;
  types.reserve(graph.outputs.size());
  for (const NodeId id : graph.outputs) types.push_back(graph[id].type);
  return types;
}

op::Window first_axis_window(Value stack) {
  const std::size_t rank = shape_of(stack).size();
  return {Integers(rank, 0), Integers(rank, 1), {0}, false};
}

}  // namespace

std::vector<NodeId> ids_of(std::span<const Value> values) {
  std::vector<NodeId> ids(values.size());
  std::ranges::transform(values, ids.begin(), &Value::id);
  return ids;
}

Values joined(std::initializer_list<std::span<const Value>> lists) {
  Values all;
  for (const std::span<const Value> list : lists) all.insert(all.end(), list.begin(), list.end());
  return all;
}

Values operands_of(Graph& graph, const Node& node, std::size_t first) {
  Values operands;
  for (const NodeId id : std::span(node.operands).subspan(first)) operands.push_back({&graph, id});
  return operands;
}

Values results_of(Value tuple) {
  Graph& graph = *tuple.graph;
  Values results;
  for (std::uint32_t i = 0; i < result_count(graph[tuple.id]); ++i) {
    const Type type = result_type(graph, graph[tuple.id], i);
    results.push_back({&graph, graph.add(op::Result{i}, type, {tuple.id})});
  }
  return results;
}

Values copy_nodes(Graph& into, const Graph& from, const std::map<NodeId, Value>& bound,
                  std::span<const NodeId> wanted) {
  std::vector<bool> needed(from.size());
  for (const NodeId id : wanted) needed[id] = true;
  for (NodeId id = from.size(); id-- > 0;) {
    if (!needed[id] || bound.contains(id)) continue;
    for (const NodeId operand : from[id].operands) needed[operand] = true;
  }
  std::vector<NodeId> moved(from.size());
  for (const auto& [id, value] : bound) moved[id] = value.id;
  for (NodeId id = 0; id < from.size(); ++id) {
    if (!needed[id] || bound.contains(id)) continue;
    Node node = from[id];
    for (NodeId& operand : node.operands) operand = moved[operand];
    if (const auto* scalar = node.as<op::Scalar>()) node.operation = op::Constant{scalar->value};
    moved[id] = into.add(std::move(node.operation), node.type, std::move(node.operands));
  }
  Values copies;
  for (const NodeId id : wanted) copies.push_back({&into, moved[id]});
  return copies;
}

Values inlined(Graph& into, const Graph& function, std::span<const Value> inputs) {
  std::map<NodeId, Value> bound;
  for (NodeId id = 0; id < function.size(); ++id) {
    if (const auto* input = function[id].as<op::Input>()) bound[id] = inputs[input->index];
  }
  return copy_nodes(into, function, bound, function.outputs);
}

Values add_inputs(Graph& graph, std::span<const Type> types) {
  std::uint32_t index = 0;
  for (const Node& node : graph.nodes) {
    if (const auto* input = node.as<op::Input>()) index = std::max(index, input->index + 1);
  }
  Values inputs;
  for (const Type& type : types) inputs.push_back({&graph, graph.add(op::Input{index++}, type)});
  return inputs;
}

Values add_inputs(Graph& graph, std::span<const Value> like) {
  std::vector<Type> types;
  for (const Value value : like) types.push_back(type_of(value));
  return add_inputs(graph, types);
}

std::shared_ptr<const Graph> make_function(std::span<const Value> like, const Body& body) {
  Graph draft;
  draft.outputs = ids_of(body(draft, add_inputs(draft, like)));
  auto function = std::make_shared<Graph>();
  function->outputs = ids_of(inlined(*function, draft, add_inputs(*function, like)));
  return function;
}

Values add_loop(const Bounds& bounds, const Values& states, const Values& captures,
                const Body& body, const Body& until) {
  const Values inputs = joined({{&bounds.first, 1}, states, captures});
  op::For loop{.body = {make_function(inputs, body)}, .turns = bounds.turns};
  if (until) loop.until = {make_function(inputs, until)};
  loop.results = output_types(*loop.body.graph);
  return results_of(
      add_node(std::move(loop), joined({{&bounds.first, 1}, {&bounds.last, 1}, states, captures})));
}

Values add_checkpoint(const Values& operands, const Body& body) {
  op::Checkpoint checkpoint{.body = {make_function(operands, body)}};
  checkpoint.results = output_types(*checkpoint.body.graph);
  if (checkpoint.results.empty()) return {};
  return results_of(add_node(std::move(checkpoint), operands));
}

std::vector<bool> reached_nodes(const Graph& graph, const std::vector<bool>& marked,
                                bool (*passes)(const Node&)) {
  std::vector<bool> reached(graph.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    const auto* input = node.as<op::Input>();
    const auto is_reached = [&](NodeId operand) -> bool { return reached[operand]; };
    reached[id] =
        passes(node) &&
        (input != nullptr ? marked[input->index] : std::ranges::any_of(node.operands, is_reached));
  }
  return reached;
}

std::vector<bool> carried_marks(const Graph& body, std::size_t first_state,
                                std::vector<bool> marked, bool (*passes)(const Node&)) {
  for (bool grew = true; std::exchange(grew, false);) {
    const std::vector<bool> reached = reached_nodes(body, marked, passes);
    for (std::size_t k = 0; k < body.outputs.size(); ++k) {
      if (reached[body.outputs[k]] && !marked[first_state + k])
        marked[first_state + k] = grew = true;
    }
  }
  return marked;
}

Value row_at(Value stack, Value index) {
  const Shape shape = shape_of(stack);
  const Value row = add_node(op::DynamicSlice{first_axis_window(stack)}, {stack, index},
                             Type{stack.dtype(), with_extent(shape, 0, 1)});
  return reshaped(row, std::span(shape.begin() + 1, shape.end()));
}

Value with_row(Value stack, Value index, Value row) {
  return add_node(op::DynamicUpdate{first_axis_window(stack)},
                  {stack, reshaped(row, with_extent(shape_of(stack), 0, 1)), index});
}

Value empty_stack(Value peer, std::int64_t count, const Type& row) {
  return broadcast(Builder<Value>::constant(peer, 0, row.dtype), with_leading(count, row.shape));
}

Shape with_leading(std::int64_t extent, const Shape& shape) {
  Shape longer = extent;
  for (const std::int64_t each : shape) longer.push_back(each);
  return longer;
}

}  // namespace kiln::detail::ir::formula
