// Kernel counts, buffers and kernel reuse, on every target and with no device.

#include <gmock/gmock.h>

#include <algorithm>
#include <ranges>

#include "ir/support.hpp"
#include "ir/text/parse.hpp"
#include "passes/compile.hpp"

namespace kiln::detail::passes {
namespace {

class Fusion : public testing::TestWithParam<ir::Target> {
 protected:
  static ir::Program compiled(std::string_view text, const CompileOptions& options = {}) {
    return compile(ir::parse("kir 1\n" + std::string(text)), GetParam(), options);
  }
  static std::size_t steps(std::string_view text) { return compiled(text).steps.size(); }
  static std::int64_t allocated(const ir::Program& program) {
    std::int64_t bytes = 0;
    for (const ir::LogicalBuffer& buffer : program.buffers)
      bytes += buffer.input ? 0 : buffer.bytes;
    return bytes;
  }
  static kernel::Kernel first_kernel(std::string_view text) {
    return *std::get<ir::Launch>(compiled(text).steps[0].action).kernel;
  }
};

INSTANTIATE_TEST_SUITE_P(, Fusion,
                         testing::Values(ir::cpu_target(32), ir::cuda_target(),
                                         ir::opencl_target()));

std::string softmax(std::int64_t rows, std::int64_t length, std::string_view ending = "output %y") {
  return fmt::format(R"(%x: f32[{}, {}] = input(0)
    %peak = reduce.max(%x, axes=[1], keepdims=true)
    %shifted = sub(%x, %peak)
    %e = exp(%shifted)
    %total = reduce.sum(%e, axes=[1], keepdims=true)
    %y = div(%e, %total)
    {})",
                     rows, length, ending);
}

TEST_P(Fusion, SoftmaxIsOneKernel) {
  for (const std::int64_t rows : {1, 8, 1000, 100000}) {
    for (const std::int64_t length : {3, 100, 4096, 20000})
      EXPECT_EQ(steps(softmax(rows, length)), 1) << rows << " x " << length;
  }
  EXPECT_EQ(compiled(softmax(8, 100), {.fuse = false}).steps.size(), 5);
}

TEST_P(Fusion, GoesThroughViewsAndKeepsSeveralOutputs) {
  EXPECT_EQ(steps(softmax(512, 100, "output %y, %total, %peak, %e")), 1);
  EXPECT_EQ(steps(softmax(512, 100, "%f: f32[51200] = reshape(%y)\n%g = sqrt(%f)\noutput %g")), 1);
}

TEST_P(Fusion, OneLongRowIsNotLeftToOneGroup) { EXPECT_GT(steps(softmax(1, 1 << 26)), 1); }

TEST_P(Fusion, NearestCentreStoresOnlyItsResult) {
  for (const Shape& size :
       {Shape{100, 7, 3}, Shape{1 << 20, 64, 16}, Shape{10000, 10, 784}, Shape{2000, 300, 40}}) {
    const ir::Program program = compiled(fmt::format(R"(%points: f32[{0}, 1, {2}] = input(0)
      %centres: f32[{1}, {2}] = input(1)
      %gap = sub(%points, %centres)
      %square = mul(%gap, %gap)
      %distance = reduce.sum(%square, axes=[2])
      %nearest = reduce.argmin(%distance, axes=[1])
      output %nearest)",
                                                     size[0], size[1], size[2]));
    // So few points cannot fill a GPU, which is faster with a thread for each distance.
    const bool stores_distances = GetParam().is_gpu() && size[0] == 2000;
    EXPECT_EQ(program.steps.size(), stores_distances ? 2 : 1) << size;
    EXPECT_EQ(allocated(program), (size[0] * 8) + (stores_distances ? size[0] * size[1] * 4 : 0))
        << size;
  }
}

TEST_P(Fusion, ComponentsOfAForceShareTheirPairs) {
  for (const int bodies : {200, 16000}) {
    const ir::Program program = compiled(fmt::format(R"(%x: f32[{0}, 3] = input(0)
      %own: f32[{0}, 1, 3] = reshape(%x)
      %gap = sub(%own, %x)
      %square = mul(%gap, %gap)
      %distance = reduce.sum(%square, axes=[2], keepdims=true)
      %potential = rsqrt(%distance)
      %strength = div(%potential, %distance)
      %pull = mul(%gap, %strength)
      %force = reduce.sum(%pull, axes=[1])
      %energy = reduce.sum(%potential, axes=[1])
      output %force, %energy)",
                                                     bodies));
    EXPECT_LE(program.steps.size(), 2) << bodies;
    EXPECT_LT(allocated(program), bodies * 1024) << bodies;
  }
}

