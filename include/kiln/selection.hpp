#pragma once

#include <cstddef>
#include <initializer_list>
#include <memory>
#include <type_traits>
#include <utility>

#include "kiln/expression.hpp"
#include "kiln/slice.hpp"

namespace kiln::detail {

[[noreturn]] KILN_API void throw_index_too_large(std::uint64_t index);

/// One argument of `x(...)`.
struct Subscript {
  enum class Kind : std::uint8_t { integer, slice, newaxis, ellipsis, tensor };

  template <class S>
  static Subscript of(S&& subscript) {
    using Plain = std::remove_cvref_t<S>;
    if constexpr (TensorLike<S>) {
      static_assert(kind_of(dtype_in<S>) < 2, "an index tensor holds integers, or bool for a mask");
      return {Kind::tensor, {}, handle_of(std::forward<S>(subscript))};
    } else if constexpr (std::is_same_v<Plain, Slice>) {
      return {Kind::slice, subscript, {}};
    } else if constexpr (std::is_integral_v<Plain> && !std::is_same_v<Plain, bool>) {
      if constexpr (dtype_of<Plain> == DType::u64) {
        if (static_cast<std::int64_t>(subscript) < 0) throw_index_too_large(subscript);
      }
      return {Kind::integer, {subscript, {}, {}}, {}};
    } else {
      static_assert(std::is_same_v<Plain, NewAxis> || std::is_same_v<Plain, Ellipsis>,
                    "a subscript is an integer, kl::slice, kl::newaxis, kl::ellipsis or a tensor");
      return {std::is_same_v<Plain, NewAxis> ? Kind::newaxis : Kind::ellipsis, {}, {}};
    }
  }

  Kind kind;
  Slice slice;  ///< an integer is its `start`
  Handle tensor;
};

/// The untyped body of a `Selection`. Copies share one value.
class KILN_API Selected {
 public:
  /// Throws if the subscripts do not fit the source.
  Selected(Handle source, std::initializer_list<Subscript> subscripts);

  /// The selected elements, recorded once. Null if moved from.
  [[nodiscard]] const Handle& peek() const;
  [[nodiscard]] Handle take();
  /// `target(subscripts) = values`. Leaves this empty.
  void assign(Handle& target, Term values);
  /// The left operand of `target(subscripts) op= y`, where y has `rank` axes.
  [[nodiscard]] Handle left_operand(std::size_t rank) const;
  /// Ends that assignment with the `result` of the operator. Leaves this empty.
  void assign_result(Handle& target, std::size_t rank, Handle result);

 private:
  struct State;
  std::shared_ptr<State> state_;
};

/// Stops the build if values of type `from` cannot be written into a tensor of type `to`.
template <DType from, DType to>
consteval void check_assignable() {
  static_assert(!is_complex(from) || is_complex(to),
                "complex values cannot be assigned to a real tensor: use kl::real");
}

/// What `x(subscripts...)` returns: an immutable snapshot with a tensor's read-only members. Where
/// it is written directly on a non-const `Tensor`, assigning to it changes that tensor.
template <class T, bool writes>
class Selection<Tensor<T>, writes> : public Readable<Selection<Tensor<T>, writes>, T> {
 public:
  Selection(const Selection&) = default;
  Selection(Selection&&) noexcept = default;
  ~Selection() = default;

  /// Writes `values`, broadcast and converted as in NumPy, into the selected elements.
  template <Operand Y>
    requires writes
  auto operator=(Y&& values) && {
    check_assignable<dtype_in<Y>, dtype_of<T>>();
    selected_.assign(*target_, term_of(std::forward<Y>(values)));
  }
  void operator=(const Selection&) const& = delete;  // immutable: declare kl::Tensor r, not auto r
  template <class Y>
  void operator=(Y&&) const& = delete;  // an immutable snapshot: declare kl::Tensor r, not auto r

  /// Writes `combine(old values)`, whose other operand has `rank` axes.
  template <class Combine>
  void update(std::size_t rank, Combine combine) && {
    Handle result = combine(wrap<T>(selected_.left_operand(rank)));
    selected_.assign_result(*target_, rank, std::move(result));
  }

 private:
  friend Access;

  template <class... Subscripts>
  Selection(std::in_place_t /*tag*/, Handle* target, Handle source, Subscripts&&... subscripts)
      : target_(target),
        selected_(std::move(source), {Subscript::of(std::forward<Subscripts>(subscripts))...}) {}
  [[nodiscard]] const Handle& peek() const { return selected_.peek(); }
  [[nodiscard]] Handle take() { return selected_.take(); }

  Handle* target_;
  Selected selected_;
};

}  // namespace kiln::detail
