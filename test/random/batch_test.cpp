// The batching pass on random graphs, against the interpreter on one member at a time.

#include "passes/batch/batch.hpp"

#include <gtest/gtest.h>

#include "ir/builder/subgraphs.hpp"
#include "ir/interpret/interpret.hpp"
#include "ir/text/print.hpp"
#include "kiln/error.hpp"
#include "support/random/check.hpp"
#include "support/random/expected.hpp"
#include "support/random/generate.hpp"

namespace kiln::test {
namespace {

using namespace detail;
using namespace detail::ir;

constexpr std::int64_t members = 3;

HostTensor member_of(const HostTensor& stack, const Type& type, std::int64_t i) {
  HostTensor member(type);
  std::copy_n(stack.bytes.begin() + (i * type.bytes()), type.bytes(), member.bytes.begin());
  return member;
}

TEST(RandomGraphs, GiveEachMemberOfABatchItsOwnValues) {
  const Features features = parse_features("-large");
  int compared = 0;
  for (std::uint64_t seed = 1; seed <= 600; ++seed) {
    const Graph graph = random_graph(seed, features, {.elements = 200, .steps = 8});
    Graph with_stacks = graph;
    Tensors inputs = input_data(graph);
    const std::size_t shared = inputs.size();
    std::vector<NodeId> arguments;
    std::vector<NodeId> stacks;
    Dice dice(seed);
    for (NodeId id = 0; id < graph.size(); ++id) {
      const auto* input = graph[id].as<op::Input>();
      if (input == nullptr || (!arguments.empty() && dice.percent(40))) continue;
      // The middle member has the graph's own data, for which its results are known.
      const HostTensor own = inputs[input->index];
      HostTensor stack = input_data(
          input->index + 50, {own.type.dtype, formula::with_leading(members, own.type.shape)});
      std::ranges::copy(own.bytes, stack.bytes.begin() + own.type.bytes());
      arguments.push_back(id);
      stacks.push_back(with_stacks.add(
          op::Input{static_cast<std::uint32_t>(shared + stacks.size())}, stack.type));
      inputs.push_back(std::move(stack));
    }
    if (arguments.empty()) continue;
    const Graph batched = passes::batch(with_stacks, arguments, stacks);
    Tensors results;
    try {
      results = interpret(batched, inputs);
    } catch (const IndexError&) {
      continue;  // in the data of another member
    }
    Expectations expected(graph);
    for (std::size_t k = 0; k < results.size(); ++k) {
      const NodeId output = graph.outputs[k];
      ASSERT_EQ(mismatch(expected.of(output), member_of(results[k], graph[output].type, 1)), "")
          << "seed " << seed << ", output " << k << '\n'
          << print(graph);
    }
    ++compared;
  }
  EXPECT_GT(compared, 500);
}

}  // namespace
}  // namespace kiln::test
