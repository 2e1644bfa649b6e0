#include "passes/lower/terms.hpp"

#include <algorithm>
#include <set>

#include "ir/support.hpp"
#include "passes/linalg/emit.hpp"
#include "passes/lower/combination.hpp"
#include "passes/lower/functions.hpp"
#include "passes/lower/sorting_network.hpp"
#include "passes/nest/terms.hpp"

namespace kiln::detail::passes {
namespace {

using Kind = Term::Kind;
using ir::op::ScatterMode;

/// A bit for each part of a tuple that is used.
std::uint64_t parts_read(const Nest& nest, TermId tuple) {
  std::uint64_t parts = 0;
  for (TermId id = tuple; id < nest.size(); ++id) {
    if (nest[id].kind == Kind::result && nest[id].operands[0] == tuple)
      parts |= std::uint64_t{1} << nest[id].imm;
  }
  return parts;
}

/// A vector repeated until it has that many lanes. A single value serves any number as it is.
Value repeated(kernel::Builder& b, Value x, int lanes) {
  const int own = b.lanes(x);
  if (own == 1 || own == lanes) return x;
  std::vector<int> pattern(lanes);
  for (int lane = 0; lane < lanes; ++lane) pattern[lane] = lane % own;
  return b.permute(x, x, std::move(pattern));
}

}  // namespace

TermWriter::TermWriter(Emitter& emitter, int lanes)
    : emitter_(emitter),
      context_(emitter.context),
      b_(context_.b),
      nest_(context_.nest),
      copies_(context_, emitter.indexing, emitter.group.size(), lanes),
      buffers_(emitter) {
  for (TermId id = 0; id < nest_.size(); ++id) {
    if (nest_[id].kind != Kind::check) continue;
    const Value none = b_.integer(nest_[nest_[id].operands[0]].dtype, 0);
    bad_indices_[id] = b_.variable(b_.splat(none, lanes));
  }
}

// No term depends on a row axis of one element, but the threads past it must still sit out: they
// would read what the first thread may be overwriting in place.
Value TermWriter::is_needed(TermId id, const Point& point) {
  ir::VarSet vars = nest_.vars(id);
  for (const ir::Var row : nest_.rows) {
    if (context_.pool.extent(row) == 1) vars |= ir::bit(row);
  }
  // Another tile's share is safe to read, unless that tile may be overwriting it.
  const auto overwrites = [&](const Store& store) {
    const Buffer& source = nest_.buffers[nest_[id].buffer];
    return store.address == nest_[id].index || nest_.buffers[store.buffer].target == source.node;
  };
  if (nest_[id].kind == Kind::load && std::ranges::none_of(nest_.stores, overwrites))
    vars &= ~point.overlapping();
  return point.valid(b_, vars, nest_[id].mask);
}

void TermWriter::load(TermId id, TermId as, std::vector<Point>& points) {
  const Term& term = nest_[id];
  const bool masked = !context_.is_private(term.buffer);
  std::vector<Element> elements;
  for (Point& point : points) {
    elements.push_back({emitter_.indexing.address(term.buffer, term.index, point),
                        masked ? is_needed(id, point) : no_value});
    elements.back().address.offset += term.imm;
    elements.back().wraps_once = emitter_.indexing.wraps_once(term.index, point);
  }
  emitter_.memory.load(term.buffer, elements, points[0].lanes());
  for (std::size_t i = 0; i < points.size(); ++i) points[i].values[as] = {elements[i].value};
}

Values TermWriter::compute(TermId id, Point& point) {
  const Term& term = nest_[id];
  Indexing& indexing = emitter_.indexing;
  Values operands;
  for (const TermId operand : term.operands) operands.push_back(point.value(operand));
  const auto index = [&](bool exact) {
    return indexing.value(indexing.evaluate(term.index, point, exact), point.lanes());
  };
  switch (term.kind) {
    case Kind::constant: return {b_.constant({term.dtype, static_cast<std::uint64_t>(term.imm)})};
    case Kind::scalar: return {context_.scalar(static_cast<std::uint32_t>(term.imm), term.dtype)};
    case Kind::index: return {b_.cast(index(false), term.dtype)};
    case Kind::within: return {indexing.within(term.index, term.imm, point)};
    case Kind::compute: return {emit_operation(b_, term.op, term.dtype, std::move(operands))};
    case Kind::result: return {point.tuple(term.operands[0])[term.imm]};
    case Kind::philox:
      return emit_philox(b_, operands[0], operands[1],
                         b_.add(operands[2], b_.cast(index(true), DType::u64)));
    case Kind::sort:
      return emit_sort(b_, operands, term.node->as<ir::op::Sort>()->descending,
                       parts_read(nest_, id), context_.target.simd);
    case Kind::loop:
      return emit_loop(b_, *term.node->as<ir::op::Loop>(), std::move(operands),
                       is_needed(id, point));
    case Kind::linalg: return linalg::emit(b_, problem_of(term), operands);
    case Kind::check: {
      const Value bad = b_.both(b_.negate(operands[1]), is_needed(id, point));
      const Value seen = bad_indices_.at(id);
      const Value before = b_.get(seen);
      // The stages of a pipeline may have fewer lanes than its widest.
      const int lanes = b_.lanes(before);
      b_.set(seen, b_.select(repeated(b_, bad, lanes), repeated(b_, operands[0], lanes), before));
      return {operands[1]};
    }
    case Kind::scan: {  // of one element
      const Combination combination(b_, term, point);
      if (term.node->as<ir::op::Scan>()->exclusive) return combination.finish(combination.start());
      return combination.finish(combination.extend(combination.start(), combination.fed(point)));
    }
    default: fail("term {} has no value of its own", id);
  }
}

void TermWriter::write(const Let& let, const Site& site) {
  for (const TermId id : let.terms) {
    if (nest_[id].kind == Kind::load) {
      load(id, id, *site.points);
    } else {
      for (Point& point : *site.points) point.values[id] = compute(id, point);
    }
  }
}

void TermWriter::write(const Reload& reload, const Site& site) {
  load(reload.load, reload.term, *site.points);
}

void TermWriter::write(const Write& write, const Site& site) {
  // Outside a reduction, all the threads and groups that share it hold the same values.
  Value is_first = site.is_first_thread(emitter_);
  // Only the first stores them, so it must not overwrite what the others are still reading.
  const auto changes_operand = [&](std::size_t position) {
    const Store& store = nest_.stores[position];
    const auto is_target = [&](const Buffer& buffer) {
      return buffer.role == Buffer::Role::input &&
             buffer.node == nest_.buffers[store.buffer].target;
    };
    return store.axis == no_var &&
           (context_.is_updated(store.buffer) || std::ranges::any_of(nest_.buffers, is_target));
  };
  if (is_first != no_value && std::ranges::any_of(write.stores, changes_operand)) b_.barrier();
  for (const auto& [axis, window] : site.windows) {
    const bool is_shared = window.chunk != no_value && (nest_.row_vars() & ir::bit(axis)) == 0;
    if (is_shared) is_first = b_.both(is_first, b_.equal(window.chunk, context_.number(0)));
  }
  const int lanes = site.points->front().lanes();
  std::map<BufferId, std::vector<Element>> plain;  // the parts of a complex buffer go together
  for (const std::size_t position : write.stores) {
    const Store& store = nest_.stores[position];
    std::vector<Element> elements;
    for (Point& point : *site.points) {
      const Value mask = context_.is_private(store.buffer)
                             ? no_value
                             : b_.both(point.valid(b_, every_var, store.mask), is_first);
      elements.push_back({emitter_.indexing.address(store.buffer, store.address, point), mask,
                          point.value(store.value), site.aligned == store.address});
      elements.back().address.offset += store.part;
    }
    if (copies_.holds(store.buffer)) {
      for (const Element& element : elements) copies_.combine(store.buffer, element, lanes);
      continue;
    }
    if (std::ranges::any_of(site.parallel_axes,
                            [&](ir::Var axis) { return nest_.collides_along(store, axis); })) {
      emitter_.memory.combine(store.buffer, operation_of(store.mode), elements);
      continue;
    }
    if (store.mode != ScatterMode::assign) {
      std::vector<Element> old = elements;
      emitter_.memory.load(store.buffer, old, lanes, true);
      for (std::size_t i = 0; i < old.size(); ++i)
        elements[i].value = b_.compute(operation_of(store.mode), {old[i].value, elements[i].value});
    }
    std::vector<Element>& together = plain[buffers_.redirect(position, elements)];
    together.insert(together.end(), elements.begin(), elements.end());
  }
  for (auto& [buffer, elements] : plain) emitter_.memory.store(buffer, elements, lanes);
}

void TermWriter::write(const Prefetch& prefetch, const Site& site) {
  if (emitter_.memory.has_streamed(prefetch.buffer)) return;
  const bool is_written = nest_.buffers[prefetch.buffer].role == Buffer::Role::output;
  const std::int64_t to_a_line =
      context_.target.rates.line_bytes / size_of(nest_.buffers[prefetch.buffer].dtype);
  std::set<std::pair<Value, std::int64_t>> asked;
  for (Point& point : *site.points) {
    const Affine at = emitter_.indexing.evaluate(prefetch.index, point);
    if (at.base == no_value) return;
    Value base = at.base;
    std::int64_t offset = at.offset;
    if (const int lanes = b_.lanes(base); lanes > 1) {
      // In a square whose lanes are far apart, each copy asks for the row of one lane.
      if (std::ssize(*site.points) < lanes) return;
      base =
          emitter_.indexing.lane_of(base, static_cast<int>(&point - site.points->data()) % lanes);
    } else if (!context_.target.simd) {
      if (point.coordinate.at.offset % site.tile->strip() != 0) continue;
    } else {
      if (at.stride != 1 && at.stride != 0) {
        // The copies lie between the lanes, so each asks for a vector of what they cover together.
        const std::int64_t copy = at.stride > 0 ? floor_mod(offset, at.stride * point.lanes()) : 0;
        if (copy >= at.stride) continue;
        offset += copy * (point.lanes() - 1);
      }
      offset -= floor_mod(offset, to_a_line);
      if (!asked.emplace(at.base, offset).second) continue;
    }
    const Value index = b_.add(emitter_.indexing.widened(base),
                               emitter_.indexing.widened(context_.size(prefetch.distance)));
    for (int line = 0; line < prefetch.lines; ++line)
      b_.prefetch(context_.array(prefetch.buffer, is_written), index, offset + (line * to_a_line));
  }
}

void TermWriter::report_bad_indices() {
  for (const auto& [id, variable] : bad_indices_) {
    const kernel::Access report{.array = context_.array(nest_[id].buffer, true),
                                .ordering = kernel::Ordering::relaxed};
    const Value seen = b_.get(variable);
    const Value bad = b_.compute(ScalarOp::ne, {seen, b_.like(seen, 0)});
    b_.if_then(b_.any(bad), [&] {
      Value index = b_.extract(seen, 0);
      for (int lane = 1; lane < b_.lanes(seen); ++lane)
        index = b_.select(b_.equal(index, b_.like(index, 0)), b_.extract(seen, lane), index);
      b_.store(report, context_.number(0), 0, b_.cast(index, DType::i64));
    });
  }
}

}  // namespace kiln::detail::passes
