// The batching rules of element-wise work, views, indexing, reductions and scans. Most only move
// their axes up by one.

#include "passes/batch/rules.hpp"

#include <algorithm>

namespace kiln::detail::passes::batching {
namespace {

using ir::Combiner;

Integers after(std::int64_t first, Integers rest) {
  rest.insert(rest.begin(), first);
  return rest;
}

Integers moved_up(Integers axes) {
  for (std::int64_t& axis : axes) ++axis;
  return axes;
}

std::size_t rank_of(const Step& step) { return step.node.type.shape.size(); }

/// The first `count` operands as stacks.
Values stacks(const Step& step, std::size_t count) {
  Values values;
  for (std::size_t i = 0; i < count; ++i) values.push_back(step.stacked(i));
  return values;
}

/// Each member's number, to be broadcast with a stack of values of this rank.
Value member_numbers(const Step& step, std::size_t rank) {
  Shape column = step.size;
  while (column.size() <= rank) column.push_back(1);
  return positions(step.graph(), index_type(step.size), column);
}

Value rule(const Step& step, const op::Map& map) {
  return step.add(map, step.aligned(0, rank_of(step)));
}

Value rule(const Step& step, op::Composite function) {
  function.axes = moved_up(function.axes);
  return step.add(function, joined({stacks(step, 2), step.aligned(2, rank_of(step))}));
}

Value rule(const Step& step, const op::Reshape& reshape) { return step.add(reshape, {step.x()}); }

Value rule(const Step& step, const op::Broadcast& repeat) {
  return step.add(repeat, step.aligned(0, rank_of(step)));
}

Value rule(const Step& step, const op::Transpose& transpose) {
  return step.add(op::Transpose{after(0, moved_up(transpose.permutation))}, {step.x()});
}

Value rule(const Step& step, const op::Slice& slice) {
  return step.add(op::Slice{after(0, slice.starts), after(1, slice.steps)}, {step.x()});
}

Value rule(const Step& step, const op::Roll& roll) {
  return step.add(op::Roll{roll.axis + 1, roll.shift}, {step.x()});
}

Value rule(const Step& step, op::Strided view) {
  view.strides = after(ir::element_count(step.shape(0)), view.strides);
  return step.add(view, {step.x()});
}

Value rule(const Step& step, const op::Pad& pad) {
  const op::Pad wider{after(0, pad.before), pad.mode};
  if (pad.mode != op::PadMode::constant) return step.add(wider, {step.x()});
  if (!step.is_stack(1)) return step.add(wider, {step.x(), step.x(1)});
  const Value inside = padded(broadcast(integer(step.x(), DType::boolean, 1), step.shape(0)),
                              pad.before, step.node.type.shape);
  const Value zero = step.x().constant(0);
  return select(inside, step.add(wider, {step.stacked(0), zero}),
                step.aligned(1, rank_of(step))[0]);
}

Value rule(const Step& step, const op::Concatenate& concatenate) {
  return step.add(op::Concatenate{concatenate.axis + 1}, stacks(step, step.operands.size()));
}

Value gathered(const Step& step, const op::Gather& gather, const Values& coordinates) {
  Values source{step.x()};
  if (step.is_stack(0)) source.push_back(member_numbers(step, rank_of(step)));
  return step.add(gather, joined({source, coordinates}));
}

Value rule(const Step& step, const op::Gather& gather) {
  return gathered(step, gather, step.aligned(1, rank_of(step)));
}

Value rule(const Step& step, const op::Scatter& scatter) {
  const std::size_t rank = step.rank_from(1);
  Values operands = joined({stacks(step, 1), step.aligned(1, rank)});
  operands.insert(operands.begin() + 2, member_numbers(step, rank));
  return step.add(scatter, operands);
}

Value rule(const Step& step, const op::Update& update) {
  return step.add(op::Update{after(0, update.starts), after(1, update.steps)}, stacks(step, 2));
}

op::Window widened_window(const op::Window& window) {
  return {after(0, window.starts), after(1, window.steps), moved_up(window.moving), window.checked};
}

/// The coordinates of a window of shape `part` whose starts, from operand `first` on, differ
/// between members. One that is out of range stays so.
Values window_coordinates(const Step& step, const op::Window& window, const Shape& part,
                          std::size_t first) {
  const Values starts = step.aligned(first, part.size());
  const Shape whole = step.shape(0);
  Values coordinates;
  for (std::size_t axis = 0; axis < part.size(); ++axis) {
    Value at = coordinate(step.graph(), DType::i64, part, axis) * window.steps[axis];
    const auto moving = std::ranges::find(window.moving, static_cast<std::int64_t>(axis));
    if (moving == window.moving.end()) {
      coordinates.push_back(at + window.starts[axis]);
      continue;
    }
    Value start = cast(starts[moving - window.moving.begin()], DType::i64);
    if (window.checked) {
      start = select((start < 0) & (start >= -whole[axis]), start + whole[axis], start);
    }
    coordinates.push_back(at + start);
  }
  return coordinates;
}

Value rule(const Step& step, const op::DynamicSlice& slice) {
  const op::Window& window = slice.window;
  if (step.has_stack(1)) {
    return gathered(step, {window.checked},
                    window_coordinates(step, window, step.node.type.shape, 1));
  }
  return step.add(op::DynamicSlice{widened_window(window)},
                  joined({stacks(step, 1), step.aligned(1, 0)}));
}

Value rule(const Step& step, const op::DynamicUpdate& update) {
  const op::Window& window = update.window;
  if (!step.has_stack(2)) {
    return step.add(op::DynamicUpdate{widened_window(window)},
                    joined({stacks(step, 2), step.aligned(2, 0)}));
  }
  const Values head{step.stacked(0), step.stacked(1), member_numbers(step, rank_of(step))};
  return step.add(op::Scatter{.checked = window.checked, .unique = true},
                  joined({head, window_coordinates(step, window, step.shape(1), 2)}));
}

/// Identities are single values, so they cannot differ between members.
std::optional<Value> rule(const Step& step, op::Reduce reduce) {
  reduce.axes = moved_up(reduce.axes);
  if (reduce.combiner != Combiner::custom) return step.add(reduce, {step.x()});
  const std::size_t arity = reduce.arity;
  if (step.has_stack(arity, 2 * arity)) return std::nullopt;
  return step.add(reduce, joined({stacks(step, arity), step.aligned(arity, rank_of(step))}));
}

Value rule(const Step& step, op::Scan scan) {
  ++scan.axis;
  const std::size_t whole = scan.combiner == Combiner::recurrence ? 0 : scan.arity;
  return step.add(scan, joined({stacks(step, whole), step.aligned(whole, rank_of(step))}));
}

Value rule(const Step& step, const op::Loop& loop) {
  return step.add(loop, step.aligned(0, rank_of(step)));
}

Value rule(const Step& step, op::Sort sort) {
  ++sort.axis;
  return step.add(sort, {step.x()});
}

Value rule(const Step& step, op::Fourier fourier) {
  ++fourier.axis;
  return step.add(fourier, {step.x()});
}

std::optional<Values> as_list(std::optional<Values> values) { return values; }
std::optional<Values> as_list(std::optional<Value> value) {
  if (!value) return std::nullopt;
  return ir::is_tuple((*value->graph)[value->id].operation) ? results_of(*value) : Values{*value};
}

}  // namespace

std::optional<Values> apply_rule(const Step& step) {
  const auto apply = [&](const auto& operation) -> std::optional<Values> {
    if constexpr (requires { rule(step, operation); }) {
      return as_list(std::optional(rule(step, operation)));
    } else {
      return std::nullopt;
    }
  };
  return std::visit(apply, step.node.operation);
}

}  // namespace kiln::detail::passes::batching
