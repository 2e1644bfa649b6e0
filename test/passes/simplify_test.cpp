// The graph-to-graph passes, as text in and text out.

#include <gtest/gtest.h>

#include "ir/text/parse.hpp"
#include "ir/text/print.hpp"
#include "passes/optimize.hpp"
#include "passes/simplify/dead_code.hpp"

namespace kiln::detail::passes {
namespace {

/// The text of a graph that has `%x` and `%i` to draw on, after the named pass and without dead
/// code.
std::string after(std::string_view name, const std::string& body) {
  ir::Graph graph = ir::parse("kir 1\n%x: f32[4, 6] = input(0)\n%i: i32[6] = input(1)\n" + body);
  for (const GraphPass& pass : graph_passes()) {
    if (pass.name == name) graph = pass.run(graph);
  }
  return ir::print(remove_dead_code(graph));
}

void expect_rewrite(std::string_view pass, const std::string& from, const std::string& to) {
  EXPECT_EQ(after(pass, from), after("", to));
}

void expect_unchanged(std::string_view pass, const std::string& body) {
  expect_rewrite(pass, body, body);
}

TEST(Fold, ComputesExactOperationsOnConstants) {
  expect_rewrite("fold", R"(%0: f32[6] = broadcast(2:f32)
                            %1: f32[2, 3] = reshape(%0)
                            %2 = div(1, %1)
                            output %2)",
                 "%0: f32[2, 3] = broadcast(0.5:f32)\n output %0");
}

TEST(Fold, LeavesWhatDevicesComputeDifferently) {
  expect_unchanged(
      "fold", "%0 = exp(1:f32)\n %1 = min(0:f32, -0)\n %2 = div(0:f32, 0)\n output %0, %1, %2");
  expect_unchanged("fold", "%0: f32[] = scalar(0, value=1)\n %1 = add(%0, 1)\n output %1");
  expect_unchanged(
      "fold",
      "%0: f32[1] = broadcast(2:f32)\n %1: f32[2] = pad.constant(%0, 1, before=[0])\n output %1");
}

TEST(Algebra, RemovesWhatChangesNoBit) {
  expect_rewrite("algebra", R"(%0 = mul(1, %x)
                               %1 = add(%0, -0)
                               %2 = neg(%1)
                               %3 = neg(%2)
                               %4: f64[4, 6] = cast(%3)
                               %5: f32[4, 6] = cast(%4)
                               %6 = div(%5, 8)
                               %7 = add(%i, 0)
                               output %6, %7)",
                 "%0 = mul(%x, 0.125)\n output %0, %i");
}

TEST(Algebra, KeepsTheShapeOfAConstant) {
  expect_rewrite("algebra", "%0: i32[2, 6] = broadcast(1:i32)\n %1 = mul(%i, %0)\n output %1",
                 "%0: i32[2, 6] = broadcast(%i)\n output %0");
}

TEST(Algebra, LeavesWhatRoundsOrChangesAZero) {
  expect_unchanged("algebra", R"(%0 = add(%x, 0)
                                 %1 = mul(%x, 0)
                                 %2 = div(%x, 3)
                                 %3 = div(%x, 1e-45)
                                 %4: f16[4, 6] = cast(%x)
                                 %5: f32[4, 6] = cast(%4)
                                 %6 = sub(%x, %x)
                                 output %0, %1, %2, %3, %5, %6)");
}

TEST(Transposes, CancelAcrossMapsAndShifts) {
  expect_rewrite("transposes", R"(%0 = transpose(%x, permutation=[1, 0])
                                  %1: f32[7, 4] = pad.edge(%0, before=[1, 0])
                                  %2: f32[6, 4] = slice(%1, starts=[0, 0], steps=[1, 1])
                                  %3 = roll(%0, axis=1, shift=1)
                                  %4 = add(%2, %3)
                                  %5 = transpose(%4, permutation=[1, 0])
                                  output %5)",
                 R"(%1: f32[4, 7] = pad.edge(%x, before=[0, 1])
                    %2: f32[4, 6] = slice(%1, starts=[0, 0], steps=[1, 1])
                    %3 = roll(%x, axis=0, shift=1)
                    %4 = add(%2, %3)
                    %5 = transpose(%4, permutation=[0, 1])
                    output %5)");
}

