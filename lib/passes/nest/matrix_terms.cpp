// The terms of a nest that has a whole matrix in each row (matrix_rows.cpp).

#include <numeric>

#include "ir/linalg.hpp"
#include "ir/support.hpp"
#include "passes/linalg/problem.hpp"
#include "passes/nest/term_builder.hpp"

namespace kiln::detail::passes {
namespace {

using ir::Combiner;

int parts_of(DType dtype) { return is_complex(dtype) ? 2 : 1; }

}  // namespace

// The constant of an address may be a slice's start, and so becomes a parameter of the kernel. What
// is taken out is compiled in, which shows lowering that the elements are neighbours.
std::int64_t TermBuilder::take_field(ir::Index& address) {
  constexpr std::int64_t largest_record = 2 * linalg::most_fused_elements;
  std::int64_t record = 0;
  for (const auto& [atom, stride] : pool_.sum(address).terms) record = std::gcd(record, stride);
  const std::int64_t constant = pool_.sum(address).constant;
  const std::int64_t field = record == 0 ? constant : floor_mod(constant, record);
  if (field < 0 || field >= largest_record) return 0;
  address = pool_.linear(address, 1, -field);
  return field;
}

TermId TermBuilder::linalg_tuple(const ir::Node& node, const Place& in_stack) {
  Term term{.kind = Term::Kind::linalg, .dtype = real_type(node.type.dtype), .node = &node};
  for (const ir::NodeId id : node.operands) {
    const ir::Type& type = graph_[id].type;
    const ir::Matrices shape = ir::Matrices::of(type.shape);
    term.imm = shape.rows;
    for (std::int64_t i = 0; i < shape.rows * shape.columns; ++i) {
      Place place{broadcast_position(in_stack.at, shape.stack), in_stack.mask};
      place.at.insert(place.at.end(),
                      {pool_.constant(i / shape.columns), pool_.constant(i % shape.columns)});
      for (int part = 0; part < parts_of(type.dtype); ++part) {
        term.operands.push_back(is_complex(type.dtype) ? complex_part(id, place, part)
                                                       : value(id, place));
      }
    }
  }
  return nest_.add(std::move(term));
}

TermId TermBuilder::linalg_result(const ir::Node& node, const Place& place, std::int64_t part) {
  const auto& function = *graph_[node.operands[0]].as<ir::op::Linalg>();
  const std::uint32_t number = node.as<ir::op::Result>()->index;
  const std::size_t stack_rank = place.at.size() - ir::core_rank(function.kind, number);
  const auto core_of = [&](const ir::Type& type) {
    return Shape(std::span(type.shape.begin() + stack_rank, type.shape.end()));
  };
  const DType dtype = real_type(node.type.dtype);
  const Shape core = core_of(node.type);
  const ir::Range element =
      pool_.range(pool_.flatten(std::span(place.at).subspan(stack_rank), core));
  if (element.low != element.high || !element.within(ir::element_count(core)))
    return refuse(Reason::shapes_differ, dtype);

  part += element.low * parts_of(node.type.dtype);
  for (const ir::Type& earlier : std::span(function.results).first(number))
    part += ir::element_count(core_of(earlier)) * parts_of(earlier.dtype);
  Place in_stack{place.at, place.mask};
  in_stack.at.resize(stack_rank);
  return result(value(node.operands[0], in_stack), dtype, part);
}

// As in a loop (lower/scaled.hpp), partial products have an exponent of their own.
TermId TermBuilder::scaled_product(const std::vector<TermId>& factors, DType dtype) {
  const bool single = dtype == DType::f32;
  const DType word = single ? DType::i32 : DType::i64;
  const std::int64_t bias = single ? 127 : 1023;
  const TermId shift = integer(word, single ? 23 : 52);
  const auto with = [&](ScalarOp op, TermId a, TermId b) { return compute(op, word, {a, b}); };
  TermId exponents = integer(word, 0);
  const auto significand = [&](TermId x) {
    const TermId size = compute(ScalarOp::bitcast, word, {compute(ScalarOp::abs, dtype, {x})});
    const TermId field =
        with(ScalarOp::min, with(ScalarOp::shr, size, shift), integer(word, (2 * bias) - 1));
    exponents = with(ScalarOp::add, exponents, with(ScalarOp::sub, field, integer(word, bias)));
    const TermId down =
        with(ScalarOp::shl, with(ScalarOp::sub, integer(word, 2 * bias), field), shift);
    return compute(ScalarOp::mul, dtype, {x, compute(ScalarOp::bitcast, dtype, {down})});
  };
  TermId product = integer(dtype, 1);
  for (const TermId factor : factors)
    product = significand(compute(ScalarOp::mul, dtype, {product, significand(factor)}));
  return compute(ScalarOp::ldexp, dtype,
                 {product, compute(ScalarOp::cast, DType::i32, {exponents})});
}

TermId TermBuilder::written_out(const ir::Node& node, const Place& place) {
  const auto& op = *node.as<ir::op::Reduce>();
  const ir::NodeId id = node.operands[0];
  const ir::Node& source = graph_[id];
  const DType dtype = node.type.dtype;
  const std::int64_t steps = source.type.count() / node.type.count();
  if (op.combiner > Combiner::max || steps > linalg::most_fused_elements || is_half(dtype))
    return refuse(Reason::shapes_differ, dtype);

  Shape reduced;
  for (const std::int64_t axis : op.axes) reduced.push_back(source.type.shape[axis]);
  const auto place_at = [&](std::int64_t step) {
    const Position along = pool_.unflatten(pool_.constant(step), reduced);
    Place inner{place.at, place.mask};
    for (std::size_t i = 0; i < along.size(); ++i) {
      if (!op.keepdims) inner.at.emplace(inner.at.begin() + op.axes[i]);
      inner.at[op.axes[i]] = along[i];
    }
    return inner;
  };

  const auto* map = source.as<ir::op::Map>();
  if (op.combiner == Combiner::sum && op.contract && !op.in_order && is_float(dtype) &&
      map != nullptr && map->op == ScalarOp::mul && is_inlined(id)) {
    TermId sum = integer(dtype, 0);
    for (std::int64_t step = 0; step < steps; ++step) {
      std::vector<TermId> terms = operands(source, place_at(step));
      terms.push_back(sum);
      sum = compute(ScalarOp::fma, dtype, std::move(terms));
    }
    return sum;
  }
  std::vector<TermId> elements;
  if (op.combiner == Combiner::sum) elements.push_back(integer(dtype, 0));
  for (std::int64_t step = 0; step < steps; ++step) elements.push_back(value(id, place_at(step)));
  if (op.combiner == Combiner::prod && is_float(dtype)) return scaled_product(elements, dtype);
  constexpr std::array operations{ScalarOp::add, ScalarOp::mul, ScalarOp::min, ScalarOp::max};
  TermId total = elements[0];
  for (const TermId element : std::span(elements).subspan(1))
    total = compute(operations.at(static_cast<std::size_t>(op.combiner)), dtype, {total, element});
  return total;
}

}  // namespace kiln::detail::passes
