// The schedules of reductions, and the targets that all the tests of schedules run on.

#include "passes/schedules_fixture.hpp"

namespace kiln::test {
namespace {

using namespace detail;

NamedTarget shrunk(const char* name, ir::Target target) {
  target.processors = target.is_gpu() ? 2 : 16;
  target.cache_bytes = 1 << 16;
  target.near_cache_bytes = 1 << 12;
  target.rates.launch_ns = 1e6;
  return {name, target};
}

INSTANTIATE_TEST_SUITE_P(, Schedules,
                         testing::Values(shrunk("cuda", ir::cuda_target()),
                                         shrunk("opencl", ir::opencl_target()),
                                         shrunk("opencl_cpu", ir::opencl_cpu_target()),
                                         shrunk("avx2", ir::cpu_target(32)),
                                         shrunk("avx512", ir::cpu_target(64))),
                         testing::PrintToStringParamName());

TEST_P(Schedules, RowsOfEveryShortLength) {
  for (int length = 1; length <= 300; ++length) check({3, length}, normalise);
}

TEST_P(Schedules, RowsAroundEachPowerOfTwo) {
  for (int length = 512; length <= 32768; length *= 2) {
    for (const int step : {-1, 0, 4}) check({2, length + step}, normalise);
  }
  for (const int length : {3, 4, 15, 16, 17, 32, 33}) check({1100, length}, normalise);
  for (const int length : {65, 101, 256}) check({67, length}, normalise);  // several at a time
  EXPECT_THAT(seen, testing::AllOf(testing::HasSubstr("row"), testing::HasSubstr("serial")));
}

TEST_P(Schedules, GroupsThatMayWaitShareALongRow) {
  target.processors = 16;
  for (const int length : {20001, 40000}) check({2, length}, normalise);
  EXPECT_EQ(testing::Value(seen, testing::HasSubstr("all-reduce")), target.forward_progress);
}

TEST_P(Schedules, ReductionsWalkAViewInTheOrderOfMemory) {
  const std::string view = "%t = transpose(%x, permutation=[2, 0, 1])\n";
  for (const char* axes : {"0, 1, 2", "0, 2", "1"}) {
    check({5, 21, 40},
          view + fmt::format(R"(%s = reduce.sum(%t, axes=[{0}])
      %a = reduce.argmin(%t, axes=[{0}])
      output %s, %a)",
                             axes),
          "u8");
  }
}

TEST_P(Schedules, ShortColumnsAreUnrolledAndNotSplit) {
  for (const Shape& shape : {Shape{16, 64}, Shape{4, 37}}) {
    check(shape, reductions("0"));
    check(shape, scans(0));
  }
}

TEST_P(Schedules, StatesOfManyTypesFitInSharedMemory) {
  check({1, 8000}, R"(%peak = reduce.max(%x, axes=[1], keepdims=true)
    %d = sub(%x, %peak)
    %single: f32[1, 8000] = cast(%d)
    %whole: i64[1, 8000] = bitcast(%d)
    %bits: u64[1, 8000] = bitcast(%d)
    %a = reduce.deviation(%d, axes=[1])
    %b = reduce.deviation(%single, axes=[1])
    %c = reduce.argmax(%whole, axes=[1])
    %e = reduce.sum(%bits, axes=[1])
    output %a, %b, %c, %e)",
        "f64");
}

TEST_P(Schedules, WideWindows) {
  for (const int side : {6, 9}) {
    check({12, 70},
          fmt::format(R"(%windows: i32[{1}, {2}, {0}, {0}] = strided(%x, strides=[70, 1, 70, 1])
      %y = reduce.max(%windows, axes=[2, 3])
      output %y)",
                      side, 13 - side, 71 - side));
  }
}

TEST_P(Schedules, ReductionsAlongEachAxis) {
  for (const Shape& shape : {Shape{1, 70001}, Shape{3, 32768}, Shape{70, 129}, Shape{4200, 17},
                             Shape{30000, 3}, Shape{300, 260}}) {
    check(shape, reductions("0"));
    check(shape, reductions("1"));
  }
  check({5, 70, 36}, reductions("1"));
  check({5, 70, 36}, reductions("0, 2"));
  check({700, 36}, "%v = reduce.deviation(%x, axes=[0])\noutput %v", "f64");
  EXPECT_THAT(seen, testing::AllOf(testing::HasSubstr("column"), testing::HasSubstr("split")));
}

