// The steps that multiply matrices and convolve, and the bounds of their results.

#include <algorithm>

#include "ir/typing/products.hpp"
#include "support/random/bounds.hpp"
#include "support/random/generator.hpp"

namespace kiln::test {
namespace {

using namespace ir;

NodeId multipliable(Generator& g, NodeId x) {
  return g.cast(x, g.dtype_where(g.dtype(x), [](DType t) { return t != DType::boolean; }));
}

/// The interpreter takes each product by itself, so there must not be many.
constexpr std::int64_t most_elements = 2000;

}  // namespace

NodeId steps::matmul(Generator& g, NodeId x) {
  x = multipliable(g, x);
  if (g.shape(x).size() < 2 || g.type(x).count() > most_elements) {
    x = g.value({g.dtype(x), {g.between(1, 20), g.between(1, 40)}});
  }
  const Shape shape = g.shape(x);
  const bool on_left = g.percent(70);
  Shape other;
  for (std::size_t axis = g.below(shape.size() - 1); axis + 2 < shape.size(); ++axis) {
    other.push_back(g.percent(30) ? 1 : shape[axis]);
  }
  const std::int64_t free = std::min<std::int64_t>(g.extent(g.type(x).count() / 4), 20);
  other.push_back(on_left ? shape.back() : free);
  other.push_back(on_left ? free : shape[shape.size() - 2]);
  const NodeId y = g.value({g.dtype(x), other});
  return g.add(op::Matmul{}, on_left ? std::vector{x, y} : std::vector{y, x});
}

NodeId steps::conv(Generator& g, NodeId x) {
  using enum op::ConvKind;
  x = multipliable(g, x);
  const std::size_t rank = g.shape(x).size();
  if (rank < 3 || rank > 5 || g.type(x).count() == 0 || g.type(x).count() > most_elements / 4) {
    Shape shape{g.between(1, 2), g.between(1, 4)};
    for (auto axes = g.between(1, 3); axes > 0; --axes) shape.push_back(g.between(1, 2 + axes));
    x = g.value({g.dtype(x), shape});
  }
  const Shape data = g.shape(x);
  op::Conv conv{.kind = g.pick({forward, forward, backward_data, backward_filter})};
  conv.groups = g.pick({std::int64_t{1}, data[1], std::int64_t{data[1] % 2 == 0 ? 2 : 1}});
  conv.flip = g.percent(30);
  Shape filter{conv.groups * g.between(1, 4), data[1] / conv.groups};
  for (std::size_t axis = 2; axis < data.size(); ++axis) {
    conv.strides.push_back(g.pick({1, 1, 2, 3}));
    conv.dilations.push_back(g.pick({1, 1, 1, 2}));
    conv.padding.push_back(g.pick({0, 0, 1, 2}));
    conv.padding_end.push_back(g.pick({0, 0, 1, 2}));
    const std::int64_t padded = data[axis] + conv.padding.back() + conv.padding_end.back();
    filter.push_back(std::min(g.between(1, 3), ((padded - 1) / conv.dilations.back()) + 1));
  }
  const DType dtype = g.dtype(x);
  if (conv.kind == forward) return g.add(conv, {x, g.value({dtype, filter})});
  const NodeId y = g.value({dtype, conv_shape(conv, data, filter)});
  if (conv.kind == backward_filter) return g.add(conv, {x, y}, Type{dtype, filter});
  return g.add(conv, {y, g.value({dtype, filter})}, g.type(x));
}

// Padding may or may not be multiplied, so one value that is not finite leaves everything open.
Slack product_slack(const Node& node, Operands operands) {
  const DType dtype = real_type(node.type.dtype);
  const auto size = [](const Expected& x, std::int64_t i) {
    return std::abs(number(x.value.at(i)));
  };
  for (const Expected* x : operands) {
    for (std::int64_t i = 0; i < x->value.type.count(); ++i) {
      if (!std::isfinite(size(*x, i) + x->slack_at(i))) return Slack(node.type.count(), unknown);
    }
  }
  if (!is_float(dtype)) return {};

  const Slack terms = apply_to_measure(node, operands, [](auto&, auto) { return 1.0; });
  const Slack plain = apply_to_measure(node, operands, size);
  Slack slack = apply_to_measure(node, operands, [&](const Expected& x, std::int64_t i) {
    return size(x, i) + (2 * x.slack_at(i));
  });
  const Precision result(dtype);
  const Precision sum(is_half(dtype) ? DType::f32 : dtype);
  for (std::size_t i = 0; i < slack.size(); ++i) {
    const double most = slack[i];
    const double steps = 2 * (terms[i] + 2);
    const double rounding = (most * (result.epsilon + (steps * sum.epsilon))) +
                            (steps * sum.least_normal) + (result.least_normal * result.epsilon);
    slack[i] = most < result.greatest / 4 ? most - plain[i] + rounding : unknown;
  }
  return slack;
}

}  // namespace kiln::test
