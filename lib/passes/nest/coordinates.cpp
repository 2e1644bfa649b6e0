// Positions that data decides: where a gather reads and a scatter writes, and the checks that keep
// them inside their tensors.

#include <algorithm>

#include "passes/nest/nodes.hpp"
#include "passes/nest/term_builder.hpp"

namespace kiln::detail::passes {

TermBuilder::Coordinate TermBuilder::coordinate(ir::NodeId id, std::size_t axis,
                                                const Place& place) {
  const ir::Node& node = graph_[id];
  const auto* scatter = node.as<ir::op::Scatter>();
  const bool checked = scatter != nullptr ? scatter->checked : node.as<ir::op::Gather>()->checked;
  const std::int64_t extent = graph_[node.operands[0]].type.shape[axis];
  const TermId given = operand(node, axis + (scatter != nullptr ? 2 : 1), place);
  const Term term = nest_[given];
  if (term.kind == Term::Kind::index && pool_.range(term.index).within(extent) &&
      pool_.range(term.index).high <= ir::Literal::highest(term.dtype).as_integer()) {
    return {term.index};
  }

  if (checked) return checked_coordinate(id, axis, given, 1, place.mask);
  return clamped(given, extent, 1, scatter == nullptr ? Negative::first : Negative::invalid);
}

TermBuilder::Coordinate TermBuilder::checked_coordinate(ir::NodeId id, std::size_t axis,
                                                        TermId given, std::int64_t span,
                                                        TermId mask) {
  const std::int64_t extent = graph_[graph_[id].operands[0]].type.shape[axis];
  const auto [index, valid] = clamped(given, extent, span, Negative::from_end);
  const Buffer report{Buffer::Role::report,           id, DType::i64, 1, true,
                      static_cast<std::int64_t>(axis)};
  return {index, nest_.add({.kind = Term::Kind::check,
                            .dtype = DType::boolean,
                            .operands = {given, valid},
                            .mask = mask,
                            .buffer = nest_.add_buffer(report)})};
}

TermBuilder::Coordinate TermBuilder::clamped(TermId given, std::int64_t extent, std::int64_t span,
                                             Negative negative) {
  // As unsigned, one comparison finds both ends of the range.
  const DType given_type = nest_[given].dtype;
  const bool narrow = size_of(given_type) <= 4 && extent <= INT32_MAX;
  const DType type = narrow ? DType::u32 : DType::u64;
  const TermId size = index_value(type, pool_.constant(extent));
  TermId position = compute(ScalarOp::cast, type, {given});
  if (is_signed(given_type) && negative != Negative::invalid) {
    const TermId meant = negative == Negative::from_end
                             ? compute(ScalarOp::add, type, {position, size})
                             : integer(type, 0);
    const TermId is_negative =
        compute(ScalarOp::lt, DType::boolean, {given, integer(given_type, 0)});
    position = compute(ScalarOp::select, type, {is_negative, meant, position});
  }
  const TermId length = span == 1 ? integer(type, 1) : index_value(type, pool_.constant(span));
  const TermId last = compute(ScalarOp::sub, type, {size, length});
  const TermId valid = compute(ScalarOp::le, DType::boolean, {position, last});
  const TermId safe = compute(ScalarOp::cast, narrow ? DType::i32 : DType::i64,
                              {compute(ScalarOp::select, type, {valid, position, last})});
  const std::int64_t choices = graph_.dynamic(span) != nullptr ? extent : extent - span + 1;
  return {pool_.data(safe, choices, nest_.vars(safe)), valid};
}

TermId TermBuilder::gather(ir::NodeId id, const Place& place) {
  const ir::Node& node = graph_[id];
  Place inner;
  std::vector<TermId> checks;
  for (std::size_t axis = 0; axis + 1 < node.operands.size(); ++axis) {
    const Coordinate found = coordinate(id, axis, place);
    inner.at.push_back(found.index);
    if (found.valid != no_term && nest_[found.valid].kind == Term::Kind::check)
      checks.push_back(found.valid);
  }
  TermId term = value(node.operands[0], inner);
  for (const TermId check : checks) term = after_check(check, term);
  return term;
}

Position TermBuilder::destination(ir::NodeId id, const Place& place, Store& store) {
  const ir::Node& node = graph_[id];
  if (std::ranges::binary_search(group_.members, storage_of(graph_, node.operands[0]))) {
    refuse(Reason::update_target, node.type.dtype);
  }
  Position at;
  if (assigns_window(node)) {
    const Origin origin = origin_of(id);
    at = origin.position(pool_, place.at);
    store.mask = origin.valid;
  } else {
    for (std::size_t axis = 0; axis < node.type.shape.size(); ++axis) {
      const Coordinate found = coordinate(id, axis, place);
      at.push_back(found.index);
      store.mask = both(store.mask, found.valid);
    }
    const auto& op = *node.as<ir::op::Scatter>();
    store.mode = op.mode;
    store.collides = !op.unique && ir::element_count(domain_of(graph_, node)) > 1;
    store.in_order =
        op.mode == ir::op::ScatterMode::assign ||
        (op.deterministic && op.mode == ir::op::ScatterMode::add && is_float(node.type.dtype));
  }
  return at;
}

}  // namespace kiln::detail::passes
