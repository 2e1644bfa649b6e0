#pragma once

#include <span>
#include <string>
#include <vector>

#include "kiln/detail/number.hpp"

// Numbers as NumPy's `print` writes them, whatever the locale.

namespace kiln::detail {

/// A tensor of rank 0: the shortest text that gives the number back.
std::string format_alone(const Number& number);

/// The elements of one tensor: in one notation, and padded to one width.
std::vector<std::string> format_together(std::span<const Number> numbers);

}  // namespace kiln::detail
