// The rules for operations that move elements. They prove that every access is in bounds.

#include <bitset>

#include "ir/typing/rules.hpp"

namespace kiln::detail::ir::typing {
namespace {

using Integers = std::vector<std::int64_t>;

/// Holds any product of two 64-bit numbers, so that no check overflows.
using Wide = __int128_t;

void check_length(std::string_view name, const Integers& list, const Type& type) {
  require(list.size() == type.shape.size(), "`{}` needs one number for each axis of {}, but has {}",
          name, type, list.size());
}

void check_same_rank(const Type& a, const Type& b) {
  require(a.shape.size() == b.shape.size(), "{} and {} must have the same rank", a, b);
}

/// The result of a view with one operand and a shape of its own.
Type viewed(const Use& use) {
  use.takes(1);
  return {use[0].dtype, use.declared().shape};
}

void check_window(const Integers& starts, const Integers& steps, const Type& part,
                  const Type& whole) {
  check_same_rank(part, whole);
  check_length("starts", starts, whole);
  check_length("steps", steps, whole);
  for (std::size_t axis = 0; axis < starts.size(); ++axis) {
    require(steps[axis] != 0, "the step along axis {} is 0", axis);
    if (part.count() == 0) continue;
    const auto inside = [&](Wide i) { return i >= 0 && i < whole.shape[axis]; };
    require(
        inside(starts[axis]) && inside(starts[axis] + (Wide{steps[axis]} * (part.shape[axis] - 1))),
        "{} elements from {} in steps of {} do not lie within axis {} of {}", part.shape[axis],
        starts[axis], steps[axis], axis, whole);
  }
}

/// A checked window must fit where its moving axes start at 0.
void check_window(const Use& use, const op::Window& window, const Type& part, std::size_t first) {
  use.takes(first + window.moving.size());
  const Type& whole = use[0];
  check_same_rank(part, whole);
  check_length("starts", window.starts, whole);
  check_length("steps", window.steps, whole);
  for (std::size_t i = 0; i < window.moving.size(); ++i) {
    const std::int64_t axis = window.moving[i];
    check_axis(axis, whole.shape);
    require(i == 0 || window.moving[i - 1] < axis, "the axes in `moving` must ascend");
    require(window.starts[axis] == 0, "axis {} is moving, so its entry in `starts` must be 0",
            axis);
    require(is_integer(use[first + i].dtype) && use[first + i].shape.empty(),
            "operand {} is {}, but a start is one integer", first + i + 1, use[first + i]);
    require(!window.checked || window.steps[axis] == 1, "axis {} is moving, so its step must be 1",
            axis);
  }
  if (window.checked) check_window(window.starts, window.steps, part, whole);
}

void check_coordinates(const Use& use, std::size_t first) {
  use.takes_at_least(first);
  require(use.size() - first == use[0].shape.size(),
          "needs one coordinate for each axis of {}, but has {}", use[0], use.size() - first);
  for (std::size_t i = first; i < use.size(); ++i) {
    require(is_integer(use[i].dtype), "operand {} is {}, but a coordinate holds integers", i + 1,
            use[i]);
  }
}

}  // namespace

Type rule(const Use& use, const op::Reshape& /*reshape*/) {
  const Type type = viewed(use);
  require(type.count() == use[0].count(), "{} has {} elements, but {} has {}", use[0],
          use[0].count(), type, type.count());
  return type;
}

Type rule(const Use& use, const op::Broadcast& /*broadcast*/) {
  const Type type = viewed(use);
  use.fits(0, type.shape);
  return type;
}

Type rule(const Use& use, const op::Transpose& transpose) {
  use.takes(1);
  check_length("permutation", transpose.permutation, use[0]);
  Type type{use[0].dtype, {}};
  std::bitset<max_rank> seen;
  for (const std::int64_t axis : transpose.permutation) {
    check_axis(axis, use[0].shape);
    require(!seen[axis], "`permutation` has axis {} twice", axis);
    seen[axis] = true;
    type.shape.push_back(use[0].shape[axis]);
  }
  return type;
}

Type rule(const Use& use, const op::Slice& slice) {
  const Type type = viewed(use);
  check_window(slice.starts, slice.steps, type, use[0]);
  return type;
}

Type rule(const Use& use, const op::Roll& roll) {
  use.takes(1);
  check_axis(roll.axis, use[0].shape);
  return use[0];
}

Type rule(const Use& use, const op::Strided& strided) {
  const Type type = viewed(use);
  check_length("strides", strided.strides, type);
  if (type.count() == 0) return type;
  Wide lowest = strided.offset;
  Wide highest = strided.offset;
  for (std::size_t axis = 0; axis < type.shape.size(); ++axis) {
    const Wide reach = Wide{strided.strides[axis]} * (type.shape[axis] - 1);
    (reach < 0 ? lowest : highest) += reach;
  }
  require(lowest >= 0, "reaches before the first element of {}", use[0]);
  require(highest < use[0].count(), "reaches past the last element of {}", use[0]);
  return type;
}

Type rule(const Use& use, const op::Pad& pad) {
  const bool filled = pad.mode == op::PadMode::constant;
  use.takes(filled ? 2 : 1);
  const Type type{use[0].dtype, use.declared().shape};
  if (filled) use.is_single(1, type.dtype);
  check_same_rank(use[0], type);
  check_length("before", pad.before, type);
  for (std::size_t axis = 0; axis < pad.before.size(); ++axis) {
    require(pad.before[axis] >= 0 && pad.before[axis] <= type.shape[axis] - use[0].shape[axis],
            "{} does not fit in {} at {} along axis {}", use[0], type, pad.before[axis], axis);
  }
  require(filled || use[0].count() > 0 || type.count() == 0, "{} has no elements to repeat",
          use[0]);
  return type;
}

Type rule(const Use& use, const op::Concatenate& concatenate) {
  use.takes_at_least(1);
  const std::int64_t axis = concatenate.axis;
  check_axis(axis, use[0].shape);
  Type type = use[0];
  for (std::size_t i = 1; i < use.size(); ++i) {
    use.holds(i, type.dtype);
    check_same_rank(use[0], use[i]);
    Shape others = use[i].shape;
    others[axis] = type.shape[axis];
    require(others == type.shape, "{} and {} may differ only along axis {}", use[0], use[i], axis);
    require(!__builtin_add_overflow(type.shape[axis], use[i].shape[axis], &type.shape[axis]),
            "the result is too large");
  }
  return type;
}

Type rule(const Use& use, const op::Gather& /*gather*/) {
  check_coordinates(use, 1);
  const Type type{use[0].dtype, use.result_shape(1)};
  require(use[0].count() > 0 || type.count() == 0, "{} has no elements to take", use[0]);
  return type;
}

Type rule(const Use& use, const op::Scatter& scatter) {
  check_coordinates(use, 2);
  const DType dtype = use[0].dtype;
  use.holds(1, dtype);
  check_size({DType::i64, use.common_shape(1)});
  if (scatter.mode == op::ScatterMode::add) {
    require(dtype != DType::boolean, "cannot add bools; use `scatter.max`");
  } else if (scatter.mode != op::ScatterMode::assign) {
    require(!is_complex(dtype), "complex numbers have no order");
  }
  return use[0];
}

Type rule(const Use& use, const op::Update& update) {
  use.takes(2);
  use.holds(1, use[0].dtype);
  check_window(update.starts, update.steps, use[1], use[0]);
  return use[0];
}

Type rule(const Use& use, const op::DynamicSlice& slice) {
  use.takes_at_least(1);
  const Type type{use[0].dtype, use.declared().shape};
  check_window(use, slice.window, type, 1);
  return type;
}

Type rule(const Use& use, const op::DynamicUpdate& update) {
  use.takes_at_least(2);
  use.holds(1, use[0].dtype);
  check_window(use, update.window, use[1], 2);
  return use[0];
}

Type rule(const Use& use, const op::Subscript& /*subscript*/) { return viewed(use); }

Type rule(const Use& use, const op::Assign& /*assign*/) {
  use.takes(2);
  use.holds(1, use[0].dtype);
  return use[0];
}

}  // namespace kiln::detail::ir::typing
