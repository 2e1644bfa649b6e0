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

/// Such as `cuda0_fused`.
std::string configuration_name(const testing::TestParamInfo<Configuration>& info);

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

/// Runs a suite on every device, fused only.
#define KILN_ON_EVERY_DEVICE_FUSED(suite)                                                 \
  INSTANTIATE_TEST_SUITE_P(, suite, testing::ValuesIn(kiln::test::configurations(false)), \
                           kiln::test::configuration_name)
