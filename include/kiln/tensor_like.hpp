#pragma once

#include <cstdint>
#include <iosfwd>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include "kiln/detail/element.hpp"
#include "kiln/detail/handle.hpp"
#include "kiln/detail/mistakes.hpp"
#include "kiln/device.hpp"
#include "kiln/shape.hpp"

namespace kiln {

template <class T>
class Tensor;

/// A `Tensor` or an expression, however it is qualified.
template <class X>
concept TensorLike = requires { typename std::remove_cvref_t<X>::kiln_element_type; };

/// The element type of a tensor or an expression.
template <TensorLike X>
using value_t = typename std::remove_cvref_t<X>::kiln_element_type;

namespace detail {

template <class Result, bool writes>
class Selection;

/// A tensor of the shape `{0}`: what a null handle stands for.
[[nodiscard]] KILN_API Handle empty_handle(DType dtype);
/// The value, or `empty_handle(dtype)` if it is null.
[[nodiscard]] inline Handle or_empty(const Handle& value, DType dtype) {
  return value ? value : empty_handle(dtype);
}
[[nodiscard]] inline Handle or_empty(Handle&& value, DType dtype) {
  return value ? std::move(value) : empty_handle(dtype);
}
/// The shape of a value, or `{0}` for a null handle. It lives as long as the value.
[[nodiscard]] KILN_API const Shape& shape_of(const Handle& value) noexcept;
[[nodiscard]] KILN_API std::int64_t size_of(const Handle& value) noexcept;
/// Copies a value to the host. Throws `ShapeError` unless it has `count` elements.
KILN_API void read(const char* operation, const Handle& value, void* data, std::size_t count);
/// Copies a value to a device's memory, in the order of a stream of that device.
KILN_API void copy_out(const Handle& value, void* pointer, const Device& device, void* stream);
KILN_API std::ostream& print(std::ostream& out, const Handle& value);

/// Calls `allocate(closure)`, and throws `OutOfMemory` where that throws `std::bad_alloc`.
KILN_API void allocate_on_host(const char* operation, std::int64_t bytes,
                               void (*allocate)(const void*), const void* closure);

/// The same for a callable, which takes host memory in proportion to a tensor.
template <class F>
void allocate_on_host(const char* operation, std::int64_t bytes, const F& allocate) {
  allocate_on_host(
      operation, bytes, [](const void* f) { (*static_cast<const F*>(f))(); }, &allocate);
}

/// The way to the private parts of tensors and expressions.
struct Access {
  /// The value, which an expression records on first use. Null if default or moved from.
  template <class X>
  static const Handle& peek(const X& x) {
    return x.peek();
  }
  /// The same, to be moved out.
  template <class X>
  static decltype(auto) take(X& x) {
    return x.take();
  }
  /// The same for an expression or a selection, where an `x(mask)` need not be counted yet.
  template <class X>
  static decltype(auto) maybe_masked(X& x) {
    return x.maybe_masked();
  }
  /// The untyped body of a `Selection`.
  template <class X>
  static const auto& selected(const X& x) {
    return x.selected();
  }
  /// Where a `Tensor` keeps its value.
  template <class T>
  static Handle& slot(Tensor<T>& x) {
    return x.value_;
  }
  /// The element type of a `TensorType`.
  template <class X>
  static DType dtype(const X& x) {
    return x.dtype_;
  }
  template <class X, class... Args>
  static X make(Args&&... args) {
    return X(std::in_place, static_cast<Args&&>(args)...);
  }
};

/// Whether a forwarded argument may be taken apart: it has no name, and is not const.
template <class X>
inline constexpr bool is_temporary = !std::is_reference_v<X> && !std::is_const_v<X>;

/// The value of any tensor or expression, never null. It is moved out of a temporary.
template <TensorLike X>
[[nodiscard]] Handle handle_of(X&& x) {
  if constexpr (is_temporary<X>) {
    return or_empty(Access::take(x), dtype_of<value_t<X>>);
  } else {
    return or_empty(Access::peek(x), dtype_of<value_t<X>>);
  }
}

/// The tensor that holds `value`, whose element type must be `T`.
template <class T>
[[nodiscard]] Tensor<T> wrap(Handle value) {
  return Access::make<Tensor<T>>(std::move(value));
}

/// The read-only members of tensors and expressions.
template <class Self, class T>
class Readable {
 public:
  /// The element type.
  using value_type = T;
  using kiln_element_type = T;

