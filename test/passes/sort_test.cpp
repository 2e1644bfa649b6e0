#include "passes/sort/sort.hpp"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <cmath>
#include <map>
#include <random>

#include "ir/interpret/interpret.hpp"
#include "ir/kernel/print.hpp"
#include "passes/sort/expand.hpp"
#include "support/gpu_backends.hpp"
#include "support/run_program.hpp"

namespace kiln::detail::passes {
namespace {

using enum DType;
using ir::HostTensor;
using ir::Literal;

enum class Want : std::uint8_t { values, indices, both };

struct Sorting {
  ir::Type type;
  ir::op::Sort sort = {};
  Want want = Want::both;
  bool wide = false;  ///< with the 64-bit positions of a huge tensor

  /// Half are any bits at all; the rest repeat, and include every special value.
  [[nodiscard]] HostTensor input() const {
    const DType dtype = type.dtype;
    std::vector special{Literal::lowest(dtype), Literal::highest(dtype), Literal::integer(dtype, 0),
                        Literal::integer(dtype, 1), Literal::integer(dtype, -1)};
    for (const double value : {-0.0, std::nan(""), -std::nan("")}) {
      if (is_float(dtype)) special.push_back(Literal::floating(dtype, value));
    }
    HostTensor tensor(type);
    std::mt19937_64 random(type.count());
    for (std::int64_t i = 0; i < type.count(); ++i) {
      const Literal any{dtype, random() >> (dtype == boolean ? 63 : 64 - (8 * size_of(dtype)))};
      tensor.set(i, {random() % 2 == 0 ? any : special[random() % special.size()]});
    }
    return tensor;
  }

  [[nodiscard]] ir::Graph graph() const {
    ir::Graph graph;
    const ir::NodeId both = graph.add(sort, type, {graph.add(ir::op::Input{}, type)});
    if (want != Want::indices) graph.outputs.push_back(graph.add(ir::op::Result{0}, type, {both}));
    if (want != Want::values) {
      graph.outputs.push_back(graph.add(ir::op::Result{1}, {i64, type.shape}, {both}));
    }
    return graph;
  }

  [[nodiscard]] ir::Program program(const ir::Target& target) const {
    if (wide) {
      SortProblem problem = SortProblem::of(type, sort);
      problem.index = i64;
      return sort_program(problem, target);
    }
    ir::Program program{.buffers = {{type.bytes(), 0}, {type.bytes()}, {8 * type.count()}}};
    program.steps.push_back({ir::Call{sort, {type}, {type, {i64, type.shape}}, {0}, {1, 2}}});
    if (want != Want::indices) program.outputs.push_back(1);
    if (want != Want::values) program.outputs.push_back(2);
    expand_sorts(program, target);
    return program;
  }

