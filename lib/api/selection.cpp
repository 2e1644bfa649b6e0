#include "kiln/selection.hpp"

#include <mutex>

#include <algorithm>
#include <vector>
#include "api/arithmetic.hpp"
#include "api/masked.hpp"
#include "api/subscripts.hpp"
#include "kiln/device.hpp"
#include "runtime/graph/tape.hpp"

namespace kiln::detail {
namespace {

using ops::is_plain;

constexpr const char* writing = "indexed assignment";

[[noreturn]] void throw_shape_changed(const Shape& before, const Handle& target) {
  fail<ShapeError>("{}: the tensor's shape has changed from {} to {}", writing, to_string(before),
                   to_string(shape_of(target)));
}

std::vector<Subscript> subscripts_of(const Box& box, std::size_t rank, const Shape& selection) {
  std::vector<Subscript> list;
  std::size_t next = 0;
  for (std::size_t axis = 0; axis < rank || next < selection.size();) {
    if (((box.inserted >> next) & 1U) != 0) {
      list.push_back(Subscript::of(newaxis));
      ++next;
      continue;
    }
    const std::int64_t start = box.starts[axis];
    const bool is_dropped = ((box.dropped >> axis++) & 1U) != 0;
    list.push_back(is_dropped ? Subscript::of(start)
                              : Subscript::of(slice(start, start + selection[next++])));
  }
  return list;
}

}  // namespace

void throw_index_too_large(std::uint64_t index) {
  fail<IndexError>("index: {} is out of range for every axis", index);
}

struct Selected::State {
  State(Handle tensor, std::span<const Subscript> list)
      : dtype(ops::dtype(tensor)),
        subscripts(ops::shape(tensor), list),
        source(std::move(tensor)) {}

  /// The masked value, if nothing has counted it and its only subscript is a mask over all axes.
  Handle masked() {
    const std::scoped_lock lock(mutex);
    const Handle mask = value ? Handle() : subscripts.mask_of_all_axes();
    return mask && is_plain(source) && is_plain(mask) ? ops::masked(source, mask) : Handle();
  }

  /// Writes `change(subscripts, the target's value)` to the target.
  template <class Change>
  static void write(std::shared_ptr<State> state, Handle& target, Change change) {
    if (!state) fail<ValueError>("indexed assignment: this selection has been moved from");
    if (shape_of(target) != state->subscripts.source())
      throw_shape_changed(state->subscripts.source(), target);
    Handle changed = change(state->subscripts, target ? target : empty_handle(state->dtype));
    state.reset();  // or the snapshot would stop the old buffer from being reused
    detail::assign(target, std::move(changed));
  }

