#pragma once

#include "api/record.hpp"

// What matrix products and convolutions share.

namespace kiln::detail::ops {

/// This thread's options, as a product records them.
op::ProductOptions product_options();

/// Records a `Matmul` or a `Conv` that gives `type`, to which both operands are converted.
Handle product(std::string_view name, ir::Operation operation, const ir::Type& type, Handle a,
               Handle b);

/// The element-wise product in the operands' common type. Of bools, it is "and".
Handle times(std::string_view name, Handle a, Handle b);

/// The sum of that product over some axes, in the same type, to which it is rounded once.
Handle sum_of_products(std::string_view name, const Handle& a, const Handle& b, const Axes& axes);

/// Calls one of the rules of ir/typing/products.hpp, and turns its complaint into a `ShapeError`.
template <class Rule>
auto checked(std::string_view name, const Handle& a, const Handle& b, Rule rule) {
  try {
    return rule();
  } catch (const ValueError& error) {
    fail<ShapeError>("{} of the shapes {} and {}: {}", name, to_string(shape(a)),
                     to_string(shape(b)), error.what());
  }
}

}  // namespace kiln::detail::ops
