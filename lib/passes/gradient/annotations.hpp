#pragma once

#include "ir/graph.hpp"

namespace kiln::detail::passes {

/// The loop as the compiler takes it: each `Composite` in it replaced by its formula, and each
/// `Checkpoint` by its body.
ir::op::For erase_annotations(ir::op::For loop);

}  // namespace kiln::detail::passes
