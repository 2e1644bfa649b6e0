#pragma once

#include <span>

#include "kiln/detail/handle.hpp"
#include "kiln/device.hpp"
#include "kiln/error.hpp"

// The limits on what may stay pending. `assigned` and `created` apply them.

namespace kiln::detail::runtime {

/// Evaluates new values together if any is over a limit. One by one, each would compute again
/// what they share.
void limit_together(std::span<const Handle> values);

/// Runs the pending work that frees memory on a device, and says whether there was any.
bool make_room(DeviceState& device);

/// Calls a function, and again for as long as it runs out of memory and room can be made.
template <class Function>
auto with_room(DeviceState& device, Function function) {
  // Even if this thread finds nothing to run, another may just have run it: hence the last try.
  for (bool last = false;; last = !make_room(device)) {
    try {
      return function();
    } catch (const OutOfMemory&) {
      if (last) throw;
    }
  }
}

}  // namespace kiln::detail::runtime
