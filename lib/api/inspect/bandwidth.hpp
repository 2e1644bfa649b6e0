#pragma once

#include "kiln/device.hpp"

namespace kiln::detail::inspect {

/// The bytes that a kernel reads and writes each second as it copies a tensor larger than the
/// device's cache. It is measured once for each device.
double copy_bandwidth(const Device& device);

}  // namespace kiln::detail::inspect
