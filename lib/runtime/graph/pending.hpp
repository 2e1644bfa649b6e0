#pragma once

#include <span>

#include "ir/operation.hpp"
#include "kiln/detail/handle.hpp"
#include "runtime/graph/node.hpp"

// The graph that a program builds as it runs. Handles given to these functions are never null.

namespace kiln::detail::runtime {

/// Records an operation, whose types the caller has checked, and moves from `operands`. One without
/// operands lives on the current device. A `Scalar`'s index is assigned at evaluation.
Handle record(ir::Operation operation, const ir::Type& type, std::span<Handle> operands = {});

/// The same for a scalar, at less cost. recorder.hpp has that for a map.
Handle record(ir::Literal scalar);

inline const ir::Type& type_of(const Handle& value) { return value.get()->type; }

/// Whether the value depends on an `op::Parameter`. Such a value cannot be evaluated
/// (`ValueError`).
inline bool is_traced(const Handle& value) { return value.get()->traced; }

/// Whether a running tape has the value.
inline bool is_taped(const Handle& value) {
  return value.get()->tape.load(std::memory_order_relaxed) != nullptr;
}

}  // namespace kiln::detail::runtime
