#include "ir/typing/faults.hpp"

#include <gmock/gmock.h>

#include "ir/text/parse.hpp"
#include "ir/verify/verify.hpp"
#include "kiln/error.hpp"

namespace kiln::detail::ir {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr const char* inputs = R"(kir 1
  %x: f32[2, 3] = input(0)
  %i: i32[4] = input(1)
  %none: f32[0, 3] = input(2)
  %z: c64[4] = input(3)
  %h: f16[4] = input(4)
  %t = sort(%i, axis=0)
)";

TEST(Verify, RefusesWhatCouldNotBeCompiledSafely) {
  const std::pair<const char*, const char*> cases[] = {
      {": f32[-1] = input(5)", "negative extent"},
      {": f32[4294967296, 4294967296] = broadcast(0:f32)", "too large"},
      {": f32[] = input(4000000000)", "must be below"},
      {": f32[4] = iota()", "gives integers"},
      {": u32[4] = random(%i, %i, %i)", "operand 1 is i32[4], but must be u64[]"},
      {"= add(%x)", "takes 2 operands, not 1"},
      {"= add(%x, %i)", "operand 2 is i32[4], but must hold f32"},
      {"= add(%x, %none)", "does not broadcast with f32[2, 3]"},
      {": f32[3] = neg(%x)", "gives f32[2, 3], not f32[3]"},
      {"= sqrt(%i)", "takes floats or complex numbers, not i32[4]"},
      {"= select(%x, %x, %x)", "must hold bool"},
      {"= complex(%h, %h)", "takes f32 or f64"},
      {": i64[4] = bitcast(%i)", "differ in size"},
      {": bool[] = bitcast(2:u8)", "not every u8 is a bool"},
      {"= neg(%t)", "is a tuple"},
      {"= result(%t, 2)", "numbered 0 to 1"},
      {"= result(%x, 0)", "not a tuple"},
      {"= parameter(0)", "only inside the lambda"},
      {"= external(%x, name=\"f\")", "needs the types of its results"},
      {"= reshape(%x)", "type must be written"},
      {": f32[5] = reshape(%x)", "has 6 elements"},
      {": f32[3] = broadcast(%x)", "does not broadcast to"},
      {"= transpose(%x, permutation=[1, 1])", "axis 1 twice"},
      {"= transpose(%x, permutation=[0])", "one number for each axis"},
      {": i32[3] = slice(%i, starts=[0], steps=[2])", "do not lie within"},
      {": i32[3] = slice(%i, starts=[0], steps=[-9223372036854775808])", "do not lie within"},
      {": i32[3] = slice(%i, starts=[0], steps=[0])", "step along axis 0 is 0"},
      {"= roll(%x, axis=-1, shift=1)", "no axis -1"},
      {": i32[2, 2] = strided(%i, strides=[2, 2])", "past the last"},
      {": i32[2] = strided(%i, strides=[-1])", "before the first"},
      {": i32[5] = pad.edge(%i, before=[2])", "does not fit"},
      {": f32[2, 3] = pad.wrap(%none, before=[0, 0])", "no elements to repeat"},
      {"= concatenate(%x, %none, axis=1)", "may differ only along axis 1"},
      {"= gather(%x, %i)", "one coordinate for each axis"},
      {"= gather(%i, %x)", "a coordinate holds integers"},
      {"= gather(%none, %i, %i)", "no elements to take"},
      {"= scatter.min(%z, %z, %i)", "no order"},
      {"= update(%i, %i, starts=[1], steps=[1])", "do not lie within"},
      {"= reduce.sum(%x, axes=[1, 0])", "must ascend"},
      {"= reduce.sum(%h, axes=[0])", "cannot accumulate in f16"},
      {"= reduce.argmax(%none, axes=[0])", "no elements to choose from"},
      {"= reduce.deviation(%i, axes=[0])", "takes f32 or f64"},
      {"= scan.recurrence(%x, %x, %x, axis=1)", "does not broadcast to f32[2, 1]"},
      {"= scan.recurrence(%x, %x, 0, axis=1, exclusive=true)", "cannot be exclusive"},
      {"= sort(%z, axis=0)", "no order"},
      {"= scan.custom(%i, axis=0) { %a: i32[] = input(2)\n output %a }",
       "has inputs 0 to 1, not 2"},
      {"= scan.custom(%i, axis=0) { %a: f32[] = input(0)\n output %a }", "is i32[], not f32[]"},
      {"= scan.custom(%i, axis=0) { %a: i32[1] = iota()\n output %a }", "holds `iota`"},
      {"= reduce.custom(%i, axes=[0]) { %a: i32[] = input(0)\n output %a }", "2 or more operands"},
      {"= loop(%i) while { %a: i32[] = input(0)\n output %a } do { %a: i32[] = input(0)\n output "
       "%a }",
       "output 1 of its condition is i32[], but must be bool[]"},
  };
  for (const auto& test : cases) {
    EXPECT_THAT([&] { parse(std::string(inputs) + "%y" + test.first + "\noutput %x"); },
                ThrowsMessage<ParseError>(HasSubstr(test.second)));
  }
}

TEST(Verify, ShowsTheNodeOfAGraphThatWasBuiltWrongly) {
  Graph graph;
  graph.outputs = {graph.add(op::Map{ScalarOp::neg}, {}, {7})};
  EXPECT_THAT(
      [&] { verify(graph); },
      ThrowsMessage<InternalError>(HasSubstr("does not come before it\n  %0: f32[] = neg(%?)")));
  graph.nodes[0] = {op::Constant{{DType::boolean, 2}}, {DType::boolean}};
  EXPECT_EQ(find_fault(graph)->message, "constant: the bits 0x2 do not fit in bool");
  graph.nodes[0] = {op::Constant{}};
  EXPECT_FALSE(find_fault(graph));
  graph.outputs = {graph.add(op::Loop{}, {}, {0})};
  EXPECT_EQ(find_fault(graph)->message, "loop: has no condition");
}

}  // namespace
}  // namespace kiln::detail::ir
