#pragma once

#include <optional>

#include "passes/schedule/presets.hpp"

namespace kiln::detail::passes {

/// The contraction preset, if the nest is a sum of products whose factors each have rows that the
/// other does not change with. A thread then keeps a tile of sums in registers, and each element
/// that it loads serves a whole row or column of the tile. `axes` are the collapsed row variables.
std::optional<ScheduledNest> schedule_contraction(Nest& nest, const Profile& profile,
                                                  const std::vector<std::vector<ir::Var>>& axes,
                                                  const ir::Target& target, bool may_split);

/// The SIMD registers across one tile on the CPU. Packed factors come in panels of that width.
int contraction_vectors(const ir::Target& target);

}  // namespace kiln::detail::passes
