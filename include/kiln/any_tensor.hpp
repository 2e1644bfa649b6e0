#pragma once

#include <cstdint>
#include <utility>

#include "kiln/detail/term.hpp"
#include "kiln/tensor.hpp"

namespace kiln {

/// A tensor's element type and shape, for code that learns them at run time.
class KILN_API TensorType {
 public:
  /// The type of a `Tensor<T>` of this shape.
  template <Element T>
  [[nodiscard]] static TensorType of(const Shape& shape) {
    return {std::in_place, detail::dtype_of<T>, shape};
  }
  /// The same element type with another shape.
  [[nodiscard]] TensorType with_shape(const Shape& shape) const {
    return {std::in_place, dtype_, shape};
  }

  /// Whether the elements are `T`.
  template <Element T>
  [[nodiscard]] bool holds() const {
    return dtype_ == detail::dtype_of<T>;
  }
  /// The extents, outermost first.
  [[nodiscard]] const Shape& shape() const { return shape_; }
  /// The number of elements.
  [[nodiscard]] std::int64_t size() const;

 protected:
  friend detail::Access;

  TensorType(std::in_place_t /*tag*/, detail::DType dtype, const Shape& shape)
      : dtype_(dtype), shape_(shape) {}
  /// Throws `ValueError` unless the elements have this type.
  void require(detail::DType dtype) const;

 private:
  detail::DType dtype_;
  Shape shape_;
};

/// A tensor of any element type.
class AnyTensor : public TensorType {
 public:
  /// A `float` tensor of the shape `{0}`, so that `map[name] = x` works.
  AnyTensor() : AnyTensor(Tensor<float>()) {}
  /// Holds the value of a tensor or an expression.
  template <TensorLike X>
  AnyTensor(const X& x)
      : AnyTensor(std::in_place, detail::dtype_of<value_t<X>>, detail::handle_of(x)) {}
  /// The tensor. Throws `ValueError` unless its elements are `T`.
  template <Element T>
  [[nodiscard]] Tensor<T> as() const {
    require(detail::dtype_of<T>);
    return detail::wrap<T>(value_);
  }
  /// The tensor with its elements converted to `T`, as by `kiln::astype`.
  template <Element T>
  [[nodiscard]] Tensor<T> astype() const {
    return detail::wrap<T>(
        detail::ops::convert("astype", detail::Term(value_), detail::dtype_of<T>));
  }

 private:
  friend detail::Access;

  AnyTensor(std::in_place_t tag, detail::DType dtype, detail::Handle value)
      : TensorType(tag, dtype, detail::shape_of(value)), value_(std::move(value)) {}
  [[nodiscard]] const detail::Handle& peek() const { return value_; }

  detail::Handle value_;
};

}  // namespace kiln
