// Updates of windows, fixed and moving, on every target: their values, on the kernel interpreter,
// which also finds races, and how many kernels and bytes they take.

#include <gmock/gmock.h>

#include <algorithm>

#include "ir/support.hpp"
#include "ir/text/parse.hpp"
#include "kiln/error.hpp"
#include "passes/compile.hpp"
#include "support/random/check.hpp"
#include "support/run_program.hpp"

namespace kiln::test {
namespace {

using namespace detail;

struct Counts {
  int launches = 0, copies = 0;
  std::int64_t allocated = 0;  ///< bytes, beside those of the inputs
};

class Updates : public testing::TestWithParam<ir::Target> {
 protected:
  static ir::Graph parsed(std::string_view text) {
    return ir::parse("kir 1\n" + std::string(text));
  }
  static ir::Program compiled(const ir::Graph& graph, bool donated = true) {
    return passes::compile(graph, GetParam(), {.donated = std::vector(3, donated)});
  }

  static Counts counted(std::string_view text, bool donated = true) {
    const ir::Program program = compiled(parsed(text), donated);
    Counts counts;
    for (const ir::Step& step : program.steps)
      ++(std::holds_alternative<ir::Copy>(step.action) ? counts.copies : counts.launches);
    for (const ir::LogicalBuffer& buffer : program.buffers)
      counts.allocated += buffer.input ? 0 : buffer.bytes;
    return counts;
  }

  /// Also compares the values with the graph interpreter's.
  static Counts checked(std::string_view text, bool donated = true) {
    const Engine engine = [&](const ir::Graph& graph, const Tensors& inputs) {
      return run_program(graph, compiled(graph, donated), GetParam(), inputs);
    };
    EXPECT_EQ(fault_of(parsed(text), engine), "") << text;
    return counted(text, donated);
  }
};

INSTANTIATE_TEST_SUITE_P(, Updates,
                         testing::Values(ir::cpu_target(32), ir::cuda_target(),
                                         ir::opencl_target()));

/// Defines %u1, which is %u after a Jacobi step on its interior.
std::string relaxed(int rows, int columns) {
  return fmt::format(R"(%u: i32[{0}, {1}] = input(0)
    %n: i32[{2}, {3}] = slice(%u, starts=[0, 1], steps=[1, 1])
    %s: i32[{2}, {3}] = slice(%u, starts=[2, 1], steps=[1, 1])
    %w: i32[{2}, {3}] = slice(%u, starts=[1, 0], steps=[1, 1])
    %e: i32[{2}, {3}] = slice(%u, starts=[1, 2], steps=[1, 1])
    %ns = add(%n, %s)
    %we = sub(%w, %e)
    %v = add(%ns, %we)
    %u1 = update(%u, %v, starts=[1, 1], steps=[1, 1])
    )",
                     rows, columns, rows - 2, columns - 2);
}

TEST_P(Updates, AnInteriorThatReadsItsNeighboursGoesToASecondBuffer) {
  for (const auto& [rows, columns] : {std::pair{9, 11}, {40, 203}, {36, 256}}) {
    const Counts counts = checked(relaxed(rows, columns) + "output %u1");
    EXPECT_EQ(counts.launches + counts.copies, 1) << columns;
    EXPECT_EQ(counts.allocated, rows * columns * 4) << columns;
  }
  const Counts large = counted(relaxed(4096, 4096) + "output %u1");
  EXPECT_EQ(large.launches + large.copies, 1);
}

TEST_P(Updates, AnInteriorAndItsEdgesAreOneKernel) {
  const auto step = [](int rows, int columns) {
    return relaxed(rows, columns) + fmt::format(R"(
      %left: i32[{0}, 1] = slice(%u1, starts=[0, 1], steps=[1, 1])
      %u2 = update(%u1, %left, starts=[0, 0], steps=[1, 1])
      %right: i32[{0}, 1] = slice(%u2, starts=[0, {4}], steps=[1, 1])
      %u3 = update(%u2, %right, starts=[0, {3}], steps=[1, 1])
      %top: i32[1, {1}] = slice(%u3, starts=[1, 0], steps=[1, 1])
      %u4 = update(%u3, %top, starts=[0, 0], steps=[1, 1])
      %zero: i32[] = constant(0)
      %bottom: i32[1, {1}] = broadcast(%zero)
      %u5 = update(%u4, %bottom, starts=[{2}, 0], steps=[1, 1])
      output %u5)",
                                                rows, columns, rows - 1, columns - 1, columns - 2);
  };
  for (const auto& [rows, columns] : {std::pair{8, 9}, {65, 129}}) {
    const Counts counts = checked(step(rows, columns));
    EXPECT_EQ(counts.launches + counts.copies, 1) << columns;
  }
}

