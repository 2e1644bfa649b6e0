// Products that a group computes as a whole, and chains of them, on the kernel interpreter.

#include <gmock/gmock.h>

#include <cmath>

#include "ir/interpret/interpret.hpp"
#include "kiln/kiln.hpp"
#include "passes/compile.hpp"
#include "passes/simplify/rewrite.hpp"
#include "support/run_program.hpp"
#include "support/traced.hpp"

namespace kiln::test {
namespace {

using namespace detail;
using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

class TileProducts : public testing::TestWithParam<ir::Target> {
 protected:
  /// Checks a function of three tensors against the graph interpreter, and gives its schedules.
  template <class T, class Function>
  std::vector<std::string> run(const std::array<Shape, 3>& shapes, const Function& function,
                               double tolerance) {
    std::vector<Tensor<T>> inputs;
    for (const Shape& shape : shapes)
      inputs.push_back(astype<T>(Philox(inputs.size()).normal<float>(shape)));
    const Traced traced(
        [&](Handles given) {
          return handles_of(function(wrap<T>(given[0]), wrap<T>(given[1]), wrap<T>(given[2])));
        },
        handles_of(inputs));
    const ir::Graph graph =
        passes::rewrite(traced.graph, [](ir::Graph& /*out*/, const ir::Node& node) {
          return node.is<ir::op::Composite>() ? std::optional(node.operands[1]) : std::nullopt;
        });
    // Tensors that the interpreter can afford are too small for some tiles to be chosen by cost.
    const auto choose = [&](std::span<const passes::Contender> all) {
      std::vector<std::size_t> tiled;
      for (std::size_t i = 0; i < all.size(); ++i) {
        const std::string_view label = all[i].schedule;
        if (label.starts_with("chain") || label.starts_with("blocked") || label.starts_with("thin"))
          tiled.push_back(i);
      }
      return tiled.empty() ? 0 : tiled[choices_++ % tiled.size()];
    };
    ir::Target target = GetParam();
    target.processors = 2;
    target.rates.bytes_per_ns = target.rates.processor_bytes_per_ns = 1e-3;
    const ir::Program program = passes::compile(graph, target, {.schedules = {choose, 16}});
    const std::vector results = run_program(graph, program, target, traced.inputs);
    const std::vector expected = interpret(graph, traced.inputs);
    for (std::size_t i = 0; i < results.size(); ++i)
      expect_near(results[i], expected[i], tolerance);

    std::vector<std::string> schedules;
    for (const ir::Step& step : program.steps)
      schedules.push_back(std::get<ir::Launch>(step.action).schedule);
    return schedules;
  }

  static void expect_near(const ir::HostTensor& x, const ir::HostTensor& wanted, double tolerance) {
    double largest = 0;
    for (std::int64_t i = 0; i < x.type.count(); ++i)
      largest = std::fmax(largest, std::abs(wanted.at(i).real.as_double()));
    for (std::int64_t i = 0; i < x.type.count(); ++i) {
      ASSERT_THAT(x.at(i).real.as_double(), testing::NanSensitiveDoubleNear(
                                                wanted.at(i).real.as_double(), tolerance * largest))
          << i;
    }
  }

