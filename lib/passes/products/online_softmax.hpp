#pragma once

#include <optional>
#include "ir/builder/value.hpp"
#include "ir/graph.hpp"
#include "ir/target.hpp"

namespace kiln::detail::passes {

/// The maximum m of x, the sum of exp(x - m), and that of exp(x - m) v if there are values v.
struct SoftmaxSums {
  ir::formula::Value peak, total, weighted;
};

/// Finds them in one reduction, which keeps its axes. `rough` is as for `op::Reduce`.
SoftmaxSums add_softmax_sums(ir::formula::Value x, const ir::formula::Integers& axes,
                             std::optional<ir::formula::Value> values = {}, bool rough = false);

/// Finds m = max(x) and sum(exp(x - m)) in one reduction, where a row is too long to stay on chip.
ir::Graph make_softmax_online(ir::Graph graph, const ir::Target& target);

}  // namespace kiln::detail::passes
