#pragma once

#include <vector>

#include "ir/graph.hpp"
#include "ir/index.hpp"

namespace kiln::detail::passes {

/// An index expression for each axis of a tensor.
using Position = std::vector<ir::Index>;

/// Where an operand of this shape is read for the position `at` of a result that it broadcasts to.
Position broadcast_position(const Position& at, const Shape& operand);

/// Where a view reads its operand, of shape `operand`, for the position `at`. Under a constant pad
/// that may lie outside the operand.
Position view_position(ir::IndexPool& pool, const ir::Node& view, const Shape& operand,
                       const Position& at);

/// Whether the view shows every element of its operand at least once, and nothing else.
bool shows_all(const ir::Node& view, const Shape& operand);

}  // namespace kiln::detail::passes
