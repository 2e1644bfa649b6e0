// Every target's kernels for transforms and matrices on the kernel interpreter, which also checks
// them for races, bounds and uninitialised reads.

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <algorithm>

#include "ir/text/parse.hpp"
#include "passes/compile.hpp"
#include "support/random/check.hpp"
#include "support/run_program.hpp"

namespace kiln::test {
namespace {

using namespace detail;

/// With little room on chip, short signals take the ways of long ones.
ir::Target cramped(ir::Target target) {
  target.tile_bytes = target.shared_bytes = 4096;
  return target;
}

/// Expects right values on each target, and gives the most kernels that one needed.
std::size_t most_kernels(const std::string& body, const std::vector<ir::Target>& targets) {
  const ir::Graph graph = ir::parse("kir 1\n" + body);
  std::size_t most = 0;
  for (const ir::Target& target : targets) {
    const ir::Program program = passes::compile(graph, target);
    most = std::max(most, program.steps.size());
    const auto run = [&](const ir::Graph& own, const Tensors& inputs) {
      return run_program(own, program, target, inputs);
    };
    EXPECT_EQ(fault_of(graph, run), "") << body << "\non target " << &target - targets.data();
  }
  return most;
}

std::vector<ir::Target> usual_targets() {
  return {ir::cuda_target(), ir::opencl_target(), ir::opencl_cpu_target(), ir::cpu_target(32),
          ir::cpu_target(64)};
}

/// Defines %x from bytes, so that all its elements are moderate.
std::string moderate(std::string_view dtype, std::string_view shape) {
  return fmt::format("%bytes: i8[{1}] = input(0)\n %x: {0}[{1}] = cast(%bytes)\n", dtype, shape);
}

TEST(FourierKernels, TakeRowsAndColumnsInOneKernel) {
  for (const auto& [shape, axis] :
       {std::pair{"19, 12", 1}, std::pair{"3, 360", 1}, std::pair{"2, 512", 1},
        std::pair{"2, 40, 19", 1}, std::pair{"130, 2", 0}, std::pair{"5, 37", 1}}) {
    const std::string body =
        moderate("c64", shape) + fmt::format("%y = fft.backward(%x, axis={})\n output %y", axis);
    EXPECT_EQ(most_kernels(body, usual_targets()), 1) << shape;
  }
}

TEST(FourierKernels, TakeARealSignalThereAndBackInOneKernel) {
  for (const int n : {32, 45, 272}) {
    const std::string body = moderate("f64", fmt::format("5, {}", n)) + fmt::format(R"(
        %s = fft.real_forward(%x, axis=1)
        %p = mul(%s, %s)
        %y: f64[5, {}] = fft.real_backward(%p, axis=1)
        output %y, %s)",
                                                                                    n);
    EXPECT_EQ(most_kernels(body, usual_targets()), 1) << n;
  }
}

TEST(FourierKernels, SplitWhatDoesNotFitOnChip) {
  const std::vector targets{cramped(ir::cuda_target()), cramped(ir::cpu_target(64))};
  const std::string transform = "%y = fft.forward(%x, axis=1)\n output %y";
  EXPECT_EQ(most_kernels(moderate("c64", "2, 600") + transform, {targets[0]}), 2);
  EXPECT_EQ(most_kernels(moderate("c64", "1, 2048, 2") + transform, targets), 3);
  EXPECT_GE(most_kernels(moderate("c64", "2, 307") + transform, targets), 3);
}

TEST(MatrixKernels, FactoriseInRegistersInArraysAndInScratchMemory) {
  for (const int n : {2, 7, 17}) {
    const std::string matrices = moderate("f32", fmt::format("3, {0}, {0}", n)) + fmt::format(R"(
        %j: i32[{0}] = iota()
        %i: i32[{0}, 1] = reshape(%j)
        %on = eq(%i, %j)
        %a = select(%on, 9000, %x)
        )",
                                                                                              n);
    for (const char* function : {"solve(%a, %x)", "cholesky(%a)", "eigvalsh(%a)"}) {
      const std::string body =
          matrices + fmt::format("%t = linalg.{}\n %y = result(%t, 0)\n output %y", function);
      EXPECT_LE(most_kernels(body, {ir::cuda_target(), ir::cpu_target(16)}), n < 17 ? 1 : 3) << n;
    }
  }
}

}  // namespace
}  // namespace kiln::test
