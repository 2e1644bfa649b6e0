#pragma once

#include "ir/builder/value.hpp"

namespace kiln::detail::passes {

/// A complex value as its two parts.
struct Complex {
  ir::formula::Value re, im;
};

/// An operation from complex numbers to a complex number; one that takes a single operand ignores
/// `w`. Branch cuts, signed zeros and infinities follow C's Annex G, except that a product is the
/// plain (ac - bd) + (ad + bc)i and a quotient is Smith's, as in NumPy.
Complex complex_function(ScalarOp op, Complex z, Complex w);

}  // namespace kiln::detail::passes
