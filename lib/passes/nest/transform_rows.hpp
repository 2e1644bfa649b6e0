#pragma once

#include "passes/nest/build.hpp"

namespace kiln::detail::passes {

bool has_transforms(const ir::Graph& graph, const Group& group);

/// The group as a nest with a row for each signal of its Fourier transforms.
Built with_transforms_in_rows(const ir::Graph& graph, const Group& group);

}  // namespace kiln::detail::passes
