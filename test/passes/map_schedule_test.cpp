// The schedules of element-wise work: transposes, stencils and broadcasts.

#include "passes/schedules_fixture.hpp"

namespace kiln::test {
namespace {

using namespace detail;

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

TEST_P(Schedules, TransposesOfEveryShortLength) {
  for (int length = 2; length <= 33; ++length) {
    for (const Shape& shape : {Shape{70, length}, Shape{length, 70}})
      check(shape, "%t = transpose(%x, permutation=[1, 0])\noutput %t");
  }
}

TEST(Transposes, OfBytesLoadWholeVectors) {
  const ir::Graph graph = ir::parse(
      "kir 1\n%x: u8[256, 256] = input(0)\n%y = transpose(%x, permutation=[1, 0])\noutput %y");
  const ir::Program program = detail::passes::compile(graph, ir::cpu_target(64), {});
  std::multiset<int> lanes;
  for (const auto& in : std::get<ir::Launch>(program.steps[0].action).kernel->code) {
    if (in.opcode == detail::kernel::Opcode::load) lanes.insert(in.type.lanes);
  }
  EXPECT_THAT(lanes, testing::AllOf(testing::Contains(64), testing::Each(64)));
}

TEST_P(Schedules, BytesThatMustBeGatheredAreNotTiled) {
  check({70, 133}, R"(%r = roll(%x, axis=1, shift=50)
    %t = transpose(%r, permutation=[1, 0])
    output %t)",
        "u8");
  if (!target.simd) return;
  EXPECT_THAT(seen, testing::Not(testing::HasSubstr("tiled")));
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
  for (const int width : {2, 3, 5, 6, 7, 9, 10, 12, 15, 17, 24, 31}) {
    check({203, width}, fmt::format(R"(%row: i32[1, {}] = slice(%x, starts=[1, 0], steps=[1, 1])
      %y = mul(%x, %row)
      output %y)",
                                    width));
  }
  EXPECT_EQ(testing::Value(seen, testing::HasSubstr("components")), target.simd);
}

TEST_P(Schedules, VectorsThatMeetAWrapAreNotGathered) {
  for (const int width : {8, 16, 17, 63, 64, 65, 301}) {
    for (const char* dtype : {"u8", "i32", "f64"}) {
      const std::string body = fmt::format(R"(%p: {0}[5, {1}] = pad.wrap(%x, before=[0, 5])
        %a: {0}[5, {2}] = slice(%p, starts=[0, 0], steps=[1, 1])
        %b: {0}[5, {2}] = slice(%p, starts=[0, 6], steps=[1, 1])
        %y = sub(%a, %b)
        output %y)",
                                           dtype, width + 6, width);
      check({5, width}, body, dtype);
      if (!target.simd || width < 63 || dtype != std::string_view("i32")) continue;
      const ir::Program program = detail::passes::compile(
          ir::parse(fmt::format("kir 1\n%x: i32[5, {}] = input(0)\n{}", width, body)), target, {});
      const auto& code = std::get<ir::Launch>(program.steps[0].action).kernel->code;
      for (const auto& in : code) {
        if (in.opcode != detail::kernel::Opcode::load) continue;
        EXPECT_EQ(code[in.operands[0]].type.lanes, 1) << width;
      }
    }
  }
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

}  // namespace
}  // namespace kiln::test
