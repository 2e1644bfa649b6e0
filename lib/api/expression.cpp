#include "kiln/expression.hpp"

#include <thread>

#include "api/elementwise.hpp"
#include "kiln/assignment.hpp"
#include "kiln/options.hpp"
#include "runtime/graph/tape.hpp"

namespace kiln::detail {
namespace {

/// A scalar is negated here, which saves a node.
Term negated(Term term, DType type) {
  if (!term.value) return Term(Number(-term.number.real));
  return Term(ops::map(ScalarOp::neg, ops::cast(std::move(term.value), type)));
}

}  // namespace

Application::Outline outline_of(const Term& term) noexcept {
  return {term.value ? &ops::shape(term.value) : nullptr, &term.number};
}

Application::Application(Function function, Signature types,
                         std::initializer_list<Outline> operands)
    : function_(function), types_(types), state_(State::open) {
  std::size_t position = 0;
  for (const auto [shape, number] : operands) {
    if (shape == nullptr) {
      ops::check_scalar(function, types.operands, position, *number);
    } else if (shape_ == nullptr || ops::broadcasts_to(*shape_, *shape)) {
      shape_ = shape;
    } else if (!ops::broadcasts_to(*shape, *shape_)) {
      new_shape_ =
          std::make_unique<Shape>(ops::common_shape(ops::name_of(function), *shape_, *shape));
      shape_ = new_shape_.get();
    }
    ++position;
  }
  if (function == Function::add || function == Function::subtract) {
    contracts_ = current_options().contract;
  }
}

Application::Application(Application&& other) noexcept
    : result_(std::move(other.result_.value)),
      shape_(other.shape_),
      new_shape_(std::move(other.new_shape_)),
      function_(other.function_),
      types_(other.types_),
      contracts_(other.contracts_),
      state_(other.state_.load(std::memory_order_relaxed)) {
  other.state_.store(State::recorded, std::memory_order_relaxed);
}

Application::~Application() = default;

Application::Outline Application::outline(DType dtype) {
  if (!is_recorded()) return {shape_, nullptr};
  if (!result_.value) result_.value = empty_handle(dtype);
  return outline_of(result_);
}

void Application::finish(Handle value) {
  result_.value = std::move(value);
  state_.store(State::recorded, std::memory_order_release);
}

void Application::record(std::initializer_list<Term*> operands) {
  finish(ops::apply(function_, types_, operands));
}

void Application::record_fma(int side, Term& a, Term& b, Term& other) {
  if (function_ == Function::subtract) {
    Term& subtracted = side == 0 ? other : (b.value ? a : b);
    subtracted = negated(std::move(subtracted), types_.operands);
  }
  finish(ops::apply(Function::fma, types_, std::array{&a, &b, &other}));
}

const Handle& Application::publish(void (*fold)(const void*), const void* expression) {
  State seen = state_.load(std::memory_order_acquire);
  if (seen == State::open && state_.compare_exchange_strong(seen, State::claimed)) {
    try {
      fold(expression);
    } catch (...) {
      finish({});  // the operands are spent, and other threads must not wait for ever
      throw;
    }
  }
  while (!is_recorded()) std::this_thread::yield();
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
