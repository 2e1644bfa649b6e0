#pragma once

#include "kiln/device.hpp"

// The limits on what may stay pending. `assigned` and `created` apply them.

namespace kiln::detail::runtime {

/// Runs the pending work that frees memory on a device, and says whether it freed any.
bool make_room(DeviceState& device);

}  // namespace kiln::detail::runtime
