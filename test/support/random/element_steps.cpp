// The steps that compute element by element.

#include "ir/scalar_ops.hpp"
#include "support/random/generator.hpp"

namespace kiln::test {
namespace {

using namespace ir;

NodeId apply(Generator& g, ScalarOp op, NodeId x) {
  const ScalarOpInfo& row = info(op);
  const DType dtype = g.dtype_where(g.dtype(x), [&](DType t) {
    return accepts(row.domain, t) && (op != ScalarOp::complex || !is_half(t));
  });
  std::vector operands{g.cast(x, dtype)};
  while (std::ssize(operands) < row.arity) {
    operands.push_back(g.partner(op == ScalarOp::ldexp ? DType::i32 : dtype, g.shape(x)));
  }
  if (op != ScalarOp::ldexp) std::swap(operands[0], operands[g.below(operands.size())]);
  return g.map(op, operands);
}

NodeId select(Generator& g, NodeId x) {
  const NodeId other = g.partner(g.dtype(x), g.shape(x));
  const NodeId condition = is_complex(g.dtype(x)) || g.percent(50)
                               ? g.partner(DType::boolean, g.shape(x))
                               : g.map(ScalarOp::lt, {x, other});
  return g.map(ScalarOp::select, {condition, x, other});
}

}  // namespace

NodeId iota_along(Generator& g, DType dtype, const Shape& shape, std::size_t axis) {
  Shape column{shape[axis]};
  while (column.size() < shape.size() - axis) column.push_back(1);
  const NodeId iota = g.add(op::Iota{}, {}, Type{dtype, {shape[axis]}});
  return column.size() == 1 ? iota : g.view(op::Reshape{}, iota, column);
}

NodeId steps::map(Generator& g, NodeId x) {
  using Op = ScalarOp;
  if (g.percent(10)) return select(g, x);
  if (g.percent(60)) return apply(g, g.pick({Op::add, Op::add, Op::sub, Op::mul, Op::mul}), x);
  for (int tries = 0;; ++tries) {
    const ScalarOpInfo row = g.pick(scalar_ops());
    const bool is_function = row.op >= Op::rsqrt && row.op <= Op::lgamma && row.op != Op::pow;
    if (row.op <= Op::select || is_function || (row.op >= Op::complex && !g.has("complex")))
      continue;
    if (tries > 3 || accepts(row.domain, g.dtype(x))) return apply(g, row.op, x);
  }
}

NodeId steps::function(Generator& g, NodeId x) {
  const auto op = g.between(static_cast<int>(ScalarOp::sqrt), static_cast<int>(ScalarOp::lgamma));
  return apply(g, g.percent(20) ? ScalarOp::exp : static_cast<ScalarOp>(op), x);
}

NodeId steps::cast(Generator& g, NodeId x) {
  const DType to = g.any_dtype();
  const bool same_bits =
      size_of(to) == size_of(g.dtype(x)) && to != DType::boolean && g.percent(60);
  return g.add(op::Map{same_bits ? ScalarOp::bitcast : ScalarOp::cast}, {x}, Type{to, g.shape(x)});
}

NodeId steps::iota(Generator& g, NodeId x) {
  x = g.with_axis(x);
  const DType dtype = g.dtype_where(g.dtype(x), detail::is_integer);
  const NodeId counter = g.cast(iota_along(g, dtype, g.shape(x), g.axis_of(x)), g.dtype(x));
  return g.map(g.dtype(x) == DType::boolean ? ScalarOp::bit_xor : ScalarOp::add, {x, counter});
}

NodeId steps::random(Generator& g, NodeId x) {
  const std::vector keys{g.single(DType::u64), g.single(DType::u64), g.single(DType::u64)};
  const NodeId words = g.add(op::Random{}, keys, Type{DType::u32, {g.type(x).count()}});
  const NodeId shaped = g.view(op::Reshape{}, words, g.shape(x));
  return g.map(ScalarOp::bit_xor, {shaped, g.cast(x, DType::u32)});
}

}  // namespace kiln::test
