#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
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

/// A call that a library has agreed to make.
struct Routine {
  std::string name;  ///< the library and its algorithm, in words
  std::int64_t workspace = 0;
  /// Takes the buffers of the operands, of the result and, if it needs one, of the workspace.
  std::function<void(std::span<const std::uint64_t>)> run;
};

}  // namespace kiln::detail::ir