TEST_P(Fusion, AValueLargerThanItsInputsIsRecomputedRatherThanStored) {
  const ir::Program program = compiled(R"(%a: f32[8192, 1] = input(0)
    %b: f32[6000] = input(1)
    %gap = sub(%a, %b)
    %pull = rsqrt(%gap)
    %rows = reduce.sum(%pull, axes=[1])
    %columns = reduce.sum(%pull, axes=[0])
    output %rows, %columns)");
  EXPECT_LT(allocated(program), 8192 * 6000 / 4);
}

TEST_P(Fusion, RepeatedStencilsDoNotGrowExponentially) {
  std::string text = "%v0: f32[1000000] = input(0)\n";
  for (int i = 0; i < 60; ++i) {
    text += fmt::format(
        "%l{0} = roll(%v{0}, axis=0, shift=1)\n%r{0} = roll(%v{0}, axis=0, shift=-1)\n"
        "%s{0} = add(%l{0}, %r{0})\n%v{1} = tanh(%s{0})\n",
        i, i + 1);
  }
  const ir::Program program = compiled(text + "output %v60");
  EXPECT_LE(program.steps.size(), 60);
  for (const ir::Step& step : program.steps)
    EXPECT_LT(std::get<ir::Launch>(step.action).operations, 1e9);
}

TEST(CpuFusion, StagesWhatTwoCoresWouldBeSlowerToRecompute) {
  std::string text = "kir 1\n%x: f32[16000000] = input(0)\n%v0 = mul(%x, %x)\n";
  for (int i = 0; i < 2; ++i) text += fmt::format("%v{} = fma(%v{}, %x, %x)\n", i + 1, i);
  text += "%s0 = roll(%v2, axis=0, shift=64)\n";
  for (int i = 1; i < 9; ++i) {
    text += fmt::format("%r{0} = roll(%v2, axis=0, shift={1})\n%s{0} = add(%s{2}, %r{0})\n", i,
                        64 * (i + 1), i - 1);
  }
  const ir::Program program = compile(ir::parse(text + "output %s8"), ir::cpu_target(32), {});
  ASSERT_EQ(program.steps.size(), 1);
  EXPECT_THAT(std::get<ir::Launch>(program.steps[0].action).schedule,
              testing::HasSubstr("2 stages"));
}

TEST_P(Fusion, ASumIsNotComputedInTwoOrders) {
  EXPECT_EQ(steps(R"(%x: f32[12, 3] = input(0)
    %sum = reduce.sum(%x, axes=[1])
    %one: f32[1] = slice(%sum, starts=[1], steps=[1])
    %y = update(%sum, %one, starts=[0], steps=[1])
    output %y)"),
            2);
}

TEST_P(Fusion, AnUpdatedViewIsReadWhereItIsStored) {
  const ir::Program program = compiled(R"(%a: u64[14, 22] = input(0, aligned=false)
    %b: u64[22, 1] = input(1)
    %product = matmul(%a, %b)
    %twice: u64[2, 14, 1] = broadcast(%product)
    %target: u64[2, 2, 7] = reshape(%twice)
    %values: u64[1, 2, 1] = input(2)
    %start: i64[] = input(3)
    %y = dynamic_update(%target, %values, %start, starts=[0, 0, 1], steps=[-1, 1, 1], moving=[1])
    %w: u64[4, 1, 1] = input(4)
    %z = conv.forward(%y, %w, strides=[1], padding=[0], padding_end=[2], dilations=[1], groups=2)
    output %target, %z)");
  EXPECT_TRUE(std::ranges::any_of(program.steps | std::views::drop(1), [&](const ir::Step& step) {
    if (const auto* copy = std::get_if<ir::Copy>(&step.action))
      return copy->from == program.outputs[0];
    return std::ranges::count(std::get<ir::Launch>(step.action).buffers, program.outputs[0]) > 0;
  }));
}

