#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "kiln/detail/dtype.hpp"
#include "kiln/detail/scalar_op.hpp"

namespace kiln::detail::ir {

/// The element types that a scalar operation takes.
enum class Domain : std::uint8_t {
  any,
  ordered,  ///< all but complex
  number,   ///< all but bool
  real,     ///< integers and floats
  bits,     ///< bool and integers
  integer,
  unsigned_,
  floating,
  inexact,  ///< floats and complex
  complex,
};

/// One row of the table in kiln/detail/scalar_op.hpp.
struct ScalarOpInfo {
  ScalarOp op;
  std::string_view name;
  int arity;
  Domain domain;
  int cost;
};

std::span<const ScalarOpInfo> scalar_ops();
const ScalarOpInfo& info(ScalarOp op);
bool accepts(Domain domain, DType dtype);

constexpr bool is_comparison(ScalarOp op) { return op >= ScalarOp::eq && op <= ScalarOp::le; }

}  // namespace kiln::detail::ir
