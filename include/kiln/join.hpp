#pragma once

#include <complex>
#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <type_traits>
#include <utility>
#include <vector>

#include "kiln/axes.hpp"
#include "kiln/detail/wrap.hpp"
#include "kiln/eval.hpp"

namespace kiln {
namespace detail {
namespace ops {

[[nodiscard]] KILN_API Handle concatenate(std::vector<Handle> parts, std::int64_t axis);
[[nodiscard]] KILN_API Handle stack(std::vector<Handle> parts, std::int64_t axis);
[[nodiscard]] KILN_API Handle hstack(std::vector<Handle> parts);
[[nodiscard]] KILN_API Handle vstack(std::vector<Handle> parts);
[[nodiscard]] KILN_API std::vector<Handle> unstack(const Handle& x, std::int64_t axis);
[[nodiscard]] KILN_API std::vector<Handle> broadcast_arrays(std::vector<Handle> values);
[[nodiscard]] KILN_API std::vector<Handle> split(const Handle& x, std::int64_t sections,
                                                 std::int64_t axis);
[[nodiscard]] KILN_API std::vector<Handle> split_at(const Handle& x, const Integers& positions,
                                                    std::int64_t axis);

}  // namespace ops

/// The element type of the tensors in a range.
template <class R>
using part_t = value_t<decltype(*std::begin(std::declval<const R&>()))>;

/// Catches a list of mixed types, for which the error would otherwise name fifteen overloads.
struct MixedPart {
  template <TensorLike X>
  MixedPart(const X& /*x*/) {}
};

}  // namespace detail

/// A range of tensors joined along an axis. Their other extents must agree.
template <class R, class T = detail::part_t<R>>
[[nodiscard]] Tensor<T> concatenate(const R& parts, detail::Integer axis = 0) {
  return detail::wrap<T>(detail::ops::concatenate(detail::handles_of(parts), axis));
}

/// A range of tensors of one shape, joined along a new axis.
template <class R, class T = detail::part_t<R>>
[[nodiscard]] Tensor<T> stack(const R& parts, detail::Integer axis = 0) {
  return detail::wrap<T>(detail::ops::stack(detail::handles_of(parts), axis));
}

/// A range of tensors joined along axis 1, or end to end if they have fewer than two axes.
template <class R, class T = detail::part_t<R>>
[[nodiscard]] Tensor<T> hstack(const R& parts) {
  return detail::wrap<T>(detail::ops::hstack(detail::handles_of(parts)));
}

/// A range of tensors joined along axis 0. One with fewer than two axes is a row.
template <class R, class T = detail::part_t<R>>
[[nodiscard]] Tensor<T> vstack(const R& parts) {
  return detail::wrap<T>(detail::ops::vstack(detail::handles_of(parts)));
}

// clang-format off
#define KILN_ELEMENT_TYPES(X)                                                          \
  X(bool) X(std::int8_t) X(std::int16_t) X(std::int32_t) X(std::int64_t)               \
  X(std::uint8_t) X(std::uint16_t) X(std::uint32_t) X(std::uint64_t)                   \
  X(float16) X(bfloat16) X(float) X(double) X(std::complex<float>) X(std::complex<double>)
// clang-format on

/// The same four for a list in braces, such as `{a, b * 2}`, from which no type can be deduced.
#define KILN_JOIN_LIST(T)                                                              \
  [[nodiscard]] KILN_API Tensor<T> concatenate(std::initializer_list<Tensor<T>> parts, \
                                               detail::Integer axis = 0);              \
  [[nodiscard]] KILN_API Tensor<T> stack(std::initializer_list<Tensor<T>> parts,       \
                                         detail::Integer axis = 0);                    \
  [[nodiscard]] KILN_API Tensor<T> hstack(std::initializer_list<Tensor<T>> parts);     \
  [[nodiscard]] KILN_API Tensor<T> vstack(std::initializer_list<Tensor<T>> parts);
KILN_ELEMENT_TYPES(KILN_JOIN_LIST)
#undef KILN_JOIN_LIST

template <class Any = detail::MixedPart>
void concatenate(std::initializer_list<std::type_identity_t<Any>>,  // mixed types: use kl::astype
                 detail::Integer = 0) = delete;
template <class Any = detail::MixedPart>
void stack(std::initializer_list<std::type_identity_t<Any>>,  // mixed types: use kl::astype
           detail::Integer = 0) = delete;
template <class Any = detail::MixedPart>
void hstack(std::initializer_list<std::type_identity_t<Any>>) = delete;  // mixed: use kl::astype
template <class Any = detail::MixedPart>
void vstack(std::initializer_list<std::type_identity_t<Any>>) = delete;  // mixed: use kl::astype

/// The slices along an axis, each without that axis.
template <TensorLike X>
[[nodiscard]] std::vector<Tensor<value_t<X>>> unstack(const X& x, detail::Integer axis = 0) {
  return detail::wrap_each<value_t<X>>(detail::ops::unstack(detail::handle_of(x), axis));
}

/// A tuple of the tensors, each repeated to the shape that they all broadcast to.
template <TensorLike... Xs>
[[nodiscard]] auto broadcast_arrays(const Xs&... xs) {
  return detail::wrap_all<value_t<Xs>...>(
      detail::ops::broadcast_arrays({detail::handle_of(xs)...}));
}

/// `x` cut into equal parts along an axis. Throws `ShapeError` if they cannot be equal.
template <TensorLike X, std::integral I>
[[nodiscard]] std::vector<Tensor<value_t<X>>> split(const X& x, I sections,
                                                    detail::Integer axis = 0) {
  return detail::wrap_each<value_t<X>>(
      detail::ops::split(detail::handle_of(x), detail::Integer(sections), axis));
}

/// `x` cut before each of the positions along an axis.
template <TensorLike X>
[[nodiscard]] std::vector<Tensor<value_t<X>>> split(const X& x, const detail::Integers& positions,
                                                    detail::Integer axis = 0) {
  return detail::wrap_each<value_t<X>>(
      detail::ops::split_at(detail::handle_of(x), positions, axis));
}

}  // namespace kiln
