// The rules for matrix products and convolutions.

#include "ir/typing/products.hpp"
#include "ir/typing/rules.hpp"

namespace kiln::detail::ir::typing {
namespace {

DType factor_type(const Use& use, const op::ProductOptions& options) {
  use.takes(2);
  use.holds(1, use[0].dtype);
  require(use[0].dtype != DType::boolean, "cannot multiply bools; use `cast` to convert them");
  require(options.workspace_limit >= 0, "`workspace_limit` is negative");
  return use[0].dtype;
}

}  // namespace

Type rule(const Use& use, const op::Matmul& matmul) {
  return {factor_type(use, matmul.options), matmul_shape(use[0].shape, use[1].shape)};
}

Type rule(const Use& use, const op::Conv& conv) {
  const DType dtype = factor_type(use, conv.options);
  if (conv.kind == op::ConvKind::forward) {
    const Shape y = conv_shape(conv, use[0].shape, use[1].shape);
    check_conv(conv, {use[0].shape, use[1].shape, y});
    return {dtype, y};
  }
  check_conv(conv, conv_roles(conv.kind, use[0].shape, use[1].shape, use.declared().shape));
  return {dtype, use.declared().shape};
}

}  // namespace kiln::detail::ir::typing
