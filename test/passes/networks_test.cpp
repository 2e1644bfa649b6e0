// Sorting networks must give every bit that the stable sort gives.

#include "passes/simplify/networks.hpp"

#include <gtest/gtest.h>

#include <cmath>

#include "ir/builder/value.hpp"
#include "ir/interpret/interpret.hpp"
#include "passes/compile.hpp"
#include "support/random/dice.hpp"
#include "support/run_program.hpp"

namespace kiln::test {
namespace {

using namespace detail;
using namespace detail::ir;
using namespace formula;

/// Few values, so that there are ties. Floats have both zeros, both infinities and several NaNs.
HostTensor with_ties(const Type& type, Dice& dice) {
  HostTensor x(type);
  for (std::int64_t i = 0; i < type.count(); ++i) {
    if (!is_float(type.dtype)) {
      x.set(i,
            {Literal::integer(type.dtype, dice.between(type.dtype == DType::boolean ? 0 : -3, 1))});
      continue;
    }
    Literal value = Literal::floating(type.dtype, dice.pick({0.0, 0.0, 1.0, 2.5, HUGE_VAL}));
    if (dice.percent(25)) value.bits = Literal::highest(type.dtype).bits + dice.between(1, 3);
    if (dice.percent(50)) value.bits |= Literal::floating(type.dtype, -0.0).bits;
    x.set(i, {value});
  }
  return x;
}

/// Values and positions at `count` places from `first` on.
Graph part_of_sort(const Type& type, const op::Sort& sort, std::int64_t first, std::int64_t count) {
  Graph graph;
  const Value sorted = add_node(sort, {formula::add_node(graph, op::Input{}, {}, type)});
  for (const std::uint32_t result : {0, 1})
    graph.outputs.push_back(
        sliced(add_node(op::Result{result}, {sorted}), sort.axis, first, count).id);
  return graph;
}

int steps_of_checked(const Graph& graph, const Target& target, Dice& dice) {
  const HostTensor x = with_ties(graph[0].type, dice);
  const Program program = passes::compile(graph, target);
  EXPECT_TRUE(run_program(graph, program, target, {&x, 1}) == interpret(graph, {&x, 1}))
      << to_string(graph[0].type);
  return std::ssize(program.steps);
}

bool is_network(const Graph& graph) {
  const Graph marked = passes::choose_sorting_networks(graph);
  return std::ranges::find_if(marked.nodes, &Node::is<op::Sort>)->as<op::Sort>()->as_network;
}

TEST(SortingNetworks, AreStableAtEveryLength) {
  Dice dice(1);
  for (std::int64_t n = 3; n <= 32; ++n) {
    for (const bool descending : {false, true}) {
      using enum DType;
      const std::int64_t axis = dice.below(2);
      const Type type{dice.pick({f32, f32, f64, f16, bf16, i8, u32, i64, boolean}),
                      formula::with_extent({16 * n, 16 * n}, axis, n)};
      const Graph graph =
          part_of_sort(type, {axis, descending}, dice.below(n - 1), dice.between(1, 2));
      ASSERT_TRUE(is_network(graph));
      steps_of_checked(graph, descending ? cpu_target(32) : cuda_target(), dice);
    }
  }
}

TEST(SortingNetworks, FuseOnBothSides) {
  Dice dice(2);
  for (const std::int64_t axis : {0, 1}) {
    Graph graph;
    const Type type{DType::f32, formula::with_extent({4000, 4000}, axis, 9)};
    const Value x = formula::add_node(graph, op::Input{}, {}, type);
    const Value sorted = add_node(op::Result{0}, {add_node(op::Sort{axis}, {-x})});
    graph.outputs = {(-sorted).id};
    for (const Target& target : {cpu_target(32), cuda_target(), opencl_target()})
      EXPECT_EQ(steps_of_checked(graph, target, dice), 1);
  }
}

TEST(SortingNetworks, ArePrunedToThePositionsThatAreRead) {
  const auto comparisons = [](std::int64_t first, std::int64_t count) {
    Graph graph = part_of_sort({DType::i32, {16, 4000}}, {0}, first, count);
    graph.outputs.pop_back();
    const Program program = passes::compile(graph, cuda_target());
    return std::ranges::count_if(std::get<Launch>(program.steps[0].action).kernel->code,
                                 [](const kernel::Instruction& it) {
                                   return it.op == ScalarOp::min || it.op == ScalarOp::max;
                                 });
  };
  EXPECT_LT(4 * comparisons(0, 1), comparisons(0, 16));
}

TEST(SortingNetworks, LeaveLongSortsAndFewRows) {
  EXPECT_FALSE(is_network(part_of_sort({DType::f32, {999, 33}}, {1}, 4, 1)));
  EXPECT_FALSE(is_network(part_of_sort({DType::f32, {20, 9}}, {1}, 4, 1)));
}

}  // namespace
}  // namespace kiln::test
