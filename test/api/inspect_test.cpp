#include <gmock/gmock.h>

#include <cstdint>
#include <limits>
#include <sstream>
#include <string>
#include <vector>

#include "api/inspect/difference.hpp"
#include "kiln/kiln.hpp"
#include "runtime/evaluate/preview.hpp"
#include "runtime/observe/plan_history.hpp"
#include "runtime/observe/steps.hpp"
#include "support/devices.hpp"

namespace kiln::test {
namespace {

namespace ir = detail::ir;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

Tensor<float> stored(std::int64_t count) { return tensor(std::vector<float>(count, 2.0F)); }

using Looking = OnEveryDevice;
KILN_ON_EVERY_DEVICE(Looking);

TEST_P(Looking, ForetellsTheLaunchesAndEvaluatesNothing) {
  const Tensor<float> y = sqrt(exp(stored(1000)));
  reset_stats();
  const std::string text = explain(y);
  EXPECT_THAT(to_dot(y), StartsWith("digraph"));
  EXPECT_EQ(stats().kernels_launched + stats().kernels_compiled, 0);
  eval(y);
  EXPECT_THAT(text, HasSubstr(": " + std::to_string(stats().kernels_launched) + " launch"));
  EXPECT_EQ(text.find("fusion is off") == std::string::npos, fused());
  EXPECT_THAT(explain(y), StartsWith("0 kernels"));
}

TEST(Name, LabelsAValueWhereverItIsShown) {
  const Tensor<float> x = stored(100);
  name(x, "signal");
  const auto growth = exp(x);
  name(growth, "growth");
  const Tensor<float> y = name(growth + x, "the sum");
  for (const std::string& text : {dump(Stage::graph, y), explain(y), to_dot(y)}) {
    EXPECT_THAT(text, AllOf(HasSubstr("%signal"), HasSubstr("%growth"), HasSubstr("the sum")));
  }
  name(x, "");
  EXPECT_THAT(explain(y), Not(HasSubstr("signal")));
}

TEST(Explain, SaysWhyAHeldValueIsStored) {
  const Tensor<float> rows = sum(reshape(stored(4096), {64, 64}), 1);
  EXPECT_THAT(explain(exp(rows)), HasSubstr("a variable that still holds it"));
}

TEST(Explain, DescribesCallsAndCopies) {
  const DeviceScope scope("cpu");
  const Tensor<float> x = stored(1000);
  Tensor<float> changed = x;
  changed(0) = 1;
  EXPECT_THAT(explain(changed), HasSubstr("copy: the old value"));

  const auto opaque =
      custom_op("opaque", {.shape = [](const auto& types) { return std::vector{types[0]}; },
                           .host = [](const auto&, const auto&) {}});
  EXPECT_THAT(explain(opaque(exp(x))),
              AllOf(HasSubstr("\"opaque\": a custom operation; 8 kB"), HasSubstr("whole tensors")));
}

Tensor<float> stored_matrix(std::int64_t rows, std::int64_t columns) {
  return tensor(std::vector<float>(rows * columns, 2.0F), {rows, columns});
}

TEST(Explain, NamesWhatForcesACopy) {
  const DeviceScope scope("cpu");
  Tensor<float> grid = name(stored_matrix(100, 100), "grid");
  Tensor<float> old = grid;
  grid(0) = 1;
  EXPECT_THAT(explain(grid),
              AllOf(HasSubstr("all of %grid is copied"), HasSubstr("held by another variable")));
  {
    const Tensor<float> change = name(sort(grid) - std::move(old), "change");
    EXPECT_THAT(explain(change, grid), HasSubstr("%change in kernel 2 reads its old value"));
  }
  EXPECT_THAT(explain(grid), Not(HasSubstr("warning")));

  const Tensor<float> sorted = sort(stored_matrix(100, 100));
  Tensor<float> edited = sorted;
  edited(0) = 1;
  EXPECT_THAT(explain(sorted, edited), HasSubstr("its old value is a result too"));
}

TEST(Explain, WarnsOfRepeatedWork) {
  const DeviceScope scope("cpu");
  const Tensor<int> places = tensor(std::vector<int>(1 << 24, 0));
  const Tensor<float> found = take(name(exp(stored(1 << 20)), "table"), places);
  EXPECT_THAT(explain(found), HasSubstr("each element of %table is computed about 16 times"));
}

TEST(Explain, WarnsOfReadsAcrossMemoryOnly) {
  const DeviceScope scope("cpu");
  const Tensor<float> x = name(stored_matrix(1 << 16, 64), "records");
  EXPECT_THAT(explain(sum(x(slice(), 3))),
              HasSubstr("%records is read across memory: about 16 bytes"));
  const Tensor<float> gathered = take(flatten(x), tensor(std::vector<int>(1 << 20, 0)));
  for (const Tensor<float>& y : {gathered, Tensor(x(slice(), slice({}, {}, 2)) + 1), sum(x, 0),
                                 Tensor(transpose(x) + 1), nn::softmax(x)})
    EXPECT_THAT(explain(y), Not(HasSubstr("warning")));
}

TEST(Explain, SaysWhyAGraphIsPlannedAgain) {
  const auto why = [](const Tensor<float>& y) {
    const auto preview = detail::runtime::preview(detail::handles_of(y), true);
    return detail::runtime::why_planned(*preview.device, preview.graph, preview.options);
  };
  why(cbrt(stored(10)));
  EXPECT_EQ(why(cbrt(stored(20))), "`%0: f32[20] = input(0)` was `%0: f32[10] = input(0)`");
}

TEST(Explain, RoundsAmountsToThreeDigits) {
  using detail::runtime::with_unit;
  EXPECT_EQ(with_unit(0, "B"), "0 B");
  EXPECT_EQ(with_unit(999'600, "B"), "1 MB");
  EXPECT_EQ(with_unit(0.000'012'34, "s"), "12.3 us");
}

constexpr BenchmarkOptions briefly{.samples = 1, .seconds = 0};

TEST(Benchmark, CountsOneCallOfEachSide) {
  const Tensor<float> x = stored(1 << 16);
  const Comparison found = benchmark([&] { return sqrt(exp(x)); }, briefly);
  constexpr std::int64_t bytes = 4 << 16;
  EXPECT_EQ(found.fused.kernels, 1);
  EXPECT_EQ(found.unfused.kernels, 2);
  EXPECT_EQ(found.fused.bytes_moved, 2 * bytes);
  EXPECT_EQ(found.unfused.bytes_moved, 4 * bytes);
  EXPECT_EQ(found.fused.peak_bytes, bytes);
  EXPECT_EQ(found.max_difference, 0);
  EXPECT_EQ(benchmark([&] { eval(sqrt(exp(x))); }, briefly).unfused.kernels, 2);
  EXPECT_THROW((void)benchmark([] {}, {.samples = 0}), ValueError);
}

TEST(Benchmark, NamesTheResultThatDiffersMost) {
  const Tensor<float> x = stored(8);
  const auto f = [&] {
    return std::tuple{x, name(x + (detail::current_options().fuse ? 0.5F : 0.25F), "shifted")};
  };
  const Comparison found = benchmark(f, briefly);
  EXPECT_EQ(found.max_difference, 0.25);
  std::ostringstream text;
  text << found;
  EXPECT_THAT(text.str(), HasSubstr("0.25, in \"shifted\""));
}

TEST(Benchmark, MeasuresDifferencesExactly) {
  const auto difference = [](ir::Literal a, ir::Literal b) {
    ir::HostTensor left({a.dtype, {}});
    ir::HostTensor right = left;
    left.set(0, {a});
    right.set(0, {b});
    return detail::inspect::max_difference(left, right);
  };
  const auto integer = [](std::int64_t n) { return ir::Literal::integer(detail::DType::i64, n); };
  const auto real = [](double x) { return ir::Literal::floating(detail::DType::f32, x); };
  constexpr double nan = std::numeric_limits<double>::quiet_NaN();
  EXPECT_EQ(difference(integer(INT64_MAX), integer(INT64_MAX - 1)), 1);
  EXPECT_EQ(difference(integer(-2), integer(3)), 5);
  EXPECT_EQ(difference(real(nan), real(-nan)), 0);
  EXPECT_EQ(difference(real(nan), real(1)), std::numeric_limits<double>::infinity());
}

}  // namespace
}  // namespace kiln::test
