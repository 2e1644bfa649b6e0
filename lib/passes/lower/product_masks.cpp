// A causal or a windowed mask leaves whole blocks of a table with nothing but zeros, or for a
// softmax nothing but minus infinity. Interval arithmetic on the positions of a block says which,
// whatever formula the mask has. It is done at run time, since offsets and widths are scalars.

#include "passes/lower/product_masks.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>

#include "passes/nest/terms.hpp"

namespace kiln::detail::passes {
namespace {

using Kind = Term::Kind;
/// None stands for false.
using Truth = std::optional<Value>;

/// The values of an integer in a block, as i64.
struct Interval {
  Value low = no_value, high = no_value;
};

class BlockAnalysis {
 public:
  BlockAnalysis(const ProductSite& site, Value first)
      : b_(site.b),
        nest_(site.nest),
        moving_(ir::bit(site.product.major) | ir::bit(site.product.form.axis)),
        uniform_(site, {Coordinate()}, {Coordinate()}) {
    const auto from = [&](Value start, std::int64_t count) {
      return Interval{wide(start), b_.add(wide(start), number(count - 1))};
    };
    axes_[site.product.major] = from(site.rows[0].tile_start, site.row_tile.size());
    axes_[site.product.form.axis] = from(first, site.product.depth);
  }

  /// That a condition has this value throughout the block.
  Truth is_always(TermId id, bool value) {
    const Term& term = nest_[id];
    if (term.kind != Kind::compute) return std::nullopt;
    const TermId a = term.operands.front();
    const TermId b = term.operands.back();
    switch (term.op) {
      case ScalarOp::bit_not: return is_always(a, !value);
      case ScalarOp::bit_and:
      case ScalarOp::bit_or: {
        const Truth first = is_always(a, value);
        const Truth second = is_always(b, value);
        return (term.op == ScalarOp::bit_and) == value ? both(first, second)
                                                       : either(first, second);
      }
      case ScalarOp::lt: return value ? is_below(a, b, ScalarOp::lt) : is_below(b, a, ScalarOp::le);
      case ScalarOp::le: return value ? is_below(a, b, ScalarOp::le) : is_below(b, a, ScalarOp::lt);
      default: return std::nullopt;
    }
  }

  /// That a table has this value, 0 or minus infinity, throughout the block. Its other operands are
  /// taken to be finite.
  Truth is_all(TermId id, double value) {
    const Term& term = nest_[id];
    if (!is_float(term.dtype)) return std::nullopt;
    if (is_uniform(id))
      return b_.equal(uniform_.compute(id)[0],
                      b_.constant(ir::Literal::floating(term.dtype, value)));
    if (term.kind != Kind::compute) return std::nullopt;
    const auto operand = [&](std::size_t i) { return is_all(term.operands[i], value); };
    const auto any_of = [&](std::size_t i, std::size_t j) {
      const Truth first = operand(i);
      return either(first, operand(j));
    };
    const auto chosen = [&](bool choice) -> Truth {
      const Truth is_chosen = is_always(term.operands[0], choice);
      return is_chosen ? both(is_chosen, operand(choice ? 1 : 2)) : std::nullopt;
    };
    const bool is_zero = value == 0;
    switch (term.op) {
      case ScalarOp::select: {
        const Truth first = chosen(true);
        return either(first, chosen(false));
      }
      case ScalarOp::cast: return operand(0);
      case ScalarOp::exp: return is_zero ? is_all(term.operands[0], -INFINITY) : std::nullopt;
      case ScalarOp::mul: return is_zero ? any_of(0, 1) : std::nullopt;
      case ScalarOp::div:
      case ScalarOp::neg: return is_zero ? operand(0) : std::nullopt;
      case ScalarOp::add: return is_zero ? std::nullopt : any_of(0, 1);
      case ScalarOp::sub: return is_zero ? std::nullopt : operand(0);
      case ScalarOp::fma: return is_zero ? std::nullopt : operand(2);
      default: return std::nullopt;
    }
  }

  /// Whether any answer has depended on where the block is.
  [[nodiscard]] bool has_compared() const { return has_compared_; }

 private:
  Value number(std::int64_t value) { return b_.integer(DType::i64, value); }
  Value wide(Value value) { return b_.cast(value, DType::i64); }
  Truth both(Truth a, Truth b) {
    return a && b ? Truth(b_.compute(ScalarOp::bit_and, {*a, *b})) : std::nullopt;
  }
  Truth either(Truth a, Truth b) {
    return a && b ? b_.compute(ScalarOp::bit_or, {*a, *b}) : a ? a : b;
  }

  [[nodiscard]] bool is_uniform(TermId id) const {
    return (nest_.vars(id) & moving_) == 0 &&
           std::ranges::none_of(terms_under(nest_, {id}), [&](TermId it) {
             return nest_[it].kind == Kind::load || nest_[it].kind == Kind::reduce;
           });
  }

  Truth is_below(TermId a, TermId b, ScalarOp comparison) {
    Value is_exact = b_.integer(DType::boolean, 1);
    const std::optional<Interval> lower = interval_of(a, is_exact);
    const std::optional<Interval> upper = interval_of(b, is_exact);
    if (!lower || !upper) return std::nullopt;
    has_compared_ = true;
    return both(is_exact, b_.compute(comparison, {lower->high, upper->low}));
  }

