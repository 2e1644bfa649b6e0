#pragma once

#include <atomic>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <utility>

#include "kiln/detail/function.hpp"
#include "kiln/detail/handle.hpp"
#include "kiln/detail/number.hpp"
#include "kiln/shape.hpp"

// The untyped parts of an expression template. All the work is done on these, in the library.

namespace kiln::detail {

/// An operand: a value of the graph, or else a C++ scalar.
struct Term {
  explicit Term(Handle handle) noexcept : value(std::move(handle)) {}
  explicit Term(const Number& scalar) noexcept : number(scalar) {}
  Term() = default;

  Handle value;
  Number number;
};

/// A function's application: checked at the call, and recorded when its value is first needed.
class KILN_API Application {
 public:
  /// What a check needs of an operand. `shape` is null for a scalar.
  struct Outline {
    const Shape* shape;
    const Number* number;
  };

  /// One whose value is known.
  explicit Application(Handle value) noexcept : result_(std::move(value)) {}
  /// Throws if the shapes do not broadcast, or a scalar does not fit. The shapes must live until it
  /// is recorded.
  Application(Function function, Signature types, std::initializer_list<Outline> operands);
  Application(Application&& other) noexcept;
  Application& operator=(Application&&) = delete;
  ~Application();

  [[nodiscard]] bool is_recorded() const {
    return state_.load(std::memory_order_acquire) == State::recorded;
  }
  /// Whether `.contract` held at the call.
  [[nodiscard]] bool contracts() const { return contracts_; }
  /// The shape of the result. One that was moved from becomes an empty tensor of `dtype`.
  [[nodiscard]] Outline outline(DType dtype);
  [[nodiscard]] Term& result() { return result_; }

  /// Records the function, and moves from the operands.
  void record(std::initializer_list<Term*> operands);
  /// Records a sum or a difference as one FMA, whose operand number `side` is `a * b`.
  void record_fma(int side, Term& a, Term& b, Term& other);
  /// The value. Of all the threads that ask for it, one runs `fold(expression)` to record it.
  const Handle& publish(void (*fold)(const void*), const void* expression);

 private:
  enum class State : std::uint8_t { open, claimed, recorded };

  void finish(Handle value);

  Term result_;
  const Shape* shape_ = nullptr;
  std::unique_ptr<Shape> new_shape_;  ///< only if no operand has the result's shape
  Function function_{};
  Signature types_{};
  bool contracts_ = false;
  std::atomic<State> state_ = State::recorded;
};

[[nodiscard]] KILN_API Application::Outline outline_of(const Term& term) noexcept;

namespace ops {
/// The operand as a tensor of `dtype`. Throws `ValueError` for a scalar that does not fit.
[[nodiscard]] KILN_API Handle convert(const char* operation, Term term, DType dtype);
}  // namespace ops

}  // namespace kiln::detail
