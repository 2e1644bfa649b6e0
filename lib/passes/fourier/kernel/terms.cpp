#include "passes/fourier/kernel/terms.hpp"

#include <algorithm>

#include "ir/support.hpp"
#include "passes/lower/functions.hpp"
#include "passes/nest/terms.hpp"

namespace kiln::detail::passes::fourier {

RowTerms::RowTerms(Workbench& bench, const Row& row, ir::Var axis,
                   const std::vector<Affine>& positions)
    : bench_(bench), nest_(bench.context.nest), row_(row), axis_(axis) {
  rows_.push_back({nullptr, {.var = bench.minor, .at = row.minor, .lanes = row.lanes}});
  for (const Coordinate& major : bench.majors) rows_.push_back({&rows_.back(), major});
  points_.reserve(positions.size());
  for (const Affine& position : positions) points_.push_back({&rows_.back(), {axis, position}});
}

// Loads of one buffer go together, so that the parts of a complex number are one access.
void RowTerms::compute(std::vector<TermId> roots) {
  const std::vector<TermId> terms = terms_under(nest_, std::move(roots));
  const auto is_known = [&](TermId id) { return points_[0].has(id); };
  for (const TermId id : terms) {
    if (is_known(id)) continue;
    if (nest_[id].kind != Term::Kind::load) {
      for (Point& point : points_) point.values[id] = {computed(nest_[id], point)};
      continue;
    }
    std::vector<TermId> loads;
    std::ranges::copy_if(terms, std::back_inserter(loads), [&](TermId other) {
      return nest_[other].kind == Term::Kind::load && nest_[other].buffer == nest_[id].buffer &&
             !is_known(other) && std::ranges::all_of(nest_.inputs(other), is_known);
    });
    load(loads);
  }
}

void RowTerms::load(const std::vector<TermId>& loads) {
  const BufferId buffer = nest_[loads[0]].buffer;
  const auto slot = bench_.slots.find(buffer);
  const bool is_on_chip = slot != bench_.slots.end();
  std::vector<Element> elements;
  for (const TermId id : loads) {
    const Term& term = nest_[id];
    for (Point& point : points_) {
      Affine address = bench_.indexing.evaluate(term.index, point);
      if (is_on_chip) {
        address = bench_.mapping.in_slot(row_, address, term.imm);
      } else {
        address.offset += term.imm;
      }
      elements.push_back({address, point.value(term.mask)});
    }
  }
  bench_.memory.load(is_on_chip ? slot->second : buffer, elements, row_.lanes);
  auto element = elements.begin();
  for (const TermId id : loads) {
    for (Point& point : points_) point.values[id] = {element++->value};
  }
}

Value RowTerms::computed(const Term& term, Point& point) {
  kernel::Builder& b = bench_.context.b;
  Indexing& indexing = bench_.indexing;
  switch (term.kind) {
    case Term::Kind::constant:
      return b.constant({term.dtype, static_cast<std::uint64_t>(term.imm)});
    case Term::Kind::scalar:
      return bench_.context.scalar(static_cast<std::uint32_t>(term.imm), term.dtype);
    case Term::Kind::index:
      return b.cast(indexing.value(indexing.evaluate(term.index, point), row_.lanes), term.dtype);
    case Term::Kind::within: return indexing.within(term.index, term.imm, point);
    case Term::Kind::compute: break;
    default: fail("a kernel of transforms has a term that is not element-wise");
  }
  Values operands;
  for (const TermId operand : term.operands) operands.push_back(point.value(operand));
  return emit_operation(b, term.op, term.dtype, std::move(operands));
}

void RowTerms::store() {
  std::vector<TermId> roots;
  for (const Store& store : nest_.stores) {
    if (store.axis == axis_) std::ranges::copy(nest_.inputs(store), std::back_inserter(roots));
  }
  compute(std::move(roots));
  std::map<BufferId, std::vector<Element>> by_buffer;
  for (const Store& store : nest_.stores) {
    if (store.axis != axis_) continue;
    for (Point& point : points_) {
      Affine address = bench_.indexing.evaluate(store.address, point);
      address.offset += store.part;
      by_buffer[store.buffer].push_back(
          {address, bench_.context.b.both(row_.is_own, point.value(store.mask)),
           point.value(store.value)});
    }
  }
  for (auto& [buffer, elements] : by_buffer) bench_.memory.store(buffer, elements, row_.lanes);
}

}  // namespace kiln::detail::passes::fourier
