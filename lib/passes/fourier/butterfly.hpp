#pragma once

#include <vector>

#include "passes/numbers/numbers.hpp"

namespace kiln::detail::passes::fourier {

/// The forward transform of a few complex values, as straight-line code.
std::vector<numbers::Entry> butterfly(const std::vector<numbers::Entry>& x);

/// The instructions that it takes for each value, roughly.
double butterfly_cost(int radix);

}  // namespace kiln::detail::passes::fourier