  DType dtype;
  ops::Subscripts subscripts;
  std::mutex mutex;
  Handle source;  ///< until there is a value
  Handle value;
};

Selected::Selected(Handle source, std::initializer_list<Subscript> subscripts) {
  if (select_box(source, subscripts)) return;
  ops::require_whole("index", source);
  state_ = std::make_shared<State>(std::move(source), subscripts);
}

// Anything unusual, a mistake too, is left to `Subscripts`. So is a value that a transformation
// follows, since those know only what a box abbreviates.
bool Selected::select_box(Handle& source, std::initializer_list<Subscript> subscripts) {
  using Kind = Subscript::Kind;
  const Shape& extents = ops::shape(source);
  if (extents.size() > Box::most_axes || subscripts.size() > Box::most_axes || !is_plain(source))
    return false;
  std::size_t taken = 0;
  std::size_t ellipses = 0;
  for (const Subscript& subscript : subscripts) {
    taken += subscript.kind == Kind::integer || subscript.kind == Kind::slice ? 1 : 0;
    ellipses += subscript.kind == Kind::ellipsis ? 1 : 0;
    if (subscript.kind == Kind::tensor || subscript.kind == Kind::slice_at) return false;
  }
  if (taken > extents.size() || ellipses > 1) return false;

  ir::Type type{ops::dtype(source)};
  std::size_t axis = 0;
  const auto keep_axes = [&](std::size_t count) {
    for (; count > 0; --count) type.shape.push_back(extents[axis++]);
  };
  for (const Subscript& subscript : subscripts) {
    if (subscript.kind == Kind::ellipsis) {
      keep_axes(extents.size() - taken);
    } else if (subscript.kind == Kind::newaxis) {
      box_.inserted |= 1U << type.shape.size();
      type.shape.push_back(1);
    } else if (subscript.kind == Kind::integer) {
      const std::int64_t given = subscript.slice.start.value;
      if (given < -extents[axis] || given >= extents[axis]) return false;
      box_.dropped |= 1U << axis;
      box_.starts[axis] = given < 0 ? given + extents[axis] : given;
      ++axis;
    } else {
      if (!subscript.slice.step.open && subscript.slice.step.value != 1) return false;
      const ops::StridedRange range = ops::range_of(subscript.slice, extents[axis]);
      box_.starts[axis++] = range.start;
      type.shape.push_back(range.count);
    }
  }
  keep_axes(extents.size() - axis);
  const bool is_whole = type.shape == extents && box_.dropped == 0;
  if (is_whole || std::ranges::count(type.shape, 0) > 0) return false;
  source_rank_ = extents.size();
  std::ranges::copy(extents, source_extents_.begin());
  box_value_ = runtime::record(ir::op::Subscript{box_}, type, {&source, 1});
  return true;
}

void Selected::assign_box(Handle& target, Term values) {
  Handle selection = std::move(box_value_);
  const ir::Type& type = runtime::type_of(selection);
  const std::span extents(source_extents_.data(), source_rank_);
  if (!std::ranges::equal(shape_of(target), extents)) throw_shape_changed(extents, target);
  Handle given = std::move(values.value);
  if (!given || runtime::type_of(given) != type || runtime::is_traced(given)) {
    values.value = std::move(given);
    given = ops::assignable(writing, std::move(values), type.dtype, type.shape);
    const DeviceScope scope(device_of(target));  // where a broadcast scalar is to live
    given = ops::expanded(writing, std::move(given), type.shape);
  }
  Handle changed;
  if (source_rank_ > 0 && is_plain(target) && is_plain(given)) {
    changed = ops::record(ir::op::Assign{box_}, runtime::type_of(target), target, std::move(given));
  } else {
    changed = ops::Subscripts(extents, subscripts_of(box_, source_rank_, type.shape))
                  .write(target, Term(std::move(given)));
  }
  selection = {};  // or it would stop the old buffer from being reused
  detail::assign(target, std::move(changed));
}

const Handle& Selected::peek() const {
  if (!state_) return box_value_;
  const std::scoped_lock lock(state_->mutex);
  if (!state_->value) {
    state_->value = state_->subscripts.read(state_->source);
    state_->source = {};
  }
  return state_->value;
}

Handle Selected::take() {
  if (!state_) return std::move(box_value_);
  Handle value = peek();
  state_.reset();
  return value;
}

Handle Selected::maybe_masked() {
  Handle value = state_ ? state_->masked() : Handle();
  if (!value) return take();
  state_.reset();
  return value;
}

bool Selected::has_mask_of(const Shape* shape) const {
  if (!state_ || shape == nullptr || !ops::is_masked(*shape)) return false;
  const Handle own = state_->masked();
  return own && *shape == ops::shape(own);
}

Handle Selected::unmasked_right_operand(Handle&& value) const {
  if (!value || !has_mask_of(&ops::shape(value))) return {};
  const Handle taken = std::move(value);
  return ops::whole_of(taken);
}

Handle Selected::unmasked_right_operand(const Selected& other) const {
  if (!state_ || !other.state_ || state_ == other.state_) return {};
  const std::scoped_lock lock(state_->mutex, other.state_->mutex);
  const auto is_unread = [](const State& state) { return !state.value && is_plain(state.source); };
  if (!is_unread(*state_) || !is_unread(*other.state_) ||
      !state_->subscripts.has_mask_of(other.state_->subscripts)) {
    return {};
  }
  return other.state_->subscripts.read_unmasked(other.state_->source);
}

Handle Selected::reduce_masked(std::string_view name, const AxesOrAll& axes, bool keepdims,
                               std::int64_t ddof) const {
  if (!state_) return {};
  const std::scoped_lock lock(state_->mutex);
  if (state_->value) return {};
  return state_->subscripts.reduce_masked(state_->source, name, axes, keepdims, ddof);
}

void Selected::assign(Handle& target, Term values) {
  if (box_value_) return assign_box(target, std::move(values));
  State::write(std::move(state_), target, [&](ops::Subscripts& subscripts, Handle old) {
    return subscripts.write(std::move(old), std::move(values));
  });
}

Handle Selected::left_operand(std::size_t rank) const {
  if (box_value_) return box_value_;
  if (!state_) fail<ValueError>("indexed assignment: this selection has been moved from");
  if (!state_->subscripts.can_blend(rank)) return peek();
  return state_->subscripts.read_unmasked(state_->source);
}

void Selected::assign_result(Handle& target, std::size_t rank, Handle result) {
  if (box_value_)
    return assign_box(target, Term(ops::cast(std::move(result), ops::dtype(box_value_))));
  State::write(std::move(state_), target, [&](ops::Subscripts& subscripts, Handle old) {
    Handle values = ops::cast(std::move(result), ops::dtype(old));
    if (subscripts.can_blend(rank)) return subscripts.blend(std::move(old), values);
    return subscripts.write(std::move(old), Term(std::move(values)));
  });
}

}  // namespace kiln::detail
