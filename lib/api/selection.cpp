#include "kiln/selection.hpp"

#include <mutex>

#include "api/arithmetic.hpp"
#include "api/subscripts.hpp"

namespace kiln::detail {

void throw_index_too_large(std::uint64_t index) {
  fail<IndexError>("index: {} is out of range for every axis", index);
}

struct Selected::State {
  State(Handle tensor, std::span<const Subscript> list)
      : dtype(ops::dtype(tensor)),
        subscripts(ops::shape(tensor), list),
        source(std::move(tensor)) {}

  /// Writes `change(subscripts, the target's value)` to the target.
  template <class Change>
  static void write(std::shared_ptr<State> state, Handle& target, Change change) {
    if (!state) fail<ValueError>("indexed assignment: this selection has been moved from");
    if (shape_of(target) != state->subscripts.source()) {
      fail<ShapeError>("indexed assignment: the tensor's shape has changed from {} to {}",
                       to_string(state->subscripts.source()), to_string(shape_of(target)));
    }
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
  ops::require_whole("index", source);
  state_ = std::make_shared<State>(std::move(source), subscripts);
}

const Handle& Selected::peek() const {
  static const Handle none;
  if (!state_) return none;
  const std::scoped_lock lock(state_->mutex);
  if (!state_->value) {
    state_->value = state_->subscripts.read(state_->source);
    state_->source = {};
  }
  return state_->value;
}

Handle Selected::take() {
  Handle value = peek();
  state_.reset();
  return value;
}

void Selected::assign(Handle& target, Term values) {
  State::write(std::move(state_), target, [&](ops::Subscripts& subscripts, Handle old) {
    return subscripts.write(std::move(old), std::move(values));
  });
}

Handle Selected::left_operand(std::size_t rank) const {
  if (!state_) fail<ValueError>("indexed assignment: this selection has been moved from");
  if (!state_->subscripts.can_blend(rank)) return peek();
  return state_->subscripts.read_unmasked(state_->source);
}

void Selected::assign_result(Handle& target, std::size_t rank, Handle result) {
  State::write(std::move(state_), target, [&](ops::Subscripts& subscripts, Handle old) {
    Handle values = ops::cast(std::move(result), ops::dtype(old));
    if (subscripts.can_blend(rank)) return subscripts.blend(std::move(old), values);
    return subscripts.write(std::move(old), Term(std::move(values)));
  });
}

}  // namespace kiln::detail
