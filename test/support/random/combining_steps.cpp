// The steps that combine elements or repeat.

#include "ir/support.hpp"
#include "ir/text/parse.hpp"
#include "support/random/generator.hpp"

namespace kiln::test {
namespace {

using namespace ir;

/// A region whose inputs are named `%a`, `%b` and so on.
Region region(std::initializer_list<DType> inputs, std::string_view body) {
  std::string text = "kir 1\n";
  int number = 0;
  for (const DType dtype : inputs) {
    text += fmt::format("%{}: {}[] = input({})\n", char('a' + number), name_of(dtype), number);
    ++number;
  }
  return std::make_shared<Graph>(parse(text.append(body)));
}

/// x in a type that the combiner takes.
NodeId combinable(Generator& g, NodeId x, Combiner combiner) {
  return g.cast(x, g.dtype_where(g.dtype(x), [&](DType t) {
    if (combiner >= Combiner::min && combiner <= Combiner::argmax) return !is_complex(t);
    if (combiner == Combiner::deviation) return t == DType::f32 || t == DType::f64;
    return t != DType::boolean && !is_half(t);
  }));
}

NodeId exact(Generator& g, NodeId x) { return g.is_exact(x) ? x : g.input(g.type(x)); }

NodeId exact_integers(Generator& g, NodeId x) {
  return g.cast(exact(g, x), g.dtype_where(g.dtype(x), detail::is_integer));
}

op::Reduce any_reduction(Generator& g, NodeId x) {
  using enum Combiner;
  op::Reduce reduce{g.pick({sum, sum, sum, sum, prod, min, max, max, argmin, argmax, deviation})};
  if (g.type(x).count() == 0 && reduce.combiner >= argmin) reduce.combiner = sum;
  const std::int64_t rank = std::ssize(g.shape(x));
  const std::int64_t chosen = g.percent(50) ? rank - 1 : g.below(rank + 1);
  for (std::int64_t axis = 0; axis < rank; ++axis) {
    if (axis == chosen || g.percent(20)) reduce.axes.push_back(axis);
  }
  reduce.keepdims = g.percent(50);
  reduce.contract = g.percent(80);
  reduce.in_order = g.percent(15);
  return reduce;
}

op::Scan any_scan(Generator& g, NodeId x, Combiner combiner) {
  const std::int64_t axis = g.percent(50) ? std::ssize(g.shape(x)) - 1 : g.axis_of(x);
  return {combiner, axis, combiner <= Combiner::max && g.percent(30), g.percent(15)};
}

Shape constant_along(Shape shape, std::int64_t axis) {
  shape[axis] = 1;
  return shape;
}

/// a + b + c a b, which is associative and commutative, and has the identity 0.
Region twisted_sum(DType dtype) {
  return region(
      {dtype, dtype, dtype},
      "%1 = mul(%a, %b)\n %2 = mul(%1, %c)\n %3 = add(%a, %b)\n %4 = add(%2, %3)\n output %4");
}

}  // namespace

NodeId steps::reduce(Generator& g, NodeId x) {
  const op::Reduce reduce = any_reduction(g, x);
  return g.add(reduce, {combinable(g, x, reduce.combiner)});
}

/// A reduction and its broadcast back, as in softmax.
NodeId steps::normalize(Generator& g, NodeId x) {
  x = combinable(g, x, Combiner::sum);
  op::Reduce reduce = any_reduction(g, x);
  reduce.keepdims = true;
  const NodeId summary = g.add(reduce, {combinable(g, x, reduce.combiner)});
  return g.map(g.pick({ScalarOp::sub, ScalarOp::sub, ScalarOp::mul}),
               {x, g.cast(summary, g.dtype(x))});
}

NodeId steps::custom_reduce(Generator& g, NodeId x) {
  op::Reduce reduce = any_reduction(g, x);
  reduce.combiner = Combiner::custom;
  const NodeId key = exact_integers(g, x);
  const DType k = g.dtype(key);
  if (g.percent(50)) {
    Shape shape = g.shape(x);
    for (const std::int64_t axis : reduce.axes) shape[axis] = 1;
    reduce.region = twisted_sum(k);
    return g.tuple(reduce,
                   {key, g.constant(k, 0), g.exact_partner(k, reduce.keepdims ? shape : Shape{})});
  }
  // The greatest key, and the greatest size among the elements that have it.
  const DType v = g.dtype_where(g.dtype(x), detail::is_float);
  const NodeId size = g.map(ScalarOp::abs, {exact(g, g.value({v, g.shape(x)}))});
  reduce.arity = 2;
  reduce.region = region({k, v, k, v},
                         "%1 = max(%a, %c)\n %2 = eq(%a, %1)\n %3 = eq(%c, %1)\n"
                         "%4 = select(%2, %b, 0)\n %5 = select(%3, %d, 0)\n %6 = max(%4, %5)\n"
                         "output %1, %6");
  return g.tuple(reduce,
                 {key, size, g.add(op::Constant{Literal::lowest(k)}, {}), g.constant(v, 0)});
}

NodeId steps::scan(Generator& g, NodeId x) {
  using enum Combiner;
  x = g.with_axis(x);
  const op::Scan scan = any_scan(g, x, g.pick({sum, sum, sum, prod, min, max}));
  return g.add(scan, {combinable(g, x, scan.combiner)});
}

NodeId steps::recurrence(Generator& g, NodeId x) {
  x = combinable(g, exact(g, g.with_axis(x)), Combiner::recurrence);
  const op::Scan scan = any_scan(g, x, Combiner::recurrence);
  const DType dtype = g.dtype(x);
  NodeId a = g.exact_partner(dtype, g.shape(x));
  if (!is_integer(dtype)) {
    const NodeId decay = g.add(op::Constant{Literal::floating(real_type(dtype), 0.125)}, {});
    a = g.map(ScalarOp::mul, {a, g.cast(decay, dtype)});
  }
  return g.add(scan, {a, x, g.exact_partner(dtype, constant_along(g.shape(x), scan.axis))});
}

NodeId steps::custom_scan(Generator& g, NodeId x) {
  x = exact(g, g.with_axis(x));
  op::Scan scan = any_scan(g, x, Combiner::custom);
  const Shape shape = g.shape(x);
  if (g.percent(35)) {  // carries the last marked element forward
    scan.arity = 2;
    scan.region = region({g.dtype(x), DType::boolean, g.dtype(x), DType::boolean},
                         "%1 = select(%d, %c, %a)\n %2 = bit_or(%b, %d)\n output %1, %2");
    return g.tuple(scan, {x, exact(g, g.value({DType::boolean, shape}))});
  }
  x = exact_integers(g, x);
  const DType t = g.dtype(x);
  if (g.percent(50)) {
    scan.region = twisted_sum(t);
    return g.tuple(scan, {x, g.exact_partner(t, constant_along(shape, scan.axis))});
  }
  scan.arity = 2;  // composes affine maps, which do not commute
  scan.region = region({t, t, t, t},
                       "%1 = mul(%d, %a)\n %2 = add(%1, %c)\n %3 = mul(%b, %d)\n output %2, %3");
  const NodeId odd = g.map(ScalarOp::bit_or, {exact(g, g.value({t, shape})), g.constant(t, 1)});
  return g.tuple(scan, {x, odd});
}

/// The u8 counter ends every loop, whatever the data.
NodeId steps::loop(Generator& g, NodeId x) {
  x = g.cast(exact(g, x), g.dtype_where(g.dtype(x), [](DType t) { return t != DType::boolean; }));
  const DType t = g.dtype(x);
  const std::string nested = fmt::format(
      "%1 = loop(%a, %b) while {{ %n: u8[] = input(1)\n %go = lt(%n, 3)\n output %go }} do {{\n"
      "%x: {}[] = input(0)\n %n: u8[] = input(1)\n %y = neg(%x)\n %m = add(%n, 1)\n output %y, %m "
      "}}\n"
      "%2 = result(%1, 0)\n",
      name_of(t));
  const std::string first = g.percent(25) ? nested : "%2 = mul(%a, %c)\n";
  const op::Loop loop{
      2,
      region({t, DType::u8, t},
             "%1 = lt(%b, 5)\n %2 = ne(%a, %c)\n %3 = bit_and(%1, %2)\n output %3"),
      region({t, DType::u8, t}, first + "%3 = add(%2, %c)\n %4 = add(%b, 1)\n output %3, %4")};
  return g.tuple(loop, {x, g.exact_partner(DType::u8, g.shape(x)), g.exact_partner(t, g.shape(x))});
}

NodeId steps::sort(Generator& g, NodeId x) {
  x = combinable(g, exact(g, g.with_axis(x)), Combiner::max);
  return g.tuple(op::Sort{g.axis_of(x), g.percent(40)}, {x});
}

}  // namespace kiln::test
