// Operations are defined on whole tensors, and a kernel computes single elements. The builder asks
// for an output at a position, which is an index expression for each axis, and each node in turn
// asks for its operands at the positions that it needs. A view only changes the position, and a
// padding or a concatenation adds a mask. A reduction adds a loop variable, and a node that the
// group does not compute becomes a load. Answers are remembered by node and position, so what is
// read twice at one place is one term.

#include "passes/nest/term_builder.hpp"

#include <algorithm>
#include <bit>
#include <ranges>
#include <utility>

#include "ir/support.hpp"
#include "passes/nest/nodes.hpp"

namespace kiln::detail::passes {
namespace {

using ir::Index;
using Kind = Term::Kind;

constexpr ir::Var spare_variables = 6;  // for the schedule

}  // namespace

TermBuilder::TermBuilder(const ir::Graph& graph, const Group& group, Nest& nest, bool probing)
    : graph_(graph), group_(group), nest_(nest), pool_(nest.indices), probing_(probing) {}

TermId TermBuilder::compute(ScalarOp op, DType dtype, std::vector<TermId> operands) {
  if (op == ScalarOp::cast && nest_[operands[0]].dtype == dtype) return operands[0];
  return nest_.add(
      {.kind = Kind::compute, .dtype = dtype, .operands = std::move(operands), .op = op});
}

TermId TermBuilder::integer(DType dtype, std::int64_t value) {
  const auto bits = static_cast<std::int64_t>(ir::Literal::integer(dtype, value).bits);
  return nest_.add({.dtype = dtype, .imm = bits});
}

TermId TermBuilder::index_value(DType dtype, Index index) {
  if (writes_out_ && pool_.sum(index).terms.empty())
    return integer(dtype, pool_.sum(index).constant);
  return nest_.add({.kind = Kind::index, .dtype = dtype, .index = index});
}

TermId TermBuilder::result(TermId tuple, DType dtype, std::int64_t part) {
  return nest_.add({.kind = Kind::result, .dtype = dtype, .operands = {tuple}, .imm = part});
}

TermId TermBuilder::within(Index index, std::int64_t extent) {
  const ir::Range range = pool_.range(index);
  if (range.within(extent)) return no_term;
  if (range.high < 0 || range.low >= extent) return integer(DType::boolean, 0);
  return nest_.add({.kind = Kind::within, .dtype = DType::boolean, .imm = extent, .index = index});
}

bool TermBuilder::is_false(TermId condition) const {
  return condition != no_term && nest_[condition].kind == Kind::constant;
}

TermId TermBuilder::both(TermId a, TermId b) {
  if (a == no_term || is_false(b)) return b;
  if (b == no_term || is_false(a) || a == b) return a;
  return compute(ScalarOp::bit_and, DType::boolean, {std::min(a, b), std::max(a, b)});
}

TermId TermBuilder::refuse(Reason reason, DType dtype) {
  if (refusal_ == Reason::none) refusal_ = reason;
  return nest_.add({.dtype = dtype});
}

bool TermBuilder::is_inlined(ir::NodeId id) const {
  return (is_free(graph_[id]) && !(*group_.stored)[id]) ||
         std::ranges::binary_search(group_.members, id);
}

ir::VarSet TermBuilder::vars_of(const Place& place) const {
  ir::VarSet vars = nest_.vars(place.mask);
  for (const Index index : place.at) vars |= pool_.vars(index);
  return vars;
}

int TermBuilder::depth_of(ir::VarSet vars) const {
  int depth = 0;
  for (const auto& [var, its_depth] : depths_) {
    if ((vars & ir::bit(var)) != 0) depth = std::max(depth, its_depth);
  }
  return depth;
}

ir::Var TermBuilder::reduction_axis(std::int64_t extent, ir::VarSet outer) {
  const int depth = depth_of(outer) + 1;
  for (const auto& [var, its_depth] : depths_) {
    if (its_depth == depth && pool_.extent(var) == extent) return var;
  }
  const ir::Var var = add_variable(extent);
  depths_[var] = depth;
  return var;
}

Buffer TermBuilder::buffer_of(ir::NodeId id, Buffer::Role role) const {
  const ir::Type& type = graph_[id].type;
  const auto* input = graph_[id].as<ir::op::Input>();
  return {.role = role,
          .node = id,
          .dtype = real_type(type.dtype),
          .count = type.count() * (is_complex(type.dtype) ? 2 : 1),
          .aligned = input == nullptr || input->aligned};
}

const Place* TermBuilder::covering(ir::NodeId id) const {
  const auto found = coverings_.find(id);
  return found == coverings_.end() ? nullptr : &found->second;
}

void TermBuilder::note_covering(ir::NodeId id, Place place) {
  const ir::VarSet reduced = vars_of(place) & ~nest_.row_vars();
  if (std::popcount(reduced) > 1 || depth_of(reduced) > 1) return;
  if (nest_.points(nest_.row_vars() | reduced) != graph_[id].type.count()) return;
  place.axis = static_cast<ir::Var>(std::countr_zero(reduced));
  coverings_.emplace(id, std::move(place));
}

TermId TermBuilder::value(ir::NodeId id, const Place& place) {
  const DType dtype = graph_[id].type.dtype;
  if (refusal_ != Reason::none || nest_.size() > group_.max_terms ||
      pool_.variable_count() + spare_variables >= ir::max_vars) {
    return refuse(Reason::too_large, dtype);
  }
  if (!is_inlined(id)) return load(id, place);

  const std::tuple key{id, place.at, place.mask, place.covers};
  if (const auto known = values_.find(key); known != values_.end()) return known->second;
  if (place.covers && std::ranges::binary_search(group_.outputs, id)) note_covering(id, place);
  const TermId term = compute_node(id, place);
  return values_[key] = term;
}

TermId TermBuilder::operand(const ir::Node& node, std::size_t i, const Place& place) {
  const Shape& shape = graph_[node.operands[i]].type.shape;
  return value(node.operands[i], {broadcast_position(place.at, shape), place.mask, place.covers});
}

std::vector<TermId> TermBuilder::operands(const ir::Node& node, const Place& place) {
  std::vector<TermId> terms;
  terms.reserve(node.operands.size());
  for (std::size_t i = 0; i < node.operands.size(); ++i) terms.push_back(operand(node, i, place));
  return terms;
}

TermId TermBuilder::compute_node(ir::NodeId id, const Place& place) {
  using namespace ir::op;
  const ir::Node& node = graph_[id];
  const DType dtype = node.type.dtype;
  if (node.is<DynamicSlice>()) return dynamic_slice(id, place);
  if (ir::is_view(node.operation)) return view(id, place);
  const auto single = [&](TermId tuple) {
    return ir::is_tuple(node.operation) ? tuple : result(tuple, dtype, 0);
  };
  return std::visit(
      Overloaded{
          [&](const Scalar& op) { return nest_.add({Kind::scalar, dtype, {}, op.index}); },
          [&](const Constant& op) {
            return nest_.add({.dtype = dtype, .imm = static_cast<std::int64_t>(op.value.bits)});
          },
          [&](const Iota&) { return index_value(dtype, place.at[0]); },
          [&](const Random&) { return random(node, place); },
          [&](const Map&) { return map(node, place); },
          [&](const Concatenate&) { return concatenate(node, place); },
          [&](const Update&) { return updated(id, place); },
          [&](const DynamicUpdate&) { return updated(id, place); },
          [&](const Gather&) { return gather(id, place); },
          [&](const Reduce&) {
            return writes_out_ ? written_out(node, place) : single(reduce(node, place));
          },
          [&](const Scan&) { return single(scan(node, place)); },
          [&](const Loop&) {
            return nest_.add({.kind = Kind::loop,
                              .dtype = dtype,
                              .operands = operands(node, place),
                              .mask = place.mask,
                              .node = &node});
          },
          [&](const Linalg&) { return linalg_tuple(node, place); },
          [&](const Result& op) {
            if (graph_[node.operands[0]].is<Linalg>()) return linalg_result(node, place, 0);
            return graph_[node.operands[0]].is<Sort>()
                       ? sorted(node, place)
                       : result(value(node.operands[0], place), dtype, op.index);
          },
          [&](const auto&) { return refuse(Reason::unfinished_update, dtype); },
      },
      node.operation);
}

TermId TermBuilder::load(ir::NodeId id, const Place& place, std::int64_t part) {
  const Buffer buffer = buffer_of(storage_of(graph_, id), Buffer::Role::input);
  const ir::Type& type = graph_[id].type;
  const Index position = address_in(type.shape, place.at);
  const bool safe =
      pool_.range(position).within(type.count()) && !graph_.has_dynamic_axis(type.shape);
  Term term{.kind = Kind::load,
            .dtype = buffer.dtype,
            .imm = part,
            .index = pool_.linear(position, is_complex(type.dtype) ? 2 : 1),
            .mask = safe ? no_term : place.mask,
            .buffer = nest_.add_buffer(buffer)};
  note_position(term.buffer, term.index, place.at, type.shape);
  if (writes_out_) term.imm += take_field(term.index);
  return nest_.add(std::move(term));
}

void TermBuilder::note_position(BufferId buffer, Index address, const Position& at,
                                const Shape& shape) {
  if (!group_.notes_positions) return;
  const Shape stored = without_unit_axes(graph_[nest_.buffers[buffer].node].type.shape);
  const Position position = reshaped_position(pool_, at, shape, stored);
  auto& known = nest_.positions.try_emplace({buffer, address}, position).first->second;
  if (known != position) known.reset();
}

TermId TermBuilder::complex_part(ir::NodeId id, const Place& place, std::int64_t part) {
  if (!is_inlined(id)) return load(id, place, part);
  if (graph_[id].is<ir::op::Fourier>()) return read_transform(id, place, part);
  if (graph_[id].is<ir::op::Result>()) return linalg_result(graph_[id], place, part);
  return is_update(graph_[id]) ? value(id, place) : operand(graph_[id], part, place);
}

TermId TermBuilder::map(const ir::Node& node, const Place& place) {
  const ScalarOp op = node.as<ir::op::Map>()->op;
  if (is_free(node)) return complex_part(node.operands[0], place, op == ScalarOp::imag ? 1 : 0);
  return compute(op, node.type.dtype, operands(node, place));
}

// The deepest view leaves the most of the chain fused, but a far smaller one is a better copy.
TermId TermBuilder::refuse_index(DType dtype) {
  const auto elements = [&](ir::NodeId id) { return graph_[id].type.count(); };
  std::optional<ir::NodeId> best;
  for (const ir::NodeId id : std::views::reverse(chain_)) {
    if (std::ranges::binary_search(group_.members, id)) continue;
    if (!best || elements(id) < elements(*best) / 4) best = id;
  }
  if (refusal_ == Reason::none) cut_ = best;
  return refuse(Reason::complex_index, dtype);
}

TermId TermBuilder::view(ir::NodeId id, const Place& place) {
  // A reshape has no buffer of its own, and its address is that of what it reshapes.
  const ir::NodeId storage = storage_of(graph_, id);
  if (!is_inlined(storage)) return load(id, place);
  chain_.push_back(storage);
  const TermId term =
      through_view(graph_[id], storage != id ? storage : graph_[id].operands[0], place);
  chain_.pop_back();
  return term;
}

TermId TermBuilder::through_view(const ir::Node& node, ir::NodeId source, const Place& place) {
  const Shape& shape = graph_[source].type.shape;
  std::optional<Position> at = view_position(pool_, node, shape, place.at);
  if (!at) return refuse_index(node.type.dtype);
  Place inner{std::move(*at), place.mask, place.covers && shows_all(node, shape)};
  if (node.operands.size() == 1) return value(source, inner);

  TermId inside = no_term;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != node.type.shape[axis])
      inside = both(inside, within(inner.at[axis], shape[axis]));
  }
  if (inside == no_term) return value(source, inner);
  const TermId fill = value(node.operands[1], {});
  if (is_false(inside)) return fill;
  inner.mask = both(place.mask, inside);
  return compute(ScalarOp::select, node.type.dtype, {inside, value(source, inner), fill});
}

