// Every kind of schedule that the generators propose, on every target, against the graph
// interpreter, at sizes around each threshold. The targets are shrunk, so that splits and many-row
// schedules are reached with little data.

#include <gmock/gmock.h>

#include <cstring>
#include <set>

#include "ir/support.hpp"
#include "ir/text/parse.hpp"
#include "passes/compile.hpp"
#include "support/random/check.hpp"
#include "support/run_program.hpp"

namespace kiln::test {
namespace {

using namespace detail;

struct NamedTarget {
  const char* name;
  ir::Target target;
};

void PrintTo(const NamedTarget& target, std::ostream* out) { *out << target.name; }

NamedTarget shrunk(const char* name, ir::Target target) {
  target.processors = target.is_gpu() ? 2 : 16;
  target.cache_bytes = 1 << 16;
  target.near_cache_bytes = 1 << 12;
  target.rates.launch_ns = 1e6;
  return {name, target};
}

class Schedules : public testing::TestWithParam<NamedTarget> {
 protected:
  /// Checks a body that reads `%x`. Integers give exact sums, so that a missed element shows.
  void check(const Shape& shape, std::string_view body, std::string_view dtype = "i32") {
    const ir::Graph graph =
        ir::parse(fmt::format("kir 1\n%x: {}{} = input(0)\n{}", dtype,
                              to_string(ir::Type{DType::i8, shape}).substr(2), body));
    std::vector<std::size_t> ranks{0};
    std::size_t rank = 0;
    const auto tuner = [&](std::span<const passes::Contender> all) {
      for (std::size_t i = 0; i < all.size() && rank == 0; ++i) {
        if (is_new_kind(all[i].schedule) && i > 0) ranks.push_back(i);
      }
      return std::min(rank, all.size() - 1);
    };
    const Engine engine = [&](const ir::Graph& g, const Tensors& inputs) {
      const ir::Program program = passes::compile(
          g, target, {.donated = {true}, .schedules = {.tuner = tuner, .contenders = SIZE_MAX}});
      for (const ir::Step& step : program.steps) {
        const auto* launch = std::get_if<ir::Launch>(&step.action);
        if (launch == nullptr) continue;
        seen += launch->schedule + '\n';
        for (const kernel::Instruction& in : launch->kernel->code)
          vector_atomics += in.opcode == kernel::Opcode::atomic && in.type.lanes > 1 ? 1 : 0;
      }
      return run_program(g, program, target, inputs);
    };
    // The first run adds the other ranks.
    for (std::size_t i = 0; i < ranks.size(); ++i) {  // NOLINT(modernize-loop-convert)
      rank = ranks[i];
      EXPECT_EQ(fault_of(graph, engine), "") << shape << ", candidate " << rank << '\n' << body;
    }
  }

  /// The model's choice is always run. Its rivals are run once in a test for each generator and way
  /// of splitting, since the kernel interpreter is slow.
  bool is_new_kind(const std::string& schedule) {
    std::string kind = schedule.substr(0, schedule.find(','));
    if (const std::size_t split = schedule.find(", split"); split != std::string::npos)
      kind += schedule.substr(split);
    std::erase_if(kind, [](char c) { return c >= '0' && c <= '9'; });
    return kinds.insert(kind).second;
  }

