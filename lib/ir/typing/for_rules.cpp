// The rules for loops over whole tensors. The verifier checks the nodes of their subgraphs.

#include "ir/typing/rules.hpp"

namespace kiln::detail::ir::typing {
namespace {

/// Input 0 is the counter, and input i from then on is operand i + 1.
void check_subgraph(std::string_view name, const Graph& graph, const Use& use,
                    const std::vector<Type>& outputs) {
  for (const Node& node : graph.nodes) {
    require(!node.is<op::Scalar>() && !node.is<op::Series>(),
            "its {} has a scalar, which it must take as an input", name);
    const auto* input = node.as<op::Input>();
    if (input == nullptr) continue;
    require(input->index < use.size() - 1, "its {} has an input {}, but gets only {} inputs", name,
            input->index, use.size() - 1);
    const Type& given = use[input->index + 1];
    require(node.type == given, "input {} of its {} is {}, but gets {}", input->index, name,
            node.type, given);
  }
  require(graph.outputs.size() == outputs.size(), "its {} has {} outputs, but must have {}", name,
          graph.outputs.size(), outputs.size());
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    require(graph.outputs[i] < graph.size(), "its {} has no node {}", name, graph.outputs[i]);
    const Type& type = graph[graph.outputs[i]].type;
    require(type == outputs[i], "output {} of its {} is {}, but must be {}", i, name, type,
            outputs[i]);
  }
}

}  // namespace

Type rule(const Use& use, const op::For& loop) {
  require(!loop.results.empty() && loop.body.graph != nullptr, "has no state");
  use.takes_at_least(2 + loop.results.size());
  use.is_single(0, DType::i64);
  use.is_single(1, DType::i64);
  for (std::size_t i = 0; i < loop.results.size(); ++i) {
    require(use[2 + i] == loop.results[i], "state {} starts as {}, but becomes {}", i, use[2 + i],
            loop.results[i]);
  }
  check_subgraph("body", *loop.body.graph, use, loop.results);
  if (loop.until.graph) check_subgraph("condition", *loop.until.graph, use, {{DType::boolean, {}}});
  return loop.results.front();
}

Type rule(const Use& use, const op::Series& /*series*/) {
  use.takes(0);
  const Type& type = use.declared();
  require(type.shape.empty(), "is one value at each turn, not {}", type);
  return type;
}

}  // namespace kiln::detail::ir::typing
