// The gradient pass on random chains of operations, against central differences in the interpreter.
// Its results also go through every back end, as a step of the random programs.

#include "passes/gradient/gradient.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "ir/interpret/interpret.hpp"
#include "ir/text/print.hpp"
#include "ir/verify.hpp"
#include "support/random/check.hpp"
#include "support/random/generator.hpp"

namespace kiln::test {
namespace {

using namespace detail;
using namespace detail::ir;

/// The output is a chain of steps on input 0, times weights.
Graph random_chain(Generator& g) {
  constexpr std::array kinds{steps::reshape, steps::broadcast, steps::transpose,   steps::slice,
                             steps::roll,    steps::strided,   steps::concatenate, steps::pad,
                             steps::gather,  steps::scatter,   steps::update,      steps::reduce,
                             steps::scan,    steps::sort,      steps::recurrence,  steps::matmul,
                             steps::conv};
  NodeId x = g.input({DType::f64, {g.between(1, 4), g.between(1, 5), g.between(1, 6)}});
  for (std::int64_t left = g.between(1, 3); left > 0; --left) {
    const NodeId y = kinds[g.below(kinds.size())](g, x);
    if (g.dtype(y) == DType::f64 && g.type(y).count() < 2000) x = y;
  }
  const NodeId weighted = g.map(ScalarOp::mul, {x, g.input(g.type(x))});
  Graph graph = g.graph();
  graph.outputs = {weighted};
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

TEST(RandomGradients, MatchCentralDifferences) {
  constexpr double h = 1e-8;
  const Features features = parse_features("-large,-half,-complex");
  int compared = 0;
  for (std::uint64_t seed = 1; seed <= 1000; ++seed) {
    Generator generator(seed, features);
    const Graph graph = random_chain(generator);
    std::vector<NodeId> arguments;
    for (NodeId id = 0; id < graph.size(); ++id) {
      if (graph[id].is<op::Input>() && graph[id].type.dtype == DType::f64) arguments.push_back(id);
    }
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
    ASSERT_NEAR(predicted / h, rise / h, 1e-6 * size) << "seed " << seed << '\n' << print(graph);
    ++compared;
  }
  EXPECT_GT(compared, 850);
}

}  // namespace
}  // namespace kiln::test
