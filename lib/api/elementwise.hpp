#pragma once

#include <span>
#include <string_view>

#include "api/arithmetic.hpp"

namespace kiln::detail::ops {

/// The function's name in errors: `add (+)`, `hypot`.
std::string_view name_of(Function function);

/// Throws `ValueError` if the function cannot take this scalar as operand number `position`.
void check_scalar(Function function, DType type, std::size_t position, const Number& number);

/// Records an element-wise function on operands that have been checked, and moves from them.
Handle apply(Function function, Signature types, std::span<Term* const> operands);

/// The same for two operands, which it promotes as the public function does.
Handle apply(Function function, Term a, Term b);

}  // namespace kiln::detail::ops
