#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "runtime/device/backend.hpp"

// How `.autotune` chooses, between a library's algorithms as between schedules.

namespace kiln::detail::runtime {

/// The least time of a few runs of what `queue` puts on the device, on the device's own clock.
double nanoseconds_of(Driver& driver, const std::function<void()>& queue);

/// The position of the entrant with the least time. `time` gives infinity for one that cannot run,
/// and there is no winner if none can. The winner is kept in memory and on disk, under `what` is
/// being chosen and the names, so that later runs neither search again nor change their bits.
std::optional<std::size_t> fastest(std::string what, const std::vector<std::string>& names,
                                   const std::function<double(std::size_t)>& time);

}  // namespace kiln::detail::runtime
