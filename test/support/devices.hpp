#pragma once

#include <gtest/gtest.h>

#include <iosfwd>
#include <string>
#include <vector>

#include "kiln/device.hpp"
#include "kiln/options.hpp"

namespace kiln::test {

/// One way to run a program.
struct Configuration {
  Device device;
  bool fuse = true;
};

std::ostream& operator<<(std::ostream& out, const Configuration& configuration);

/// The devices present, or those that `KILN_TEST_DEVICES` names (`cpu,opencl:1`).
std::vector<Device> test_devices();

/// Each of them fused and, if asked for, unfused too.
std::vector<Configuration> configurations(bool unfused_too = true);

/// Whether it is OpenCL on a CPU.
bool compiles_slowly(const Device& device);

/// Such as `cuda0_fused`.
std::string configuration_name(const testing::TestParamInfo<Configuration>& info);

/// Makes the suite one that a slowly compiling device runs only a share of. Gives true.
bool share_on_slow_devices(const char* suite);

/// OpenCL on a CPU takes 0.4 s to compile a kernel. Unless `KILN_TEST_ALL` is 1 or a filter is
/// given, this leaves it a share of those suites, fused. It must be called before the tests run.
void choose_share_for_slow_devices();

/// Runs a test with the device and the fusion of its parameter in force:
///
///     using Sums = kiln::test::OnEveryDevice;
///     KILN_ON_EVERY_DEVICE(Sums);
///     TEST_P(Sums, AreBlocked) { ... }
class OnEveryDevice : public testing::TestWithParam<Configuration> {
 protected:
  [[nodiscard]] static Device device() { return GetParam().device; }
  [[nodiscard]] static bool fused() { return GetParam().fuse; }

 private:
  DeviceScope device_scope_{device()};
  OptionsScope options_scope_{{.fuse = fused()}};
};

}  // namespace kiln::test

/// Runs a suite on every device, fused and unfused.
#define KILN_ON_EVERY_DEVICE(suite)                                                  \
  INSTANTIATE_TEST_SUITE_P(, suite, testing::ValuesIn(kiln::test::configurations()), \
                           kiln::test::configuration_name)

/// The same for a suite of many small kernels, of which a slowly compiling device runs a share.
#define KILN_ON_EVERY_DEVICE_SAMPLED(suite)                                                  \
  [[maybe_unused]] const bool suite##_is_shared = kiln::test::share_on_slow_devices(#suite); \
  KILN_ON_EVERY_DEVICE(suite)

/// Runs a suite on every device, fused only.
#define KILN_ON_EVERY_DEVICE_FUSED(suite)                                                 \
  INSTANTIATE_TEST_SUITE_P(, suite, testing::ValuesIn(kiln::test::configurations(false)), \
                           kiln::test::configuration_name)