TEST_P(Updates, ASmallWindowStoresOnlyItsRightSide) {
  const Counts counts = checked(R"(%x: i32[5000] = input(0)
    %part: i32[700] = slice(%x, starts=[10], steps=[1])
    %v = mul(%part, %part)
    %y = update(%x, %v, starts=[11], steps=[1])
    output %y)");
  EXPECT_EQ(counts.copies, 0);
  EXPECT_EQ(counts.allocated, 700 * 4);
}

TEST_P(Updates, ReadsThatMissTheWindowAllowWritingInPlace) {
  for (const char* from : {"starts=[2000], steps=[1]", "starts=[1], steps=[2]"}) {
    const bool strided = std::string_view(from).ends_with("[2]");
    const Counts counts = checked(fmt::format(R"(%x: i32[3000] = input(0)
      %part: i32[900] = slice(%x, {})
      %v = mul(%part, %part)
      %y = update(%x, %v, starts=[0], steps=[{}])
      output %y)",
                                              from, strided ? 2 : 1));
    EXPECT_EQ(counts.launches, 1) << from;
    EXPECT_EQ(counts.allocated, 0) << from;
  }
}

TEST_P(Updates, ASwapOfRowsSavesOneRow) {
  const Counts counts = checked(R"(%a: i32[50, 300] = input(0)
    %first: i32[1, 300] = slice(%a, starts=[3, 0], steps=[1, 1])
    %second: i32[1, 300] = slice(%a, starts=[8, 0], steps=[1, 1])
    %b = update(%a, %second, starts=[3, 0], steps=[1, 1])
    %c = update(%b, %first, starts=[8, 0], steps=[1, 1])
    output %c)");
  EXPECT_EQ(counts.copies, 0);
  EXPECT_LE(counts.allocated, 300 * 4);
}

TEST_P(Updates, ATargetThatIsStillNeededIsReadOnce) {
  const std::string start = R"(%x: i32[5000] = input(0)
    %v: i32[4000] = input(1)
    %y = update(%x, %v, starts=[500], steps=[1])
    )";
  const Counts stored = checked(start + "output %y", false);
  EXPECT_EQ(stored.launches + stored.copies, 1);
  EXPECT_LT(checked(start + "%s = reduce.sum(%y, axes=[0])\noutput %s", false).allocated, 1000);
}

TEST_P(Updates, AComputedTargetTakesItsUpdatesInTheSameKernel) {
  const Counts counts = checked(R"(%v: i32[30, 40] = input(0)
    %seven: i32[] = constant(7)
    %x: i32[64, 64] = broadcast(%seven)
    %y = update(%x, %v, starts=[40, 3], steps=[-1, 1])
    output %y)");
  EXPECT_EQ(counts.launches + counts.copies, 1);
}

/// Defines %q, and the rows %i and %j, which the compiler does not know.
std::string rows_of_q(int i, int j, int columns = 300) {
  return fmt::format(R"(%q: i32[20, {}] = input(0)
    %i: i64[] = scalar(0, value={})
    %j: i64[] = scalar(1, value={})
    )",
                     columns, i, j);
}

constexpr std::string_view at_row = "starts=[0, 0], steps=[1, 1], moving=[0]";

