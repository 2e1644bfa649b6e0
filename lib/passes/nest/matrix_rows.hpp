#pragma once

#include <optional>

#include "passes/nest/build.hpp"

namespace kiln::detail::passes {

/// Whether the group can be built only with a matrix to a row.
bool needs_matrix_rows(const ir::Graph& graph, const Group& group);

/// The group as a nest with a row for each matrix of a stack, and no loop within a row. It is
/// refused unless it solves, factorises or multiplies small matrices.
Built with_matrices_in_rows(const ir::Graph& graph, const Group& group);

}  // namespace kiln::detail::passes
