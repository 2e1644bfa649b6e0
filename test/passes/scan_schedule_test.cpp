// The schedules of scans.

#include <cstring>

#include "passes/schedules_fixture.hpp"

namespace kiln::test {
namespace {

using namespace detail;

TEST_P(Schedules, ScansAlongEachAxis) {
  for (const Shape& shape :
       {Shape{1, 70001}, Shape{2, 40000}, Shape{70, 129}, Shape{300, 64}, Shape{30000, 3}}) {
    check(shape, scans(0));
    check(shape, scans(1));
  }
  check({1, 300000}, "%a = scan.sum(%x, axis=1)\noutput %a", "i64");
  EXPECT_THAT(seen, testing::HasSubstr(target.forward_progress ? "look-back" : "split"));
}

TEST_P(Schedules, ColumnsAreScannedInOneLaunchWhereGroupsMayWait) {
  for (const Shape& shape : {Shape{5000, 10}, Shape{2100, 33}, Shape{1300, 64}, Shape{9000, 5}})
    check(shape, scans(0));
  check({2, 2100, 17}, scans(1));
  check({1300, 40}, "%a = scan.sum(%x, axis=0, exclusive=true)\noutput %a", "i64");
  const bool waits = target.forward_progress;
  EXPECT_EQ(testing::Value(seen, testing::ContainsRegex("column[^\n]*look-back")), waits);
}

TEST_P(Schedules, WideMatricesAreScannedAFewLinesAtATime) {
  if (target.is_gpu()) GTEST_SKIP() << "a GPU scans columns with look-back";
  check({1901, 283}, scans(0), "i64");
  check({3, 70, 2600}, scans(1), "i64");
  check({1901, 283}, "%a = scan.sum(%x, axis=0)\n%m = reduce.max(%a, axes=[0])\noutput %m", "i64");
  EXPECT_THAT(seen, testing::HasSubstr("a tile of lines at a time"));
}

// A scan that may be computed again must give the same bits, however its steps are unrolled.
TEST_P(Schedules, AScanWhoseOrderIsFixedHasTheBitsOfOneStepAtATime) {
  const auto scanned = [](const Shape& shape, int axis, const ir::Target& on) {
    ir::Graph graph = ir::parse(fmt::format(R"(kir 1
      %x: f32[{}, {}] = input(0)
      %y = scan.sum(%x, axis={})
      output %y)",
                                            shape[0], shape[1], axis));
    std::get<ir::op::Scan>(graph.nodes.back().operation).in_order = true;
    ir::HostTensor x(graph[0].type);
    const std::vector<float> tenths(x.type.count(), 0.1F);
    std::memcpy(x.bytes.data(), tenths.data(), x.bytes.size());
    std::vector<float> sums = tenths;
    const Tensors results = run_program(graph, passes::compile(graph, on), on, {&x, 1});
    std::memcpy(sums.data(), results[0].bytes.data(), x.bytes.size());
    return sums;
  };
  constexpr std::int64_t length = 100;
  std::vector<float> expected;
  float sum = 0;
  float error = 0;
  for (std::int64_t i = 0; i < length; ++i) {
    const float owed = 0.1F + error;
    expected.push_back(sum + owed);
    error = owed - (expected.back() - sum);
    sum = expected.back();
  }
  const std::vector<float> along = scanned({40, length}, 1, target);
  const std::vector<float> down = scanned({length, 40}, 0, target);
  for (std::int64_t i = 0; i < length; ++i) {
    ASSERT_EQ(along[i], expected[i]) << i;
    ASSERT_EQ(down[i * 40], expected[i]) << i;
  }
}

TEST_P(Schedules, NarrowMatricesAreScannedDownSeveralRowsAtATime) {
  for (const int width : {2, 3, 4, 7, 10, 17, 28, 33, 61}) {
    check({9001, width}, "%y = scan.sum(%x, axis=0)\noutput %y");
    check({2, 1032, width}, "%y = scan.sum(%x, axis=1, exclusive=true)\noutput %y", "f64");
  }
}

TEST_P(Schedules, ScansSideBySide) {
  for (const Shape& shape : {Shape{1, 30000}, Shape{5, 5000}, Shape{3000, 12}}) {
    for (const int axis : {0, 1}) {
      check(shape, fmt::format(R"(%wide: i64[{1}, {2}] = cast(%x)
        %a = scan.sum(%x, axis={0})
        %b = scan.max(%wide, axis={0}, exclusive=true)
        %c = scan.sum(%a, axis={0})
        %d = scan.sum(%b, axis={0})
        output %c, %d)",
                               axis, shape[0], shape[1]));
    }
  }
}

}  // namespace
}  // namespace kiln::test