TEST_P(Updates, OneMovingRowIsComputedFromAnotherInPlace) {
  for (const auto& [i, j] : {std::pair{4, 3}, {4, 4}, {-1, 0}}) {
    const Counts counts = checked(rows_of_q(i, j) + fmt::format(R"(
      %a: i32[1, 300] = dynamic_slice(%q, %i, {0})
      %b: i32[1, 300] = dynamic_slice(%q, %j, {0})
      %ab = mul(%a, %b)
      %dot = reduce.sum(%ab, axes=[1], keepdims=true)
      %along = mul(%dot, %b)
      %rest = sub(%a, %along)
      %r = dynamic_update(%q, %rest, %i, {0})
      output %r)",
                                                                at_row));
    EXPECT_EQ(counts.launches, 1);
    EXPECT_LT(counts.allocated, 100);
  }
}

TEST_P(Updates, AnElementIsComputedFromASumOverItsNeighboursInPlace) {
  const Counts counts = checked(R"(%x: i32[3000] = input(0)
    %i: i64[] = scalar(0, value=17)
    %sum = reduce.sum(%x, axes=[0], keepdims=true)
    %y = dynamic_update(%x, %sum, %i, starts=[0], steps=[1], moving=[0])
    output %y)");
  EXPECT_EQ(counts.copies, 0);
  EXPECT_LT(counts.allocated, 1000);
}

TEST_P(Updates, ASliceThatWasJustAssignedIsThatValue) {
  const std::string start = rows_of_q(4, 9) + fmt::format(R"(
    %b: i32[1, 300] = dynamic_slice(%q, %j, {0})
    %v = mul(%b, %b)
    %r = dynamic_update(%q, %v, %i, {0})
    %again: i32[1, 300] = dynamic_slice(%r, %i, {0})
    %w = add(%again, %b)
    )",
                                                          at_row);
  const Counts twice =
      checked(start + fmt::format("%s = dynamic_update(%r, %w, %i, {})\noutput %s", at_row));
  EXPECT_EQ(twice.launches + twice.copies, 1);
  EXPECT_LT(twice.allocated, 100);
  const Counts both = checked(start + "output %r, %w");
  EXPECT_EQ(both.launches + both.copies, 1);
  const Counts unstored = checked(start + "output %w", false);
  EXPECT_EQ(unstored.launches + unstored.copies, 1);
  EXPECT_LT(unstored.allocated, 1300);
}

TEST_P(Updates, MovingWindowsThatMayOverlapAreNotWrittenInPlace) {
  for (const int rows : {3, 17}) {
    const Counts counts = checked(rows_of_q(2, 1, 70) + fmt::format(R"(
      %a: i32[{1}, 70] = dynamic_slice(%q, %j, {0})
      %r = dynamic_update(%q, %a, %i, {0})
      output %r)",
                                                                    at_row, rows));
    EXPECT_EQ(counts.copies, 0) << rows;
    EXPECT_EQ(counts.launches, rows == 3 ? 2 : 1) << rows;
  }
}

TEST_P(Updates, AMovingWindowThatDoesNotFitIsAnIndexError) {
  for (const auto& [i, j] : {std::pair{18, 0}, {0, 18}, {-21, 0}, {0, -2}}) {
    const ir::Graph graph = parsed(rows_of_q(i, j, 8) + fmt::format(R"(
      %a: i32[3, 8] = dynamic_slice(%q, %j, {0})
      %r = dynamic_update(%q, %a, %i, {0})
      output %r)",
                                                                    at_row));
    const std::vector inputs{ir::HostTensor(graph[0].type)};
    EXPECT_THROW(run_program(graph, compiled(graph), GetParam(), inputs), IndexError) << i << j;
  }
}

TEST_P(Updates, MayOverwriteAScatterWhole) {
  checked(R"(
    %x: c64[3] = input(0)
    %added: c64[] = input(1)
    %new: c64[1] = input(2)
    %old = reduce.prod(%x, axes=[0], keepdims=true)
    %target = update(%old, %new, starts=[0], steps=[3])
    %at: i32[] = constant(0)
    %lost = scatter.add(%target, %added, %at, unique=true)
    %y = update(%lost, %target, starts=[0], steps=[-1])
    output %y)");
}

}  // namespace
}  // namespace kiln::test
