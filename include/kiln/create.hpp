#pragma once

#include <cstddef>
#include <initializer_list>
#include <iterator>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "kiln/detail/wrap.hpp"
#include "kiln/expression.hpp"

// New tensors live on the current device, and those that are `_like` another on that one's.

namespace kiln {

/// The options of `linspace`.
struct LinspaceOptions {
  /// Whether the last value is `stop`, or one step short of it.
  bool endpoint = true;
};

/// The order of the first two axes of `meshgrid`.
enum class Indexing : std::uint8_t {
  xy,  ///< the first input runs along axis 1, as x does in a picture
  ij,  ///< input number i runs along axis i
};

/// The options of `meshgrid`.
struct MeshgridOptions {
  /// The order of the first two axes.
  Indexing indexing = Indexing::xy;
};

namespace detail {
namespace ops {

/// A copy of `count` elements, with the shape given or else in one axis.
[[nodiscard]] KILN_API Handle tensor(DType dtype, const void* data, std::size_t count,
                                     const Shape* shape);
[[nodiscard]] KILN_API Handle full(DType dtype, const Shape& shape, const Number& value);
[[nodiscard]] KILN_API Handle full_like(const Handle& x, const Number& value);
[[nodiscard]] KILN_API Handle zeros(DType dtype, const Shape& shape);
[[nodiscard]] KILN_API Handle ones(DType dtype, const Shape& shape);
[[nodiscard]] KILN_API Handle zeros_like(const Handle& x);
[[nodiscard]] KILN_API Handle ones_like(const Handle& x);
[[nodiscard]] KILN_API Handle eye(DType dtype, std::int64_t rows, std::int64_t columns,
                                  std::int64_t diagonal);
[[nodiscard]] KILN_API Handle arange(DType dtype, const Number& stop);
[[nodiscard]] KILN_API Handle arange(DType dtype, const Number& start, const Number& stop,
                                     const Number& step);
[[nodiscard]] KILN_API Handle linspace(DType dtype, const Number& start, const Number& stop,
                                       std::int64_t count, LinspaceOptions options);
[[nodiscard]] KILN_API std::vector<Handle> meshgrid(std::vector<Handle> inputs,
                                                    MeshgridOptions options);

}  // namespace ops

template <class R>
using range_element_t = std::iter_value_t<decltype(std::begin(std::declval<R&>()))>;

template <class R>
concept ScalarRange = Scalar<range_element_t<R>>;

/// `T`, or if that is left out the element type of the C++ number `S`.
template <class T, class S>
using given_or_t = std::conditional_t<std::is_void_v<T>, element_t<dtype_of<S>>, T>;

template <class T, class R>
[[nodiscard]] Tensor<T> copy_range(R& range, const Shape* shape) {
  if constexpr (requires {
                  { std::data(range) } -> std::convertible_to<const T*>;
                  std::size(range);
                }) {
    return wrap<T>(ops::tensor(dtype_of<T>, std::data(range), std::size(range), shape));
  } else {
    std::vector<std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T>> elements;
    for (const range_element_t<R> element : range) {
      if constexpr (is_std_complex<T> && !is_std_complex<range_element_t<R>>) {
        elements.emplace_back(static_cast<typename T::value_type>(element));
      } else {
        elements.push_back(static_cast<T>(element));
      }
    }
    return wrap<T>(ops::tensor(dtype_of<T>, elements.data(), elements.size(), shape));
  }
}

template <class... Xs>
[[nodiscard]] auto meshgrid(MeshgridOptions options, const Xs&... xs) {
  return wrap_all<value_t<Xs>...>(ops::meshgrid({handle_of(xs)...}, options));
}

}  // namespace detail

/// A tensor of one axis with these elements.
template <class T>
[[nodiscard]] Tensor<T> tensor(std::initializer_list<T> elements) {
  return detail::copy_range<T>(elements, nullptr);
}
/// A tensor with these elements in row-major order. Throws `ShapeError` if their number is wrong.
template <class T>
[[nodiscard]] Tensor<T> tensor(std::initializer_list<T> elements, const Shape& shape) {
  return detail::copy_range<T>(elements, &shape);
}
/// A tensor of one axis with a copy of a range of numbers, converted to `T` if that is given.
template <class T = void, detail::ScalarRange R>
[[nodiscard]] auto tensor(R&& range) {
  return detail::copy_range<detail::given_or_t<T, detail::range_element_t<R>>>(range, nullptr);
}
/// The same with a shape.
template <class T = void, detail::ScalarRange R>
[[nodiscard]] auto tensor(R&& range, const Shape& shape) {
  return detail::copy_range<detail::given_or_t<T, detail::range_element_t<R>>>(range, &shape);
}

/// `value` everywhere, as a `T` if that is given. Takes no memory until it is stored.
template <class T = void, detail::Scalar S>
[[nodiscard]] auto full(const Shape& shape, S value) {
  using U = detail::given_or_t<T, S>;
  return detail::wrap<U>(detail::ops::full(detail::dtype_of<U>, shape, value));
}
/// A tensor of rank 0.
template <class T = void, detail::Scalar S>
[[nodiscard]] auto tensor(S value) {
  return kiln::full<T>({}, value);
}
/// Zero everywhere.
template <class T = double>
[[nodiscard]] Tensor<T> zeros(const Shape& shape) {
  return detail::wrap<T>(detail::ops::zeros(detail::dtype_of<T>, shape));
}
/// One everywhere.
template <class T = double>
[[nodiscard]] Tensor<T> ones(const Shape& shape) {
  return detail::wrap<T>(detail::ops::ones(detail::dtype_of<T>, shape));
}

/// `value` with the type, shape and device of `x`.
template <TensorLike X>
[[nodiscard]] Tensor<value_t<X>> full_like(const X& x, const detail::Number& value) {
  return detail::wrap<value_t<X>>(detail::ops::full_like(detail::handle_of(x), value));
}
/// Zero with the type, shape and device of `x`.
template <TensorLike X>
[[nodiscard]] Tensor<value_t<X>> zeros_like(const X& x) {
  return detail::wrap<value_t<X>>(detail::ops::zeros_like(detail::handle_of(x)));
}
/// One with the type, shape and device of `x`.
template <TensorLike X>
[[nodiscard]] Tensor<value_t<X>> ones_like(const X& x) {
  return detail::wrap<value_t<X>>(detail::ops::ones_like(detail::handle_of(x)));
}

/// A matrix with ones where `column - row == diagonal`, and zeros elsewhere.
template <class T = double>
[[nodiscard]] Tensor<T> eye(detail::Integer rows, detail::Integer columns,
                            detail::Integer diagonal = 0) {
  return detail::wrap<T>(detail::ops::eye(detail::dtype_of<T>, rows, columns, diagonal));
}
/// The identity matrix.
template <class T = double>
[[nodiscard]] Tensor<T> eye(detail::Integer n) {
  return kiln::eye<T>(n, n);
}

/// 0, 1, 2, ... while less than `stop`.
template <class T>
[[nodiscard]] Tensor<T> arange(const detail::Number& stop) {
  constexpr auto dtype = detail::accepted<detail::Takes::real, detail::dtype_of<T>>();
  return detail::wrap<T>(detail::ops::arange(dtype, stop));
}
/// `start`, `start + step`, ... while short of `stop`. Floats have NumPy's values. Throws
/// `ValueError` for a step of zero, or an integer that does not fit `T`.
template <class T>
[[nodiscard]] Tensor<T> arange(const detail::Number& start, const detail::Number& stop,
                               const detail::Number& step = 1) {
  constexpr auto dtype = detail::accepted<detail::Takes::real, detail::dtype_of<T>>();
  return detail::wrap<T>(detail::ops::arange(dtype, start, stop, step));
}

/// `count` evenly spaced values from `start` to `stop`, computed in `double` as NumPy does.
template <class T = double>
[[nodiscard]] Tensor<T> linspace(const detail::Number& start, const detail::Number& stop,
                                 detail::Integer count = 50, LinspaceOptions options = {}) {
  return detail::wrap<T>(detail::ops::linspace(detail::dtype_of<T>, start, stop, count, options));
}

/// A tuple with each input, flattened, broadcast over the grid that they span.
template <TensorLike... Xs>
[[nodiscard]] auto meshgrid(const Xs&... xs) {
  return detail::meshgrid({}, xs...);
}
/// A grid of two axes, with options.
template <TensorLike X, TensorLike Y>
[[nodiscard]] auto meshgrid(const X& x, const Y& y, MeshgridOptions options) {
  return detail::meshgrid(options, x, y);
}
/// A grid of three axes, with options.
template <TensorLike X, TensorLike Y, TensorLike Z>
[[nodiscard]] auto meshgrid(const X& x, const Y& y, const Z& z, MeshgridOptions options) {
  return detail::meshgrid(options, x, y, z);
}

}  // namespace kiln
