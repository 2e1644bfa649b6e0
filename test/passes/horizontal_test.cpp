// Element-wise kernels that share no value, on every target and with no device.

#include <gtest/gtest.h>
#include <numeric>

#include "ir/interpret/interpret.hpp"
#include "ir/support.hpp"
#include "ir/text/parse.hpp"
#include "passes/compile.hpp"
#include "support/random/data.hpp"
#include "support/run_program.hpp"

namespace kiln::detail::passes {
namespace {

/// For each number of rows, a matrix of three columns plus a row.
ir::Graph sums_with(const std::vector<std::int64_t>& rows) {
  std::string text = "kir 1\n";
  std::string outputs;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    text += fmt::format("%x{0}: i32[{1}, 3] = input({2})\n%b{0}: i32[3] = input({3})\n", i, rows[i],
                        2 * i, (2 * i) + 1);
    text += fmt::format("%y{0} = add(%x{0}, %b{0})\n", i);
    outputs += fmt::format("{} %y{}", i == 0 ? "output" : ",", i);
  }
  return ir::parse(text + outputs);
}

using HorizontalFusion = testing::TestWithParam<ir::Target>;
INSTANTIATE_TEST_SUITE_P(, HorizontalFusion,
                         testing::Values(ir::cpu_target(32), ir::cuda_target(),
                                         ir::opencl_target()));

TEST_P(HorizontalFusion, MergesManySmallSizesInPlace) {
  const ir::Graph graph = sums_with({2, 3, 5, 11, 16, 33, 40, 77, 9000});
  const ir::Program program = compile(graph, GetParam(), {.donated = std::vector(18, true)});
  EXPECT_EQ(program.steps.size(), 1);
  for (const ir::LogicalBufferId output : program.outputs)
    EXPECT_TRUE(program.buffers[output].overwritten);
  const std::vector inputs = test::input_data(graph);
  EXPECT_EQ(test::run_program(graph, program, GetParam(), inputs), ir::interpret(graph, inputs));
}

TEST_P(HorizontalFusion, LeavesAFewSizesApart) {
  EXPECT_EQ(compile(sums_with({2, 5, 11}), GetParam(), {}).steps.size(), 3);
}

TEST_P(HorizontalFusion, MakesOneLaunchOfAnyNumberWhereArgumentsMayBeInATable) {
  std::vector<std::int64_t> rows(500);
  std::iota(rows.begin(), rows.end(), 2);
  const ir::Graph graph = sums_with(rows);
  const ir::Program program = compile(graph, GetParam(), {});
  const auto& first = std::get<ir::Launch>(program.steps[0].action);
  EXPECT_EQ(program.steps.size(), ceil_div(500, std::ssize(first.first_groups)));
  EXPECT_GE(first.first_groups.size(), GetParam().argument_tables ? 500 : 16);
}

TEST_P(HorizontalFusion, GivesALongKernelFewStreams) {
  const auto steps = [&](std::int64_t rows) {
    return compile(sums_with(std::vector(7, rows)), GetParam(), {}).steps.size();
  };
  EXPECT_EQ(steps(100), 1);
  EXPECT_EQ(steps(1 << 27), 2);
}

}  // namespace
}  // namespace kiln::detail::passes
