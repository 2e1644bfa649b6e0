#pragma once

#include <memory>

#include "runtime/device/backend.hpp"

namespace kiln::detail::runtime {

/// Loads the C of a kernel that serves a batch. `entry` has the arguments of one instance.
std::unique_ptr<Executable> load_batch(Driver& driver, EntryPoint entry, int instances,
                                       const std::string& binary);

}  // namespace kiln::detail::runtime
