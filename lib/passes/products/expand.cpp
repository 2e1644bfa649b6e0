// Products that no library takes. A kernel template for each kind would fuse with nothing, so a
// matrix product or a convolution is rewritten as ordinary nodes: two strided views, their product
// and a sum. All that differs between the kinds is a list of loops, with each loop's step through
// the two factors. A convolution's windows are overlapping strides over the padded data, and the
// gradient of its data is split by phase into a convolution with a stride of 1, so that no zeros
// are put between the elements of the data.

#include "passes/products/expand.hpp"

#include <algorithm>
#include <span>
#include <utility>

#include "ir/support.hpp"
#include "ir/typing/products.hpp"
#include "passes/products/neighbourhood.hpp"
#include "passes/products/sum_of_products.hpp"
#include "passes/schedule/generators.hpp"
#include "passes/simplify/dead_code.hpp"
#include "passes/simplify/rewrite.hpp"

namespace kiln::detail::passes {
namespace {

using namespace ir::formula;
using ir::op::Conv;
using ir::op::ConvKind;

using Loops = std::vector<SumOfProducts::Loop>;

/// The step of an operand along the axis that is `back` from the end of what it broadcasts to.
std::int64_t step_from_end(const Shape& shape, std::size_t back) {
  if (back > shape.size() || shape[shape.size() - back] == 1) return 0;
  return ir::row_major_strides(shape)[shape.size() - back];
}

SumOfProducts matmul(Value a, Value b, const Shape& result, bool lanes_take_rows) {
  const std::int64_t depth = shape_of(a).back();
  const std::int64_t columns = result.back();
  const std::int64_t rows = result[result.size() - 2];
  Shape batch(std::span(result.begin(), result.size() - 2));
  if (result.size() == max_rank) {  // there is no room for the axis that is summed
    const auto flattened = [&](Value x, std::int64_t height, std::int64_t width) {
      Shape whole = batch;
      whole.push_back(height);
      whole.push_back(width);
      return reshaped(broadcast(x, whole), {ir::element_count(batch), height, width});
    };
    a = flattened(a, rows, depth);
    b = flattened(b, depth, columns);
    batch = ir::element_count(batch);
  }
  Loops kept;
  for (std::size_t axis = 0; axis < batch.size(); ++axis) {
    const std::size_t back = batch.size() + 2 - axis;
    kept.push_back(
        {batch[axis], step_from_end(shape_of(a), back), step_from_end(shape_of(b), back)});
  }
  kept.push_back({rows, depth, 0});
  kept.push_back({columns, 0, 1});
  if (!lanes_take_rows) return {a, b, kept, {{depth, 1, columns}}, kept.size() - 1};
  // The factors trade their parts, so that it is `a` that is packed.
  for (SumOfProducts::Loop& loop : kept) std::swap(loop.in_a, loop.in_b);
  return {b, a, kept, {{depth, columns, 1}}, kept.size() - 2, /*needs_dense_columns=*/true};
}

/// x with the zeros that the windows of a convolution cover.
Value with_padding(const Conv& conv, Value x, const Shape& w, const Shape& y) {
  Shape shape = shape_of(x);
  Integers starts(2);
  for (std::size_t i = 0; i < conv.strides.size(); ++i) {
    const std::int64_t last =
        ((y[i + 2] - 1) * conv.strides[i]) + ((w[i + 2] - 1) * conv.dilations[i]);
    starts.push_back(-conv.padding[i]);
    shape[i + 2] = std::max(last + 1, shape[i + 2] + conv.padding[i]);
  }
  return cropped(x, starts, shape);
}

/// A cross-correlation that gives the shape `y`. Its padding may be negative.
SumOfProducts forward(const Conv& conv, Value x, Value w, const Shape& y) {
  const Shape filter = shape_of(w);
  x = with_padding(conv, x, filter, y);
  const Integers in_x = ir::row_major_strides(shape_of(x));
  const Integers in_w = ir::row_major_strides(filter);
  const std::int64_t outputs = filter[0] / conv.groups;
  Loops kept{{y[0], in_x[0], 0},
             {conv.groups, filter[1] * in_x[1], outputs * in_w[0]},
             {outputs, 0, in_w[0]}};
  Loops summed{{filter[1], in_x[1], in_w[1]}};
  for (std::size_t i = 0; i < conv.strides.size(); ++i) {
    kept.push_back({y[i + 2], conv.strides[i] * in_x[i + 2], 0});
    summed.push_back({filter[i + 2], conv.dilations[i] * in_x[i + 2], in_w[i + 2]});
  }
  return {x, w, kept, summed, 2};
}

SumOfProducts backward_filter(const Conv& conv, Value x, Value y, const Shape& w) {
  const Shape result = shape_of(y);
  x = with_padding(conv, x, w, result);
  const Integers in_x = ir::row_major_strides(shape_of(x));
  const Integers in_y = ir::row_major_strides(result);
  const std::int64_t outputs = w[0] / conv.groups;
  Loops kept{
      {conv.groups, w[1] * in_x[1], outputs * in_y[1]}, {outputs, 0, in_y[1]}, {w[1], in_x[1], 0}};
  Loops summed{{result[0], in_x[0], in_y[0]}};
  for (std::size_t i = 0; i < conv.strides.size(); ++i) {
    kept.push_back({w[i + 2], conv.dilations[i] * in_x[i + 2], 0});
    summed.push_back({result[i + 2], conv.strides[i] * in_x[i + 2], in_y[i + 2]});
  }
  return {x, y, kept, summed, 1};
}

/// The filter with `dilation` - 1 zeros after each tap of an axis.
Value spread_taps(Value w, std::size_t axis, std::int64_t dilation) {
  Shape shape = shape_of(w);
  const std::int64_t inner = ir::row_major_strides(shape)[axis];
  const std::int64_t outer = ir::element_count(shape) / inner;
  shape[axis] *= dilation;
  return reshaped(cropped(reshaped(w, {outer, 1, inner}), Integers(3), {outer, dilation, inner}),
                  shape);
}

/// Position s q + r of the padded x meets only the taps s u + r, and those at y[q - u]. So each
/// phase r is a channel of a convolution of y with a stride of 1, and the phases are interleaved.
Value backward_data(const Conv& conv, Value y, Value w, const Shape& x, const ir::Target& target) {
  const std::size_t axes = conv.strides.size();
  Conv plain{.strides = Integers(axes, 1), .dilations = conv.dilations, .groups = conv.groups};
  for (std::size_t i = 0; i < axes; ++i) {
    if (conv.strides[i] == 1 || conv.dilations[i] == 1) continue;
    w = spread_taps(w, i + 2, std::exchange(plain.dilations[i], 1));
  }
  Shape whole = shape_of(w);  // with a whole number of taps in each phase
  const std::int64_t phases = ir::element_count(conv.strides);
  Shape split{conv.groups, whole[0] / conv.groups, whole[1]};
  Shape filter{x[1] * phases, split[1]};
  Shape result{x[0], x[1] * phases};
  Shape apart{x[0], x[1]};
  Shape joined = apart;
  Integers to_filter{0, 2};
  Integers to_joined{0, 1};
  Integers starts(2);
  for (std::size_t i = 0; i < axes; ++i) {
    const std::int64_t stride = conv.strides[i];
    const std::int64_t taps = ceil_div(whole[i + 2], stride);
    whole[i + 2] = taps * stride;
    split.push_back(taps);
    split.push_back(stride);
    filter.push_back(taps);
    to_filter.push_back(static_cast<std::int64_t>(4 + (2 * i)));
    plain.padding.push_back(((taps - 1) * plain.dilations[i]) - (conv.padding[i] / stride));
    starts.push_back(conv.padding[i] % stride);
    result.push_back(ceil_div(starts.back() + x[i + 2], stride));
    apart.push_back(stride);
    joined.push_back(result.back() * stride);
    to_joined.push_back(static_cast<std::int64_t>(2 + axes + i));
    to_joined.push_back(static_cast<std::int64_t>(2 + i));
  }
  to_filter.push_back(1);
  for (std::size_t i = 0; i < axes; ++i) {
    to_filter.push_back(static_cast<std::int64_t>(3 + (2 * i)));
    apart.push_back(result[i + 2]);
  }
  w = reshaped(transposed(reshaped(cropped(w, Integers(axes + 2), whole), split), to_filter),
               filter);
  const Value by_phase =
      add_sum_of_products(forward(plain, y, flipped(w, 2, axes), result), target);
  if (phases == 1) return by_phase;
  return cropped(reshaped(transposed(reshaped(by_phase, apart), to_joined), joined), starts, x);
}

Value convolution(const Conv& conv, Value a, Value b, const Shape& result,
                  const ir::Target& target) {
  const auto oriented = [&](Value w) { return conv.flip ? flipped(w, 2, conv.strides.size()) : w; };
  if (conv.kind == ConvKind::forward)
    return add_sum_of_products(forward(conv, a, oriented(b), result), target);
  if (conv.kind == ConvKind::backward_data)
    return backward_data(conv, a, oriented(b), result, target);
  return oriented(
      reshaped(add_sum_of_products(backward_filter(conv, a, b, result), target), result));
}

/// Whether nothing is wanted of a matrix product but one value for each of its rows.
bool has_rows_reduced(const ir::Graph& graph, const std::vector<ir::NodeId>& epilogue) {
  const Shape& shape = graph[epilogue.front()].type.shape;
  const ir::Node& last = graph[epilogue.back()];
  const auto* reduce = last.as<ir::op::Reduce>();
  return reduce != nullptr && graph[last.operands[0]].type.shape == shape &&
         reduce->axes == Integers{std::ssize(shape) - 1} && shape[-1] > 1 && shape[-2] > 1;
}

/// Whether a few rows meet the rows of a matrix that is too large for a CPU's cache.
bool is_thin_by_transpose(const ir::Graph& graph, const ir::Node& product,
                          const ir::Target& target) {
  const ir::Node& b = graph[product.operands[1]];
  return target.simd && b.is<ir::op::Transpose>() && b.type.bytes() >= target.cache_bytes &&
         product.type.shape[-2] <= most_thin_rows;
}

/// The shape of a result, with columns added if a CPU could not otherwise pack a large `b` in
/// panels. Those are cut off in a pass of their own, which only a long sum repays.
Shape in_whole_panels(Shape result, Value b, const ir::Target& target) {
  constexpr std::int64_t long_sum = 256;
  const std::int64_t panel = panel_width(b.dtype(), target);
  const bool pays = target.simd && result[-2] > most_rows_unpacked && shape_of(b)[-2] >= long_sum &&
                    result.back() >= 32 * panel && result.back() % (panel / 2) != 0 &&
                    (*b.graph)[b.id].type.bytes() > target.near_cache_bytes;
  if (pays) result[-1] = round_up(result.back(), panel);
  return result;
}

ir::NodeId expand(ir::Graph& out, const ir::Node& node, bool lanes_take_rows,
                  const ir::Target& target) {
  const auto& [dtype, shape] = node.type;
  const Value a = widened(Value{&out, node.operands[0]});
  const Value b = widened(Value{&out, node.operands[1]});
  const auto* conv = node.as<Conv>();
  if (conv != nullptr)
    return cast(reshaped(convolution(*conv, a, b, shape, target), shape), dtype).id;
  const Shape whole = lanes_take_rows ? shape : in_whole_panels(shape, b, target);
  Shape wider = shape_of(b);
  wider[-1] = whole.back();
  const Integers corner(shape.size());
  SumOfProducts work = matmul(a, cropped(b, Integers(wider.size()), wider), whole, lanes_take_rows);
  work.rough = node.as<ir::op::Matmul>()->options.tf32;
  const Value sums = reshaped(add_sum_of_products(std::move(work), target), whole);
  return cast(cropped(sums, corner, shape), dtype).id;
}

}  // namespace

ir::Graph expand_products(ir::Graph graph, const ir::Target& target) {
  if (std::ranges::none_of(graph.nodes, ir::is_product, &ir::Node::operation)) return graph;
  const std::vector readers = sole_readers(graph);
  ir::NodeId next = 0;
  return remove_dead_code(
      rewrite(graph, [&](ir::Graph& out, const ir::Node& node) -> std::optional<ir::NodeId> {
        const ir::NodeId id = next++;
        if (!ir::is_product(node.operation)) return std::nullopt;
        const bool lanes_take_rows = has_rows_reduced(graph, epilogue_of(graph, readers, id)) ||
                                     is_thin_by_transpose(out, node, target);
        return expand(out, node, lanes_take_rows, target);
      }));
}

}  // namespace kiln::detail::passes
