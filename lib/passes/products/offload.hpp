#pragma once

#include "passes/compile.hpp"

namespace kiln::detail::passes {

/// Replaces each `Matmul` and `Conv` that a library takes with a call of it. Views of the operands
/// become strides, and a bias and a ReLU are folded in, as far as the library agrees.
ir::Graph offload_products(ir::Graph graph, const ir::Target& target,
                           const CompileOptions& options);

}  // namespace kiln::detail::passes
