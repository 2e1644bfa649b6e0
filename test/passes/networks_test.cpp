// Sorting networks must give every bit that the stable sort gives.

#include "passes/simplify/networks.hpp"

#include <gtest/gtest.h>

#include <cmath>

#include "ir/builder/value.hpp"
#include "ir/interpret/interpret.hpp"
#include "passes/compile.hpp"
#include "passes/simplify/dead_code.hpp"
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

bool has_sort(const Graph& graph) {
  return std::ranges::any_of(passes::remove_dead_code(graph).nodes, &Node::is<op::Sort>);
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
      const Graph expanded = passes::remove_dead_code(passes::expand_sorting_networks(graph));
      const HostTensor x = with_ties(type, dice);
      ASSERT_FALSE(has_sort(expanded));
      EXPECT_TRUE(interpret(expanded, {&x, 1}) == interpret(graph, {&x, 1})) << to_string(type);
    }
  }
}

TEST(SortingNetworks, AreOneKernelOnEveryTarget) {
  Dice dice(2);
  const Type type{DType::f32, {300, 9}};
  const Graph graph = part_of_sort(type, {1}, 4, 1);
  const HostTensor x = with_ties(type, dice);
  for (const Target& target : {cpu_target(32), cuda_target(), opencl_target()}) {
    const Program program = passes::compile(graph, target);
    EXPECT_EQ(program.steps.size(), 1);
    EXPECT_TRUE(run_program(graph, program, target, {&x, 1}) == interpret(graph, {&x, 1}));
  }
}

TEST(SortingNetworks, LeaveLongSortsAndWholeResults) {
  EXPECT_TRUE(
      has_sort(passes::expand_sorting_networks(part_of_sort({DType::f32, {999, 33}}, {1}, 4, 1))));
  EXPECT_TRUE(
      has_sort(passes::expand_sorting_networks(part_of_sort({DType::f32, {999, 9}}, {1}, 0, 9))));
}

}  // namespace
}  // namespace kiln::test
