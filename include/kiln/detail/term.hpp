#pragma once

#include <atomic>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>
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
  Term(const Term&) = default;
  // To copy a number that was never set would stall on the stores that have just zeroed it.
  Term(Term&& other) noexcept : value(std::move(other.value)) {
    if (!value) number = other.number;
  }
  Term& operator=(const Term&) = default;
  Term& operator=(Term&&) noexcept = default;
  ~Term() = default;

  Handle value;
  Number number;
};

/// A function's application: checked at the call, and recorded when its value is first needed.
class KILN_API Application {
 public:
  /// What a check needs of an operand: the operand, or the shape of one that is not recorded yet.
  struct Outline {
    const Term* term;
    const Shape* shape;
  };

  struct Call {
    Function function{};
    Signature types{};
    /// With three bytes, g++ writes a `Call` in parts and stalls on reading it back whole.
    std::uint8_t padding = 0;
  };

  /// One whose value is known.
  explicit Application(Handle value) noexcept : result_(std::move(value)) {}
  /// Throws if the shapes do not broadcast, or a scalar does not fit. The shapes must live until it
  /// is recorded.
  Application(Call call, Outline a);
  Application(Call call, Outline a, Outline b);
  Application(Call call, Outline a, Outline b, Outline c);
  Application(Application&& other) noexcept
      : result_(std::move(other.result_.value)),
        shape_(other.shape_),
        new_shape_(std::move(other.new_shape_)),
        call_(other.call_),
        contracts_(other.contracts_),
        alike_(other.alike_),
        masked_(other.masked_),
        state_(other.state_.load(std::memory_order_relaxed)) {
    other.state_.store(State::recorded, std::memory_order_relaxed);
  }
  Application& operator=(Application&&) = delete;
  ~Application() = default;

  [[nodiscard]] bool is_recorded() const {
    return state_.load(std::memory_order_acquire) == State::recorded;
  }
  /// Keeps whether `.contract` holds now, for a sum that could become an FMA.
  void note_contraction() noexcept;
  [[nodiscard]] bool contracts() const { return contracts_; }
  /// The shape of the result. One that was moved from becomes an empty tensor of `dtype`.
  [[nodiscard]] Outline outline(DType dtype) {
    return is_recorded() ? recorded_outline(dtype) : Outline{nullptr, shape_};
  }
  [[nodiscard]] Term& result() { return result_; }
  /// Whether an operand, or once it is recorded its result, is an `x(mask)` that has not been
  /// counted. Only expressions, reductions and assignments can take that.
  [[nodiscard]] bool is_masked() const { return masked_; }
  /// Makes such a result an ordinary tensor.
  void compact();

  /// Records the function, and moves from the operands.
  template <std::size_t arity>
  void record(Term* const (&operands)[arity]);
  /// Records a sum or a difference as one FMA, whose operand number `side` is the `product`
  /// of `a` and `b`.
  void record_fma(int side, Application& product, Term& a, Term& b, Term& other);
  /// The value. Of all the threads that ask for it, one runs `fold(expression)` to record it.
  const Handle& publish(void (*fold)(const void*), const void* expression);

 private:
  enum class State : std::uint8_t { open, claimed, recorded };

  void finish(Handle value);
  Outline recorded_outline(DType dtype);
  void check(std::initializer_list<Outline> operands);
  void check(Outline a, Outline b);
  void set_shape(const Shape& shape);
  template <class Record>
  void record_masked(std::span<Term* const> operands, Record record);

  Term result_;
  const Shape* shape_ = nullptr;
  std::unique_ptr<Shape> new_shape_;  ///< only if no operand has the result's shape
  Call call_;
  bool contracts_ = false;
  bool alike_ = false;  ///< its operands are known to be scalars or to have one shape
  bool masked_ = false;
  std::atomic<State> state_ = State::recorded;
};

namespace ops {
/// The operand as a tensor of `dtype`. Throws `ValueError` for a scalar that does not fit.
[[nodiscard]] KILN_API Handle convert(const char* operation, Term term, DType dtype);
}  // namespace ops

}  // namespace kiln::detail
