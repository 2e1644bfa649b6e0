#pragma once

#include <optional>

#include "passes/cost/estimate.hpp"

namespace kiln::detail::passes::fourier {

/// What the kernel of a nest with transforms costs. None if it does not fit on chip.
std::optional<Estimate> estimate(const Nest& nest, const ir::Target& target);

}  // namespace kiln::detail::passes::fourier
