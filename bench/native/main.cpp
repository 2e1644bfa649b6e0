// Times Eigen and hand-fused loops on all cores, at the CPU sizes, after checking each against the
// other. The outputs are allocated once, outside the timing.

#include <algorithm>
#include <cstdio>
#include <exception>
#include <string_view>
#include <vector>

#include "harness/check.hpp"
#include "harness/report.hpp"
#include "harness/timing.hpp"
#include "native/kernels.hpp"

namespace bench::native {
namespace {

constexpr Index large = 1 << 25;

struct Operand {
  Index count = large;  ///< fewer than the first operand's is one row, which is broadcast
  double low = -1, high = 1;
};

struct Workload {
  const char* name;
  Kernel Kernels::* kernel;
  std::vector<Operand> inputs;
  std::size_t outputs = 1;
};

using Arrays = std::vector<std::vector<float>>;

Arrays inputs_of(const Workload& workload) {
  Arrays inputs;
  for (const Operand& operand : workload.inputs) {
    std::vector<float>& values = inputs.emplace_back(operand.count);
    for_all(operand.count, [&](Index i) {
      const double unit = static_cast<double>(mix((inputs.size() << 40) + i) >> 40) * 0x1p-24;
      values[i] = static_cast<float>(operand.low + (operand.high - operand.low) * unit);
    });
  }
  return inputs;
}

void apply(Kernel kernel, const Arrays& inputs, Arrays& outputs) {
  const Index count = std::ssize(inputs[0]);
  const auto row_at = [&](Index start) {
    Rows rows{.length = std::min(count, longest_row)};
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      rows.in[i] = inputs[i].data() + (std::ssize(inputs[i]) == count ? start : 0);
    }
    for (std::size_t i = 0; i < outputs.size(); ++i) rows.out[i] = outputs[i].data() + start;
    return rows;
  };
  if (count <= longest_row) return kernel(row_at(0));
#pragma omp parallel for
  for (Index start = 0; start < count; start += longest_row) kernel(row_at(start));
}

void measure(const Workload& workload) {
  const Arrays inputs = inputs_of(workload);
  Arrays got(workload.outputs, std::vector<float>(inputs[0].size())), want = got;
  apply(eigen.*workload.kernel, inputs, got);
  apply(loops.*workload.kernel, inputs, want);
  for (std::size_t k = 0; k < got.size(); ++k) {
    for_all(std::ssize(got[k]), [&](Index i) { expect(i, got[k][i], want[k][i], 1e-5); });
  }
  for (const Kernels* kernels : {&eigen, &loops}) {
    const auto call = [&] { apply(kernels->*workload.kernel, inputs, got); };
    print_json({.workload = workload.name,
                .peer = kernels == &eigen ? "eigen" : "openmp",
                .device = "cpu",
                .first_ms = single_ms(call),
                .ms = steady_ms(call)});
  }
}

std::vector<Workload> workloads() {
  const Operand line, positive{.low = 0.5, .high = 2}, few{.count = 1024};
  return {{"triad", &Kernels::triad, {line, line, line}},
          {"bias_gelu", &Kernels::bias_gelu, {line, {.count = longest_row}, line}},
          {"black_scholes", &Kernels::black_scholes, {positive, positive, positive}, 2},
          {"adam", &Kernels::adam, {line, line, line, positive}, 3},
          {"small", &Kernels::small, {few, few, few}}};
}

}  // namespace
}  // namespace bench::native

/// The arguments, if any, name the workloads to run.
int main(int argc, char** argv) try {
  const std::vector<std::string_view> only(argv + 1, argv + argc);
  for (const auto& workload : bench::native::workloads()) {
    if (only.empty() || std::ranges::count(only, workload.name) > 0) measure(workload);
  }
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "kiln-native: %s\n", error.what());
  return 1;
}