  [[nodiscard]] std::string name() const {
    return fmt::format("{} along {}", to_string(type), sort.axis);
  }
};

void expect_sorted(const Sorting& test, const ir::Target& target) {
  const std::array inputs{test.input()};
  EXPECT_TRUE(kiln::test::run_program(test.graph(), test.program(target), target, inputs) ==
              ir::interpret(test.graph(), inputs))
      << test.name();
}

void expect_sorted(const Sorting& test, runtime::Driver& driver) {
  const std::array inputs{test.input()};
  const ir::Program program = test.program(driver.info().target);
  std::vector<runtime::Address> addresses;
  for (const ir::LogicalBuffer& buffer : program.buffers) {
    addresses.push_back(driver.allocate(buffer.bytes));
    if (buffer.zeroed) driver.zero(addresses.back(), buffer.bytes);
    if (buffer.input) driver.upload(addresses.back(), inputs[0].bytes.data(), buffer.bytes);
  }
  std::map<std::string, std::unique_ptr<runtime::Executable>> kernels;
  for (const ir::Step& step : program.steps) {
    const auto& launch = std::get<ir::Launch>(step.action);
    std::vector<std::uint64_t> arguments;
    for (const ir::LogicalBufferId buffer : launch.buffers) arguments.push_back(addresses[buffer]);
    for (const auto& value : launch.parameters) arguments.push_back(std::get<Literal>(value).bits);
    auto& executable = kernels[print(*launch.kernel)];
    if (!executable) executable = driver.load(*launch.kernel, driver.compile(*launch.kernel));
    executable->launch(launch.groups, arguments, launch.operations);
  }
  const std::vector<HostTensor> expected = ir::interpret(test.graph(), inputs);
  for (std::size_t i = 0; i < expected.size(); ++i) {
    HostTensor actual(expected[i].type);
    driver.download(actual.bytes.data(), addresses[program.outputs[i]], actual.type.bytes());
    EXPECT_TRUE(actual == expected[i]) << test.name() << ", result " << i;
  }
  for (std::size_t i = 0; i < addresses.size(); ++i)
    driver.free(addresses[i], program.buffers[i].bytes);
}

ir::Target with_groups_of(int threads) {
  ir::Target target = ir::opencl_target();
  target.max_group_size = threads;
  return target;
}

std::string target_name(const testing::TestParamInfo<ir::Target>& target) {
  return std::array{"cpu", "cuda", "opencl", "small_groups", "single_threads"}.at(target.index);
}

using Sorts = testing::TestWithParam<ir::Target>;
INSTANTIATE_TEST_SUITE_P(, Sorts,
                         testing::Values(ir::cpu_target(32), ir::cuda_target(), ir::opencl_target(),
                                         with_groups_of(32), with_groups_of(1)),
                         target_name);

TEST_P(Sorts, OrderEveryTypeBothWays) {
  for (const DType dtype : {boolean, i8, i16, i32, i64, u8, u16, u32, u64, f16, bf16, f32, f64}) {
    for (const Want want : {Want::values, Want::indices, Want::both}) {
      expect_sorted({{dtype, {2, 37}}, {1, false}, want}, GetParam());
      expect_sorted({{dtype, {131}}, {0, true}, want}, GetParam());
    }
  }
}

TEST_P(Sorts, TakeRowsAroundEachLimit) {
  for (const int length :
       {1, 2, 3, 9, 127, 128, 129, 256, 257, 2048, 2049, 3072, 3073, 4096, 4097}) {
    expect_sorted({{i16, {length < 200 ? 19 : 1, length}}, {1, length % 2 == 0}}, GetParam());
  }
}

TEST_P(Sorts, RunAlongAnyAxis) {
  for (const int length : {5, 300, 4200}) expect_sorted({{f16, {2, length, 2}}, {1}}, GetParam());
  expect_sorted({{f32, {3, 0}}, {1}}, GetParam());
  expect_sorted({{f32, {0, 3}}, {1}}, GetParam());
}

TEST_P(Sorts, TakeLongRows) {
  expect_sorted({{f32, {17'000}}, {}, Want::indices}, GetParam());
  expect_sorted({{f32, {4100}}, {0, true}, Want::values}, GetParam());
  expect_sorted({{f64, {3100}}}, GetParam());
  expect_sorted({{boolean, {5000}}}, GetParam());
  if (!GetParam().is_host()) return;
  for (const int length : {16'384, 16'385}) {
    expect_sorted({.type = {i16, {length, 2}}, .wide = length % 2 == 1}, GetParam());
  }
}

TEST_P(Sorts, TakeWidePositions) {
  for (const int length : {7, 300, 4100}) {
    expect_sorted({.type = {i16, {length, 2}}, .wide = true}, GetParam());
  }
}

TEST(SortPlans, TakeOneKernelForShortRowsAndShareKernelsBetweenSizes) {
  const auto steps = [](const Shape& shape, const ir::Target& target) {
    return Sorting{{f32, shape}, {1}, Want::indices}.program(target).steps;
  };
  EXPECT_EQ(steps({1000, 2000}, ir::cpu_target(32)).size(), 1U);
  EXPECT_EQ(steps({1000, 4096}, ir::cuda_target()).size(), 1U);
  const auto some = steps({1, 1 << 24}, ir::cuda_target());
  const auto more = steps({3, 20'000'001}, ir::cuda_target());
  ASSERT_EQ(some.size(), 5U);
  for (std::size_t i = 0; i < some.size(); ++i) {
    EXPECT_TRUE(*std::get<ir::Launch>(some[i].action).kernel ==
                *std::get<ir::Launch>(more[i].action).kernel);
  }
}

TEST(SortsOnTheCpu, MatchTheInterpreter) {
  const auto driver = std::move(runtime::discover_cpu().drivers.at(0));
  for (const Sorting& test : {Sorting{{f32, {300, 21}}, {1}}, Sorting{{i64, {900, 7}}, {0, true}},
                              Sorting{{f32, {200'003}}}, Sorting{{f64, {2, 40'000}}, {1}}}) {
    expect_sorted(test, *driver);
  }
}

using SortsOnDevices = kiln::test::OnGpuBackends;
KILN_ON_GPU_BACKENDS(SortsOnDevices);

TEST_P(SortsOnDevices, MatchTheInterpreter) {
  std::vector tests{Sorting{{f32, {300, 21}}, {1}}, Sorting{{i64, {500, 7}}, {0, true}},
                    Sorting{{f16, {2, 40'000}}, {1}}};
  if (driver().info().is_gpu) {  // full tiles, which take long to compile for a CPU
    tests.insert(tests.end(), {{{f32, {2'000'003}}, {}, Want::indices},
                               {{f64, {2, 300'000}}, {1, true}},
                               {{i32, {600'000}}, {}, Want::values},
                               {.type = {f32, {600'000}}, .wide = true},
                               {{f32, {50, 4000}}, {1}}});
  }
  for (const Sorting& test : tests) expect_sorted(test, driver());
}

}  // namespace
}  // namespace kiln::detail::passes
