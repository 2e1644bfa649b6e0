#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "ir/kernel/interpret.hpp"
#include "ir/kernel/verify.hpp"
#include "support/gpu_backends.hpp"
#include "support/gpu_cases.hpp"

namespace kiln::detail::test {
namespace {

using Words = std::vector<std::uint64_t>;

Words interpreted(const Case& test) {
  std::vector<kernel::Memory> memories;
  std::vector<kernel::Memory*> pointers;
  memories.reserve(test.arrays.size());
  for (const auto& bytes : test.arrays) {
    pointers.push_back(&memories.emplace_back(kernel::Memory::holding(bytes)));
  }
  kernel::interpret(test.kernel, test.groups, pointers, test.parameters);
  Words results(test.arrays.back().size() / 8);
  std::memcpy(results.data(), memories.back().bytes.data(), 8 * results.size());
  return results;
}

Words launched(runtime::Driver& driver, const Case& test) {
  Words arguments;
  for (const auto& bytes : test.arrays) {
    arguments.push_back(driver.allocate(std::ssize(bytes)));
    driver.upload(arguments.back(), bytes.data(), std::ssize(bytes));
  }
  for (const ir::Literal& parameter : test.parameters) arguments.push_back(parameter.bits);
  driver.load(test.kernel, driver.compile(test.kernel))->launch(test.groups, arguments, 0);
  Words results(test.arrays.back().size() / 8);
  driver.download(results.data(), arguments[test.arrays.size() - 1], 8 * std::ssize(results));
  for (std::size_t i = 0; i < test.arrays.size(); ++i) {
    driver.free(arguments[i], std::ssize(test.arrays[i]));
  }
  return results;
}

bool agree(const Row& row, ir::Literal actual, ir::Literal expected) {
  if (actual == expected) return true;
  if (!is_float(row.dtype)) return false;
  const double a = actual.as_double();
  const double e = expected.as_double();
  if (std::isnan(a) || std::isnan(e)) return std::isnan(a) && std::isnan(e);
  if (a == e) return row.either_zero;
  if (row.exact) return false;
  // Infinity is one step past the largest value, which CUDA's hypot may round up to it.
  constexpr std::uint64_t most_ulps = 16;  // the loosest bound in the OpenCL specification
  return std::max(actual.bits, expected.bits) - std::min(actual.bits, expected.bits) <= most_ulps;
}

class PrintedC : public kiln::test::OnGpuBackends {
 protected:
  void SetUp() override {
    OnGpuBackends::SetUp();
    if (!IsSkipped() && !HasFatalFailure() && !driver().info().has_double)
      GTEST_SKIP() << "the device has no f64";
  }

  /// Kiln gives a CPU behind OpenCL groups of one thread, but it can run a GPU's.
  [[nodiscard]] ir::Target target() const {
    return driver().info().is_gpu ? driver().info().target : ir::opencl_target();
  }

  void expect_the_interpreters_results(const Case& test) {
    kernel::verify(test.kernel, target());
    const Words expected = interpreted(test);
    const Words actual = launched(driver(), test);
    const std::size_t threads = expected.size() / test.rows.size();
    for (std::size_t i = 0; i < expected.size(); ++i) {
      const Row& row = test.rows[i / threads];
      const ir::Literal a{row.dtype, actual[i]};
      const ir::Literal e{row.dtype, expected[i]};
      if (agree(row, a, e)) continue;
      ADD_FAILURE() << fmt::format("{} in thread {} is {} ({:#x}), not {} ({:#x})", row.what,
                                   i % threads, a.as_double(), a.bits, e.as_double(), e.bits);
      i += threads - 1 - (i % threads);
    }
  }
};
KILN_ON_GPU_BACKENDS(PrintedC);

TEST_P(PrintedC, ComputesOnIntegers) { expect_the_interpreters_results(integer_operations()); }
TEST_P(PrintedC, ComputesOnFloats) {
  expect_the_interpreters_results(float_operations(DType::f32));
}
TEST_P(PrintedC, ComputesOnDoubles) {
  expect_the_interpreters_results(float_operations(DType::f64));
}
TEST_P(PrintedC, LoadsAndStores) { expect_the_interpreters_results(accesses()); }
TEST_P(PrintedC, UpdatesAtomically) { expect_the_interpreters_results(atomics()); }
TEST_P(PrintedC, LoopsAndWaits) { expect_the_interpreters_results(control_flow(target())); }

}  // namespace
}  // namespace kiln::detail::test
