#include <algorithm>
#include <bit>
#include <set>

#include "ir/support.hpp"
#include "passes/lower/functions.hpp"
#include "passes/lower/kernel_writer.hpp"

namespace kiln::detail::passes {
namespace {

using Kind = Term::Kind;
using ir::op::ScatterMode;

ScalarOp operation_of(ScatterMode mode) {
  if (mode == ScatterMode::add) return ScalarOp::add;
  return mode == ScatterMode::min ? ScalarOp::min : ScalarOp::max;
}

}  // namespace

kernel::Access KernelWriter::kept_array(TermId id, ir::Var var) {
  const auto [known, added] = kept_arrays_.try_emplace(id, 0);
  if (added) {
    const auto length =
        static_cast<std::uint64_t>(std::max(context_.pool.extent(var), schedule_.sweep.tile()));
    const auto size = static_cast<std::int64_t>(std::bit_ceil(length));
    known->second = b_.array({kernel::Space::local, nest_[id].dtype, size, true});
  }
  return {known->second};
}

void KernelWriter::write_scope(const Scope& scope, Points& points, Sweep* sweep) {
  const auto position = [&](const Point& point) {
    return indexing_.value({point.coordinate.at.base});
  };
  for (const TermId id : scope.recalled) {
    for (Point& point : points) {
      point.values[id] = {b_.load(kept_array(id, scope.var), position(point),
                                  point.coordinate.at.offset, point.lanes())};
    }
  }
  for (const Scope::Phase& phase : scope.phases) {
    for (const Scope& inner : phase.sweeps) {
      write_sweep(inner, points, sweep != nullptr ? sweep->depth + 1 : 1);
      if (sweep == nullptr && split_.var != no_var) return;  // the finishing nest has the rest
    }
    write_terms(phase.terms, points, sweep);
  }
  for (const TermId id : scope.kept) {
    for (const Point& point : points) {
      b_.store(kept_array(id, scope.var), position(point), point.coordinate.at.offset,
               b_.splat(point.value(id), point.lanes()));
    }
  }
  if (is_last_stage()) write_stores(scope, points, sweep);
}

// No term depends on a row variable with one value, but the threads past it must still sit out:
// they would read what the first thread may be overwriting in place.
Value KernelWriter::is_needed(TermId id, const Point& point) {
  ir::VarSet vars = nest_.vars(id);
  for (const ir::Var row : nest_.rows) {
    if (!context_.target.is_cpu() && context_.pool.extent(row) == 1) vars |= ir::bit(row);
  }
  // Another tile's share is safe to read, unless that tile may be overwriting it.
  const auto overwrites = [&](const Store& store) { return store.address == nest_[id].index; };
  if (nest_[id].kind == Kind::load && std::ranges::none_of(nest_.stores, overwrites))
    vars &= ~point.overlapping();
  return point.valid(b_, vars, nest_[id].mask);
}

// A scan that threads share is put off until nothing else is ready, so that others can join it.
void KernelWriter::write_terms(const std::vector<TermId>& ids, Points& points, Sweep* sweep) {
  std::vector<TermId> left = ids;
  while (!left.empty()) {
    std::vector<TermId> scans;
    std::vector<TermId> later;
    std::set<TermId> waiting;
    for (const TermId id : left) {
      if (!is_reached(id)) continue;
      const auto waits = [&](TermId input) { return waiting.contains(input); };
      if (!waiting.empty() && std::ranges::any_of(nest_.inputs(id), waits)) {
        later.push_back(id);
        waiting.insert(id);
      } else if (nest_[id].kind != Kind::scan || nest_[id].var == no_var) {
        write_term(id, points);
      } else if (sweep->tiling.threads == 1) {
        write_scans({&id, 1}, points, *sweep);
      } else {
        scans.push_back(id);
        waiting.insert(id);
      }
    }
    if (!scans.empty()) write_scans(scans, points, *sweep);
    left = std::move(later);
  }
}

void KernelWriter::write_term(TermId id, Points& points) {
  const Term& term = nest_[id];
  if (term.kind == Kind::load) {
    std::vector<Element> elements;
    for (Point& point : points) {
      elements.push_back({indexing_.evaluate(term.index, point), is_needed(id, point)});
      elements.back().address.offset += term.imm;
    }
    memory_.load(term.buffer, elements, points[0].lanes());
    for (std::size_t i = 0; i < points.size(); ++i) points[i].values[id] = {elements[i].value};
  } else {
    for (Point& point : points) point.values[id] = term_at(id, point);
  }
}

Values KernelWriter::term_at(TermId id, Point& point) {
  const Term& term = nest_[id];
  Values operands;
  for (const TermId operand : term.operands) operands.push_back(point.value(operand));
  const auto index = [&](bool exact) {
    return indexing_.value(indexing_.evaluate(term.index, point, exact), point.lanes());
  };
  switch (term.kind) {
    case Kind::constant: return {b_.constant({term.dtype, static_cast<std::uint64_t>(term.imm)})};
    case Kind::scalar: return {context_.scalar(static_cast<std::uint32_t>(term.imm), term.dtype)};
    case Kind::index: return {b_.cast(index(false), term.dtype)};
    case Kind::within: return {indexing_.within(term.index, term.imm, point)};
    case Kind::compute: return {emit_operation(b_, term.op, term.dtype, std::move(operands))};
    case Kind::result: return {point.tuple(term.operands[0])[term.imm]};
    case Kind::philox:
      return emit_philox(b_, operands[0], operands[1],
                         b_.add(operands[2], b_.cast(index(true), DType::u64)));
    case Kind::loop:
      return emit_loop(b_, *term.node->as<ir::op::Loop>(), std::move(operands),
                       is_needed(id, point));
    case Kind::check: {
      const Value bad = b_.both(b_.negate(operands[1]), is_needed(id, point));
      const Value seen = bad_indices_.at(id);
      b_.set(seen, b_.select(bad, operands[0], b_.get(seen)));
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

// Outside the sweep that a team shares, all its threads hold the same values, and one stores them.
Value KernelWriter::leader_mask(Point& point, const Sweep* sweep) {
  const Value valid = point.valid(b_, every_var);
  const bool shared = sweep != nullptr && sweep->span.tiling.threads > 1;
  if (shared || schedule_.sweep.threads == 1) return valid;
  return b_.both(valid, b_.equal(team_.sweep_thread, context_.number(0)));
}

void KernelWriter::write_stores(const Scope& scope, Points& points, const Sweep* sweep) {
  const int lanes = points[0].lanes();
  std::map<BufferId, std::vector<Element>> plain;  // the parts of a complex buffer go together
  for (const std::size_t position : scope.stores) {
    const Store& store = nest_.stores[position];
    std::vector<Element> elements;
    for (Point& point : points) {
      elements.push_back({indexing_.evaluate(store.address, point),
                          b_.both(leader_mask(point, sweep), point.value(store.mask)),
                          point.value(store.value)});
      elements.back().address.offset += store.part;
    }
    if (store.collides && !schedule_.one_by_one) {
      for (const Element& element : elements) {
        b_.atomic(operation_of(store.mode), context_.array(store.buffer, true),
                  indexing_.value(element.address), element.value, element.mask);
      }
      continue;
    }
    if (store.mode != ScatterMode::assign) {
      std::vector<Element> old = elements;
      memory_.load(store.buffer, old, lanes, true);
      for (std::size_t i = 0; i < old.size(); ++i) {
        elements[i].value = b_.compute(operation_of(store.mode), {old[i].value, elements[i].value});
      }
    }
    plain[store.buffer].insert(plain[store.buffer].end(), elements.begin(), elements.end());
  }
  for (auto& [buffer, elements] : plain) memory_.store(buffer, elements, lanes);
}

// A bad index waits in a register until the end: a store in the body would hold back later loads.
void KernelWriter::declare_checks() {
  for (TermId id = 0; id < nest_.size(); ++id) {
    if (nest_[id].kind != Kind::check) continue;
    const Value none = b_.integer(nest_[nest_[id].operands[0]].dtype, 0);
    bad_indices_[id] = b_.variable(b_.splat(none, schedule_.minor.lanes * schedule_.sweep.lanes));
  }
}

void KernelWriter::report_checks() {
  for (const auto& [id, variable] : bad_indices_) {
    const kernel::Access report{.array = context_.array(nest_[id].buffer, true),
                                .ordering = kernel::Ordering::relaxed};
    const Value seen = b_.get(variable);
    const Value bad = b_.compute(ScalarOp::ne, {seen, b_.like(seen, 0)});
    b_.if_then(b_.any(bad), [&] {
      Value index = b_.extract(seen, 0);
      for (int lane = 1; lane < b_.lanes(seen); ++lane) {
        index = b_.select(b_.equal(index, b_.like(index, 0)), b_.extract(seen, lane), index);
      }
      b_.store(report, context_.number(0), 0, b_.cast(index, DType::i64));
    });
  }
}

}  // namespace kiln::detail::passes
