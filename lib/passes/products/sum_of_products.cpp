// A list of loops becomes a strided view of each factor, with an axis for each loop, and a sum of
// their product over the last axes. A CPU's register tile wants contiguous vectors with no masks.
// So for a large product there, padded data is first copied, and the second factor may be packed
// into panels, as in Goto and van de Geijn's matrix product.

#include "passes/products/sum_of_products.hpp"

#include <algorithm>

#include "ir/support.hpp"
#include "passes/schedule/generators.hpp"
#include "passes/schedule/tiler.hpp"

namespace kiln::detail::passes {
namespace {

using namespace ir::formula;
using Loop = SumOfProducts::Loop;

/// A copy of a factor pays for its kernel with this many products, and so many uses of an element.
constexpr double many_products = 1 << 21;
constexpr std::int64_t many_uses = 9;
/// A factor up to this size stays in the second-level cache however it is laid out.
constexpr std::int64_t cached_bytes = 64 << 10;

Value packed(Value x, const Shape& shape, const Integers& strides) {
  return strided(x, shape, {.strides = strides, .packed = true});
}

/// Copies `b` into panels that are as wide as a register tile, and are read from end to end.
void pack_panels(SumOfProducts& work, std::int64_t widest) {
  const Loop columns = work.kept[work.columns];
  std::int64_t width = widest;
  while (width > widest / 2 && columns.extent % width != 0) width /= 2;
  if (columns.extent % width != 0) width = columns.extent;
  work.kept[work.columns] = {width, 0, columns.in_b};
  work.kept.insert(work.kept.begin() + static_cast<std::ptrdiff_t>(work.columns),
                   {columns.extent / width, 0, columns.in_b * width});

  Loop* lanes = &work.kept[work.columns + 1];
  std::vector<Loop*> order;
  for (auto* loops : {&work.kept, &work.summed}) {
    for (Loop& loop : *loops) {
      if (loop.in_b != 0 && &loop != lanes) order.push_back(&loop);
    }
  }
  order.push_back(lanes);
  Shape shape;
  Integers strides;
  for (const Loop* loop : order) {
    shape.push_back(loop->extent);
    strides.push_back(loop->in_b);
  }
  work.b = packed(work.b, shape, strides);
  strides = ir::row_major_strides(shape);
  for (std::size_t i = 0; i < order.size(); ++i) order[i]->in_b = strides[i];
}

/// How often each element of `b` is used, or 0 if the product is too small to repay any copy.
std::int64_t uses_of_b(const SumOfProducts& work) {
  double products = 1;
  std::int64_t uses = 1;
  for (const Loop& loop : work.summed) products *= static_cast<double>(loop.extent);
  for (const Loop& loop : work.kept) {
    products *= static_cast<double>(loop.extent);
    if (loop.in_b == 0) uses *= loop.extent;
  }
  return products < many_products || work.kept.size() + work.summed.size() == max_rank ? 0 : uses;
}

/// A CPU's inner loop has no room for the masks of padding, or for gathers.
void pack_for_cpu(SumOfProducts& work, const ir::Target& target) {
  const std::int64_t uses = uses_of_b(work);
  if (uses == 0) return;

  const ir::Graph& graph = *work.a.graph;
  if (graph[work.a.id].is<ir::op::Pad>()) {
    work.a = packed(work.a, shape_of(work.a), ir::row_major_strides(shape_of(work.a)));
  }
  const std::int64_t lanes = target.vector_bytes / std::max(4, size_of(work.b.dtype()));
  const Loop& columns = work.kept[work.columns];
  const std::int64_t bytes = graph[work.b.id].type.bytes();
  const bool is_thin = uses <= most_rows_unpacked && bytes >= target.cache_bytes;
  const bool ready = columns.in_b == 1 && !graph[work.b.id].is<ir::op::Transpose>() &&
                     (bytes <= cached_bytes || is_thin);
  // Rows of `a` that fill their vectors serve as well, and the result need not be transposed.
  const Loop& last = work.kept.back();
  const std::int64_t tile =
      lanes * power_of_two_for(ceil_div(last.extent, lanes), product_vectors(target));
  const int sixteenths = target.vector_bytes == 64 ? 15 : 12;  // narrower machines cannot scatter
  const bool has_rows = last.in_a == 1 && last.extent > lanes &&
                        16 * last.extent >= sixteenths * round_up(last.extent, tile);
  if (!ready && (!has_rows || work.needs_dense_columns) && uses >= many_uses &&
      2 * columns.extent >= lanes) {
    pack_panels(work, panel_width(work.b.dtype(), target));
  }
}

}  // namespace

std::int64_t panel_width(DType dtype, const ir::Target& target) {
  return std::int64_t{target.vector_bytes} / std::max(4, size_of(dtype)) * product_vectors(target);
}

Value add_sum_of_products(SumOfProducts work, const ir::Target& target) {
  if (!target.is_gpu()) {
    pack_for_cpu(work, target);
  } else if (work.needs_dense_columns && uses_of_b(work) >= many_uses) {
    pack_panels(work, work.kept[work.columns].extent);
  }
  Shape shape;
  Integers in_a;
  Integers in_b;
  const auto add = [&](const Loop& loop) {
    shape.push_back(loop.extent);
    in_a.push_back(loop.in_a);
    in_b.push_back(loop.in_b);
  };
  std::ranges::for_each(work.kept, add);
  ir::op::Reduce sum{.of_product = true, .rough = work.rough};
  for (const Loop& loop : work.summed) {
    sum.axes.push_back(std::ssize(shape));
    add(loop);
  }
  const Value left = strided(work.a, shape, {in_a});
  return add_node(sum, {left * strided(work.b, shape, {in_b})});
}

}  // namespace kiln::detail::passes