  std::set<std::string> kinds;
  ir::Target target = GetParam().target;
  std::string seen;
  int vector_atomics = 0;
};

INSTANTIATE_TEST_SUITE_P(, Schedules,
                         testing::Values(shrunk("cuda", ir::cuda_target()),
                                         shrunk("opencl", ir::opencl_target()),
                                         shrunk("opencl_cpu", ir::opencl_cpu_target()),
                                         shrunk("avx2", ir::cpu_target(32)),
                                         shrunk("avx512", ir::cpu_target(64))),
                         testing::PrintToStringParamName());

constexpr std::string_view normalise = R"(
  %peak = reduce.max(%x, axes=[1], keepdims=true)
  %d = sub(%x, %peak)
  %e = mul(%d, %d)
  %f = mul(%e, %x)
  %total = reduce.sum(%f, axes=[1], keepdims=true)
  %y = bit_xor(%f, %total)
  output %y, %total)";

std::string reductions(std::string_view axes) {
  return fmt::format(
      "%s = reduce.sum(%x, axes=[{0}])\n%a = reduce.argmax(%x, axes=[{0}])\noutput %s, %a", axes);
}

std::string scans(int axis) {
  return fmt::format(
      "%a = scan.sum(%x, axis={0})\n%b = scan.sum(%a, axis={0}, exclusive=true)\noutput %b", axis);
}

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

// A core is many times slower where plain and streaming stores meet in one line.
TEST(Streaming, IsForAllOfATilesStoresOrForNone) {
  for (const int width : {3, 10, 24, 28, 33}) {
    const ir::Graph graph = ir::parse(fmt::format(
        "kir 1\n%x: f32[4000000, {}] = input(0)\n%y = scan.sum(%x, axis=0)\noutput %y", width));
    const ir::Program program = passes::compile(graph, ir::cpu_target(32), {});
    std::set<bool> in_first_loop;
    for (const auto& in : std::get<ir::Launch>(program.steps.back().action).kernel->code) {
      if (in.opcode == kernel::Opcode::store) in_first_loop.insert(in.access.streaming);
      if (in.opcode == kernel::Opcode::end && !in_first_loop.empty()) break;
    }
    EXPECT_THAT(in_first_loop, testing::ElementsAre(width <= 32)) << width;
  }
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

TEST_P(Schedules, InterleavedComponentsShareTheirReductionLoop) {
  for (const Shape& shape :
       {Shape{1, 20001, 2}, Shape{2, 9000, 3}, Shape{37, 100, 3}, Shape{9, 17, 4}}) {
    check(shape, scans(1));
    check(shape, reductions("1"));
    check(shape, normalise);
  }
  EXPECT_THAT(seen, testing::HasSubstr("rows 3 unrolled"));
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

TEST_P(Schedules, ByteStencilsHaveSmallTilesOnShortRows) {
  for (const int width : {48, 4100, 8300}) {
    check({2, width}, "%r = roll(%x, axis=1, shift=1)\n%y = add(%x, %r)\noutput %y", "u8");
    if (width == 48 && target.is_host()) {
      EXPECT_EQ(seen, "flat, rows 16 lanes\n");
    }
  }
}

TEST_P(Schedules, Transposes) {
  for (const Shape& shape :
       {Shape{64, 128}, Shape{65, 33}, Shape{300, 3}, Shape{3, 300}, Shape{20, 520}}) {
    for (const char* dtype : {"u8", "f32", "f64"})
      check(shape, "%t = transpose(%x, permutation=[1, 0])\noutput %t", dtype);
  }
  EXPECT_THAT(seen, testing::HasSubstr("tiled"));
}

TEST_P(Schedules, LargeTransposesAreStreamedFromACopyOnChip) {
  for (const Shape& shape : {Shape{256, 64}, Shape{257, 49}, Shape{515, 101}, Shape{261, 400}}) {
    for (const char* dtype : {"f32", "i64"})
      check(shape, "%t = transpose(%x, permutation=[1, 0])\n%y = neg(%t)\noutput %y", dtype);
  }
  check({3, 259, 70}, "%t = transpose(%x, permutation=[0, 2, 1])\noutput %t");
  check({300, 300}, R"(%part: i32[61, 290] = slice(%x, starts=[3, 5], steps=[1, 1])
    %t = transpose(%part, permutation=[1, 0])
    %back = transpose(%x, permutation=[1, 0])
    %y: i32[300, 300] = update(%back, %t, starts=[7, 9], steps=[1, 1])
    output %y)");
  EXPECT_EQ(testing::Value(seen, testing::HasSubstr("streamed from a copy on chip")), target.simd);
}

// The interpreter checks that a store which claims to be aligned is so.
TEST_P(Schedules, LongRowsOfAnyWidthAreStreamed) {
  for (const int width : {513, 1001, 1023, 16411}) {
    for (const char* dtype : {"i32", "f64"}) {
      check({70000 / width, width},
            fmt::format(R"(
        %row: {0}[1, {1}] = slice(%x, starts=[1, 0], steps=[1, 1])
        %y = mul(%x, %row)
        output %y)",
                        dtype, width),
            dtype);
    }
  }
  check({40, 700}, R"(%inner: i32[38, 697] = slice(%x, starts=[1, 2], steps=[1, 1])
    %less = neg(%inner)
    %y: i32[40, 700] = update(%x, %less, starts=[1, 2], steps=[1, 1])
    output %y)");
  EXPECT_EQ(testing::Value(seen, testing::HasSubstr("where rows are aligned")), target.simd);
}

TEST_P(Schedules, ShortRowsMeetABroadcastRow) {
  for (const int width : {2, 3, 5, 7, 9, 10, 17, 24, 31}) {
    check({203, width}, fmt::format(R"(%row: i32[1, {}] = slice(%x, starts=[1, 0], steps=[1, 1])
      %y = mul(%x, %row)
      output %y)",
                                    width));
  }
  EXPECT_EQ(testing::Value(seen, testing::HasSubstr("components")), target.simd);
}

TEST_P(Schedules, Stencils) {
  for (const int width : {5, 64, 255, 256, 600}) {
    for (const char* mode : {"edge", "reflect", "symmetric", "wrap"}) {
      check({7, width}, fmt::format(R"(
        %west = roll(%x, axis=1, shift=1)
        %far = roll(%x, axis=1, shift=-101)
        %north = roll(%x, axis=0, shift=-1)
        %p: i32[9, {0}] = pad.{2}(%x, before=[1, 2])
        %corner: i32[7, {1}] = slice(%p, starts=[2, 4], steps=[1, 1])
        %back: i32[7, {1}] = slice(%p, starts=[0, {1}], steps=[1, -1])
        %a = sub(%west, %far)
        %b = add(%north, %corner)
        %c = mul(%a, %b)
        %d = bit_xor(%c, %back)
        %y = add(%d, %x)
        output %y)",
                                    width + 4, width, mode));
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

TEST_P(Schedules, ManyValuesIntoASmallTarget) {
  for (const char* dtype : {"u8", "i32", "f32"}) {
    for (const char* mode : {"add", "min", "max"}) {
      seen.clear();
      check({7},
            fmt::format(R"(%raw: u8[5000] = input(1)
        %values: {}[5000] = input(2)
        %at = rem(%raw, 9)
        %y = scatter.{}(%x, %values, %at, checked=false)
        output %y)",
                        dtype, mode),
            dtype);
      EXPECT_EQ(seen.find("reduction") == std::string::npos, !target.is_gpu()) << seen;
    }
  }
}

TEST_P(Schedules, HistogramsHavePrivateCopies) {
  for (const auto& [dtype, mode] : {std::pair{"i32", "add"}, {"u32", "min"}, {"i64", "max"}}) {
    seen.clear();
    check({70},
          fmt::format(R"(%raw: u8[17001] = input(1)
        %values: {}[17001] = input(2)
        %at = rem(%raw, 90)
        %y = scatter.{}(%x, %values, %at, checked=false)
        output %y)",
                      dtype, mode),
          dtype);
    const bool has_atomics = !target.is_gpu() || dtype != std::string_view("i64");
    EXPECT_EQ(seen.find("histogram") != std::string::npos, has_atomics) << seen;
  }
}

TEST_P(Schedules, ScattersWhosePositionsRepeat) {
  for (const char* dtype : {"u8", "f32"}) {
    for (const char* mode : {"assign", "add", "max"}) {
      check({40},
            fmt::format(R"(
        %raw: u8[900] = input(1)
        %values: {}[900] = input(2)
        %at = rem(%raw, 50)
        %y = scatter.{}(%x, %values, %at, checked=false, deterministic=true)
        output %y)",
                        dtype, mode),
            dtype);
    }
  }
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

TEST_P(Schedules, ScattersOfWholeRows) {
  for (const int width : {3, 16, 301}) {
    for (const char* mode : {"assign", "add"}) {
      check({9, width}, fmt::format(R"(
        %raw: u8[60, 1] = input(1)
        %values: i32[60, {0}] = input(2)
        %rows = rem(%raw, 11)
        %columns: i32[{0}] = iota()
        %y = scatter.{1}(%x, %values, %rows, %columns, checked=false)
        output %y)",
                                    width, mode));
    }
  }
  EXPECT_EQ(testing::Value(seen, testing::HasSubstr("bands")), !target.is_gpu()) << seen;
}

TEST_P(Schedules, RowsOfFloatsAreAddedInVectors) {
  for (const int width : {4, 30, 64}) {
    check({60, width},
          fmt::format(R"(
      %raw: u8[60, 1] = input(1)
      %values: f32[60, {0}] = cast(%x)
      %zero: f32[] = constant(0)
      %zeros: f32[9, {0}] = broadcast(%zero)
      %rows = rem(%raw, 9)
      %columns: i32[{0}] = iota()
      %y = scatter.add(%zeros, %values, %rows, %columns, checked=false)
      output %y)",
                      width),
          "i8");
  }
  EXPECT_EQ(vector_atomics > 0, target.vector_atomics);
}

TEST_P(Schedules, RowsThatOverlapAreNotScatteredSideBySide) {
  check({400}, R"(
    %raw: u8[60, 1] = input(1)
    %values: i32[60, 40] = input(2)
    %starts: i32[60, 1] = cast(%raw)
    %columns: i32[40] = iota()
    %at = add(%starts, %columns)
    %y = scatter.add(%x, %values, %at, checked=false)
    output %y)");
  EXPECT_THAT(seen, testing::Not(testing::HasSubstr("bands")));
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
