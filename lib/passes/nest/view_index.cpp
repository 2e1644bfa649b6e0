#include "passes/nest/view_index.hpp"

#include <bit>

#include "ir/checked.hpp"
#include "ir/support.hpp"

namespace kiln::detail::passes {
namespace {

using ir::Index;
using ir::op::PadMode;

/// The divisions, remainders and maxima in a position. One view of the highest rank takes up to 32.
constexpr std::size_t max_operations = 48;
/// Storing a large view of which little is read would cost far more than any index arithmetic, and
/// might not fit in memory. Only the time to compile limits such a position.
constexpr std::size_t max_operations_if_sparse = 512;
constexpr std::int64_t large_view = 1 << 20;
constexpr std::int64_t sparse_ratio = 16;

/// Folds `i` back into [0, n). Mirrors lie on the end elements (gap 0) or just outside them (gap
/// 1).
Index mirrored(ir::IndexPool& pool, Index i, std::int64_t n, std::int64_t gap) {
  const std::int64_t period = ir::checked_mul(2, n - 1 + gap);
  const ir::Range range = pool.range(i);
  if (range.low < 1 - n - gap || range.high > period - gap) {
    i = pool.mod(i, period);
  } else {
    i = pool.max(i, pool.linear(i, -1, -gap));
  }
  return pool.min(i, pool.linear(i, -1, period - gap));
}

Index padded(ir::IndexPool& pool, Index i, std::int64_t n, PadMode mode) {
  if (mode == PadMode::constant || pool.range(i).within(n)) return i;
  if (n == 1) return Index::zero;
  switch (mode) {
    case PadMode::edge: return pool.min(pool.max(i, Index::zero), pool.constant(n - 1));
    case PadMode::wrap: return pool.mod(i, n);
    default: return mirrored(pool, i, n, mode == PadMode::symmetric ? 1 : 0);
  }
}

Position composed(ir::IndexPool& pool, const ir::Node& view, const Shape& operand,
                  const Position& at) {
  Position result = at;
  const auto each_axis = [&](auto function) {
    for (std::size_t axis = 0; axis < at.size(); ++axis) function(axis);
  };
  std::visit(Overloaded{
                 [&](const ir::op::Reshape&) {
                   result = reshaped_position(pool, at, view.type.shape, operand);
                 },
                 [&](const ir::op::Broadcast&) { result = broadcast_position(at, operand); },
                 [&](const ir::op::Transpose& op) {
                   each_axis([&](std::size_t axis) { result[op.permutation[axis]] = at[axis]; });
                 },
                 [&](const ir::op::Slice& op) {
                   each_axis([&](std::size_t axis) {
                     const std::int64_t step = view.type.shape[axis] == 1 ? 0 : op.steps[axis];
                     result[axis] = pool.linear(at[axis], step, op.starts[axis]);
                   });
                 },
                 [&](const ir::op::Roll& op) {
                   const std::int64_t n = operand[op.axis];
                   result[op.axis] = pool.mod(pool.linear(at[op.axis], 1, -(op.shift % n)), n);
                 },
                 [&](const ir::op::Strided& op) {
                   Index position = pool.constant(op.offset);
                   each_axis([&](std::size_t axis) {
                     if (view.type.shape[axis] == 1) return;
                     position = pool.add(position, pool.linear(at[axis], op.strides[axis]));
                   });
                   result = pool.unflatten(position, operand);
                 },
                 [&](const ir::op::Pad& op) {
                   each_axis([&](std::size_t axis) {
                     const Index shifted = pool.linear(at[axis], 1, -op.before[axis]);
                     result[axis] = padded(pool, shifted, operand[axis], op.mode);
                   });
                 },
                 [](const auto&) { fail("the operation is not a view"); },
             },
             view.operation);
  return result;
}

bool is_too_complex(const ir::IndexPool& pool, const Position& at, std::int64_t elements) {
  const std::size_t operations = pool.operation_count(at);
  if (operations <= max_operations) return false;
  ir::VarSet vars = 0;
  for (const Index index : at) vars |= pool.vars(index);
  std::int64_t reads = 1;
  for (; vars != 0; vars &= vars - 1)
    reads = ir::saturating_mul(reads, pool.extent(std::countr_zero(vars)));
  const bool sparse = elements > large_view && elements / sparse_ratio > reads;
  return !sparse || operations > max_operations_if_sparse;
}

}  // namespace

Position broadcast_position(const Position& at, const Shape& operand) {
  Position result(at.end() - static_cast<std::ptrdiff_t>(operand.size()), at.end());
  for (std::size_t axis = 0; axis < operand.size(); ++axis) {
    if (operand[axis] == 1) result[axis] = Index::zero;
  }
  return result;
}

Shape without_unit_axes(const Shape& shape) {
  Shape result;
  for (const std::int64_t extent : shape) {
    if (extent != 1) result.push_back(extent);
  }
  return result;
}

Position reshaped_position(ir::IndexPool& pool, const Position& at, const Shape& from,
                           const Shape& to) {
  if (without_unit_axes(from) != without_unit_axes(to))
    return pool.unflatten(pool.flatten(at, from), to);
  Position result;
  std::size_t next = 0;
  for (const std::int64_t extent : to) {
    while (extent != 1 && from[next] == 1) ++next;
    result.push_back(extent != 1 ? at[next++] : Index::zero);
  }
  return result;
}

std::optional<Position> view_position(ir::IndexPool& pool, const ir::Node& view,
                                      const Shape& operand, const Position& at) {
  try {
    Position result = composed(pool, view, operand, at);
    if (pool.magnitude(pool.flatten(result, operand)) > max_index_magnitude) return std::nullopt;
    if (is_too_complex(pool, result, view.type.count())) return std::nullopt;
    return result;
  } catch (const ir::IndexOverflow&) {
    return std::nullopt;
  }
}

bool shows_all(const ir::Node& view, const Shape& operand) {
  if (view.is<ir::op::Broadcast>()) return true;
  return !view.is<ir::op::Strided>() && view.type.count() == ir::element_count(operand);
}

}  // namespace kiln::detail::passes
