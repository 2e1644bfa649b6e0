#pragma once

#include <span>

#include "ir/operation.hpp"
#include "kiln/detail/handle.hpp"

// The graph that a program builds as it runs. Handles given to these functions are never null.

namespace kiln::detail::runtime {

/// Records an operation, whose types the caller has checked, and moves from `operands`. One without
/// operands lives on the current device. A `Scalar`'s index is assigned at evaluation.
Handle record(ir::Operation operation, const ir::Type& type, std::span<Handle> operands = {});

/// A stored tensor on the current device, copied from row-major host memory.
Handle from_host(const ir::Type& type, const void* data);

const ir::Type& type_of(const Handle& value);

/// Starts computing the values, which share kernels.
void evaluate(std::span<const Handle> values);

/// Computes the value, waits for it and copies it to row-major host memory.
void read(const Handle& value, void* data);

/// Says that a `Tensor` now holds this value, and has released its old one. This is where work is
/// started when too much is pending.
void assigned(const Handle& value);

/// Whether the value depends on an `op::Parameter`. Such a value cannot be evaluated
/// (`ValueError`).
bool is_traced(const Handle& value);

}  // namespace kiln::detail::runtime
