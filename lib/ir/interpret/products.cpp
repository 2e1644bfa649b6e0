// Matrix products and convolutions, term by term. Floats are accumulated in double.

#include "ir/typing/products.hpp"

#include <array>

#include "ir/interpret/element.hpp"
#include "ir/interpret/primitives.hpp"

namespace kiln::detail::ir::interpreter {
namespace {

/// The sums of products that make up a result.
class Sums {
 public:
  explicit Sums(const Type& type) : type_(type), sums_({wide(type.dtype), type.shape}) {}

  void add(const Index& index, const Element& a, const Element& b) {
    const DType dtype = sums_.type.dtype;
    const std::int64_t position = position_of(index, type_.shape);
    const Element term = evaluate(ScalarOp::mul, dtype, std::array{cast(a, dtype), cast(b, dtype)});
    sums_.set(position, evaluate(ScalarOp::add, dtype, std::array{sums_.at(position), term}));
  }

  [[nodiscard]] Results rounded() const {
    Results results{HostTensor(type_)};
    for (std::int64_t i = 0; i < type_.count(); ++i) {
      results[0].set(i, cast(sums_.at(i), type_.dtype));
    }
    return results;
  }

 private:
  static DType wide(DType dtype) {
    if (is_complex(dtype)) return DType::c128;
    return is_float(dtype) ? DType::f64 : dtype;
  }
  static Element cast(const Element& x, DType dtype) {
    return evaluate(ScalarOp::cast, dtype, std::array{x});
  }

  Type type_;
  HostTensor sums_;
};

/// The element of x that the element `at_w` of the filter meets in `at_y`, unless it is padding.
std::optional<Index> source_of(const op::Conv& conv, const ConvRoles<Shape>& shapes,
                               const Index& at_w, const Index& at_y) {
  const std::int64_t group = at_y[1] / (shapes.w[0] / conv.groups);
  Index at_x{at_y[0], (group * shapes.w[1]) + at_w[1]};
  for (std::size_t i = 0; i < conv.strides.size(); ++i) {
    const std::int64_t tap = conv.flip ? shapes.w[i + 2] - 1 - at_w[i + 2] : at_w[i + 2];
    at_x.push_back((at_y[i + 2] * conv.strides[i]) + (tap * conv.dilations[i]) - conv.padding[i]);
    if (at_x.back() < 0 || at_x.back() >= shapes.x[i + 2]) return std::nullopt;
  }
  return at_x;
}

}  // namespace

Results run(const op::Matmul& /*matmul*/, const Type& type, Operands operands) {
  Sums sums(type);
  const std::size_t last = type.shape.size() - 1;
  for_each_index(type.shape, [&](const Index& index, std::int64_t) {
    Index in_a = index;
    Index in_b = index;
    for (std::int64_t k = 0; k < operands[0]->type.shape.back(); ++k) {
      in_a[last] = in_b[last - 1] = k;
      sums.add(index, element_at(*operands[0], in_a), element_at(*operands[1], in_b));
    }
  });
  return sums.rounded();
}

Results run(const op::Conv& conv, const Type& type, Operands operands) {
  const auto shapes =
      conv_roles(conv.kind, operands[0]->type.shape, operands[1]->type.shape, type.shape);
  Shape one_filter = shapes.w;
  one_filter[0] = 1;
  Sums sums(type);
  const auto add = [&](const Index& first, const Index& second, const Index& result) {
    sums.add(result, element_at(*operands[0], first), element_at(*operands[1], second));
  };
  for_each_index(shapes.y, [&](const Index& at_y, std::int64_t) {
    for_each_index(one_filter, [&](Index at_w, std::int64_t) {
      at_w[0] = at_y[1];
      const std::optional<Index> at_x = source_of(conv, shapes, at_w, at_y);
      if (!at_x) return;
      if (conv.kind == op::ConvKind::forward) add(*at_x, at_w, at_y);
      if (conv.kind == op::ConvKind::backward_data) add(at_y, at_w, *at_x);
      if (conv.kind == op::ConvKind::backward_filter) add(*at_x, at_y, at_w);
    });
  });
  return sums.rounded();
}

}  // namespace kiln::detail::ir::interpreter
