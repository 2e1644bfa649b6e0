#pragma once

#include <gtest/gtest.h>

#include <string>

#include "runtime/device/backend.hpp"

namespace kiln::test {

/// Runs a test on the driver of a back end's first device, below the runtime. It is skipped if
/// there is none, or if `KILN_TEST_DEVICES` leaves the back end out; it fails if that names one
/// that is absent.
class OnGpuBackends : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override;

  [[nodiscard]] detail::runtime::Driver& driver() const { return *driver_; }
  [[nodiscard]] static bool is_cuda() { return GetParam() == "cuda"; }

 private:
  detail::runtime::Driver* driver_ = nullptr;
};

}  // namespace kiln::test

#define KILN_ON_GPU_BACKENDS(suite)                                    \
  INSTANTIATE_TEST_SUITE_P(, suite, testing::Values("cuda", "opencl"), \
                           [](const auto& backend) { return backend.param; })
