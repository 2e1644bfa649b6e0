#pragma once

#include "ir/graph.hpp"
#include "ir/target.hpp"

namespace kiln::detail::passes {

/// Finds m = max(x) and sum(exp(x - m)) in one reduction, where a row is too long to stay on chip.
ir::Graph make_softmax_online(ir::Graph graph, const ir::Target& target);

}  // namespace kiln::detail::passes
