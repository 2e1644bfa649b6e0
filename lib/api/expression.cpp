#include "kiln/expression.hpp"

#include <thread>

#include "api/elementwise.hpp"
#include "api/masked.hpp"
#include "kiln/assignment.hpp"
#include "kiln/options.hpp"
#include "runtime/graph/tape.hpp"

namespace kiln::detail {
namespace {

[[gnu::noinline]] void record_negation(Term& term, Signature types) {
  term.value = ops::apply({ScalarOp::neg}, types, /*alike=*/true, term);
}

/// Negates operand number `position` of a map, without a node where it can. Transformations know
/// only the node.
void negate(ir::op::Map& map, std::array<Term*, 3> operands, int position, Signature types) {
  const auto is_plain = [](const Term* it) { return !it->value || ops::is_plain(it->value); };
  Term& term = *operands[position];
  if (!term.value) {
    term.number = Number(-term.number.real);
  } else if (is_plain(operands[0]) && is_plain(operands[1]) && is_plain(operands[2])) {
    map.negated = 1U << position;
  } else {
    record_negation(term, types);
  }
}

/// Null for a scalar.
const Shape* shape_in(const Application::Outline& operand) {
  if (operand.term == nullptr) return operand.shape;
  return operand.term->value ? &ops::shape(operand.term->value) : nullptr;
}

}  // namespace

Application::Application(Call call, Outline a) : call_(call), state_(State::open) { check({a}); }

// Most often the shapes are equal or a float meets a scalar, and there is nothing to check.
Application::Application(Call call, Outline a, Outline b) : call_(call), state_(State::open) {
  const Shape* left = shape_in(a);
  const Shape* right = shape_in(b);
  if (left != nullptr && right != nullptr ? *left == *right : !is_integer(call.types.operands)) {
    shape_ = left != nullptr ? left : right;
    alike_ = true;
    masked_ = ops::is_masked(*shape_);
  } else {
    check(a, b);
  }
}

Application::Application(Call call, Outline a, Outline b, Outline c)
    : call_(call), state_(State::open) {
  check({a, b, c});
}

void Application::note_contraction() noexcept { contracts_ = current_options().contract; }

[[gnu::noinline]] void Application::check(Outline a, Outline b) { check({a, b}); }

void Application::check(std::initializer_list<Outline> operands) {
  std::size_t position = 0;
  for (const Outline& operand : operands) {
    const Shape* shape = shape_in(operand);
    masked_ = masked_ || (shape != nullptr && ops::is_masked(*shape));
    if (shape == nullptr) {
      ops::check_scalar(call_.function, call_.types.operands, position, operand.term->number);
    } else if (shape_ == nullptr || shape_->empty()) {
      shape_ = shape;
    } else if (masked_ && !shape->empty() && *shape != *shape_) {
      set_shape(ops::common_shape(ops::name_of(call_.function), ops::counted(*shape_),
                                  ops::counted(*shape)));
    } else if (ops::broadcasts_to(*shape_, *shape)) {
      shape_ = shape;
    } else if (!ops::broadcasts_to(*shape, *shape_)) {
      set_shape(ops::common_shape(ops::name_of(call_.function), *shape_, *shape));
    }
    ++position;
  }
}

void Application::set_shape(const Shape& shape) {
  new_shape_ = std::make_unique<Shape>(shape);
  shape_ = new_shape_.get();
}

Application::Outline Application::recorded_outline(DType dtype) {
  if (!result_.value) result_.value = empty_handle(dtype);
  return {&result_, nullptr};
}

[[gnu::always_inline]] inline void Application::finish(Handle value) {
  std::construct_at(&result_.value, std::move(value));  // over a null handle
  state_.store(State::recorded, std::memory_order_release);
}

// A named expression is published as soon as it is recorded, and anything may then read it.
template <class Record>
[[gnu::noinline]] void Application::record_masked(std::span<Term* const> operands, Record record) {
  Handle mask = ops::unmask(operands, /*keep=*/state_ != State::claimed);
  masked_ = alike_ = false;
  record();
  if (!mask) return;
  result_.value = ops::masked(std::move(result_.value), std::move(mask));
  masked_ = true;
}

void Application::compact() {
  if (result_.value) result_.value = ops::compacted(result_.value);
  masked_ = false;
}

template <std::size_t arity>
void Application::record(Term* const (&operands)[arity]) {
  if (masked_) [[unlikely]]
    return record_masked(operands, [&] { record(operands); });
  const std::optional<ScalarOp> op = ops::primitive_for(call_.function, call_.types.operands);
  if (!op) {
    finish(ops::apply_composite(call_.function, call_.types, operands));
  } else if constexpr (arity == 1) {
    finish(ops::apply({*op}, call_.types, /*alike=*/true, *operands[0]));
  } else if constexpr (arity == 2) {
    finish(ops::apply({*op}, call_.types, alike_, *operands[0], *operands[1]));
  } else {
    finish(ops::apply({*op}, call_.types, alike_, *operands[0], *operands[1], *operands[2]));
  }
}
template void Application::record(Term* const (&)[1]);
template void Application::record(Term* const (&)[2]);
template void Application::record(Term* const (&)[3]);

void Application::record_fma(int side, Application& product, Term& a, Term& b, Term& other) {
  if (masked_ || product.masked_) [[unlikely]] {
    masked_ = true;
    product.masked_ = false;
    return record_masked(std::array{&a, &b, &other},
                         [&] { record_fma(side, product, a, b, other); });
  }
  ir::op::Map fma{ScalarOp::fma};
  if (call_.function == Function::subtract)
    negate(fma, {&a, &b, &other}, side == 0 ? 2 : (b.value ? 0 : 1), call_.types);
  finish(ops::apply(fma, call_.types, alike_ && product.alike_, a, b, other));
}

const Handle& Application::publish(void (*fold)(const void*), const void* expression) {
  for (State seen = state_.load(std::memory_order_acquire); seen != State::recorded;
       seen = state_.load(std::memory_order_acquire)) {
    if (seen == State::claimed || !state_.compare_exchange_strong(seen, State::claimed)) {
      std::this_thread::yield();
      continue;
    }
    try {
      fold(expression);
    } catch (const Error&) {
      // A mask is counted before any operand is spent, so the next read can try again.
      masked_ ? state_.store(State::open) : finish({});
      throw;
    } catch (...) {
      finish({});  // the operands are spent, and other threads must not wait for ever
      throw;
    }
  }
  if (masked_) compact();  // it was moved into a call that threw
  return result_.value;
}

void assign_in_place(Function function, Handle& target, DType dtype, Handle result) {
  // A lambda's parameter has no shape of its own, so a captured tensor may give it one.
  if (ops::shape(result) != shape_of(target) && !(target && runtime::Tape::is_element(target))) {
    fail<ShapeError>("{}: a result of shape {} cannot be assigned in place to the shape {}",
                     ops::name_of(function), to_string(ops::shape(result)),
                     to_string(shape_of(target)));
  }
  assign(target, ops::cast(std::move(result), dtype));
}

}  // namespace kiln::detail