TEST_P(Schedules, InterleavedComponentsShareTheirReductionLoop) {
  for (const Shape& shape :
       {Shape{1, 20001, 2}, Shape{2, 9000, 3}, Shape{37, 100, 3}, Shape{9, 17, 4}}) {
    check(shape, scans(1));
    check(shape, reductions("1"));
    check(shape, normalise);
  }
  EXPECT_THAT(seen, testing::HasSubstr("rows 3 unrolled"));
}

TEST_P(Schedules, ComponentsInOneRow) {
  for (const Shape& shape : {Shape{2, 2}, Shape{5, 4}, Shape{67, 3}, Shape{130, 2}, Shape{33, 5}}) {
    for (const char* outputs : {"%force", "%force, %energy, %y", "%y, %distance", "%scanned"}) {
      check(shape, fmt::format(R"(%own: i32[{}, 1, {}] = reshape(%x)
        %gap = sub(%own, %x)
        %square = mul(%gap, %gap)
        %distance = reduce.sum(%square, axes=[2], keepdims=true)
        %pull = bit_xor(%gap, %distance)
        %force = reduce.sum(%pull, axes=[1])
        %energy = reduce.max(%distance, axes=[1])
        %y = add(%force, %x)
        %scanned = scan.sum(%force, axis=1)
        output {})",
                               shape[0], shape[1], outputs));
    }
  }
}

TEST_P(Schedules, WindowsOverPadding) {
  for (const int width : {50, 64, 301}) {
    for (const int taps : {3, 21}) {
      for (const char* mode : {"edge", "reflect", "symmetric", "wrap"}) {
        check({3, width}, fmt::format(R"(
          %weights: i32[{1}] = input(1)
          %p: i32[3, {2}] = pad.{3}(%x, before=[0, {4}])
          %windows: i32[3, {0}, {1}] = strided(%p, strides=[{2}, 1, 1])
          %terms = mul(%windows, %weights)
          %y = reduce.sum(%terms, axes=[2])
          output %y)",
                                      width, taps, width + taps - 1, mode, taps / 2));
      }
    }
  }
}

TEST_P(Schedules, NestedReductions) {
  for (const Shape& shape :
       {Shape{1200, 5, 16}, Shape{40, 37, 3}, Shape{20, 10, 200}, Shape{4200, 3, 2}}) {
    check({shape[0], 1, shape[2]}, fmt::format(R"(
      %centres: i32[{}, {}] = input(1)
      %gap = sub(%x, %centres)
      %square = mul(%gap, %gap)
      %distance = reduce.sum(%square, axes=[2])
      %nearest = reduce.argmin(%distance, axes=[1])
      output %nearest)",
                                               shape[1], shape[2]));
  }
}

TEST_P(Schedules, AllPairs) {
  check({1030, 1}, R"(
    %others: i32[132] = input(1)
    %gap = bit_xor(%x, %others)
    %total = reduce.sum(%gap, axes=[1])
    output %total)");
}

TEST_P(Schedules, SmallMatricesAreReducedDownNarrowGroups) {
  target.cache_bytes = 50 << 20;
  target.processors = 132;
  target.rates.launch_ns = 0;
  check({515, 260}, R"(
    %peak = reduce.max(%x, axes=[0], keepdims=true)
    %d = sub(%x, %peak)
    %y = reduce.sum(%d, axes=[0])
    output %y)");
  EXPECT_EQ(testing::Value(seen, testing::HasSubstr("rows 2 threads x 4 lanes")), target.is_gpu())
      << seen;
}

TEST(CostModel, LeavesAGatherItsFirstCacheHoweverFastMemoryIs) {
  const ir::Graph graph = ir::parse(R"(kir 1
    %table: f32[65536] = input(0)
    %at: i32[134217728] = input(1)
    %weight: f32[134217728] = input(2)
    %taken: f32[134217728] = gather(%table, %at)
    %product = mul(%taken, %weight)
    %total = reduce.sum(%product, axes=[0])
    output %total)");
  for (const double bytes_per_ns : {3000, 4300}) {
    ir::Target target = ir::cuda_target();
    target.rates.bytes_per_ns = bytes_per_ns;
    EXPECT_THAT(std::get<ir::Launch>(passes::compile(graph, target).steps[0].action).schedule,
                testing::HasSubstr("1024 threads"));
  }
}

}  // namespace
}  // namespace kiln::test