TermId TermBuilder::concatenate(const ir::Node& node, const Place& place) {
  const std::int64_t axis = node.as<ir::op::Concatenate>()->axis;
  TermId chosen = no_term;
  std::int64_t start = 0;
  for (const ir::NodeId piece : node.operands) {
    const std::int64_t extent = graph_[piece].type.shape[axis];
    Place inner{place.at};
    const Index along = pool_.linear(place.at[axis], 1, -start);
    start += extent;
    const TermId inside = within(along, extent);
    if (is_false(inside)) continue;
    inner.at[axis] = along;
    inner.mask = both(place.mask, inside);
    // Pieces that are one element thick then share what they compute from the other axes.
    if (extent == 1) inner = {broadcast_position(inner.at, graph_[piece].type.shape), place.mask};
    const TermId term = value(piece, inner);
    const bool first = chosen == no_term || inside == no_term;
    chosen = first ? term : compute(ScalarOp::select, node.type.dtype, {inside, term, chosen});
  }
  return chosen != no_term ? chosen : nest_.add({.dtype = node.type.dtype});
}

TermId TermBuilder::sorted(const ir::Node& node, const Place& place) {
  const ir::Node& sort = graph_[node.operands[0]];
  const std::int64_t axis = sort.as<ir::op::Sort>()->axis;
  const std::int64_t length = sort.type.shape[axis];
  Term network{.kind = Kind::sort, .dtype = sort.type.dtype, .node = &sort};
  for (Place element{place.at, place.mask}; std::ssize(network.operands) < length;) {
    element.at[axis] = pool_.constant(std::ssize(network.operands));
    network.operands.push_back(value(sort.operands[0], element));
  }
  const std::int64_t first = node.as<ir::op::Result>()->index * length;
  return pick(nest_.add(std::move(network)), node.type.dtype, first, length, place.at[axis]);
}

