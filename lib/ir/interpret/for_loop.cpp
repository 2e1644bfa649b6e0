// Loops over whole tensors. Each turn interprets the body, with its real extents written in.

#include <utility>
#include "ir/interpret/interpret.hpp"
#include "ir/interpret/primitives.hpp"

namespace kiln::detail::ir::interpreter {
namespace {

std::int64_t integer_in(const HostTensor& x) { return x.at(0).real.as_integer(); }

Results call(const Graph& function, const Results& inputs) {
  if (function.extents.empty()) return interpret(function, inputs);
  Graph exact = function;
  for (Node& node : exact.nodes) {
    for (const std::int64_t bound : std::exchange(node.type.shape, {})) {
      const DynamicExtent* extent = function.dynamic(bound);
      node.type.shape.push_back(extent != nullptr ? integer_in(inputs[extent->index]) : bound);
    }
  }
  return interpret(exact, inputs);
}

/// A capture that has more axes than the body's input for it is a `Series`.
std::vector<std::uint32_t> series_of(const Graph& body, const Results& inputs) {
  std::vector<std::uint32_t> found;
  for (const Node& node : body.nodes) {
    const auto* input = node.as<op::Input>();
    if (input != nullptr && inputs[input->index].type != node.type) found.push_back(input->index);
  }
  return found;
}

}  // namespace

Results run(const op::For& loop, const Type& /*type*/, Operands operands) {
  Results inputs{*operands[0]};
  for (const HostTensor* operand : operands.subspan(2)) inputs.push_back(*operand);
  const std::vector<std::uint32_t> series = series_of(*loop.body.graph, inputs);
  const std::int64_t first = integer_in(*operands[0]);
  for (std::int64_t i = first; i < integer_in(*operands[1]); ++i) {
    inputs[0].set(0, {Literal::integer(DType::i64, i)});
    for (const std::uint32_t index : series) {
      const HostTensor& all = *operands[index + 1];
      inputs[index] = HostTensor({all.type.dtype, {}});
      inputs[index].set(0, all.at(i - first));
    }
    if (loop.until.graph && call(*loop.until.graph, inputs)[0].at(0).real.bits != 0) break;
    std::ranges::move(call(*loop.body.graph, inputs), inputs.begin() + 1);
  }
  return {inputs.begin() + 1, inputs.begin() + 1 + std::ssize(loop.results)};
}

}  // namespace kiln::detail::ir::interpreter
