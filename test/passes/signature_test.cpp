#include "passes/fuse/signature.hpp"

#include <gtest/gtest.h>

#include "passes/compile.hpp"

namespace kiln::detail::passes {
namespace {

using ir::NodeId;

/// Adds `x * s` for a new input x and the scalar with that number.
NodeId add_scaling(ir::Graph& graph, ir::op::Input input, std::uint32_t scalar,
                   std::int64_t size = 101, ScalarOp op = ScalarOp::mul) {
  const ir::Type type{DType::f32, {size}};
  const NodeId x = graph.add(input, type);
  const NodeId s = graph.add(ir::op::Scalar{scalar}, {DType::f32, {}});
  return graph.add(ir::op::Map{op}, type, {x, s});
}

Signature signature_of(const ir::Graph& graph, NodeId id) {
  const std::vector<bool> stored(graph.size());
  return {graph, {{id}, {id}, &stored}};
}

TEST(Signatures, IgnoreOnlyTheNumbersOfNodesAndScalars) {
  ir::Graph graph;
  const Signature first = signature_of(graph, add_scaling(graph, {0}, 0));
  const Signature second = signature_of(graph, add_scaling(graph, {1}, 7));
  EXPECT_EQ(first.words, second.words);
  EXPECT_EQ(second.node_for(first, 0), 3);
  EXPECT_EQ(second.scalar_for(first, 0), 7);

  for (const NodeId other :
       {add_scaling(graph, {.index = 2, .aligned = false}, 0), add_scaling(graph, {3}, 0, 102),
        add_scaling(graph, {4}, 0, 101, ScalarOp::add)}) {
    EXPECT_NE(signature_of(graph, other).words, first.words) << other;
  }
  graph.extents = {{.bound = 61, .index = 8}};
  EXPECT_EQ(signature_of(graph, 2).words, first.words);
  graph.extents = {{.bound = 101, .index = 8}};
  EXPECT_NE(signature_of(graph, 2).words, first.words);
}

TEST(Signatures, LetAnotherGraphReuseAKernelOnTheSameTarget) {
  const auto launch_for = [](std::uint32_t scalar, const ir::Target& target) {
    ir::Graph graph;
    graph.outputs = {add_scaling(graph, {0}, scalar)};
    return std::get<ir::Launch>(compile(graph, target, {}).steps.at(0).action);
  };
  const ir::Launch first = launch_for(0, ir::cuda_target());
  const ir::Launch second = launch_for(3, ir::cuda_target());
  EXPECT_EQ(first.kernel, second.kernel);
  std::vector<std::uint32_t> scalars;
  for (const auto& parameter : second.parameters) {
    if (const auto* scalar = std::get_if<ir::ScalarArgument>(&parameter))
      scalars.push_back(scalar->index);
  }
  EXPECT_EQ(scalars, std::vector<std::uint32_t>{3});
  EXPECT_NE(*launch_for(0, ir::cpu_target(32)).kernel, *first.kernel);
}

}  // namespace
}  // namespace kiln::detail::passes
