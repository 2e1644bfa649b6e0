#include "passes/lower/indexing.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <numeric>

#include "ir/checked.hpp"
#include "ir/support.hpp"
#include "passes/loops/interior.hpp"
#include "passes/loops/sizes.hpp"

namespace kiln::detail::passes {
namespace {

using AtomKind = ir::Atom::Kind;

/// Steps of a stencil, and an element's place in a 16-byte word, are below this.
constexpr std::int64_t near = 4;
constexpr std::int64_t farthest_offset = 128;
constexpr std::int64_t largest_multiple = 1 << 12;

}  // namespace

Indexing::Indexing(Context& context) : context_(context), b_(context.b), pool_(context.pool) {
  const auto note = [&](ir::Index index) {
    atoms_.insert(pool_.atoms_in(index).begin(), pool_.atoms_in(index).end());
  };
  std::map<BufferId, ir::Index> loaded;
  for (TermId id = 0; id < context.nest.size(); ++id) {
    const Term& term = context.nest[id];
    note(term.index);
    if (term.kind != Term::Kind::load || pool_.vars(term.index) == 0) continue;
    is_stencil_ |= loaded.try_emplace(term.buffer, term.index).first->second != term.index;
  }
  for (const Store& store : context.nest.stores) note(store.address);
}

Value Indexing::step(ScalarOp op, Value a, Value b) {
  const Value result = b_.compute(op, {a, b});
  if (result != a && result != b) steps_[result] = {op, a, b};
  return result;
}

// The back end cannot know that an index never wraps, so it would widen each sum anew at every trip
// of a loop, and could not turn it into a pointer that steps along.
Value Indexing::widened(Value index) {
  if (!context_.target.is_host() || b_.lanes(index) > 1) return index;
  const auto found = steps_.find(index);
  if (found == steps_.end()) return b_.cast(index, DType::i64);
  const auto [op, a, b] = found->second;
  const Value left = widened(a);
  return b_.compute(op, {left, widened(b)});
}

Value Indexing::value(const Affine& affine, int lanes) {
  Value result = context_.number(affine.offset);
  if (affine.base != no_value) result = step(ScalarOp::add, affine.base, result);
  if (affine.stride == 0) return result;
  const Value ids = b_.lane_ids({context_.index_type, lanes});
  const Value all = b_.add(result, b_.mul(ids, context_.number(affine.stride)));
  if (b_.lanes(result) == 1) ramps_[all] = {result, affine.stride};
  return all;
}

std::optional<Indexing::Ramp> Indexing::as_ramp(Value index) {
  if (b_.lanes(index) == 1) return Ramp{index, context_.number(0)};
  if (const auto ramp = ramps_.find(index); ramp != ramps_.end())
    return Ramp{ramp->second.first, context_.number(ramp->second.second)};
  const auto found = steps_.find(index);
  if (found == steps_.end()) return std::nullopt;
  const auto [op, a, b] = found->second;
  const std::optional<Ramp> left = as_ramp(a);
  const std::optional<Ramp> right = as_ramp(b);
  if (!left || !right || (op == ScalarOp::mul && b_.lanes(b) > 1)) return std::nullopt;
  const Value first = step(op, left->first, right->first);
  return Ramp{first, step(op, left->step, op == ScalarOp::mul ? b : right->step)};
}

// Moving lanes out of a vector takes longer than the transpose that they are wanted for.
Value Indexing::lane_of(Value index, int lane) {
  const std::optional<Ramp> ramp = as_ramp(index);
  if (!ramp) return b_.extract(index, lane);
  const Value first = widened(ramp->first);
  const Value apart = widened(ramp->step);
  return b_.add(first, b_.mul(apart, b_.like(apart, lane)));
}

Affine Indexing::sum(const Affine& a, const Affine& b) {
  const bool both = a.base != no_value && b.base != no_value;
  return {both ? step(ScalarOp::add, a.base, b.base) : std::min(a.base, b.base),
          std::gcd(a.multiple, b.multiple), a.offset + b.offset, a.stride + b.stride};
}

Affine Indexing::scaled(const Affine& affine, std::int64_t coefficient, int lanes, bool is_fixed) {
  if (affine.base == no_value && affine.offset == 0 && affine.stride == 0) return affine;
  if (!is_tiny(coefficient) && !is_fixed) {
    return {step(ScalarOp::mul, value(affine, lanes), context_.size(coefficient)),
            known_factor(coefficient)};
  }
  Affine result{no_value, 0, affine.offset * coefficient, affine.stride * coefficient};
  if (affine.base != no_value) {
    result.base = step(ScalarOp::mul, affine.base, context_.number(coefficient));
    result.multiple =
        affine.multiple * (affine.multiple < largest_multiple ? std::abs(coefficient) : 1);
  }
  return result;
}

Affine Indexing::constant_term(const ir::Sum& sum, bool exact) {
  std::int64_t known = 0;
  const bool backwards =
      std::ranges::any_of(sum.terms, [](const auto& term) { return term.second < 0; });
  if ((exact || is_stencil_) && !sum.terms.empty() && std::abs(sum.constant) < near) {
    known = sum.constant;
  } else if ((is_stencil_ || backwards) && !sum.terms.empty() && !context_.target.simd) {
    known = floor_mod(sum.constant, near);
  }
  const std::int64_t rest = sum.constant - known;
  if (rest == 0) return {.offset = known};
  return {context_.shift(rest), std::gcd(rest, context_.target.simd ? 1 : 16), known};
}

Affine Indexing::evaluate(ir::Index index, Point& point, bool exact) {
  return evaluate(pool_.sum(index), point, exact);
}

Affine Indexing::evaluate(const ir::Sum& terms, Point& point, bool exact) {
  if (context_.loops.exact_offsets) return with_exact_offsets(terms, point, false);
  const ir::Sum plain = straight_ != nullptr ? straightened(pool_, terms, *straight_) : terms;
  Affine result = constant_term(plain, exact);
  for (const auto& [id, coefficient] : plain.terms) {
    result = sum(result, scaled(atom(id, point, exact), coefficient, point.lanes()));
  }
  return result;
}

// The constant is a few steps along each axis. Each joins the position along its axis, where it
// meets the offsets of the unrolled copies.
Affine Indexing::with_exact_offsets(const ir::Sum& terms, Point& point, bool is_on_chip) {
  auto [by_stride, rest] = straight_ != nullptr ? straightened(pool_, terms, *straight_) : terms;
  std::ranges::stable_sort(by_stride, std::greater(), [](auto it) { return std::abs(it.second); });
  Affine result;
  for (const auto& [id, stride] : by_stride) {
    Affine along = atom(id, point, true);
    const std::int64_t steps = stride > 0 ? floor_div(rest + (stride / 2), stride) : 0;
    const bool has_copies = along.multiple != 1;
    if (has_copies && is_tiny(steps)) {
      along.offset += steps;
      rest -= steps * stride;
    }
    const bool is_fixed = is_on_chip && (pool_.atom(id).vars & context_.nest.tile_counters) == 0;
    result = sum(result, scaled(along, stride, point.lanes(), is_fixed));
  }
  const bool is_known = is_on_chip || std::abs(rest) <= farthest_offset;
  return sum(result, is_known ? Affine{.offset = rest} : Affine{context_.shift(rest), 1});
}

Affine Indexing::address(BufferId buffer, ir::Index index, Point& point) {
  // A private array's rows are as long as the nest's, so their strides stay parameters.
  const bool is_staged = context_.is_on_chip(buffer) && !context_.is_private(buffer);
  if (!context_.loops.exact_offsets && !(is_staged && context_.target.simd))
    return evaluate(index, point);
  return with_exact_offsets(pool_.sum(index), point, context_.is_on_chip(buffer));
}

bool Indexing::wraps_once(ir::Index index, const Point& point) const {
  const Point* along = &point;
  while (along != nullptr && along->coordinate.lanes == 1) along = along->parent;
  if (along == nullptr || pool_.has_data(index)) return false;
  const ir::Var var = along->coordinate.var;
  int wraps = 0;
  for (const ir::AtomId id : pool_.atoms_in(index)) {
    const ir::Atom& it = pool_.atom(id);
    if (it.kind == AtomKind::variable || (it.vars & ir::bit(var)) == 0) continue;
    if (it.kind != AtomKind::mod || it.divisor < point.lanes() || pool_.slope(id, var) != 1)
      return false;
    ++wraps;
  }
  return wraps == 1 && pool_.slope(index, var) == 1;
}

Value Indexing::within(ir::Index index, std::int64_t extent, Point& point) {
  const Affine at = evaluate(index, point, true);
  if (at.base == no_value && at.stride == 0 && is_tiny(extent)) {
    return b_.integer(DType::boolean, at.offset >= 0 && at.offset < extent ? 1 : 0);
  }
  const DType as_unsigned = context_.index_type == DType::i32 ? DType::u32 : DType::u64;
  return b_.less(b_.cast(value(at, point.lanes()), as_unsigned),
                 b_.cast(context_.size(extent), as_unsigned));
}

Affine Indexing::atom(ir::AtomId id, Point& point, bool exact) {
  const ir::Atom& it = pool_.atom(id);
  if (it.kind == AtomKind::variable) return point.coordinate_of(it.id).at;
  if (it.kind == AtomKind::data) return {b_.cast(point.value(it.id), context_.index_type), 1};
  if (const auto known = point.atoms.find({id, exact}); known != point.atoms.end())
    return known->second;

  Affine result;
  const ir::VarSet leading =
      std::has_single_bit(it.vars) ? it.vars : it.vars & context_.nest.row_vars();
  const Coordinate* along =
      leading != 0 ? &point.coordinate_of(std::countr_zero(leading)) : nullptr;
  if (along != nullptr && along->linear_tile > 0 &&
      is_mostly_linear(id, along->var, along->linear_tile)) {
    const std::int64_t slope = pool_.slope(id, along->var).value_or(0);
    const Value at_start = at_position(along->var, along->run_start, it,
                                       [&](Point& start) { return value(atom(id, start, false)); });
    const Value rise = context_.number(slope);
    const Value intercept = b_.sub(at_start, b_.mul(along->run_start, rise));
    result = {step(ScalarOp::add, intercept, step(ScalarOp::mul, along->at.base, rise)), 1,
              slope * along->at.offset, slope * along->at.stride};
    if (const ir::Var tap = tap_of(it, along->var); tap != no_var)
      result = sum(result, scaled(point.coordinate_of(tap).at, slope, point.lanes()));
  } else if (it.kind == AtomKind::max) {
    const Value a = value(evaluate(it.a, point, exact), point.lanes());
    const Value b = value(evaluate(it.b, point, exact), point.lanes());
    result = {b_.compute(ScalarOp::max, {a, b}), 1};
  } else {
    result = divided(it, point, exact);
  }
  return point.atoms[{id, exact}] = result;
}

Value Indexing::quotient(Value value, const ir::Atom& atom) {
  const std::int64_t lift =
      ceil_div(std::max<std::int64_t>(0, -pool_.range(atom.a).low), atom.divisor);
  if (lift == 0) return context_.divide(value, atom.divisor);
  const Value lifted = b_.add(value, b_.mul(context_.size(lift), context_.size(atom.divisor)));
  return b_.sub(context_.divide(lifted, atom.divisor), context_.size(lift));
}

Value Indexing::wrapped(Value value, const ir::Atom& atom) {
  const ir::Range range = pool_.range(atom.a);
  const Value divisor = context_.size(atom.divisor);
  if (range.low < -atom.divisor || range.high >= 2 * atom.divisor) {
    return b_.sub(value, b_.mul(quotient(value, atom), divisor));
  }
  const Value zero = context_.number(0);
  if (range.low < 0) value = b_.select(b_.less(value, zero), b_.add(value, divisor), value);
  if (range.high >= atom.divisor)
    value = b_.select(b_.less(value, divisor), value, b_.sub(value, divisor));
  return value;
}

// Where a block size divides both the base and the divisor, no wrap falls inside a block.
// Neighbours then share one division, and keep their offsets.
Affine Indexing::divided(const ir::Atom& atom, Point& point, bool exact) {
  const std::int64_t divisor = atom.divisor;
  const bool is_mod = atom.kind == AtomKind::mod;
  Affine x = evaluate(atom.a, point, exact);
  std::int64_t block = std::gcd(x.multiple, known_factor(divisor));
  const std::int64_t last = floor_mod(x.offset, block) + (x.stride * (point.lanes() - 1));
  if (last < 0 || last >= block) {
    x = {value(x, point.lanes()), 1};
    block = 1;
  }
  const std::int64_t inside = floor_mod(x.offset, block);
  if (block == divisor) {
    if (is_mod) return {no_value, 0, inside, x.stride};
    if (x.base == no_value) return {.offset = floor_div(x.offset, divisor)};
  }
  if (!is_mod) return {quotient(value({x.base, 0, x.offset - inside}), atom), 1};

  // A stencil's step that stays inside the block of an element in range needs no wrap at all.
  const std::int64_t step = pool_.sum(atom.a).constant;
  const ir::Range range = pool_.range(atom.a);
  if (is_stencil_ && std::abs(step) < near && x.stride == 0 && inside - step >= 0 &&
      inside - step < block && ir::Range{range.low - step, range.high - step}.within(divisor)) {
    return x;
  }
  return {wrapped(value({x.base, 0, x.offset - inside}), atom), block, inside, x.stride};
}

// A sliding window adds a short reduction axis to a position. The atom is then a function of their
// sum.
ir::Var Indexing::tap_of(const ir::Atom& atom, ir::Var var) const {
  const ir::VarSet others = atom.vars & ~ir::bit(var);
  if (!std::has_single_bit(others) || (others & context_.nest.row_vars()) != 0) return no_var;
  const auto tap = static_cast<ir::Var>(std::countr_zero(others));
  return is_tiny(pool_.extent(tap)) ? tap : no_var;
}

bool Indexing::is_mostly_linear(ir::AtomId id, ir::Var var, std::int64_t tile) const {
  const ir::Var tap = tap_of(pool_.atom(id), var);
  const ir::VarSet vars = ir::bit(var) | (tap != no_var ? ir::bit(tap) : 0);
  const auto moves_alike = [&](ir::Index index) {
    return tap == no_var || pool_.slope(index, var) == pool_.slope(index, tap);
  };
  const auto holds = [&](ir::AtomId part) {
    const ir::Atom& it = pool_.atom(part);
    if (it.kind == AtomKind::variable) return true;
    if (it.kind == AtomKind::data || it.vars != vars || !moves_alike(it.a) || !moves_alike(it.b))
      return false;
    if (it.kind == AtomKind::max) return pool_.extent(var) >= 3 * tile;
    return it.divisor / (3 * tile + (tap != no_var ? pool_.extent(tap) : 0)) >=
           std::abs(pool_.slope(it.a, var).value_or(0));
  };
  const ir::Atom& it = pool_.atom(id);
  return it.kind != AtomKind::variable && holds(id) &&
         std::ranges::all_of(pool_.atoms_in(it.a), holds) &&
         std::ranges::all_of(pool_.atoms_in(it.b), holds);
}

Value Indexing::at_position(ir::Var var, Value position, const ir::Atom& atom,
                            const std::function<Value(Point&)>& function) const {
  Point first_tap{nullptr, {tap_of(atom, var)}};
  Point alone{&first_tap, {var, {position, 1}}};
  return function(alone);
}

bool Indexing::has_bends(ir::Var var, std::int64_t tile) const {
  return std::ranges::any_of(atoms_,
                             [&](ir::AtomId id) { return is_mostly_linear(id, var, tile); });
}

// An atom is straight while some quantity stays at or above zero: the distance of a remainder from
// the end that it moves to, or the lead of a maximum's usual operand.
Value Indexing::steps_to_bend(ir::AtomId id, ir::Var var, Point& start) {
  const ir::Atom& it = pool_.atom(id);
  const auto at = [&](ir::Index index) { return value(evaluate(index, start)); };
  const std::int64_t slope = pool_.slope(it.a, var).value_or(0);
  std::int64_t fall = std::abs(slope);
  Value room = no_value;
  if (it.kind == AtomKind::max) {
    const std::int64_t gain = slope - pool_.slope(it.b, var).value_or(0);
    if (gain == 0) return no_value;
    const bool is_first = pool_.slope(id, var) == slope;
    room = is_first ? b_.sub(at(it.a), at(it.b)) : b_.sub(at(it.b), at(it.a));
    fall = is_first ? -gain : gain;
  } else {
    if (slope == 0) return no_value;
    room = wrapped(at(it.a), it);
    if (slope > 0) room = b_.sub(b_.sub(context_.size(it.divisor), context_.number(1)), room);
  }
  const Value zero = context_.number(0);
  const ir::Var tap = tap_of(it, var);
  const Value taps = context_.number(tap != no_var ? pool_.extent(tap) : 1);
  const Value steps = fall > 0 ? b_.sub(b_.quotient(room, fall), b_.sub(taps, context_.number(2)))
                               : context_.end_of(var);
  return b_.select(b_.less(room, zero), zero, b_.compute(ScalarOp::max, {steps, zero}));
}

Value Indexing::straight_length(ir::Var var, Value first, Value most, std::int64_t tile) {
  for (const ir::AtomId id : atoms_) {
    if (!is_mostly_linear(id, var, tile)) continue;
    const Value steps = at_position(var, first, pool_.atom(id),
                                    [&](Point& start) { return steps_to_bend(id, var, start); });
    if (steps != no_value) most = b_.compute(ScalarOp::min, {most, steps});
  }
  return most;
}

}  // namespace kiln::detail::passes
