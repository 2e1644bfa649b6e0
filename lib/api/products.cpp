#include "api/products.hpp"

#include <algorithm>

#include "api/arithmetic.hpp"
#include "api/reduce.hpp"
#include "api/views.hpp"
#include "ir/typing/products.hpp"
#include "kiln/options.hpp"
#include "kiln/products.hpp"

namespace kiln::detail::ops {
namespace {

Handle matrix_product(std::string_view name, Handle a, Handle b) {
  const bool row = rank(a) == 1;
  const bool column = rank(b) == 1;
  const Shape left = row ? Shape{1, count(a)} : shape(a);
  const Shape right = column ? Shape{count(b), 1} : shape(b);
  const ir::Type type{promote(dtype(a), dtype(b)), checked(name, a, b, [&] {
                        if (left.empty() || right.empty()) fail<ValueError>("one has no axes");
                        return ir::matmul_shape(left, right);
                      })};
  Shape result = type.shape;
  if (row) result = spliced(result, result.size() - 2, 1, {});
  if (column) result = spliced(result, result.size() - 1, 1, {});
  return reshaped(product(name, op::Matmul{product_options()}, type, reshaped(std::move(a), left),
                          reshaped(std::move(b), right)),
                  result);
}

void require_both_whole(std::string_view name, const Handle& a, const Handle& b) {
  require_whole(name, a);
  require_whole(name, b);
}

}  // namespace

op::ProductOptions product_options() {
  const ActiveOptions options = current_options();
  return {options.tf32, options.libraries, options.autotune, options.workspace_limit};
}

Handle product(std::string_view name, ir::Operation operation, const ir::Type& type, Handle a,
               Handle b) {
  require_both_whole(name, a, b);
  check_shape(name, type.shape);
  // A float sum of zeros and ones cannot wrap round to zero.
  const DType factor = type.dtype == DType::boolean ? DType::f32 : type.dtype;
  return cast(record(std::move(operation), {factor, type.shape}, cast(std::move(a), factor),
                     cast(std::move(b), factor)),
              type.dtype);
}

Handle times(std::string_view name, Handle a, Handle b) {
  common_shape(name, shape(a), shape(b));
  const DType type = promote(dtype(a), dtype(b));
  return map(type == DType::boolean ? Op::bit_and : Op::mul, cast(std::move(a), type),
             cast(std::move(b), type));
}

Handle sum_of_products(std::string_view name, const Handle& a, const Handle& b, const Axes& axes) {
  const DType type = promote(dtype(a), dtype(b));
  Handle products = times(name, widened(cast(a, type)), widened(cast(b, type)));
  const Reduction reduce(name, products, axes, /*keep=*/false);
  const auto combiner = type == DType::boolean ? ir::Combiner::max : ir::Combiner::sum;
  return cast(reduce(combiner, std::move(products)), type);
}

Handle matmul(Handle a, Handle b) {
  require_both_whole("matmul", a, b);
  return matrix_product("matmul", std::move(a), std::move(b));
}

Handle dot(Handle a, Handle b) {
  require_both_whole("dot", a, b);
  if (rank(a) == 0 || rank(b) == 0) return times("dot", std::move(a), std::move(b));
  if (rank(a) == 1 || rank(b) <= 2) return matrix_product("dot", std::move(a), std::move(b));

  // Each row of `a` is a matrix of its own, with a batch axis of 1 for each of `b`'s.
  checked("dot", a, b, [&] { return ir::matmul_shape({1, shape(a).back()}, shape(b)); });
  check_rank("dot", rank(a) + rank(b) - 1);
  Shape rows = shape(a);
  for (std::size_t i = 1; i < rank(b); ++i) rows = spliced(rows, rows.size() - 1, 0, {1});
  Handle result = matrix_product("dot", reshaped(std::move(a), rows), std::move(b));
  const Shape extents = spliced(shape(result), rank(result) - 2, 1, {});
  return reshaped(std::move(result), extents);
}

Handle outer(Handle a, Handle b) {
  require_both_whole("outer", a, b);
  const Shape column{count(a), 1};
  const Shape row{count(b)};
  return times("outer", reshaped(std::move(a), column), reshaped(std::move(b), row));
}

}  // namespace kiln::detail::ops
