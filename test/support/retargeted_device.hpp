#pragma once

#include "ir/target.hpp"
#include "kiln/device.hpp"

namespace kiln::test {

/// A new device that runs on `real`, but whose kernels are scheduled for `target` and verified for
/// it. This is how the schedules of an OpenCL GPU are run on a CPU.
Device retargeted(const Device& real, const detail::ir::Target& target);

}  // namespace kiln::test
