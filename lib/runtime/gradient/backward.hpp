#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "runtime/graph/tape.hpp"

namespace kiln::detail::runtime {

/// Ends a tape and records the gradients of `loss` for the values at the positions `arguments`.
/// They read the tape's own nodes, so nothing that is stored already is computed again. The
/// gradient pass runs once for each structure of tape.
std::vector<Handle> record_backward(Tape::Lease tape, const Handle& loss,
                                    std::span<const std::uint32_t> arguments);

}  // namespace kiln::detail::runtime
