#pragma once

#include <optional>
#include <vector>

#include "ir/graph.hpp"
#include "passes/nest/nest.hpp"

namespace kiln::detail::passes {

/// Where an operand of this shape is read for the position `at` of a result that it broadcasts to.
Position broadcast_position(const Position& at, const Shape& operand);

Shape without_unit_axes(const Shape& shape);

/// The position in the shape `to` of the element that is `at` in a reshape of it. Where they differ
/// only in axes of one element, it may be out of range.
Position reshaped_position(ir::IndexPool& pool, const Position& at, const Shape& from,
                           const Shape& to);

/// No address is wider than this, which leaves a schedule room to split and join the variables.
inline constexpr std::int64_t max_index_magnitude = std::int64_t{1} << 61;

/// Where a view reads its operand, of shape `operand`, for the position `at`. Under a constant pad
/// that may lie outside the operand.
///
/// Gives nothing if the chain of views must be cut here or above: the address would be wider than
/// `max_index_magnitude`, or would take so many divisions that compiling and running them costs
/// more than a copy of the view. A view that is read at its own loop variables is never refused,
/// unless it has more elements than any device can store.
std::optional<Position> view_position(ir::IndexPool& pool, const ir::Node& view,
                                      const Shape& operand, const Position& at);

/// Whether the view shows every element of its operand at least once, and nothing else.
bool shows_all(const ir::Node& view, const Shape& operand);

}  // namespace kiln::detail::passes
