#pragma once

#include <cstddef>
#include <initializer_list>
#include <memory>
#include <type_traits>
#include <utility>

#include <array>
#include <string_view>
#include "kiln/axes.hpp"
#include "kiln/detail/box.hpp"
#include "kiln/expression.hpp"
#include "kiln/slice.hpp"

namespace kiln {

/// A slice whose start may be known only on the device, made by `slice_at`.
struct SliceAt {
  /// The first index, as a rank-0 tensor or an integer.
  detail::Term start;
  /// The number of indices.
  std::int64_t size = 0;
};

/// The `size` indices from `start` on, which is an integer or a rank-0 integer tensor, and counts
/// from the end if it is negative. One that does not fit is an `IndexError` when a result is read.
template <class Start>
[[nodiscard]] SliceAt slice_at(Start&& start, detail::Integer size) {
  static_assert(detail::Operand<Start> && detail::is_integer(detail::dtype_in<Start>),
                "slice_at starts at an integer, or at a rank-0 integer tensor");
  return {detail::term_of(std::forward<Start>(start)), size};
}

}  // namespace kiln

namespace kiln::detail {

[[noreturn]] KILN_API void throw_index_too_large(std::uint64_t index);

/// One argument of `x(...)`.
struct Subscript {
  enum class Kind : std::uint8_t { integer, slice, newaxis, ellipsis, tensor, slice_at };

  template <class S>
  static Subscript of(S&& subscript) {
    using Plain = std::remove_cvref_t<S>;
    if constexpr (TensorLike<S>) {
      static_assert(kind_of(dtype_in<S>) < 2, "an index tensor holds integers, or bool for a mask");
      return {Kind::tensor, {}, handle_of(std::forward<S>(subscript))};
    } else if constexpr (std::is_same_v<Plain, Slice>) {
      return {Kind::slice, subscript, {}};
    } else if constexpr (std::is_same_v<Plain, SliceAt>) {
      const Bound start = subscript.start.number.dtype == DType::u64
                              ? Bound(static_cast<std::uint64_t>(subscript.start.number.integer))
                              : Bound(subscript.start.number.integer);
      return {Kind::slice_at, {start, subscript.size, {}}, subscript.start.value};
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
  Slice slice;  ///< an integer is its `start`; a `SliceAt` has its size in `stop`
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
  /// The same, but one mask over all axes is not counted. See `Application::is_masked`.
  [[nodiscard]] Handle maybe_masked();
  /// Whether an expression of this shape has not been counted, and selects as this does.
  [[nodiscard]] bool has_mask_of(const Shape* shape) const;
  /// `target(subscripts) = values`. Leaves this empty.
  void assign(Handle& target, Term values);
  /// The left operand of `target(subscripts) op= y`, where y has `rank` axes.
  [[nodiscard]] Handle left_operand(std::size_t rank) const;
  /// Ends that assignment with the `result` of the operator. Leaves this empty.
  void assign_result(Handle& target, std::size_t rank, Handle result);
  /// If both select by one mask in the same way, the right side of `target(mask) op= other(mask)`
  /// as if the mask were all true. It then goes with `left_operand(0)`. Otherwise null.
  [[nodiscard]] Handle unmasked_right_operand(const Selected& other) const;
  /// The same for the result of `Access::maybe_masked`, which it moves from unless it gives null.
  [[nodiscard]] Handle unmasked_right_operand(Handle&& value) const;
  /// The reduction of that name, straight from the source and the mask. Null if there is no mask
  /// that it reduces over, or if it needs the positions of the selected elements.
  [[nodiscard]] Handle reduce_masked(std::string_view name, const AxesOrAll& axes, bool keepdims,
                                     std::int64_t ddof) const;

 private:
  struct State;

  bool select_box(Handle& source, std::initializer_list<Subscript> subscripts);
  void assign_box(Handle& target, Term values);

  // Most selections are boxes, which loops make so many of that they must not allocate. Those are
  // recorded at once. All others have a state.
  Handle box_value_;
  Box box_;
  std::array<std::int64_t, Box::most_axes> source_extents_{};
  std::size_t source_rank_ = 0;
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
    if (Handle all = unmasked<Y>(values))
      return selected_.assign_result(*target_, 0, std::move(all));
    selected_.assign(*target_, term_of(std::forward<Y>(values)));
  }
  template <int = 0>
  void operator=(TupleOperand) &&;
  void operator=(const Selection&) const& = delete;  // immutable: declare kl::Tensor r, not auto r
  template <class Y>
    requires(!requires { std::tuple_size<std::remove_cvref_t<Y>>::value; })
  void operator=(Y&&) const& = delete;  // an immutable snapshot: declare kl::Tensor r, not auto r

  /// As `Selected::unmasked_right_operand`, for any right side.
  template <class Y>
  [[nodiscard]] Handle unmasked(std::remove_reference_t<Y>& values) const {
    if constexpr (is_selection<std::remove_cvref_t<Y>>) {
      return selected_.unmasked_right_operand(Access::selected(values));
    } else if constexpr (operation_count<Y> > 0) {
      return selected_.unmasked_right_operand(Access::maybe_masked(values));
    } else {
      return {};
    }
  }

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
  [[nodiscard]] Handle maybe_masked() { return selected_.maybe_masked(); }

  [[nodiscard]] const Selected& selected() const { return selected_; }

  Handle* target_;
  Selected selected_;
};

}  // namespace kiln::detail