TermId TermBuilder::pick(TermId tuple, DType dtype, std::int64_t first, std::int64_t count,
                         Index which) {
  const ir::Range range = pool_.range(which);
  const std::int64_t low = std::clamp<std::int64_t>(range.low, 0, count - 1);
  TermId chosen = result(tuple, dtype, first + low);
  for (std::int64_t k = low + 1; k <= std::min(range.high, count - 1); ++k) {
    chosen =
        compute(ScalarOp::select, dtype,
                {within(pool_.linear(which, 1, -k), 1), result(tuple, dtype, first + k), chosen});
  }
  return chosen;
}

TermId TermBuilder::random(const ir::Node& node, const Place& place) {
  constexpr std::int64_t words = 4;
  const TermId block = nest_.add({.kind = Kind::philox,
                                  .dtype = DType::u32,
                                  .operands = operands(node, {}),
                                  .index = pool_.div(place.at[0], words)});
  return pick(block, DType::u32, 0, words, pool_.mod(place.at[0], words));
}

TermId TermBuilder::reduce(const ir::Node& node, const Place& place) {
  const auto& op = *node.as<ir::op::Reduce>();
  const ir::Node& source = graph_[node.operands[0]];
  Shape reduced;
  for (const std::int64_t axis : op.axes) reduced.push_back(source.type.shape[axis]);
  const ir::Var var = reduction_axis(ir::element_count(reduced), vars_of(place));
  // Loops of different depths add in different orders, so one element would have two values.
  const bool rounds = !op.in_order && is_float(node.type.dtype) && !probing_;
  if (rounds && reduction_axes_.try_emplace(&node, var).first->second != var)
    return refuse(Reason::repeated_work, node.type.dtype);
  const Position along = pool_.unflatten(pool_.variable(var), reduced);

  Place inner{{}, place.mask, place.covers};
  std::size_t next_reduced = 0;
  for (std::size_t axis = 0; axis < source.type.shape.size(); ++axis) {
    if (next_reduced < along.size() && std::cmp_equal(op.axes[next_reduced], axis)) {
      inner.at.push_back(along[next_reduced++]);
    } else {
      inner.at.push_back(place.at[op.keepdims ? axis : axis - next_reduced]);
    }
  }

  Term term{.kind = Kind::reduce,
            .dtype = source.type.dtype,
            .imm = pool_.extent(var),
            .node = &node,
            .var = var};
  for (std::size_t i = 0; i < node.operands.size(); ++i) {
    term.operands.push_back(i < op.arity ? value(node.operands[i], inner)
                                         : operand(node, i, {place.at, place.mask}));
  }
  const Term& element = nest_[term.operands[0]];
  if (op.combiner == ir::Combiner::sum && op.contract && !op.in_order && is_float(term.dtype) &&
      element.kind == Kind::compute && element.op == ScalarOp::mul) {
    term.operands = element.operands;
    term.feed = Term::Feed::factors;
  }
  if (depths_[var] == 1) demands_.push_back({vars_of(place), place.at});
  return nest_.add(std::move(term));
}