  Interval interval_of(ir::Index index) {
    const ir::IndexPool& pool = nest_.indices;
    Interval sum{number(pool.sum(index).constant), number(pool.sum(index).constant)};
    for (const auto& [id, coefficient] : pool.sum(index).terms) {
      auto [low, high] = interval_of(pool.atom(id));
      if (coefficient < 0) std::swap(low, high);
      sum = {b_.add(sum.low, b_.mul(low, number(coefficient))),
             b_.add(sum.high, b_.mul(high, number(coefficient)))};
    }
    return sum;
  }

  Interval interval_of(const ir::Atom& atom) {
    const Interval all{number(atom.range.low), number(atom.range.high)};
    if (atom.kind == ir::Atom::Kind::variable && axes_.contains(atom.id)) return axes_[atom.id];
    if (atom.kind != ir::Atom::Kind::mod || nest_.indices.range(atom.a).low < 0) return all;
    const auto [low, high] = interval_of(atom.a);
    const Value start = b_.remainder(low, atom.divisor);
    const Value end = b_.add(start, b_.sub(high, low));
    const Value wraps = b_.less(all.high, end);
    return {b_.select(wraps, all.low, start), b_.select(wraps, all.high, end)};
  }

  /// `is_exact` is cleared where a value may have wrapped around.
  std::optional<Interval> interval_of(TermId id, Value& is_exact) {
    const Term& term = nest_[id];
    if (term.dtype != DType::i32 && term.dtype != DType::i64) return std::nullopt;
    std::optional<Interval> result;
    if (is_uniform(id)) {
      const Value value = wide(uniform_.compute(id)[0]);
      result = {value, value};
    } else if (term.kind == Kind::index) {
      result = interval_of(term.index);
    } else if (term.kind == Kind::compute && term.op != ScalarOp::select) {
      const std::optional<Interval> first = interval_of(term.operands.front(), is_exact);
      const std::optional<Interval> last =
          term.operands.size() > 1 ? interval_of(term.operands[1], is_exact) : first;
      if (first && last) result = combined(term.op, *first, *last);
    }
    if (!result) return result;
    // What is within 32 bits neither has wrapped, nor can when it meets another.
    is_exact = *both(is_exact, both(b_.at_most(number(-INT32_MAX), result->low),
                                    b_.at_most(result->high, number(INT32_MAX))));
    return result;
  }

  std::optional<Interval> combined(ScalarOp op, Interval a, Interval b) {
    const auto least = [&](Value x, Value y) { return b_.compute(ScalarOp::min, {x, y}); };
    const auto most = [&](Value x, Value y) { return b_.compute(ScalarOp::max, {x, y}); };
    const auto negative = [&](Value x) { return b_.sub(number(0), x); };
    switch (op) {
      case ScalarOp::cast: return a;
      case ScalarOp::add: return Interval{b_.add(a.low, b.low), b_.add(a.high, b.high)};
      case ScalarOp::sub: return Interval{b_.sub(a.low, b.high), b_.sub(a.high, b.low)};
      case ScalarOp::neg: return Interval{negative(a.high), negative(a.low)};
      case ScalarOp::min: return Interval{least(a.low, b.low), least(a.high, b.high)};
      case ScalarOp::max: return Interval{most(a.low, b.low), most(a.high, b.high)};
      case ScalarOp::abs:
        return Interval{most(number(0), most(a.low, negative(a.high))),
                        most(a.high, negative(a.low))};
      case ScalarOp::mul: {
        const Values corners{b_.mul(a.low, b.low), b_.mul(a.low, b.high), b_.mul(a.high, b.low),
                             b_.mul(a.high, b.high)};
        return Interval{std::accumulate(corners.begin() + 1, corners.end(), corners[0], least),
                        std::accumulate(corners.begin() + 1, corners.end(), corners[0], most)};
      }
      default: return std::nullopt;
    }
  }

  kernel::Builder& b_;
  const Nest& nest_;
  ir::VarSet moving_;
  Patch uniform_;
  std::map<ir::Var, Interval> axes_;
  bool has_compared_ = false;
};

}  // namespace

std::pair<Value, Value> unmasked_range(const ProductSite& site) {
  kernel::Builder& b = site.b;
  const Value zero = site.context.number(0);
  const Value end = site.context.end_of(site.product.form.axis);
  const auto is_empty = [&](Value first) -> Truth {
    BlockAnalysis block(site, first);
    const Truth answer =
        block.is_all(site.product.form.sums[0].left, site.has_softmax() ? -INFINITY : 0);
    return block.has_compared() ? answer : std::nullopt;
  };
  if (!site.product.form.is_chain || !is_empty(zero)) return {zero, end};

  const Value depth = site.context.number(site.product.depth);
  const Value first = b.variable(end);
  const Value limit = b.variable(zero);
  b.for_range(zero, end, depth, [&](Value start) {
    const Value skips = is_empty(start).value();
    b.set(first, b.select(skips, b.get(first), b.compute(ScalarOp::min, {b.get(first), start})));
    b.set(limit, b.select(skips, b.get(limit), site.context.end_of(start, depth, end)));
  });
  return {b.get(first), b.get(limit)};
}

IndexConditions index_conditions(const ProductSite& site, Value first) {
  BlockAnalysis block(site, first);
  IndexConditions found;
  for (const TermId id : terms_under(site.nest, {site.product.form.sums[0].left})) {
    const Term& term = site.nest[id];
    if (term.kind != Kind::compute || term.op != ScalarOp::select) continue;
    if (const Truth holds = block.is_always(term.operands[0], true)) {
      found.terms.push_back(term.operands[0]);
      found.all_hold = site.b.both(found.all_hold, *holds);
    }
  }
  return found;
}

}  // namespace kiln::detail::passes
