#pragma once

#include <vector>

#include "ir/target.hpp"
#include "passes/stages/pipeline.hpp"

namespace kiln::detail::passes {

/// The pipeline with each choice of tensors on chip that is worth costing.
std::vector<Pipeline> placements_of(const Pipeline& pipeline, const ir::Target& target);

}  // namespace kiln::detail::passes
