#pragma once

#include <span>
#include <string>

#include "codegen/c/unit.hpp"

// A scalar operation's spelling is C text with these placeholders:
//
//   $a $b $c  the operands                 $T  their type        $R  the result's type
//   $N  the unsigned type of T's size      $W  T's width         $F  the suffix of T's functions
//   $U  the unsigned type in which T's arithmetic wraps, since C promotes narrow types to int
//   $I  u32
//
// One with a `return` is the body of a helper function, whose parameters are a, b and c.

namespace kiln::detail::codegen::c {

/// An expression for `op` on operands of type `from`, each of which is a name, a call or a cast.
std::string compute(Unit& unit, ScalarOp op, DType from, DType to,
                    std::span<const std::string> operands);

/// The same bits in another type of that size.
std::string bitcast(Unit& unit, DType from, DType to, const std::string& operand);

}  // namespace kiln::detail::codegen::c
