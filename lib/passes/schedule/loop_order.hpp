#pragma once

#include <optional>
#include <vector>

#include "passes/schedule/profile.hpp"

// Orders loops by the strides of what they access, and not by the order of a tensor's axes.

namespace kiln::detail::passes {

/// Row axes that are to be one loop, outermost first.
using AxisList = std::vector<ir::Var>;

std::int64_t extent_of(const Nest& nest, const AxisList& axes);

/// The row axes, so that most bytes are contiguous along the last.
AxisList rows_by_stride(const Profile& profile);

/// Joins neighbouring row axes wherever that adds no arithmetic to any index.
std::vector<AxisList> collapse(const Nest& nest, const AxisList& rows);

/// The order in which to walk a reduction over several axes of a tensor, if there is a better one.
std::optional<transform::Permute> permutation_by_stride(const Profile& profile, ir::Var axis);

}  // namespace kiln::detail::passes
