#pragma once

#include <span>
#include <vector>

#include "ir/graph.hpp"
#include "ir/interpret/host_tensor.hpp"

namespace kiln::detail::ir {

using Elements = std::vector<Element>;

/// One scalar operation on elements of any type. Complex sums and products are rounded as written,
/// (ac - bd) + (ad + bc)i; other complex functions are computed in a wider type.
Element evaluate(ScalarOp op, DType result, std::span<const Element> operands);

/// A region's outputs.
Elements call(const Graph& region, const Elements& inputs);

/// The last state of a loop, from its first state followed by its captures.
Elements run(const op::Loop& loop, Elements operands);

}  // namespace kiln::detail::ir