TEST_P(Fusion, GathersAcrossShortRowsAreNotMultiplied) {
  const std::string sum = R"(%a: f32[1000000, 11] = input(0)
    %b: f32[1000000, 11] = input(1)
    %c: f32[1000000, 11] = input(2)
    %s = fma(%a, %b, %c)
    %left = roll(%s, axis=1, shift=1)
    )";
  EXPECT_EQ(steps(sum + "%y = add(%left, %s)\noutput %y"), GetParam().is_host() ? 2 : 1);
  EXPECT_EQ(steps(sum + "%right = roll(%s, axis=1, shift=-1)\n%y = add(%left, %right)\noutput %y"),
            GetParam().is_host() ? 2 : 1);
}

TEST_P(Fusion, KernelsStayWithinTheArgumentLimit) {
  std::string text = "%s0: f32[8] = input(0)\n";
  for (int i = 1; i < 1000; ++i)
    text += fmt::format("%x{0}: f32[8] = input({0})\n%s{0} = add(%s{1}, %x{0})\n", i, i - 1);
  const ir::Program program = compiled(text + "output %s999");
  EXPECT_LE(program.steps.size(), 17);
  for (const ir::Step& step : program.steps) {
    const auto& launch = std::get<ir::Launch>(step.action);
    EXPECT_LE(8 * (launch.buffers.size() + launch.parameters.size()), GetParam().argument_bytes);
  }
}

TEST_P(Fusion, DonatedInputsAreWrittenInPlaceOnlyWhereThatIsSafe) {
  const auto with = [](std::string_view body) {
    return allocated(
        compiled("%x: f32[5000] = input(0)\n" + std::string(body), {.donated = {true}}));
  };
  EXPECT_EQ(with("%y = exp(%x)\noutput %y"), 0);
  EXPECT_EQ(with("%r = roll(%x, axis=0, shift=1)\n%y = add(%x, %r)\noutput %y"), 20000);
  EXPECT_EQ(with("%y = exp(%x)\noutput %y, %x"), 20000);
  EXPECT_EQ(with("%one: f32[1] = slice(%x, starts=[7], steps=[1])\n%y = update(%x, %one, "
                 "starts=[8], steps=[1])\noutput %y"),
            0);
}

TEST_P(Fusion, AComplexUpdateIsInPlaceToo) {
  const ir::Program program = compiled(R"(%x: c64[5000] = input(0)
    %one: c64[1] = slice(%x, starts=[7], steps=[1])
    %square = mul(%one, %one)
    %y = update(%x, %square, starts=[8], steps=[1])
    output %y)",
                                       {.donated = {true}});
  EXPECT_EQ(program.steps.size(), 1);
  EXPECT_EQ(allocated(program), 0);
}

TEST_P(Fusion, ADecadeOfSizesNeedsFewKernels) {
  for (const char* body : {"reduce.sum(%x, axes=[0, 1])", "reduce.max(%x, axes=[0])",
                           "reduce.sum(%x, axes=[1])", "scan.sum(%x, axis=0)", "exp(%x)"}) {
    std::vector<kernel::Kernel> seen;
    for (int rows = 4016; rows < 40000; rows += 352) {
      for (const ir::Step& step :
           compiled(fmt::format("%x: f32[{}, 112] = input(0)\n%y = {}\noutput %y", rows, body))
               .steps) {
        const kernel::Kernel& kernel = *std::get<ir::Launch>(step.action).kernel;
        if (std::ranges::find(seen, kernel) == seen.end()) seen.push_back(kernel);
      }
    }
    EXPECT_LE(seen.size(), 8) << body;
  }
}

TEST_P(Fusion, SimilarSizesAndOtherSliceStartsGiveTheSameKernel) {
  EXPECT_EQ(first_kernel(softmax(1200, 1040)), first_kernel(softmax(1296, 1520)));
  const auto slice = [](std::int64_t size, std::int64_t start) {
    return fmt::format(
        "%x: f32[9000] = input(0)\n%s: f32[{}] = slice(%x, starts=[{}], steps=[1])\n%y = "
        "exp(%s)\noutput %y",
        size, start);
  };
  EXPECT_EQ(first_kernel(slice(4001, 1)), first_kernel(slice(5003, 3001)));
  EXPECT_NE(first_kernel(slice(4001, 1)), first_kernel(slice(7, 1)));
}

}  // namespace
}  // namespace kiln::detail::passes
