#pragma once

#include <cstdint>
#include <vector>

#include "passes/stages/bounds.hpp"

namespace kiln::detail::passes {

/// How far each stage stays behind the first, when all slide along one dimension together.
struct Lags {
  std::vector<std::int64_t> of_stage;  ///< in the first turn
  std::int64_t per_turn = 0;
  std::int64_t ring = 0;  ///< the positions that an array must hold
};

Lags lags_along(const Dimension& dimension, const Pipeline& pipeline, std::int64_t turns,
                std::int64_t band);

}  // namespace kiln::detail::passes