  /// The extents, outermost first.
  [[nodiscard]] Shape shape() const { return shape_of(Access::peek(self())); }
  /// The number of axes.
  [[nodiscard]] std::int64_t ndim() const {
    return static_cast<std::int64_t>(shape_of(Access::peek(self())).size());
  }
  /// The number of elements.
  [[nodiscard]] std::int64_t size() const { return size_of(Access::peek(self())); }
  /// The device that holds the value, or that will compute it.
  [[nodiscard]] Device device() const { return device_of(handle_of(self())); }
  /// The same value on another device.
  [[nodiscard]] Tensor<T> to(const Device& target) const {
    return wrap<T>(to_device(handle_of(self()), target));
  }

  /// The elements in row-major order. Throws `OutOfMemory` if the host has no room for them.
  [[nodiscard]] std::vector<T> to_vector() const {
    const auto count = static_cast<std::size_t>(size());
    std::vector<std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T>> elements;
    const std::int64_t bytes = size() * std::int64_t{sizeof(T)};
    allocate_on_host("to_vector", bytes, [&] { elements.resize(count); });
    read("to_vector", Access::peek(self()), elements.data(), count);
    if constexpr (std::is_same_v<T, bool>) {
      std::vector<bool> bits;
      allocate_on_host("to_vector", bytes / 8,
                       [&] { bits.assign(elements.begin(), elements.end()); });
      return bits;
    } else {
      return elements;
    }
  }
  /// The only element. Throws `ShapeError` if there are more or fewer.
  [[nodiscard]] T item() const {
    T element{};
    read("item", Access::peek(self()), &element, 1);
    return element;
  }
  /// Copies the elements to host memory of exactly their number, in row-major order.
  void copy_to(std::span<T> elements) const {
    read("copy_to", Access::peek(self()), elements.data(), elements.size());
  }
  /// Copies the elements to memory of `target`, after the work that is already on `stream`.
  void copy_to(void* pointer, const Device& target, void* stream = nullptr) const {
    copy_out(handle_of(self()), pointer, target, stream);
  }

  /// NumPy's `x[subscripts...]`. Each is an integer, a `slice`, `newaxis`, `ellipsis`, an integer
  /// tensor or a mask.
  template <class... Subscripts>
  [[nodiscard]] Selection<Tensor<T>, false> operator()(Subscripts&&... subscripts) const {
    return Access::make<Selection<Tensor<T>, false>>(nullptr, handle_of(self()),
                                                     std::forward<Subscripts>(subscripts)...);
  }

  explicit operator bool() const = delete;  // use x.item(), after kl::any or kl::all if need be
  // An implicit conversion, even a deleted one, would make `f(float)` and `f(Tensor<float>)`
  // ambiguous. `volatile` ranks this below any conversion that a derived class adds.
  explicit operator T() const volatile = delete;  // use x.item() to read the only element
  template <class Subscript>
  void operator[](const Subscript&) const = delete;  // use parentheses: x(0), x(i, j)

 private:
  [[nodiscard]] const Self& self() const { return static_cast<const Self&>(*this); }
};

}  // namespace detail

/// Computes `x` and prints it as NumPy does, with the middle of a long tensor left out.
template <TensorLike X>
std::ostream& operator<<(std::ostream& out, const X& x) {
  return detail::print(out, detail::handle_of(x));
}

}  // namespace kiln
