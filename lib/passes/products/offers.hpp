#pragma once

#include <optional>
#include <vector>

#include "ir/graph.hpp"
#include "ir/product_call.hpp"

namespace kiln::detail::passes {

/// One way to hand a product to a library.
struct Offer {
  ir::ProductCall call;
  ir::NodeId replaced = 0;  ///< the product, or the last of the nodes that are folded into it
  std::vector<ir::NodeId> operands;
};

/// Views of the operands may become strides and, with `folds`, a bias and a ReLU may be folded in.
/// Those that leave the least to other kernels come first. `readers` are the graph's sole readers.
std::vector<Offer> offers_for(const ir::Graph& graph,
                              const std::vector<std::optional<ir::NodeId>>& readers,
                              ir::NodeId product, bool folds);

}  // namespace kiln::detail::passes
