// Stages and loops inside one kernel, on the kernel interpreter, which finds races.

#include <gmock/gmock.h>

#include "ir/interpret/interpret.hpp"
#include "kiln/kiln.hpp"
#include "passes/compile.hpp"
#include "passes/loops_fixture.hpp"
#include "support/tiling_targets.hpp"
#include "support/traced.hpp"

namespace kiln::test {
namespace {

using namespace detail::passes;
using testing::Contains;
using testing::ContainsRegex;
using testing::ElementsAre;
using Grid = Tensor<std::uint32_t>;

/// Checks the function's result on a target, and gives the schedules of its kernels.
template <class Function>
std::vector<std::string> schedules_of(const Function& function, const Shape& shape,
                                      const ir::Target& target) {
  const Grid x = Philox(1).integers<std::uint32_t>(shape, 0, 1 << 30);
  const Traced traced(
      [&](Handles given) {
        return detail::handles_of(Grid(function(detail::wrap<std::uint32_t>(given[0]))));
      },
      detail::handles_of(x));
  const ir::Program program = compile(traced.graph, target);
  EXPECT_TRUE(run_program(traced.graph, program, target, traced.inputs) ==
              interpret(traced.graph, traced.inputs));
  std::vector<std::string> schedules;
  for (const ir::Step& step : program.steps) {
    if (const auto* launch = std::get_if<ir::Launch>(&step.action))
      schedules.push_back(launch->schedule);
  }
  return schedules;
}

Grid mixed(const Grid& x) { return ((x ^ (x >> 7)) * 2654435761U + 1) ^ (x << 3); }

TEST(Pipelines, ComputeAtGivesEachStageItsHalo) {
  Loops loops(R"(%x: i32[103] = input(0)
    %0 = mul(%x, %x)
    %1 = add(%0, %x)
    %2 = mul(%1, %x)
    %3 = sub(%2, %x)
    %4 = mul(%3, %x)
    %a = bit_xor(%4, %x)
    %left: i32[100] = slice(%a, starts=[0], steps=[1])
    %right: i32[100] = slice(%a, starts=[3], steps=[1])
    %y = add(%left, %right)
    output %y)");
  const auto pipeline = std::make_shared<const Pipeline>(loops.pipeline());
  const Dimension along = find_dimensions(*pipeline).at(0);
  Tiling tiling{.cuts = {{along, 25, 25}}};
  for (const Dimension::Walk& walk : along.walks) tiling.rows.push_back({{.parts = {walk.var}}});
  EXPECT_EQ(loops.apply({transform::ComputeAt{pipeline, tiling}}).run(ir::cpu_target(32)), R"(
kernel:
  grid.0 i0 < 4 (4 x 1):
    allocate shared scratch0: i32[28]
    serial i2 < 28 (28 x 1), from 0 to 28:
      %1: i32 = in1[25 i0 + i2]
      %2: i32 = mul(%1, %1)
      %3: i32 = add(%2, %1)
      %4: i32 = mul(%3, %1)
      %5: i32 = sub(%4, %1)
      %6: i32 = mul(%5, %1)
      %7: i32 = bit_xor(%6, %1)
      scratch0[i2] = %7
    serial i3 < 25 (25 x 1), from 0 to 25:
      %8: i32 = scratch0[i3]
      %9: i32 = scratch0[i3 + 3]
      %10: i32 = add(%8, %9)
      out2[25 i0 + i3] = %10
)");
}

TEST(Pipelines, PrefetchTileFetchesOperandsAndResultsFurtherDown) {
  using namespace transform;
  const std::string text =
      Loops("%x: i32[6, 32] = input(0)\n%y = neg(%x)\noutput %y")
          .apply({Split{{Axis{1}}, 8}, Bind{{Axis{1}}, LoopKind::lane}, PrefetchTile{2}})
          .run(ir::cpu_target(32));
  EXPECT_THAT(text, testing::HasSubstr("prefetch in1[32 i0 + i1 + 64]"));
  EXPECT_THAT(text, testing::HasSubstr("prefetch out0[32 i0 + i1 + 64]"));
}

TEST(Pipelines, KeepTheSourceOfAnEdgeInItsTile) {
  const auto turn = [](const auto& /*i*/, const Grid& x) {
    Grid y = mixed(x);
    y(-1) = mixed(x(-3));
    return Grid(roll(y, 1, 1) - roll(y, -1, 1) + y);
  };
  const auto with_edge = [&](const Grid& x) { return fori_loop(0, 5, x, turn); };
  for (const ir::Target& target : targets_that_tile()) {
    for (const std::int64_t rows : {65, 82, 129})
      EXPECT_THAT(schedules_of(with_edge, {rows, 98}, target),
                  Contains(ContainsRegex("each tile")));
  }
}

TEST(Pipelines, SlideACoresTurnsDownInBands) {
  const auto turn = [](const auto& /*i*/, const Grid& x) {
    const auto inner = slice(1, -1);
    Grid y = x;
    y(inner, inner) = mixed(x(slice(2, {}), inner) + x(slice(0, -2), inner) +
                            x(inner, slice(2, {})) - x(inner, slice(0, -2)));
    return y;
  };
  const auto steps = [&](const Grid& x) { return fori_loop(0, 4, x, turn); };
  ir::Target target = targets_that_tile().front();
  target.tile_bytes = ir::cpu_target(32).tile_bytes;
  for (const std::int64_t rows : {189, 194}) {
    EXPECT_THAT(schedules_of(steps, {rows, 300}, target), Contains(ContainsRegex("in bands of")));
  }
}

TEST(Pipelines, RunARecurrenceAlongEitherAxisInOneKernel) {
  for (const ir::Target& target : targets_that_tile()) {
    for (const int axis : {0, 1}) {
      const auto turn = [&](const auto& k, Grid y) {
        if (axis == 0) y(k) = mixed(y(k - 1)) + y(k);
        if (axis == 1) y(slice(), k) = mixed(y(slice(), k - 1)) + y(slice(), k);
        return y;
      };
      const auto walk = [&](const Grid& x) { return fori_loop(1, 20, Grid(x + 1), turn); };
      EXPECT_THAT(schedules_of(walk, axis == 0 ? Shape{20, 333} : Shape{333, 20}, target),
                  ElementsAre(testing::_, ContainsRegex("256 turns to a pass")));
    }
  }
}

TEST(Pipelines, ThePiecesOfAStackShareTheirWork) {
  const DeviceScope scope{device("cpu")};
  const Tensor x = Philox(1).uniform<float>({300, 400});
  eval(x);
  const Tensor<float> common = exp(sin(x));
  const auto piece = [&](int i) -> Tensor<float> { return roll(common * i, i, 1); };
  const Tensor stacked = stack({piece(2), piece(3), piece(4), piece(5)});
  const std::string kernel = dump(Stage::loops, stacked);
  EXPECT_TRUE(kiln::all(stacked(-1) == piece(5)).item());
  EXPECT_THAT(kernel, testing::HasSubstr("= exp("));
  EXPECT_EQ(kernel.find("= exp("), kernel.rfind("= exp("));
}

}  // namespace
}  // namespace kiln::test
