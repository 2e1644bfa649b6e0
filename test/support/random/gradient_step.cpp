#include <algorithm>

#include "kiln/error.hpp"
#include "passes/gradient/gradient.hpp"
#include "support/random/generator.hpp"

namespace kiln::test {

using namespace ir;

NodeId Generator::differentiate(NodeId loss) {
  if (budget_ > 600) return loss;  // a gradient is several times the work of its graph
  std::vector<bool> below_loss(graph_.size());
  below_loss[loss] = true;
  std::vector<NodeId> candidates;
  for (NodeId id = loss + 1; id-- > 0;) {
    if (!below_loss[id]) continue;
    for (const NodeId operand : graph_[id].operands) below_loss[operand] = true;
    const bool inexact = is_float(dtype(id)) || is_complex(dtype(id));
    if (inexact && graph_[id].is<op::Input>()) candidates.push_back(id);
  }
  if (candidates.empty()) return loss;
  Graph forward = graph_;
  forward.outputs = {loss};
  try {
    graph_ = detail::passes::differentiate(forward, std::vector{pick(candidates)}, percent(80));
  } catch (const ValueError& error) {
    if (!std::string_view(error.what()).starts_with("grad: ")) throw;
    return loss;  // there is a region on the way
  }
  for (const Node& node : graph_.nodes) {
    if (const auto* scalar = node.as<op::Scalar>())
      scalars_ = std::max(scalars_, scalar->index + 1);
  }
  return std::exchange(graph_.outputs, {})[0];
}

NodeId steps::gradient(Generator& g, NodeId x) {
  if (!is_float(g.dtype(x))) return x;
  return g.differentiate(g.map(ScalarOp::mul, {x, g.partner(g.dtype(x), g.shape(x))}));
}

}  // namespace kiln::test