TEST(Transposes, StayIfAValueBetweenThemIsRead) {
  expect_unchanged("transposes", R"(%0 = transpose(%x, permutation=[1, 0])
                                    %1 = neg(%0)
                                    %2 = transpose(%1, permutation=[1, 0])
                                    output %1, %2)");
}

TEST(Views, MergeAndVanish) {
  expect_rewrite("views", R"(%0 = transpose(%x, permutation=[1, 0])
                             %1 = transpose(%0, permutation=[1, 0])
                             %2: f32[24] = reshape(%1)
                             %3: f32[4, 6] = reshape(%2)
                             %4 = roll(%3, axis=1, shift=2)
                             %5 = roll(%4, axis=1, shift=4)
                             %6: i32[6] = slice(%i, starts=[5], steps=[-1])
                             %7: i32[2] = slice(%6, starts=[1], steps=[2])
                             output %5, %6, %7)",
                 R"(%0: i32[6] = slice(%i, starts=[5], steps=[-1])
                    %1: i32[2] = slice(%i, starts=[4], steps=[-2])
                    output %x, %0, %1)");
}

TEST(Cse, MergesEqualNodesAndKeepsALabel) {
  expect_rewrite("cse", "%0 = add(%x, 1)\n %twin = add(%x, 1)\n %1 = mul(%0, %twin)\n output %1",
                 "%twin = add(%x, 1)\n %1 = mul(%twin, %twin)\n output %1");
}

TEST(Cse, KeepsScalarsZerosAndUsersOperationsApart) {
  expect_unchanged("cse", R"(%0: f32[] = scalar(0, value=1)
                             %1: f32[] = scalar(1, value=1)
                             %2 = add(0:f32, -0)
                             %3: (i8[]) = external(name="f")
                             %4: (i8[]) = external(name="g")
                             %5 = result(%3, 0)
                             %6 = result(%4, 0)
                             output %0, %1, %2, %5, %6)");
}

TEST(DeadCode, KeepsTheNumbersOfInputs) {
  EXPECT_EQ(after("", "%0 = neg(%x)\n output %i, %i"),
            "kir 1\n%i: i32[6] = input(1)\noutput %i, %i\n");
}

TEST(Empties, LoseAllTheirUsers) {
  expect_rewrite("empties", R"(%0: i32[0] = input(2)
                               %1 = reduce.prod(%0, axes=[0], keepdims=true)
                               %2 = concatenate(%0, %i, %0, axis=0)
                               %3: i32[2] = pad.constant(%0, 7, before=[1])
                               %4 = scatter.add(%i, 1, %0)
                               %5 = neg(%0)
                               output %1, %2, %3, %4, %5)",
                 R"(%1: i32[1] = broadcast(1:i32)
                    %3: i32[2] = broadcast(7:i32)
                    %5: i32[0] = broadcast(0:i32)
                    output %1, %i, %3, %i, %5)");
}

TEST(ComplexPlanes, MeetMemoryAsWholeValues) {
  expect_rewrite("complex", R"(%z: c64[6] = input(2)
                               %w = roll(%z, axis=0, shift=1)
                               %0: (c64[6]) = external(%w, %z, name="f")
                               %1 = result(%0, 0)
                               %2 = imag(%1)
                               output %1, %2)",
                 R"(%z: c64[6] = input(2)
                    %0 = real(%z)
                    %1 = imag(%z)
                    %2 = roll(%0, axis=0, shift=1)
                    %3 = roll(%1, axis=0, shift=1)
                    %w = complex(%2, %3)
                    %4: (c64[6]) = external(%w, %z, name="f")
                    %5 = result(%4, 0)
                    %6 = imag(%5)
                    output %5, %6)");
}

}  // namespace
}  // namespace kiln::detail::passes
