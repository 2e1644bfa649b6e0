// What regrouping must not do to a scan's numbers, under the schedules of every target.

#include <gmock/gmock.h>

#include <cmath>
#include <limits>

#include "ir/support.hpp"
#include "ir/text/parse.hpp"
#include "passes/compile.hpp"
#include "support/run_program.hpp"

namespace kiln::test {
namespace {

using namespace detail;

constexpr double nan = std::numeric_limits<double>::quiet_NaN();

class ScanNumbers : public testing::TestWithParam<std::string_view> {
 protected:
  static ir::Target target() {
    ir::Target target = GetParam() == "cuda"     ? ir::cuda_target()
                        : GetParam() == "opencl" ? ir::opencl_target()
                                                 : ir::cpu_target(32);
    if (!target.is_host()) target.processors = 2;
    return target;
  }

  /// Runs a body that makes `%y` from `%x`, whose line `t` is filled with `element(t)`. Each line
  /// of
  /// `%y` must be within `tolerance` of `expected(t)`.
  static void check(std::int64_t length, std::int64_t columns, std::string_view body,
                    double (*element)(double), double (*expected)(double), double tolerance = 0) {
    const ir::Graph graph = ir::parse(
        fmt::format("kir 1\n%x: f32[{}, {}] = input(0)\n{}\noutput %y", length, columns, body));
    ir::HostTensor x({DType::f32, {length, columns}});
    const auto line_of = [&](std::int64_t i) { return std::floor(double(i) / double(columns)); };
    for (std::int64_t i = 0; i < length * columns; ++i)
      x.set(i, {ir::Literal::floating(DType::f32, element(line_of(i)))});
    const ir::Program program = passes::compile(graph, target(), {});
    const ir::HostTensor y = run_program(graph, program, target(), {&x, 1})[0];
    for (std::int64_t i = 0; i < length * columns; ++i) {
      const double got = y.at(i).real.as_double();
      const double wanted = expected(line_of(i));
      ASSERT_TRUE(std::isnan(wanted) ? std::isnan(got)
                                     : std::abs(got - wanted) <= tolerance * wanted)
          << got << ", not " << wanted << ", at " << i << " of " << length << " x " << columns;
    }
  }
};

INSTANTIATE_TEST_SUITE_P(, ScanNumbers, testing::Values("cuda", "opencl", "cpu"),
                         [](const auto& info) { return std::string(info.param); });

TEST_P(ScanNumbers, SumsDoNotDrift) {
  const auto tenth = [](double) { return 0.1; };
  const auto sum = [](double t) { return (t + 1) * 0.1F; };
  check(150'001, 1, "%y = scan.sum(%x, axis=0)", tenth, sum, 1e-6);
  check(5000, 10, "%y = scan.sum(%x, axis=0)", tenth, sum, 1e-6);
  check(5000, 2, "%y = scan.sum(%x, axis=0, in_order=true)", tenth, sum, 2e-7);
}

TEST_P(ScanNumbers, ZerosOutliveFactorsThatOverflow) {
  const auto factor = [](double t) { return t == 0 ? 0 : t == 2900 ? nan : 1e30; };
  const auto zeros = [](double t) { return t < 2900 ? 0 : nan; };
  for (const char* body :
       {"%y = scan.prod(%x, axis=0)", "%y = scan.recurrence(%x, 0.0, 7.0, axis=0)"}) {
    check(40'001, 1, body, factor, zeros);
    check(3000, 10, body, factor, zeros);
  }
}

}  // namespace
}  // namespace kiln::test
