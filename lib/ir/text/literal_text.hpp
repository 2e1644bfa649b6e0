#pragma once

#include <string_view>

#include "ir/literal.hpp"

namespace kiln::detail::ir::text {

/// The inverse of `to_string`, whatever the locale. A decimal is rounded to a float type. Throws
/// `ValueError` for text that is not a value of the type, or is beyond its range.
Literal parse_literal(std::string_view text, DType dtype);

}  // namespace kiln::detail::ir::text
