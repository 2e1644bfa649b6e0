// Graphs with dynamic extents, on every target. Each is compiled for the bounds of its extents, and
// run for the real ones on the kernel interpreter, whose buffers have just the real sizes.

#include "passes/generalize/generalize.hpp"

#include <gmock/gmock.h>

#include "ir/interpret/interpret.hpp"
#include "kiln/kiln.hpp"
#include "passes/compile.hpp"
#include "passes/generalize/description.hpp"
#include "support/run_program.hpp"
#include "support/traced.hpp"

namespace kiln::test {
namespace {

using namespace detail;
using passes::Pattern;
using I = Tensor<int>;

constexpr Slice all = slice();

struct Formula {
  const char* name;
  /// Of x[m, n], u[m], v[n] and the constant-sized c[3, 5].
  std::function<std::vector<I>(const I& x, const I& u, const I& v, const I& c)> apply;
};

I narrow(const Tensor<std::int64_t>& x) { return astype<int>(x); }

const std::vector<Formula>& formulas() {
  using Is = std::vector<I>;
  using X = const I&;
  static const std::vector<Formula> known{
      {"map", [](X x, X u, X v, X) { return Is{x * v + u(all, newaxis), u + 1}; }},
      {"transpose", [](X x, X u, X, X) { return Is{transpose(x) - u}; }},
      {"rows", [](X x, X u, X v, X) { return Is{narrow(sum(x * v, 1)) + u}; }},
      {"columns", [](X x, X, X v, X) { return Is{max(x, 0) - v, min(x, 0)}; }},
      {"whole", [](X x, X, X v, X) { return Is{narrow(sum(x)), narrow(argmax(v))}; }},
      {"normalise",
       [](X x, X, X, X) {
         const I y = x - max(x, 1, keepdims);
         return Is{y * narrow(sum(y, 1, keepdims))};
       }},
      {"centre", [](X x, X, X, X) { return Is{x - min(x, 0)}; }},
      {"scans",
       [](X x, X, X v, X) { return Is{narrow(cumsum(x, 1)), cummax(x, 0), cummin(v, 0)}; }},
      {"products", [](X x, X u, X v, X) { return Is{matmul(x, v), matmul(u, x)}; }},
      {"outer",
       [](X, X u, X v, X c) {
         return Is{matmul(u(all, newaxis) * c(all, 0), c(all, 1, newaxis) * v)};
       }},
      {"three axes",
       [](X x, X, X, X c) {
         const I y = x(all, newaxis) * c(all, 0, newaxis);
         return Is{y, max(y, 1), narrow(sum(y, {0, 2})), x(ellipsis, newaxis) + c(0)};
       }},
      {"reverse", [](X x, X, X v, X) { return Is{flip(x, 1) + v, flip(x, 0)}; }},
      {"update",
       [](X x, X u, X v, X) {
         I y = x;
         y(-1) = v;
         y(all, 0) += u;
         return Is{y};
       }},
      {"pieces",
       [](X x, X u, X v, X) {
         return Is{stack(std::vector<I>{v, x(0)}), concatenate(std::vector<I>{u, v})};
       }},
      {"pad", [](X, X u, X, X c) { return Is{pad(u(all, newaxis) * c(0), {{0, 0}, {2, 1}})}; }},
      {"reshape",
       [](X x, X, X v, X) {
         return Is{flatten(x + v) * 2, reshape(flatten(transpose(x)), x.shape()) - x};
       }},
      {"lookup",
       [](X x, X, X, X c) { return Is{take(c(1), x % 5, 0) + arange<int>(x.shape()[1])}; }},
  };
  return known;
}

I noise(const Shape& shape, int seed) {
  std::vector<int> values(zeros<int>(shape).size());
  for (std::size_t i = 0; i < values.size(); ++i)
    values[i] = static_cast<int>((i + seed) * 2654435761U % 997);
  return tensor(values, shape);
}

Traced traced_at(const Formula& formula, std::int64_t m, std::int64_t n) {
  const auto function = [&](const Handles& xs) {
    return handles_of(
        formula.apply(wrap<int>(xs[0]), wrap<int>(xs[1]), wrap<int>(xs[2]), wrap<int>(xs[3])));
  };
  return {function, handles_of(noise({m, n}, 1), noise({m}, 2), noise({n}, 3), noise({3, 5}, 4))};
}

std::vector<std::int64_t> numbers_of(const ir::Graph& graph) {
  passes::Description description;
  for (const ir::Node& node : graph.nodes) description.add(node.operation, node.type);
  return description.numbers;
}

class DynamicExtents : public testing::TestWithParam<ir::Target> {
 protected:
  /// Compiles for extents like (m, n), of which those that `vary` are dynamic.
  static void check(const Formula& formula, std::int64_t m, std::int64_t n,
                    std::array<bool, 2> vary) {
    SCOPED_TRACE(testing::Message() << formula.name << " at " << m << " x " << n);
    const Traced typical = traced_at(formula, m, n);
    Pattern pattern(numbers_of(typical.graph));
    pattern.widen(
        numbers_of(traced_at(formula, m + (vary[0] ? 7 : 0), n + (vary[1] ? 11 : 0)).graph));
    pattern.choose_ranges(numbers_of(typical.graph), {});
    const std::optional<ir::Graph> general = passes::generalize(typical.graph, pattern);
    ASSERT_TRUE(general);
    const ir::Program program = passes::compile(general.value_or(ir::Graph()), GetParam());

    for (const std::int64_t shrink : {1, 3, 1000}) {
      const Traced real = traced_at(formula, vary[0] ? std::max<std::int64_t>(m / shrink, 2) : m,
                                    vary[1] ? std::max<std::int64_t>(n / shrink, 2) : n);
      const std::vector<std::int64_t> numbers = numbers_of(real.graph);
      ASSERT_TRUE(pattern.has_form_of(numbers));
      std::map<std::uint32_t, std::int64_t> variables;
      for (const Pattern::Variable& variable : pattern.variables())
        variables.emplace(variables.size(), passes::value_of(numbers[variable.position]));
      EXPECT_TRUE(run_program(general.value_or(ir::Graph()), program, GetParam(), real.inputs, 0,
                              variables) == ir::interpret(real.graph, real.inputs))
          << "with extents divided by " << shrink;
    }
  }
};

INSTANTIATE_TEST_SUITE_P(, DynamicExtents,
                         testing::Values(ir::cpu_target(32), ir::cpu_target(64), ir::cuda_target(),
                                         ir::opencl_target(), ir::opencl_cpu_target()));

TEST_P(DynamicExtents, EndEveryLoopInTime) {
  for (const Formula& formula : formulas()) check(formula, 19, 45, {true, true});
}

TEST_P(DynamicExtents, GoWithShortAxesThatAreConstant) {
  for (const Formula& formula : formulas()) {
    check(formula, 4, 300, {false, true});
    check(formula, 300, 4, {true, false});
  }
}

TEST_P(DynamicExtents, AreSplitBetweenGroups) {
  for (const Formula& formula : std::span(formulas()).subspan(2, 7)) {
    check(formula, 2, 20'000, {false, true});
    check(formula, 5000, 6, {true, false});
  }
}

TEST(Generalize, RefusesWhatNeedsAnExtentItself) {
  using Is = std::vector<I>;
  using X = const I&;
  for (const Formula& formula :
       {Formula{"roll", [](X, X, X v, X) { return Is{roll(v, 1, 0)}; }},
        Formula{"sort", [](X x, X, X, X) { return Is{sort(x, 1)}; }},
        Formula{"gather", [](X, X u, X v, X) { return Is{take(v, u % 2, 0)}; }}}) {
    const ir::Graph graph = traced_at(formula, 40, 50).graph;
    Pattern pattern(numbers_of(graph));
    pattern.widen(numbers_of(traced_at(formula, 41, 52).graph));
    pattern.choose_ranges(numbers_of(graph), {});
    EXPECT_FALSE(passes::generalize(graph, pattern)) << formula.name;
  }
}

TEST(Patterns, KeepConstantsAndEqualities) {
  Pattern pattern(std::vector<std::int64_t>{5, 5, 9, ~0});
  EXPECT_TRUE(pattern.widen(std::vector<std::int64_t>{6, 6, 9, ~3}));
  EXPECT_EQ(pattern.variables().size(), 2);
  EXPECT_FALSE(pattern.widen(std::vector<std::int64_t>{8, 8, 9, ~1}));
  EXPECT_FALSE(pattern.has_form_of(std::vector<std::int64_t>{8, 7, 9, ~1}));
  EXPECT_FALSE(pattern.has_form_of(std::vector<std::int64_t>{8, 8, 10, ~1}));
}

TEST(Patterns, NameEachExtentWithAPrimeOfItsOwn) {
  const std::vector<std::int64_t> numbers{20, 30, 122};
  Pattern pattern(numbers);
  pattern.widen(std::vector<std::int64_t>{21, 32, 122});
  pattern.choose_ranges(numbers, std::vector<std::int64_t>{59});
  EXPECT_EQ(pattern.variables()[0].bound, 53);
  EXPECT_EQ(pattern.variables()[1].bound, 67);
  EXPECT_TRUE(pattern.admits(std::vector<std::int64_t>{53, 1, 122}));
  EXPECT_FALSE(pattern.admits(std::vector<std::int64_t>{54, 1, 122}));
}

}  // namespace
}  // namespace kiln::test
