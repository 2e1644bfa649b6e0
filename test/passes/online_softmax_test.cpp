#include "passes/products/online_softmax.hpp"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "ir/interpret/interpret.hpp"
#include "ir/text/parse.hpp"
#include "passes/compile.hpp"
#include "support/run_program.hpp"

namespace kiln::test {
namespace {

using namespace detail;
using namespace detail::ir;

constexpr std::int64_t long_row = 33'001;

Graph softmax_sums(const Shape& shape, int axis, const char* shifted = "%x") {
  return parse(fmt::format(R"(kir 1
    %x: f32[{0}, {1}] = input(0)
    %other = neg(%x)
    %m = reduce.max(%x, axes=[{2}], keepdims=true)
    %d = sub({3}, %m)
    %e = exp(%d)
    %s = reduce.sum(%e, axes=[{2}], keepdims=true)
    output %m, %s)",
                           shape[0], shape[1], axis, shifted));
}

bool becomes_online(const Graph& graph, const Target& target = cuda_target()) {
  return std::ranges::count_if(passes::make_softmax_online(graph, target).nodes,
                               &Node::is<op::Reduce>) == 1;
}

TEST(OnlineSoftmax, IsForRowsThatDoNotFitOnAChip) {
  EXPECT_TRUE(becomes_online(softmax_sums({2, long_row}, 1)));
  EXPECT_FALSE(becomes_online(softmax_sums({2, 4096}, 1)));
  EXPECT_FALSE(becomes_online(softmax_sums({long_row, 2}, 0)));
  EXPECT_FALSE(becomes_online(softmax_sums({2, long_row}, 1, "%other")));
  EXPECT_FALSE(becomes_online(softmax_sums({2, long_row}, 1), cpu_target(32)));
}

TEST(OnlineSoftmax, GivesThePlainMaximumAndSum) {
  const Graph graph = softmax_sums({6, long_row}, 1);
  HostTensor x(graph[0].type);
  for (std::int64_t i = 0; i < long_row; ++i) {
    const auto at = static_cast<double>(i);
    const double wave = 30 * std::sin(at);
    const std::array rows{wave,
                          at / 100,
                          i % 1000 == 999 ? wave : -HUGE_VAL,
                          i == 77 ? NAN : wave,
                          -HUGE_VAL,
                          i == 77 ? HUGE_VAL : wave};
    for (std::int64_t row = 0; row < std::ssize(rows); ++row)
      x.set((row * long_row) + i, {Literal::floating(DType::f32, rows[row])});
  }
  const auto plain = interpret(graph, {&x, 1});
  const auto online =
      run_program(graph, passes::compile(graph, cuda_target()), cuda_target(), {&x, 1});
  for (std::int64_t row = 0; row < 6; ++row) {
    const double sum = online[1].at(row).real.as_double();
    if (row >= 3) {
      EXPECT_TRUE(std::isnan(sum)) << row;
      continue;
    }
    EXPECT_EQ(online[0].at(row).real, plain[0].at(row).real);
    EXPECT_NEAR(sum / plain[1].at(row).real.as_double(), 1, 2e-6) << row;
  }
}

}  // namespace
}  // namespace kiln::test
