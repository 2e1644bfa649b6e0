// Axes whose extents are known only at run time. A nest is built as if each had its bound, and the
// loop variables that walk one get a `Limit`. Tensors are dense, so the strides of the axes outside
// such an axis are run-time values too, and enter an address as data:
//
//   x[i, j] of f32[4, n]   is read at   data(i * n) + j

#include <algorithm>
#include <ranges>

#include "passes/nest/term_builder.hpp"

namespace kiln::detail::passes {

using ir::Index;

ir::Var TermBuilder::add_variable(std::int64_t extent) {
  const ir::Var var = pool_.add_variable(extent);
  for (const ir::DynamicExtent& dynamic : graph_.extents) {
    if (extent % dynamic.bound != 0) continue;
    const Limit limit{dynamic.index, extent / dynamic.bound};
    if (!nest_.limits.emplace(var, limit).second || limit.factor % dynamic.bound == 0)
      refuse(Reason::dynamic_axis, DType::i64);
  }
  return var;
}

Index TermBuilder::address_in(const Shape& shape, const Position& at) {
  if (!graph_.has_dynamic_axis(shape)) return pool_.flatten(at, shape);
  Index address = Index::zero;
  std::int64_t outer = 1;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const ir::DynamicExtent* dynamic = graph_.dynamic(shape[axis]);
    if (dynamic == nullptr || address == Index::zero) {
      address = pool_.linear(address, shape[axis]);
    } else {
      const TermId extent = nest_.add({Term::Kind::scalar, DType::i64, {}, dynamic->index});
      const TermId start =
          compute(ScalarOp::mul, DType::i64, {index_value(DType::i64, address), extent});
      address = pool_.data(start, ((outer - 1) * shape[axis]) + 1, nest_.vars(start));
    }
    address = pool_.add(address, at[axis]);
    outer *= shape[axis];
  }
  return address;
}

bool TermBuilder::follows_limits(const Shape& shape, const Position& at) {
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const ir::DynamicExtent* dynamic = graph_.dynamic(shape[axis]);
    const auto walks_axis = [&](const std::pair<const ir::Var, Limit>& limited) {
      const auto& [var, limit] = limited;
      return limit.scalar == dynamic->index &&
             at[axis] == pool_.div(pool_.variable(var), limit.factor);
    };
    if (dynamic != nullptr && std::ranges::none_of(nest_.limits, walks_axis)) return false;
  }
  return true;
}

}  // namespace kiln::detail::passes
