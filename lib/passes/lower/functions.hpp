#pragma once

#include "ir/graph.hpp"
#include "passes/lower/point.hpp"

// Functions of single elements that take more than one instruction.

namespace kiln::detail::passes {

/// Any scalar operation, casts included.
Value emit_operation(kernel::Builder& b, ScalarOp op, DType result, Values operands);

/// A region's outputs. A loop inside it runs only where `mask` holds.
Values emit_region(kernel::Builder& b, const ir::Graph& region, const Values& arguments,
                   Value mask = no_value);

/// The final states of a loop, from its initial ones and its captures.
Values emit_loop(kernel::Builder& b, const ir::op::Loop& loop, Values operands, Value mask);

/// The four words of Philox4x32-10. All three arguments are u64.
Values emit_philox(kernel::Builder& b, Value key, Value stream, Value block);

/// Mutable registers for several values, which get at least that many lanes.
Values make_variables(kernel::Builder& b, Values initial, int lanes);
Values get_all(kernel::Builder& b, Values variables);
void set_all(kernel::Builder& b, const Values& variables, const Values& values);
Values select_all(kernel::Builder& b, Value condition, Values chosen, const Values& otherwise);

}  // namespace kiln::detail::passes
