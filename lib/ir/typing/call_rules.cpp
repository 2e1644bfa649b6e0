// The rules for operations whose meaning lies outside the graph, and so state their own types.

#include "ir/typing/rules.hpp"

namespace kiln::detail::ir::typing {
namespace {

Type first_of(const std::vector<Type>& results) {
  require(!results.empty(), "needs the types of its results, as in `%t: (f32[4]) = ...`");
  for (const Type& type : results) check_size(type);
  return results.front();
}

}  // namespace

Type rule(const Use& /*use*/, const op::External& external) { return first_of(external.results); }

Type rule(const Use& use, const op::LibraryCall& call) {
  use.takes_at_least(2);
  return first_of(call.results);
}

Type rule(const Use& use, const op::LinalgCall& call) {
  use.takes_at_least(1);
  return first_of(call.results);
}

Type rule(const Use& use, const op::FourierCall& call) {
  use.takes(1);
  return first_of(call.results);
}

Type rule(const Use& use, const op::DynamicReshape& reshape) {
  use.takes(1);
  const Type type = first_of(reshape.results);
  use.holds(0, type.dtype);
  return type;
}

Type rule(const Use& use, const op::Composite& composite) {
  use.takes_at_least(2);
  for (const std::int64_t axis : composite.axes) check_axis(axis, use[0].shape);
  return use[1];
}

Type rule(const Use& use, const op::LinearCall& /*call*/) {
  use.takes(1);
  return use.declared();
}

Type rule(const Use& /*use*/, const op::ExternalGradient& gradient) {
  return first_of(gradient.results);
}

Type rule(const Use& use, const op::Checkpoint& checkpoint) {
  require(checkpoint.body.graph != nullptr, "has no body");
  const Graph& body = *checkpoint.body.graph;
  for (const Node& node : body.nodes) {
    const auto* input = node.as<op::Input>();
    require(input == nullptr || (input->index < use.size() && use[input->index] == node.type),
            "no operand matches its body's input {}", node.type);
  }
  std::vector<Type> outputs;
  for (const NodeId id : body.outputs) outputs.push_back(body[id].type);
  require(outputs == checkpoint.results, "its body does not give its results");
  return first_of(checkpoint.results);
}

}  // namespace kiln::detail::ir::typing
