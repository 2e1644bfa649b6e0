#pragma once

#include <concepts>
#include <type_traits>
#include <utility>

#include "kiln/tensor_like.hpp"

namespace kiln {
namespace detail {

/// Releases `target`, gives it `value`, and lets the runtime start work if too much is pending.
KILN_API void assign(Handle& target, Handle value);

}  // namespace detail

/// An array of `T` with a run-time shape, computed when it is read. It is a value: copying is O(1),
/// and no copy, slice or pending expression sees a later write.
template <class T>
class Tensor : public detail::Readable<Tensor<T>, T> {
  static_assert(Element<T>,
                "a Tensor holds bool, int8_t to uint64_t, kl::float16, kl::bfloat16, float, "
                "double, or a std::complex of the last two");

 public:
  /// A tensor of the shape `{0}`, as is one that has been moved from.
  Tensor() = default;
  Tensor(const Tensor&) = default;
  Tensor(Tensor&&) noexcept = default;
  ~Tensor() = default;
  /// The value of an expression. Nothing is computed yet.
  template <TensorLike X>
    requires std::is_same_v<value_t<X>, T> && (!std::derived_from<std::remove_cvref_t<X>, Tensor>)
  Tensor(X&& expression) : Tensor(std::in_place, detail::handle_of(std::forward<X>(expression))) {}
  // Were it implicit, `f(Tensor<float>)` and `f(Tensor<double>)` would be ambiguous.
  template <TensorLike X>
    requires(!std::same_as<value_t<X>, T>)
  explicit Tensor(const X&) = delete;  // types differ: use kl::astype<T>(x), kl::zeros<T>(shape)

  /// Takes the shape and the value of `other`.
  Tensor& operator=(const Tensor& other) & {
    detail::assign(value_, other.value_);
    return *this;
  }
  // NOLINTNEXTLINE(performance-noexcept-move-constructor): starting pending work may fail
  Tensor& operator=(Tensor&& other) & {
    detail::assign(value_, std::move(other.value_));
    return *this;
  }
  template <int = 0>
  void operator=(detail::OtherType<T>) &;
  template <int = 0>
  void operator=(detail::TupleOperand) &;

  /// NumPy's `x[subscripts...]`, which may be assigned to where it is written.
  template <class... Subscripts>
  [[nodiscard]] detail::Selection<Tensor, true> operator()(Subscripts&&... subscripts) & {
    return detail::Access::make<detail::Selection<Tensor, true>>(
        &value_, detail::handle_of(*this), std::forward<Subscripts>(subscripts)...);
  }
  /// NumPy's `x[subscripts...]`, to be read.
  template <class... Subscripts>
  [[nodiscard]] detail::Selection<Tensor, false> operator()(Subscripts&&... subscripts) const& {
    return detail::Readable<Tensor, T>::operator()(std::forward<Subscripts>(subscripts)...);
  }

 private:
  friend detail::Access;

  Tensor(std::in_place_t /*tag*/, detail::Handle value) : value_(std::move(value)) {
    detail::created(value_);
  }
  [[nodiscard]] const detail::Handle& peek() const { return value_; }
  [[nodiscard]] detail::Handle&& take() { return std::move(value_); }

  detail::Handle value_;
};

template <TensorLike X>
Tensor(X&&) -> Tensor<value_t<X>>;

}  // namespace kiln
