#include "kiln/conv.hpp"

#include <algorithm>

#include "api/arithmetic.hpp"
#include "api/products.hpp"
#include "api/views.hpp"
#include "ir/typing/products.hpp"

namespace kiln::detail::ops {
namespace {

using op::ConvKind;

/// The operation, with a value of each option for every spatial axis of `data`.
op::Conv describe(std::string_view name, ConvKind kind, const Handle& data,
                  const nn::ConvOptions& options) {
  require_whole(name, data);
  const auto at_least = [&](std::string_view option, std::int64_t value, std::int64_t least) {
    if (value < least) fail<ValueError>("{}: {} = {} is less than {}", name, option, value, least);
    return value;
  };
  const auto each = [&](std::string_view option, const Integers& list, std::int64_t least) {
    for (const std::int64_t value : list.values) at_least(option, value, least);
    if (list.values.size() != 1) return list.values;
    return std::vector(std::max<std::size_t>(rank(data), 2) - 2, list.values[0]);
  };
  return {.kind = kind,
          .strides = each("stride", options.stride, 1),
          .padding = each("padding", options.padding, 0),
          .padding_end = each("padding_end", options.padding_end, 0),
          .dilations = each("dilation", options.dilation, 1),
          .groups = at_least("groups", options.groups, 1),
          .flip = options.flip,
          .options = product_options()};
}

Handle convolve(std::string_view name, const op::Conv& conv, const Shape& result, Handle a,
                Handle b, Handle bias = {}) {
  check_shape(name, result);
  checked(name, a, b,
          [&] { ir::check_conv(conv, ir::conv_roles(conv.kind, shape(a), shape(b), result)); });
  if (!bias) {
    const DType type = promote(dtype(a), dtype(b));
    return product(name, conv, {type, result}, std::move(a), std::move(b));
  }
  require_whole(name, bias);
  if (shape(bias) != Shape{result[1]}) {
    fail<ShapeError>("{}: the bias has the shape {}, but there are {} output channels", name,
                     to_string(shape(bias)), result[1]);
  }
  const DType type = promote(promote(dtype(a), dtype(b)), dtype(bias));
  return map(type == DType::boolean ? Op::bit_or : Op::add,
             product(name, conv, {type, result}, std::move(a), std::move(b)),
             with_trailing_ones(cast(std::move(bias), type), result.size() - 2));
}

}  // namespace

Handle conv(Handle x, Handle w, Handle bias, const nn::ConvOptions& options) {
  constexpr std::string_view name = "conv";
  const op::Conv conv = describe(name, ConvKind::forward, x, options);
  const Shape y = checked(name, x, w, [&] { return ir::conv_shape(conv, shape(x), shape(w)); });
  return convolve(name, conv, y, std::move(x), std::move(w), std::move(bias));
}

Handle conv_transpose(Handle x, Handle w, Handle bias, const nn::ConvOptions& options) {
  constexpr std::string_view name = "conv_transpose";
  const op::Conv conv = describe(name, ConvKind::backward_data, x, options);
  const Shape result =
      checked(name, x, w, [&] { return ir::conv_transpose_shape(conv, shape(x), shape(w)); });
  return convolve(name, conv, result, std::move(x), std::move(w), std::move(bias));
}

Handle conv_backward_data(Handle dy, Handle w, const Shape& x_shape,
                          const nn::ConvOptions& options) {
  constexpr std::string_view name = "conv_backward_data";
  const op::Conv conv = describe(name, ConvKind::backward_data, dy, options);
  return convolve(name, conv, x_shape, std::move(dy), std::move(w));
}

Handle conv_backward_filter(Handle x, Handle dy, const Shape& w_shape,
                            const nn::ConvOptions& options) {
  constexpr std::string_view name = "conv_backward_filter";
  const op::Conv conv = describe(name, ConvKind::backward_filter, x, options);
  return convolve(name, conv, w_shape, std::move(x), std::move(dy));
}

}  // namespace kiln::detail::ops
