// The steps that move elements.

#include <numeric>

#include "ir/builder/subgraphs.hpp"
#include "support/random/generator.hpp"

namespace kiln::test {
namespace {

using namespace ir;

struct Window {
  Integers starts, steps;
  Shape shape;
};

Window any_window(Generator& g, const Shape& whole) {
  Window window;
  for (const std::int64_t n : whole) {
    const std::int64_t step = g.pick({1, 1, 1, 1, 1, -1, -1, 2, 3, -2});
    const std::int64_t most = (n + std::abs(step) - 1) / std::abs(step);
    const std::int64_t least = std::min<std::int64_t>(most, g.has("empty") && g.percent(3) ? 0 : 1);
    const std::int64_t count = g.pick(
        {most, most, std::max(most - g.between(1, 2), least), g.between(least, most), least});
    const std::int64_t span = count == 0 ? 0 : ((count - 1) * std::abs(step)) + 1;
    const std::int64_t low = g.between(0, n - span);
    window.starts.push_back(step > 0 ? low : low + span - 1);
    window.steps.push_back(step);
    window.shape.push_back(count);
  }
  return window;
}

Shape with_extent(Shape shape, std::int64_t axis, std::int64_t extent) {
  shape[axis] = extent;
  return shape;
}

/// The shape with a new extent along the axis.
Shape resized(Generator& g, const Shape& shape, std::int64_t axis) {
  return with_extent(shape, axis, g.extent(volume(with_extent(shape, axis, 1))));
}

/// Coordinates along an axis of `n` elements. Unchecked ones go a little out of range.
NodeId any_coordinate(Generator& g, const Shape& shape, std::int64_t n, bool checked) {
  const DType dtype = g.dtype_where(g.any_dtype(), [&](DType t) {
    return is_integer(t) && Literal::highest(t).as_double() > static_cast<double>(n + 2);
  });
  NodeId raw = g.exact_partner(dtype, shape);
  if (g.percent(50)) raw = g.map(ScalarOp::mul, {raw, g.constant(dtype, 7919)});
  if (!checked && g.percent(30)) return raw;
  return g.map(ScalarOp::rem, {raw, g.constant(dtype, checked ? n : n + 2)});
}

/// Coordinates into `whole` for each element of `shape`, which differs from it only along `axis`.
void add_coordinates(Generator& g, const Shape& whole, const Shape& shape, std::size_t axis,
                     bool checked, std::vector<NodeId>& operands) {
  for (std::size_t a = 0; a < whole.size(); ++a) {
    operands.push_back(a == axis || g.percent(15) ? any_coordinate(g, shape, whole[a], checked)
                                                  : iota_along(g, DType::i64, shape, a));
  }
}

/// Makes some axes of a window moving ones, whose starts are added to the operands.
op::Window set_moving(Generator& g, const Window& fixed, const Shape& whole,
                      std::vector<NodeId>& operands) {
  op::Window window{fixed.starts, fixed.steps};
  for (std::size_t axis = 0; axis < whole.size(); ++axis) {
    if (fixed.steps[axis] != 1 || fixed.shape[axis] == 0 || g.percent(30)) continue;
    const std::int64_t choices = whole[axis] - fixed.shape[axis] + 1;
    const NodeId any = g.map(ScalarOp::bit_and,
                             {g.exact_partner(DType::i64, {}), g.constant(DType::i64, INT32_MAX)});
    NodeId start = g.map(ScalarOp::rem, {any, g.constant(DType::i64, choices)});
    if (g.percent(25)) start = g.map(ScalarOp::sub, {start, g.constant(DType::i64, whole[axis])});
    operands.push_back(g.percent(30) ? g.cast(start, DType::i32) : start);
    window.starts[axis] = 0;
    window.moving.push_back(static_cast<std::int64_t>(axis));
  }
  return window;
}

}  // namespace

NodeId steps::reshape(Generator& g, NodeId x) {
  std::int64_t left = g.type(x).count();
  Shape shape;
  for (const std::int64_t n : g.shape(x)) {
    if (shape.size() >= 3 || left == 0 || g.percent(35)) continue;
    const std::int64_t factor = std::gcd(left, g.pick<std::int64_t>({n, n, n, 1, 2, 6, 16, 35}));
    shape.push_back(factor);
    left /= factor;
  }
  if (left != 1 || g.percent(20)) shape.push_back(left);
  return g.view(op::Reshape{}, x, shape);
}

NodeId steps::broadcast(Generator& g, NodeId x) {
  if (g.shape(x).size() > 4) return x;
  const Shape old = g.shape(x);
  Integers extents(old.begin(), old.end());
  const std::int64_t axis = g.below(old.size() + 1);
  extents.insert(extents.begin() + axis, 1);
  if (axis > 0) x = g.view(op::Reshape{}, x, extents);
  extents[axis] = std::max(g.extent(volume(old)), g.between(1, 2));
  return g.view(op::Broadcast{}, x, extents);
}

NodeId steps::transpose(Generator& g, NodeId x) {
  Integers order(g.shape(x).size());
  std::iota(order.rbegin(), order.rend(), 0);
  for (std::size_t i = 0; i < order.size(); ++i) {
    if (g.percent(40)) std::swap(order[i], order[g.below(i + 1)]);
  }
  return g.add(op::Transpose{order}, {x});
}

NodeId steps::slice(Generator& g, NodeId x) {
  const Window window = any_window(g, g.shape(x));
  return g.view(op::Slice{window.starts, window.steps}, x, window.shape);
}

NodeId steps::roll(Generator& g, NodeId x) {
  x = g.with_axis(x);
  const std::int64_t axis = g.axis_of(x);
  const std::int64_t reach = g.percent(60) ? 2 : 2 * g.shape(x)[axis];
  const NodeId rolled = g.add(op::Roll{axis, g.between(-reach, reach)}, {x});
  if (g.dtype(x) == DType::boolean || g.percent(50)) return rolled;
  return g.map(ScalarOp::sub, {rolled, x});  // a stencil
}

NodeId steps::strided(Generator& g, NodeId x) {
  const std::int64_t count = g.type(x).count();
  if (count == 0) return x;
  op::Strided strided;
  Shape shape;
  std::int64_t room = count - 1;
  for (std::int64_t rank = g.between(1, 3); rank > 0; --rank) {
    const std::int64_t n = std::min(g.extent(volume(shape)), room + 1);
    const std::int64_t most = n > 1 ? room / (n - 1) : 1;
    const std::int64_t size = g.percent(50) ? std::min<std::int64_t>(most, 1) : g.between(0, most);
    const std::int64_t reach = n > 1 ? size * (n - 1) : 0;
    const bool backwards = g.percent(25);
    shape.push_back(n);
    strided.strides.push_back(backwards ? -size : size);
    strided.offset += backwards ? reach : 0;
    room -= reach;
  }
  strided.offset += g.between(0, room);
  return g.view(strided, x, shape);
}

NodeId steps::pad(Generator& g, NodeId x) {
  op::Pad pad;
  if (g.type(x).count() > 0 && g.percent(65)) pad.mode = static_cast<op::PadMode>(g.between(1, 4));
  Type type = g.type(x);
  for (std::size_t axis = 0; axis < type.shape.size(); ++axis) {
    const std::int64_t most = type.count() > 4 * (g.type(x).count() + 8) ? 0 : g.pick({0, 1, 2, 9});
    pad.before.push_back(g.between(0, most));
    type.shape[axis] += pad.before.back() + g.between(0, most);
  }
  if (pad.mode != op::PadMode::constant) return g.add(pad, {x}, type);
  return g.add(pad, {x, g.partner(type.dtype, {})}, type);
}

NodeId steps::concatenate(Generator& g, NodeId x) {
  x = g.with_axis(x);
  const std::int64_t axis = g.axis_of(x);
  std::vector pieces{x};
  for (int more = g.pick({0, 1, 1, 1, 2, 4}); more > 0; --more) {
    pieces.push_back(
        g.value({g.dtype(x), g.percent(50) ? g.shape(x) : resized(g, g.shape(x), axis)}));
  }
  std::swap(pieces[0], pieces[g.below(pieces.size())]);
  return g.add(op::Concatenate{axis}, pieces);
}

NodeId steps::gather(Generator& g, NodeId x) {
  x = g.with_axis(x);
  if (g.type(x).count() == 0) return x;
  const std::int64_t axis = g.axis_of(x);
  const Shape shape = g.percent(40) ? g.shape(x) : resized(g, g.shape(x), axis);
  const op::Gather gather{g.percent(70)};
  std::vector operands{x};
  add_coordinates(g, g.shape(x), shape, axis, gather.checked, operands);
  return g.add(gather, operands, Type{g.dtype(x), shape});
}

NodeId steps::scatter(Generator& g, NodeId x) {
  x = g.with_axis(x);
  const DType dtype = g.dtype(x);
  op::Scatter scatter{static_cast<op::ScatterMode>(g.below(is_complex(dtype) ? 2 : 4)),
                      g.percent(70), g.percent(25), g.percent(50)};
  if (dtype == DType::boolean && scatter.mode == op::ScatterMode::add) scatter.mode = {};
  const std::int64_t axis = g.axis_of(x);
  Shape shape = g.shape(x);
  if (scatter.unique) {
    shape[axis] -= g.below((shape[axis] / 2) + 1);
    std::vector operands{x, g.partner(dtype, shape)};
    for (std::size_t a = 0; a < shape.size(); ++a)
      operands.push_back(iota_along(g, DType::i32, shape, a));
    const NodeId last = g.constant(DType::i32, g.shape(x)[axis] - 1);
    operands[2 + axis] = g.map(ScalarOp::sub, {last, operands[2 + axis]});
    return g.add(scatter, operands);
  }
  const Shape other = resized(g, shape, axis);
  std::vector operands{x, g.partner(dtype, other)};
  if (g.percent(50)) operands = {g.value({dtype, other}), x};
  add_coordinates(g, g.shape(operands[0]), operands[0] == x ? other : shape, axis, scatter.checked,
                  operands);
  return g.add(scatter, operands);
}

NodeId steps::update(Generator& g, NodeId x) {
  const Window to = any_window(g, g.shape(x));
  // Reading the target elsewhere is what makes an update in place hard.
  const op::Slice corner{Integers(to.shape.size(), 0), Integers(to.shape.size(), 1)};
  const NodeId values =
      g.percent(40) ? g.view(corner, x, to.shape) : g.value({g.dtype(x), to.shape});
  return g.add(op::Update{to.starts, to.steps}, {x, values});
}

/// `x(a) = x(b)` or `x(a) += x(b)`, for windows that may overlap and run in either direction.
NodeId steps::overwrite(Generator& g, NodeId x) {
  const Window to = any_window(g, g.shape(x));
  const op::Slice same{to.starts, to.steps};
  op::Slice from = same;
  for (std::size_t axis = 0; axis < to.shape.size(); ++axis) {
    if (to.shape[axis] == 0 || g.percent(30)) continue;
    const std::int64_t size = g.percent(70) ? std::abs(to.steps[axis]) : 1;
    const std::int64_t reach = (to.shape[axis] - 1) * size;
    const std::int64_t low = g.between(0, g.shape(x)[axis] - 1 - reach);
    const bool backwards = g.percent(25);
    from.starts[axis] = backwards ? low + reach : low;
    from.steps[axis] = backwards ? -size : size;
  }
  NodeId values = g.view(from, x, to.shape);
  if (g.dtype(x) != DType::boolean && g.percent(60)) {
    values = g.map(ScalarOp::add, {g.view(same, x, to.shape), values});
  }
  return g.add(op::Update{to.starts, to.steps}, {x, values});
}

NodeId steps::moving_slice(Generator& g, NodeId x) {
  const Window from = any_window(g, g.shape(x));
  std::vector operands{x};
  const op::DynamicSlice slice{set_moving(g, from, g.shape(x), operands)};
  return g.add(slice, operands, Type{g.dtype(x), from.shape});
}

NodeId steps::moving_update(Generator& g, NodeId x) {
  const Window to = any_window(g, g.shape(x));
  std::vector operands{x};
  NodeId values = g.value({g.dtype(x), to.shape});
  if (g.percent(50)) {
    const op::DynamicSlice elsewhere{set_moving(g, to, g.shape(x), operands)};
    values = g.add(elsewhere, operands, g.type(values));
  }
  operands = {x, values};
  const op::DynamicUpdate update{set_moving(g, to, g.shape(x), operands)};
  return g.add(update, operands);
}

/// Two states, which may trade places, and of which one changes a row at each turn.
NodeId steps::fori_loop(Generator& g, NodeId x) {
  using namespace ir::formula;
  x = g.with_axis(x);
  if (g.type(x).count() == 0 || !g.is_exact(x) || g.dtype(x) == DType::boolean) return x;
  const std::int64_t rows = g.shape(x)[0];
  const std::int64_t kind = g.below(4);
  const Type counter{DType::i64, {}};
  const std::vector types{counter, g.type(x), g.type(x), g.type(x)};
  const auto function = [&](const Body& body) {
    auto graph = std::make_shared<Graph>();
    graph->outputs = ids_of(body(*graph, add_inputs(*graph, types)));
    return Subgraph{graph};
  };
  op::For loop{{g.type(x), g.type(x)}, function([&](Graph& /*graph*/, const Values& in) {
                 const Value row = in[0] % rows;
                 const Value changed = with_row(
                     in[1], row,
                     row_at(in[kind == 0 ? 1 : 2], (in[0] + 1) % rows) + row_at(in[3], row));
                 if (kind == 1) return Values{in[2], changed};
                 return Values{changed, kind == 2 ? in[1] - in[2] : in[3]};
               })};
  if (g.has("loop") && g.percent(20))
    loop.until =
        function([](Graph& /*graph*/, const Values& in) { return Values{equal(in[0], 3)}; });
  const NodeId last =
      g.map(ScalarOp::bit_and, {g.exact_partner(DType::i64, {}), g.constant(DType::i64, 7)});
  const auto like_x = [&] {
    const NodeId other = g.value(g.type(x));
    return g.is_exact(other) ? other : x;
  };
  const std::vector operands{g.constant(DType::i64, g.below(2)), last, x, like_x(), like_x()};
  return g.tuple(loop, operands);
}

/// Views that keep nearly every element, some with arithmetic between them. Each pair of a
/// transpose and a reshape deepens the index.
NodeId steps::view_chain(Generator& g, NodeId x) {
  if (g.type(x).count() == 0) return x;
  for (std::int64_t links = g.between(4, 14); links > 0; --links) {
    const std::int64_t count = g.type(x).count();
    Integers divisors{1};
    for (std::int64_t d = 2; d * d <= count; ++d) {
      if (count % d == 0) divisors.insert(divisors.end(), {d, count / d});
    }
    const std::int64_t rows =
        divisors.size() > 1 ? divisors[g.between(1, std::ssize(divisors) - 1)] : 1;
    const std::int64_t columns = count / rows;
    x = g.view(op::Reshape{}, x, {rows, columns});
    const std::int64_t kind = g.below(12);
    if (kind == 0) x = g.add(op::Roll{g.below(2), g.between(-count, count)}, {x});
    if (kind == 1) x = g.view(op::Slice{{rows - 1, 0}, {-1, 1}}, x, {rows, columns});
    if (kind == 2 && columns > 16) x = g.view(op::Slice{{0, 1}, {1, 1}}, x, {rows, columns - 1});
    if (kind == 3 && columns > 16) {
      const op::Pad pad{{0, 1}, static_cast<op::PadMode>(g.below(5))};
      std::vector operands{x};
      if (pad.mode == op::PadMode::constant) operands.push_back(g.single(g.dtype(x)));
      x = g.add(pad, operands, Type{g.dtype(x), {rows, columns + 2}});
    }
    if (kind > 9) x = g.map(g.dtype(x) == DType::boolean ? ScalarOp::bit_not : ScalarOp::neg, {x});
    x = g.add(op::Transpose{{1, 0}}, {x});
  }
  return x;
}

}  // namespace kiln::test
