#pragma once

#include <string>

#include "runtime/evaluate/loop_body.hpp"

namespace kiln::detail::runtime {

/// How the compiler would run these turns once they are rolled, in one line.
std::string how_it_runs(const Turns& turns, const LoopBody& body, DeviceState& device);

}  // namespace kiln::detail::runtime
