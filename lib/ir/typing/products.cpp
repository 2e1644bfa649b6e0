#include "ir/typing/products.hpp"

#include <algorithm>
#include <span>

#include "ir/checked.hpp"
#include "ir/typing/rules.hpp"

namespace kiln::detail::ir {
namespace {

using typing::require;

/// Steps and paddings are below this, so that no position overflows.
constexpr std::int64_t max_option = std::int64_t{1} << 31;
constexpr std::int64_t max_reach = std::int64_t{1} << 58;

Shape batch_of(const Shape& matrices) { return {std::span(matrices.begin(), matrices.size() - 2)}; }

void check_list(std::string_view name, const std::vector<std::int64_t>& list, std::size_t axes,
                std::int64_t least) {
  require(list.size() == axes, "{} has {} values, for {} spatial axes", name, list.size(), axes);
  for (const std::int64_t value : list) {
    require(value >= least && value < max_option, "{} is {}, but must be from {} to 2^31 - 1", name,
            value, least);
  }
}

/// All that does not depend on which side of the convolution `data` is.
void check_filter(const op::Conv& conv, const Shape& data, const Shape& w) {
  require(
      data.size() >= 3 && data.size() <= 5,
      "the data has rank {}, but must have a batch axis, a channel axis and 1 to 3 spatial axes",
      data.size());
  require(w.size() == data.size(), "the filter has rank {}, but the data has rank {}", w.size(),
          data.size());
  const std::size_t axes = data.size() - 2;
  check_list("the stride", conv.strides, axes, 1);
  check_list("the padding", conv.padding, axes, 0);
  check_list("the padding at the end", conv.padding_end, axes, 0);
  check_list("the dilation", conv.dilations, axes, 1);
  check_list("groups", {conv.groups}, 1, 1);
  require(w[0] % conv.groups == 0, "the filter's {} channels on axis 0 do not make {} groups", w[0],
          conv.groups);
  for (std::size_t axis = 2; axis < w.size(); ++axis) {
    require(w[axis] > 0, "the filter has no taps along axis {}", axis);
  }
}

/// From the first to the last of `count` points that are `step` apart.
std::int64_t reach(std::int64_t count, std::int64_t step) {
  require(count <= (std::int64_t{1} << 61) / step, "{} steps of {} reach too far", count, step);
  return ((count - 1) * step) + 1;
}

/// A generated kernel addresses the data as if its padding were stored. For the gradient of the
/// data it pads the data and the filter to whole strides and dilations as well.
void check_reach(const op::Conv& conv, const ConvRoles<Shape>& shapes) {
  const bool by_phase = conv.kind == op::ConvKind::backward_data;
  const auto at_least_one = [](std::int64_t n) { return std::max<std::int64_t>(n, 1); };
  std::int64_t data = saturating_mul(at_least_one(shapes.x[0]), at_least_one(shapes.x[1]));
  std::int64_t result = saturating_mul(at_least_one(shapes.y[0]), at_least_one(shapes.y[1]));
  std::int64_t filter = saturating_mul(at_least_one(shapes.w[0]), at_least_one(shapes.w[1]));
  for (std::size_t i = 0; i < conv.strides.size(); ++i) {
    const std::int64_t spare = by_phase ? conv.strides[i] + conv.dilations[i] : 0;
    const std::int64_t padded = shapes.x[i + 2] + conv.padding[i] + conv.padding_end[i] + spare;
    const std::int64_t window = reach(shapes.w[i + 2], conv.dilations[i]) + spare;
    data = saturating_mul(data, padded);
    if (!by_phase) continue;
    result = saturating_mul(result, ((padded + window) / conv.strides[i]) + 1);
    filter = saturating_mul(filter, conv.strides[i] > 1 ? window : shapes.w[i + 2]);
  }
  require(std::max({data, result, filter}) <= max_reach,
          "with these strides, paddings and dilations it would span more than 2^58 elements");
}

}  // namespace

Shape matmul_shape(const Shape& a, const Shape& b) {
  require(a.size() >= 2 && b.size() >= 2, "each operand must have at least 2 axes");
  require(a.back() == b[b.size() - 2], "the first has {} columns, but the second has {} rows",
          a.back(), b[b.size() - 2]);
  const std::optional<Shape> batch = broadcast_shapes(batch_of(a), batch_of(b));
  if (!batch) {
    fail<ValueError>("the batch shapes {} and {} do not broadcast together",
                     kiln::to_string(batch_of(a)), kiln::to_string(batch_of(b)));
  }
  Shape result = *batch;
  result.push_back(a[a.size() - 2]);
  result.push_back(b.back());
  return result;
}

Shape conv_shape(const op::Conv& conv, const Shape& x, const Shape& w) {
  check_filter(conv, x, w);
  require(x[1] % conv.groups == 0 && x[1] / conv.groups == w[1],
          "the data has {} channels, but the filter takes {} in each of {} group(s)", x[1], w[1],
          conv.groups);
  Shape y{x[0], w[0]};
  for (std::size_t i = 0; i + 2 < x.size(); ++i) {
    const std::int64_t padded = reach(x[i + 2], 1) + conv.padding[i] + conv.padding_end[i];
    const std::int64_t window = reach(w[i + 2], conv.dilations[i]);
    require(window <= padded, "along axis {} the filter spans {}, but the padded data only {}",
            i + 2, window, padded);
    y.push_back(((padded - window) / conv.strides[i]) + 1);
  }
  return y;
}

Shape conv_transpose_shape(const op::Conv& conv, const Shape& y, const Shape& w) {
  check_filter(conv, y, w);
  require(y[1] == w[0], "the data has {} channels, but the filter has {} on axis 0", y[1], w[0]);
  Shape x{y[0], reach(w[1], conv.groups) + conv.groups - 1};
  for (std::size_t i = 0; i + 2 < y.size(); ++i) {
    require(y[i + 2] > 0, "the data has no elements along axis {}", i + 2);
    const std::int64_t whole =
        reach(y[i + 2], conv.strides[i]) + reach(w[i + 2], conv.dilations[i]) - 1;
    const std::int64_t cut = conv.padding[i] + conv.padding_end[i];
    require(cut <= whole, "along axis {} the padding cuts {} from a result of {}", i + 2, cut,
            whole);
    x.push_back(whole - cut);
  }
  return x;
}

void check_conv(const op::Conv& conv, const ConvRoles<Shape>& shapes) {
  const Shape y = conv_shape(conv, shapes.x, shapes.w);
  if (y == shapes.y) return check_reach(conv, shapes);
  fail<ValueError>("the convolution of {} with {} has the shape {}, not {}",
                   kiln::to_string(shapes.x), kiln::to_string(shapes.w), kiln::to_string(y),
                   kiln::to_string(shapes.y));
}

}  // namespace kiln::detail::ir
