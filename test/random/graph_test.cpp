// Random graphs through the text form and the graph passes, and checks of the test itself.

#include <gmock/gmock.h>

#include <algorithm>
#include <set>

#include "ir/interpret/interpret.hpp"
#include "ir/support.hpp"
#include "ir/text/parse.hpp"
#include "ir/text/print.hpp"
#include "ir/text/syntax.hpp"
#include "passes/optimize.hpp"
#include "support/random/check.hpp"
#include "support/random/expected.hpp"
#include "support/random/generator.hpp"
#include "support/random/handles.hpp"
#include "support/random/shrink.hpp"

namespace kiln::test {
namespace {

using namespace detail;
using namespace detail::ir;

TEST(RandomGraphs, PrintAndParseToTheSameText) {
  const std::string faults =
      check_random_graphs(200, [](const Graph& graph, const Tensors& inputs) {
        const Graph read = parse(print(graph));
        if (print(read) != print(graph)) fail("was read as\n{}", print(read));
        return interpret(read, inputs);
      });
  EXPECT_TRUE(faults.empty()) << faults;
}

TEST(RandomGraphs, KeepTheirValuesWhenOptimised) {
  for (const bool fuse : {true, false}) {
    const std::string faults =
        check_random_graphs(200, [&](const Graph& graph, const Tensors& inputs) {
          return interpret(passes::optimize(graph, fuse), inputs);
        });
    EXPECT_TRUE(faults.empty()) << faults;
  }
}

TEST(RandomGraphs, HoldEveryOperationAndAreMostlyComparedBitForBit) {
  std::set<std::string_view> unseen;
  for (const std::string_view name : text::operation_names()) unseen.insert(name);
  int outputs = 0;
  int exact = 0;
  for (std::uint64_t seed = 1; seed <= 1500; ++seed) {
    const Graph graph = random_graph(seed, parse_features("-large"));
    for (const Node& node : graph.nodes) unseen.erase(name_of(node.operation));
    if (seed > 100) continue;
    Expectations expected(graph);
    for (const NodeId id : graph.outputs) {
      ++outputs;
      exact +=
          std::ranges::all_of(expected.of(id).slack, [](double s) { return s <= either_zero; });
    }
  }
  // The tables are made for the transforms, when those are compiled.
  EXPECT_THAT(unseen, testing::ElementsAre("external", "parameter", "twiddles.chirp",
                                           "twiddles.filter", "twiddles.powers"));
  EXPECT_GT(exact, outputs * 2 / 3);
}

TEST(RandomGraphs, StaySmallAfterAnEmptyAxis) {
  const Features features = parse_features("empty,broadcast,concatenate,scatter,reduce");
  for (std::uint64_t seed = 1; seed <= 2000; ++seed) {
    for (const Node& node : random_graph(seed, features, {.elements = 60, .steps = 5}).nodes) {
      ASSERT_LE(volume(node.type.shape), 32 * 60) << "seed " << seed;
    }
  }
}

TEST(RandomGraphs, ShrinkToThePlantedFault) {
  const Engine rolls_too_far = [](Graph graph, const Tensors& inputs) {
    for (Node& node : graph.nodes) {
      if (auto* roll = std::get_if<op::Roll>(&node.operation)) ++roll->shift;
    }
    return interpret(graph, inputs);
  };
  const Graph graph = parse(R"(kir 1
    %x: f32[5, 7] = input(0)
    %1 = exp(%x)
    %2 = roll(%1, axis=1, shift=2)
    %3 = mul(%2, %x)
    %4 = reduce.sum(%3, axes=[1])
    output %1, %4)");
  const Graph small =
      shrink(graph, [&](const Graph& g) { return !fault_of(g, rolls_too_far).empty(); });
  ASSERT_EQ(small.size(), 2);
  EXPECT_TRUE(small[1].is<op::Roll>());
}

TEST(RandomGraphs, DoNotPassWhenTheOracleThrows) {
  const Graph graph = parse("kir 1\n %x: f32[9] = input(0)\n %y = gather(%x, 9:i32)\n output %y");
  const Engine never_called = [](const Graph&, const Tensors& inputs) { return inputs; };
  EXPECT_THAT(fault_of(graph, never_called), testing::StartsWith("has no expected result"));
  EXPECT_THAT(fault_through_handles(graph, 0), testing::StartsWith("has no expected result"));
}

TEST(RandomGraphs, KeepTheStepsThatAreDemanded) {
  for (std::uint64_t seed = 1; seed <= 100; ++seed) {
    const Graph graph = random_graph(seed, parse_features("transpose,roll"),
                                     {.elements = 60, .steps = 10, .least_steps = 10});
    const auto is_step = [](const Node& node) { return !node.operands.empty(); };
    EXPECT_GE(std::ranges::count_if(graph.nodes, is_step), 10) << "seed " << seed;
  }
}

TEST(RandomGraphs, HoldLongChainsOfLargeViewsOnDemand) {
  for (std::uint64_t seed = 1; seed <= 5; ++seed) {
    const Graph graph = random_graph(seed, parse_features("reshape"),
                                     {.elements = 4000, .steps = 2, .view_chains = 100});
    const auto is_large_view = [](const Node& node) {
      return is_view(node.operation) && node.type.count() >= 500;
    };
    EXPECT_GE(std::ranges::count_if(graph.nodes, is_large_view), 8) << "seed " << seed;
  }
}

TEST(RandomGraphs, AllowNotOneBitOfErrorInArithmetic) {
  const Graph graph = parse("kir 1\n %x: f32[9] = input(0)\n %y = mul(%x, 0.1)\n output %y");
  Expectations expected(graph);
  HostTensor actual = expected.of(2).value;
  EXPECT_EQ(mismatch(expected.of(2), actual), "");
  actual.bytes[4] ^= std::byte{1};
  EXPECT_THAT(mismatch(expected.of(2), actual), testing::HasSubstr("at position 1"));
}

}  // namespace
}  // namespace kiln::test
