#pragma once

#include "runtime/transform/replay.hpp"

// Derivatives that code outside the graph defines. It gives only a pullback. That is a linear map,
// so its own pullback is the forward derivative.

namespace kiln::detail::runtime {

/// Calls the gradient of a `custom_op`, or its transpose, on the operands of `call`.
Handles record_users_derivative(const ir::op::ExternalGradient& call,
                                const CustomOpDefinition& definition, const Handles& operands);

/// Applies a linear map, of which only the transpose is known, or that transpose.
Handle record_linear_call(const ir::op::LinearCall& call, const Tape::LinearMap& transpose,
                          const ir::Type& result, const Handle& x);

}  // namespace kiln::detail::runtime
