// Both modes of differentiation on random chains of operations, against central differences in the
// interpreter and against each other. Gradients also go through every back end, as a step of the
// random programs.

#include "passes/gradient/gradient.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "ir/builder/composites.hpp"
#include "ir/builder/value.hpp"
#include "ir/interpret/interpret.hpp"
#include "ir/text/parse.hpp"
#include "ir/text/print.hpp"
#include "ir/verify/verify.hpp"
#include "passes/optimize.hpp"
#include "support/random/check.hpp"
#include "support/random/generator.hpp"

namespace kiln::test {
namespace {

using namespace detail;
using namespace detail::ir;
using formula::Value;

/// A smooth element-wise function or a composite of `x`, or `x` itself.
Value random_function(Dice& dice, Value x) {
  using enum CompositeKind;
  using enum ScalarOp;
  using namespace formula::gates;
  const Value positive = formula::fma(x, x, 0.5);
  const formula::Integers last(shape_of(x).empty() ? 0 : 1, std::ssize(shape_of(x)) - 1);
  switch (dice.below(10)) {
    case 0: return map(std::array{sin, cos, tanh, atan, erf, asinh, abs}[dice.below(7)], x);
    case 1: return map(std::array{sqrt, rsqrt, log, log1p, cbrt}[dice.below(5)], positive);
    case 2: return map(std::array{mul, div, hypot, atan2, max, sub}[dice.below(6)], x, positive);
    case 3: {
      const Value z = map(complex, x, positive);
      const Value w = map(std::array{sqrt, log, exp}[dice.below(3)], z / (z + 3)) * z;
      return map(std::array{real, imag, abs}[dice.below(3)], w);
    }
    case 4: return formula::sigmoid(x);
    case 5: {
      const CompositeKind kind = std::array{gelu, gelu_tanh, gelu_sigmoid, silu}[dice.below(4)];
      return composite({kind}, x, x * gate(kind, x));
    }
    case 6: return composite({softmax, last}, x, map(exp, x) / summed(map(exp, x), last));
    default: return x;
  }
}

/// The output is a chain of steps on input 0, times weights.
Graph random_chain(Generator& g) {
  constexpr std::array kinds{
      steps::reshape, steps::broadcast,    steps::transpose,     steps::slice,
      steps::roll,    steps::strided,      steps::concatenate,   steps::pad,
      steps::gather,  steps::scatter,      steps::update,        steps::reduce,
      steps::scan,    steps::sort,         steps::recurrence,    steps::matmul,
      steps::conv,    steps::moving_slice, steps::moving_update, steps::fori_loop};
  NodeId x = g.input({DType::f64, {g.between(1, 4), g.between(1, 5), g.between(1, 6)}});
  for (std::int64_t left = g.between(1, 3); left > 0; --left) {
    const NodeId y = kinds[g.below(kinds.size())](g, x);
    if (g.dtype(y) == DType::f64 && g.type(y).count() < 2000) x = y;
  }
  const NodeId weights = g.input(g.type(x));
  Graph graph = g.graph();
  graph.outputs = {(random_function(g, {&graph, x}) * Value{&graph, weights}).id};
  return graph;
}

double value_at(const HostTensor& x, std::int64_t i) { return x.at(i).real.as_double(); }

/// Gives the doubles distinct, moderate values: `by` along a direction from a point.
Tensors moderate_inputs(const Graph& graph, double by) {
  Tensors inputs = input_data(graph);
  Dice dice(1);
  const auto draw = [&] { return (static_cast<double>(dice.bits() >> 11) * 0x1p-52) - 1; };
  for (HostTensor& input : inputs) {
    for (std::int64_t i = 0; input.type.dtype == DType::f64 && i < input.type.count(); ++i) {
      const double point = draw();
      input.set(i, {Literal::floating(DType::f64, point + (by * draw()))});
    }
  }
  return inputs;
}

std::vector<NodeId> double_inputs(const Graph& graph) {
  std::vector<NodeId> ids;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (graph[id].is<op::Input>() && graph[id].type.dtype == DType::f64) ids.push_back(id);
  }
  return ids;
}

/// The derivative of the graph's output along a direction, which is appended to `inputs`.
Graph along(Graph graph, const Tensors& direction, Tensors& inputs) {
  std::vector<passes::Direction> directions;
  for (const NodeId id : double_inputs(graph)) {
    inputs.push_back(direction[graph[id].as<op::Input>()->index]);
    const auto number = static_cast<std::uint32_t>(inputs.size() - 1);
    directions.push_back({id, graph.add(op::Input{number}, inputs.back().type)});
  }
  return passes::differentiate_forward(std::move(graph), directions, true);
}

TEST(RandomGradients, MatchCentralDifferences) {
  constexpr double h = 1e-8;
  const Features features = parse_features("-large,-half,-complex,-loop");
  int compared = 0;
  for (std::uint64_t seed = 1; seed <= 1000; ++seed) {
    Generator generator(seed, features);
    const Graph graph = random_chain(generator);
    const std::vector<NodeId> arguments = double_inputs(graph);
    const Graph backward = passes::differentiate(graph, arguments, true);
    verify(backward);
    const Tensors ahead = moderate_inputs(graph, h), behind = moderate_inputs(graph, -h);
    const HostTensor above = interpret(graph, ahead)[0], below = interpret(graph, behind)[0];
    double rise = 0, size = 1;
    for (std::int64_t i = 0; i < above.type.count(); ++i) {
      rise += value_at(above, i) - value_at(below, i);
      size += std::abs(value_at(above, i));
    }
    if (!(size < 1e5)) continue;  // an extreme constant

    const Tensors gradients = interpret(backward, moderate_inputs(graph, 0));
    double predicted = 0;
    for (std::size_t k = 0; k < arguments.size(); ++k) {
      const std::uint32_t input = graph[arguments[k]].as<op::Input>()->index;
      for (std::int64_t i = 0; i < gradients[k].type.count(); ++i) {
        predicted +=
            value_at(gradients[k], i) * (value_at(ahead[input], i) - value_at(behind[input], i));
      }
    }
    size += std::abs(rise / h);  // a bounded function hides how large its operand's rounding is
    ASSERT_NEAR(predicted / h, rise / h, 1e-6 * size) << "seed " << seed << '\n' << print(graph);
    ++compared;
  }
  EXPECT_GT(compared, 850);
}

TEST(RandomGradients, AreTheAdjointsOfForwardMode) {
  constexpr double h = 1e-7;
  const Features features = parse_features("-large,-half,-complex,-loop");
  int compared = 0;
  for (std::uint64_t seed = 1001; seed <= 1500; ++seed) {
    Generator generator(seed, features);
    const Graph graph = random_chain(generator);
    const Tensors point = moderate_inputs(graph, 0);
    Tensors direction = moderate_inputs(graph, 1);
    for (std::size_t k = 0; k < point.size(); ++k) {
      for (std::int64_t i = 0; point[k].type.dtype == DType::f64 && i < point[k].type.count();
           ++i) {
        const double step = value_at(direction[k], i) - value_at(point[k], i);
        direction[k].set(i, {Literal::floating(DType::f64, step)});
      }
    }
    Tensors inputs = point;
    const Graph forward = along(graph, direction, inputs);
    verify(forward);
    const HostTensor tangent = interpret(forward, inputs)[0];
    const HostTensor above = interpret(graph, moderate_inputs(graph, h))[0];
    const HostTensor below = interpret(graph, moderate_inputs(graph, -h))[0];
    double pushed = 0, size = 1;
    for (std::int64_t i = 0; i < tangent.type.count(); ++i) {
      pushed += value_at(tangent, i);
      size += std::abs(value_at(tangent, i)) + std::abs(value_at(above, i));
    }
    if (!(size < 1e5)) continue;  // an extreme constant
    for (std::int64_t i = 0; i < tangent.type.count(); ++i) {
      ASSERT_NEAR(value_at(tangent, i), (value_at(above, i) - value_at(below, i)) / (2 * h),
                  1e-6 * size)
          << "seed " << seed << '\n'
          << print(graph);
    }

    // With the output's weights inside the graph, <1, J t> = <J^T 1, t>.
    const std::vector<NodeId> arguments = double_inputs(graph);
    const Tensors gradients = interpret(passes::differentiate(graph, arguments, true), point);
    double pulled = 0;
    for (std::size_t k = 0; k < arguments.size(); ++k) {
      const HostTensor& step = direction[graph[arguments[k]].as<op::Input>()->index];
      for (std::int64_t i = 0; i < step.type.count(); ++i) {
        pulled += value_at(gradients[k], i) * value_at(step, i);
      }
    }
    ASSERT_NEAR(pushed, pulled, 1e-11 * size) << "seed " << seed << '\n' << print(graph);
    ++compared;
  }
  EXPECT_GT(compared, 400);
}

/// The derivative of a graph of the inputs `%x` and `%t` along `%t`, after simplification.
std::string forward_text(const std::string& body) {
  const Graph graph = parse("kir 1\n%x: f32[4, 4] = input(0)\n%t: f32[4, 4] = input(1)\n" + body);
  const passes::Direction direction{0, 1};
  return print(passes::optimize(passes::differentiate_forward(graph, {&direction, 1}, true), true));
}

TEST(ForwardMode, LeavesOnlyWhatARuleOfItsOwnWouldHaveWritten) {
  const auto same_as = [](const std::string& body) {
    return print(passes::optimize(
        parse("kir 1\n%x: f32[4, 4] = input(0)\n%t: f32[4, 4] = input(1)\n" + body), true));
  };
  EXPECT_EQ(forward_text("%0 = sin(%x)\n output %0"),
            same_as("%0 = cos(%x)\n %1 = mul(%t, %0)\n output %1"));
  EXPECT_EQ(forward_text("%0 = roll(%x, axis=1, shift=1)\n output %0"),
            same_as("%0 = roll(%t, axis=1, shift=1)\n output %0"));
  EXPECT_EQ(forward_text("%w: f32[4, 2] = input(2)\n %0 = matmul(%x, %w)\n output %0"),
            same_as("%w: f32[4, 2] = input(2)\n %0 = matmul(%t, %w)\n output %0"));
}

}  // namespace
}  // namespace kiln::test
