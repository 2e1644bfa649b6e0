#pragma once

#include "passes/generate/generate.hpp"
#include "runtime/device/device_state.hpp"

namespace kiln::detail::runtime {

/// The time of one run of a program on zeros, or infinity if the device has no room for them.
double time_on_zeros(const ir::Program& program, DeviceState& device);

/// The options under which the compiler chooses schedules for a device: by timing them, if
/// `.autotune` is set on this thread, and otherwise by its cost model alone.
passes::ScheduleOptions schedule_options_for(DeviceState& device, passes::ScheduleOptions options);

}  // namespace kiln::detail::runtime