TermId TermBuilder::scan(const ir::Node& node, const Place& place) {
  const auto axis = static_cast<std::size_t>(node.as<ir::op::Scan>()->axis);
  const std::int64_t extent = node.type.shape[axis];
  Place across = place;
  across.at[axis] = Index::zero;
  const ir::VarSet outer = vars_of(across);

  ir::Var along = no_var;
  for (const auto& [var, depth] : depths_) {
    if (pool_.variable(var) == place.at[axis] && pool_.extent(var) == extent && extent > 1 &&
        depth > depth_of(outer)) {
      along = var;
    }
  }
  if (along == no_var && extent > 1) {
    if (!probing_) return refuse(Reason::scan_order, node.type.dtype);
    demands_.push_back({outer, place.at, place.at[axis]});
  }
  return nest_.add({.kind = Kind::scan,
                    .dtype = node.type.dtype,
                    .operands = operands(node, place),
                    .node = &node,
                    .var = along});
}

void TermBuilder::store(ir::NodeId id, const Place& place) {
  const ir::Node& node = graph_[id];
  const bool updates = group_.writes_part_of(node);
  Buffer buffer = buffer_of(id, Buffer::Role::output);
  if (updates) buffer.target = storage_of(graph_, node.operands[0]);
  Store store{.buffer = nest_.add_buffer(buffer), .mask = place.mask, .axis = place.axis};
  const Position at = updates ? destination(id, place, store) : place.at;
  const ir::NodeId source = updates ? node.operands[1] : id;
  const Place from{broadcast_position(place.at, graph_[source].type.shape), place.mask, true};
  const bool pair = is_complex(node.type.dtype);
  store.address = pool_.linear(address_in(node.type.shape, at), pair ? 2 : 1);
  note_position(store.buffer, store.address, at, node.type.shape);
  if (!probing_ && !follows_limits(updates ? domain_of(graph_, node) : node.type.shape, place.at))
    refuse(Reason::dynamic_axis, node.type.dtype);
  const std::int64_t field = writes_out_ ? take_field(store.address) : 0;
  for (std::int64_t part = 0; part <= (pair ? 1 : 0); ++part) {
    store.part = field + part;
    store.value = pair ? complex_part(source, from, part) : value(source, from);
    nest_.stores.push_back(store);
  }
}

}  // namespace kiln::detail::passes