  std::size_t choices_ = 0;
  static auto on_units() { return HasSubstr(GetParam().matrix_units ? "on matrix units" : ""); }
};
INSTANTIATE_TEST_SUITE_P(, TileProducts,
                         testing::Values(ir::cpu_target(32), ir::cuda_target(), ir::opencl_target(),
                                         ir::opencl_cpu_target()));

const auto scores = [](const auto& q, const auto& k) {
  return matmul(q, swapaxes(k, -1, -2)) * 0.25;
};

/// How far each query is past each key.
Tensor<int> distances(std::int64_t queries, std::int64_t keys) {
  return arange<int>(queries)(slice(), newaxis) - arange<int>(keys);
}

const auto causal = [](const auto& q, const auto& k, const auto& v) {
  return matmul(
      nn::softmax(where(distances(q.shape()[-2], k.shape()[-2]) >= 0, scores(q, k), -INFINITY)), v);
};

TEST_P(TileProducts, AttentionIsOneKernel) {
  const Shape shape{2, 192, 16};
  EXPECT_THAT(run<float>({shape, shape, shape}, causal, 1e-5), ElementsAre(StartsWith("chain")));
}

TEST_P(TileProducts, AttentionTakesOddSizesIn16Bits) {
  EXPECT_THAT(run<bfloat16>({{{261, 24}, {253, 24}, {253, 19}}}, causal, 2e-2),
              ElementsAre(AllOf(StartsWith("chain"), on_units())));
}

TEST_P(TileProducts, OtherScoresAndMasksAreChainsToo) {
  const auto windowed = [](const auto& q, const auto& k, const auto& v) {
    const Tensor<int> apart = abs(distances(300, 220));
    // The last rows have no key in their window, and so are not numbers.
    return matmul(
        nn::softmax(where(apart < 70, tanh(scores(q, k)) - 0.01 * astype<float>(apart), -INFINITY)),
        v);
  };
  EXPECT_THAT(run<float>({{{300, 7}, {220, 7}, {220, 10}}}, windowed, 1e-5),
              ElementsAre(StartsWith("chain")));
}

TEST_P(TileProducts, AnyWorkMayComeBetweenTwoProducts) {
  const auto network = [](const auto& x, const auto& w, const auto& u) {
    return x + matmul(nn::relu(matmul(x, w)), u);
  };
  EXPECT_THAT(run<float16>({{{256, 16}, {16, 256}, {256, 16}}}, network, 4e-3),
              ElementsAre(AllOf(StartsWith("chain"), on_units())));
}

TEST_P(TileProducts, ATableOfFloatsKeepsItsRange) {
  const auto large = [](const auto& x, const auto& w, const auto& u) {
    const Tensor<float> small = astype<float>(u * 1e-3);
    return astype<float16>(matmul(matmul(astype<float>(x), astype<float>(w)) * 1e5, small));
  };
  EXPECT_THAT(run<float16>({{{256, 16}, {16, 256}, {256, 16}}}, large, 4e-3),
              Contains(StartsWith("chain")));
}

TEST_P(TileProducts, HeadsMayShareKeysAndRowsMayBeEmpty) {
  const auto grouped = [](const auto& q, const auto& k, const auto& v) {
    return nn::attention(q, k, v, distances(100, 170) > 3);
  };
  EXPECT_THAT(run<float>({{{4, 100, 8}, {2, 170, 8}, {2, 170, 8}}}, grouped, 1e-5),
              ElementsAre(StartsWith("chain")));
}

TEST_P(TileProducts, TwoProductsOverOneMatrixReadItOnce) {
  const auto gradient = [](const auto& a, const auto& x, const auto& y) {
    return matmul(tanh(matmul(a, x)) - y, a);
  };
  EXPECT_THAT(run<double>({{{517, 403}, {403}, {517}}}, gradient, 1e-12),
              ElementsAre(StartsWith("thin"), testing::_));
}

TEST_P(TileProducts, LargeProductsPassThroughSharedMemory) {
  if (!GetParam().is_gpu()) GTEST_SKIP() << "a CPU has none";
  const auto plain = [](const auto& a, const auto& b, const auto& c) { return matmul(a, b) + c; };
  const auto crossed = [](const auto& a, const auto& b, const auto& c) {
    return matmul(transpose(a), transpose(b) * c);
  };
  const auto blocked = Contains(AllOf(StartsWith("blocked"), on_units()));
  EXPECT_THAT(run<bfloat16>({{{128, 200}, {200, 112}, {112}}}, plain, 1e-2), blocked);
  EXPECT_THAT(run<float16>({{{131, 128}, {127, 131}, {131, 1}}}, crossed, 2e-3), blocked);
  const OptionsScope scope{{.tf32 = true}};
  EXPECT_THAT(run<float>({{{128, 112}, {112, 128}, {128}}}, plain, 3e-3), blocked);
  EXPECT_THAT(run<float>({{{112, 128}, {128, 112}, {}}}, crossed, 3e-3), blocked);
}

}  // namespace
}  // namespace kiln::test
