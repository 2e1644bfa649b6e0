#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "ir/operation.hpp"

// How the compiler hands a product to a vendor's library, of which only the runtime knows.

namespace kiln::detail::ir {

/// Where a tensor's elements lie in a buffer. An axis with one element has the stride that it would
/// have just outside the next axis.
struct Strides {
  Shape shape;
  std::vector<std::int64_t> steps;
  std::int64_t offset = 0;
  bool aligned = true;  ///< the first element's address is a multiple of 16

  [[nodiscard]] bool is_row_major() const { return steps == row_major_strides(shape); }
};

/// A `Matmul` or a `Conv` with a row-major result, and what is to be folded into it.
struct ProductCall {
  Operation operation;
  Type result;
  std::array<Strides, 2> operands;
  bool bias = false;  ///< a third operand is added: one element for each column, or channel
  bool relu = false;  ///< and then `max` with 0 is taken, which keeps a NaN
};

/// Appends words that are equal exactly when two calls are.
void encode(const ProductCall& call, std::vector<std::uint64_t>& words);

}  // namespace kiln::detail::ir
