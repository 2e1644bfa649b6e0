// Random graphs through the whole compiler, against the graph interpreter.

#include <gtest/gtest.h>

#include <optional>

#include "codegen/source.hpp"
#include "ir/interpret/interpret.hpp"
#include "ir/text/parse.hpp"
#include "ir/text/print.hpp"
#include "kiln/error.hpp"
#include "passes/compile.hpp"
#include "runtime/cuda/nvrtc.hpp"
#include "runtime/evaluate/evaluate.hpp"
#include "runtime/graph/import.hpp"
#include "runtime/graph/pending.hpp"
#include "support/devices.hpp"
#include "support/random/check.hpp"
#include "support/random/generate.hpp"
#include "support/random/handles.hpp"
#include "support/run_program.hpp"

namespace kiln::test {
namespace {

using namespace detail;

struct NamedTarget {
  const char* name;
  ir::Target target;
  const char* features = "";
};

void PrintTo(const NamedTarget& target, std::ostream* out) { *out << target.name; }

// Without warps one long sort takes half a minute to interpret, so there sorts have their own
// tests.
using RandomKernels = testing::TestWithParam<NamedTarget>;
INSTANTIATE_TEST_SUITE_P(, RandomKernels,
                         testing::Values(NamedTarget{"cuda", ir::cuda_target()},
                                         NamedTarget{"opencl", ir::opencl_target(), "-sort"},
                                         NamedTarget{"opencl_cpu", ir::opencl_cpu_target()},
                                         NamedTarget{"avx2", ir::cpu_target(32)},
                                         NamedTarget{"avx512", ir::cpu_target(64)}),
                         testing::PrintToStringParamName());

/// Donates two inputs in three, so that updates happen both in place and on a copy.
Engine on_kernel_interpreter(const ir::Target& target, bool fuse) {
  return [=](const ir::Graph& graph, const Tensors& inputs) {
    passes::CompileOptions options{.fuse = fuse};
    for (const ir::HostTensor& input : inputs)
      options.donated.push_back(input.type.count() % 3 != 0);
    return run_program(graph, passes::compile(graph, target, options), target, inputs,
                       graph.size());
  };
}

TEST_P(RandomKernels, Fused) {
  const std::string faults =
      check_random_graphs(150, on_kernel_interpreter(GetParam().target, true), GetParam().features);
  EXPECT_TRUE(faults.empty()) << faults;
}

TEST_P(RandomKernels, Unfused) {
  const std::string faults =
      check_random_graphs(40, on_kernel_interpreter(GetParam().target, false), GetParam().features);
  EXPECT_TRUE(faults.empty()) << faults;
}

// Shrunk from graphs that the usual seeds do not reach.
TEST_P(RandomKernels, StayRightOnRareShapes) {
  for (const std::string body :
       {"%0: f32[32, 1, 4] = input(0)\n %y = reduce.sum(%0, axes=[0])\n output %y",
        "%0: f32[148, 4] = input(0)\n %y = scan.sum(%0, axis=0)\n output %y",
        R"(%0: f32[7, 4] = input(0)
              %1: f32[7, 4] = input(1)
              %2 = concatenate(%1, %0, axis=1)
              %y = scan.sum(%2, axis=1)
              output %y)",
        R"(%x: i32[2, 4, 2, 20] = input(4)
              %1 = reduce.argmin(%x, axes=[1, 3], keepdims=true)
              %2 = reduce.min(%1, axes=[2], keepdims=true)
              %i: i64[2] = iota()
              %j: i64[4, 1, 1] = input(5)
              %k: u32[2, 4, 2, 2] = input(3)
              %3 = rem(%k, 20)
              %4 = gather(%x, %i, %j, %i, %3)
              output %4, %2)",
        R"(%0: i32[5, 21300] = input(0)
              %1: i32[5, 21300] = roll(%0, axis=1, shift=90257)
              %2: i32[21300, 5] = transpose(%1, permutation=[1, 0])
              %3: i32[250, 426] = reshape(%2)
              %4: i32[250, 426] = neg(%3)
              %5: i32[426, 250] = transpose(%4, permutation=[1, 0])
              %6: i32[21300, 5] = reshape(%5)
              %7: i32[5, 21300] = transpose(%6, permutation=[1, 0])
              %8: i32[5, 21300] = neg(%7)
              %9: i32[10650, 10] = reshape(%8)
              %10: i32[10, 10650] = transpose(%9, permutation=[1, 0])
              %11: i32[1, 2339] = slice(%10, starts=[0, 0], steps=[1, 1])
              %12: i32[10, 10650] = update(%10, %11, starts=[3, 7266], steps=[1, -1])
              output %10, %12)"}) {
    const ir::Graph graph = ir::parse("kir 1\n" + body);
    EXPECT_NO_THROW(ir::interpret(graph, input_data(graph))) << body;
    EXPECT_EQ(fault_of(graph, on_kernel_interpreter(GetParam().target, true)), "") << body;
  }
}

Tensors on_current_device(const ir::Graph& graph, const Tensors& inputs) {
  std::vector<Handle> values;
  for (const ir::HostTensor& x : inputs)
    values.push_back(runtime::from_host(x.type, x.bytes.data()));
  values = runtime::import_graph(graph, values);  // which also lets the inputs be donated
  runtime::evaluate(values);
  Tensors outputs;
  for (const Handle& value : values) {
    runtime::read(value, outputs.emplace_back(runtime::type_of(value)).bytes.data());
  }
  return outputs;
}

using RandomPrograms = OnEveryDevice;
KILN_ON_EVERY_DEVICE(RandomPrograms);

TEST_P(RandomPrograms, MatchTheInterpreter) {
  // The counts follow the cost of compiling a kernel. An unfused program has several times as many.
  const int count = device().backend() == "cpu" ? 150 : device().is_gpu() ? 60 : 12;
  const std::string faults = check_random_graphs(fused() ? count : count / 4, on_current_device);
  EXPECT_TRUE(faults.empty()) << faults;
}

TEST_P(RandomPrograms, MatchItHoweverTheirHandlesAreUsed) {
  const std::uint64_t count = device().backend() == "cpu" ? 40 : device().is_gpu() ? 20 : 2;
  for (std::uint64_t seed = 1; seed <= (fused() ? count : count / 2); ++seed) {
    const ir::Graph graph = random_graph(seed, parse_features(""), {.elements = 600, .steps = 6});
    EXPECT_EQ(fault_through_handles(graph, seed), "") << "order " << seed << '\n' << print(graph);
  }
}

#if KILN_WITH_CUDA
TEST(RandomCuda, CompilesWithNvrtc) {
  std::optional<runtime::cuda::Nvrtc> nvrtc;
  try {
    nvrtc.emplace();
  } catch (const DeviceError& error) {
    GTEST_SKIP() << error.what();
  }
  const std::string faults =
      check_random_graphs(30, [&](const ir::Graph& graph, const Tensors& inputs) {
        for (const ir::Step& step : passes::compile(graph, ir::cuda_target()).steps) {
          const auto* launch = std::get_if<ir::Launch>(&step.action);
          if (launch == nullptr) continue;
          const std::string source = codegen::source(*launch->kernel, ir::cuda_target());
          EXPECT_TRUE(nvrtc->compile(source, {}).starts_with("\177ELF"));
        }
        return ir::interpret(graph, inputs);
      });
  EXPECT_TRUE(faults.empty()) << faults;
}
#endif

}  // namespace
}  // namespace kiln::test
