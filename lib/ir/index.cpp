#include "ir/index.hpp"

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "ir/support.hpp"

namespace kiln::detail::ir {
namespace {

using Kind = Atom::Kind;

void append(Sum& to, const Sum& from, std::int64_t scale) {
  for (const auto& [atom, coefficient] : from.terms)
    to.terms.emplace_back(atom, coefficient * scale);
  to.constant += from.constant * scale;
}

void collect_like_terms(Sum& sum) {
  std::ranges::sort(sum.terms);
  for (std::size_t i = 1; i < sum.terms.size(); ++i) {
    if (sum.terms[i].first == sum.terms[i - 1].first) {
      sum.terms[i].second += std::exchange(sum.terms[i - 1].second, 0);
    }
  }
  std::erase_if(sum.terms, [](const auto& term) { return term.second == 0; });
}

bool contains(const Sum& sum, AtomId atom, std::int64_t coefficient) {
  return std::ranges::binary_search(sum.terms, std::pair{atom, coefficient});
}

}  // namespace

IndexPool::IndexPool() { intern({}); }

Index IndexPool::intern(Sum sum) {
  const auto [known, added] = known_sums_.try_emplace(sum, static_cast<Index>(entries_.size()));
  if (!added) return known->second;

  Entry made{.range = {sum.constant, sum.constant}, .middle = sum.constant};
  for (const auto& [id, coefficient] : sum.terms) {
    const Atom& atom = atoms_[id];
    made.range.low += coefficient * (coefficient > 0 ? atom.range.low : atom.range.high);
    made.range.high += coefficient * (coefficient > 0 ? atom.range.high : atom.range.low);
    made.vars |= atom.vars;
    made.middle += coefficient * atom.middle;
    made.atoms.push_back(id);
    for (const Index inner : {atom.a, atom.b}) {
      made.atoms.insert(made.atoms.end(), atoms_in(inner).begin(), atoms_in(inner).end());
    }
  }
  std::ranges::sort(made.atoms);
  made.atoms.erase(std::unique(made.atoms.begin(), made.atoms.end()), made.atoms.end());
  made.sum = std::move(sum);
  entries_.push_back(std::move(made));
  return known->second;
}

Index IndexPool::intern_atom(const Atom& atom) {
  if (atom.range.low == atom.range.high) return constant(atom.range.low);
  const AtomKey key{atom.kind, atom.id, atom.a, atom.b, atom.divisor, atom.vars};
  const auto [known, added] = known_atoms_.try_emplace(key, static_cast<AtomId>(atoms_.size()));
  if (added) atoms_.push_back(atom);
  return intern({{{known->second, 1}}, 0});
}

Var IndexPool::add_variable(std::int64_t extent) {
  if (extents_.size() == max_vars) fail("a loop nest has more than {} variables", max_vars);
  extents_.push_back(extent);
  return variable_count() - 1;
}

Index IndexPool::variable(Var var) {
  return intern_atom(
      {.id = var, .range = {0, extent(var) - 1}, .vars = bit(var), .middle = extent(var) / 2});
}

Index IndexPool::data(std::uint32_t id, std::int64_t extent, VarSet vars) {
  return intern_atom(
      {.kind = Kind::data, .id = id, .divisor = extent, .range = {0, extent - 1}, .vars = vars});
}

// Undoes an unflattening: d * (x / d) + x % d is x, and d * (x / d % e) + x % d is x % (d * e).
std::optional<Index> IndexPool::join_digits(const Sum& sum) {
  for (const auto& [id, coefficient] : sum.terms) {
    const Atom low = atoms_[id];
    if (low.kind != Kind::mod) continue;
    const std::int64_t scale = coefficient * low.divisor;
    const auto replace = [&, id = id, coefficient = coefficient](Index high, Index whole) {
      Sum result = sum;
      result.terms.emplace_back(id, -coefficient);
      append(result, this->sum(high), -scale);
      append(result, this->sum(whole), coefficient);
      return simplify(std::move(result));
    };
    const auto present = [&](Index high) {
      const auto& terms = this->sum(high).terms;
      return !terms.empty() && std::ranges::all_of(terms, [&](const auto& term) {
        return contains(sum, term.first, term.second * scale);
      });
    };

    const Index quotient = div(low.a, low.divisor);
    if (present(quotient)) return replace(quotient, low.a);
    for (const auto& [other, other_coefficient] : sum.terms) {
      const Atom next = atoms_[other];
      if (next.kind == Kind::mod && other_coefficient == scale && next.a == quotient) {
        return replace(intern({{{other, 1}}, 0}), mod(low.a, low.divisor * next.divisor));
      }
    }
  }
  return std::nullopt;
}

Index IndexPool::simplify(Sum sum) {
  collect_like_terms(sum);
  if (sum.terms.size() > 1) {
    if (const auto joined = join_digits(sum)) return *joined;
  }
  return intern(std::move(sum));
}

Index IndexPool::add(Index a, Index b) {
  if (a == Index::zero || b == Index::zero) return std::max(a, b);
  Sum result = sum(a);
  append(result, sum(b), 1);
  return simplify(std::move(result));
}

Index IndexPool::linear(Index a, std::int64_t scale, std::int64_t offset) {
  if (scale == 1 && offset == 0) return a;
  Sum result{{}, offset};
  if (scale != 0) append(result, sum(a), scale);
  return intern(std::move(result));
}

// a = divisor * first + second. The constant left in `second` is the one nearest to zero, so that a
// stencil's small steps stay small.
std::pair<Index, Index> IndexPool::split_multiples(Index a, std::int64_t divisor) {
  Sum whole{{}, floor_div(sum(a).constant + (divisor / 2), divisor)};
  Sum rest{{}, sum(a).constant - (whole.constant * divisor)};
  for (const auto& [atom, coefficient] : sum(a).terms) {
    if (coefficient % divisor == 0) {
      whole.terms.emplace_back(atom, coefficient / divisor);
    } else {
      rest.terms.emplace_back(atom, coefficient);
    }
  }
  return {intern(std::move(whole)), intern(std::move(rest))};
}

// Finds the largest factor of the divisor below which some of the terms never carry.
std::optional<IndexPool::Digits> IndexPool::split_digits(Index a, std::int64_t divisor) {
  std::optional<Digits> best;
  const Sum terms = sum(a);
  for (const auto& term : terms.terms) {
    const std::int64_t factor = std::gcd(term.second, divisor);
    if (factor == 1 || factor == divisor || (best && factor <= best->factor)) continue;
    const auto [high, low] = split_multiples(a, factor);
    const std::int64_t carry = floor_div(range(low).low, factor);
    if (carry == floor_div(range(low).high, factor)) {
      best = {linear(high, 1, carry), linear(low, 1, -carry * factor), factor};
    }
  }
  return best;
}

const Atom* IndexPool::lone_atom(Index index, Kind kind) const {
  const auto& terms = sum(index).terms;
  const bool lone =
      terms.size() == 1 && terms[0].second == 1 && atoms_[terms[0].first].kind == kind;
  return lone ? &atoms_[terms[0].first] : nullptr;
}

Index IndexPool::div(Index a, std::int64_t divisor) {
  if (divisor == 1) return a;
  const auto [whole, rest] = split_multiples(a, divisor);
  const Range result{floor_div(range(rest).low, divisor), floor_div(range(rest).high, divisor)};
  if (result.low == result.high) return linear(whole, 1, result.low);

  if (const auto digits = split_digits(rest, divisor)) {
    return add(whole, div(digits->high, divisor / digits->factor));
  }
  if (const Atom* found = lone_atom(rest, Kind::div)) {
    const Atom inner = *found;
    const Index numerator = linear(inner.a, 1, sum(rest).constant * inner.divisor);
    return add(whole, div(numerator, inner.divisor * divisor));
  }
  if (const Atom* found = lone_atom(rest, Kind::mod);
      found != nullptr && sum(rest).constant == 0 && found->divisor % divisor == 0) {
    const Atom inner = *found;
    return add(whole, mod(div(inner.a, divisor), inner.divisor / divisor));
  }
  return add(whole, intern_atom({.kind = Kind::div,
                                 .a = rest,
                                 .divisor = divisor,
                                 .range = result,
                                 .vars = vars(rest),
                                 .middle = floor_div(entry(rest).middle, divisor)}));
}

Index IndexPool::mod(Index a, std::int64_t divisor) {
  const Index rest = split_multiples(a, divisor).second;
  const std::int64_t wraps = floor_div(range(rest).low, divisor);
  if (wraps == floor_div(range(rest).high, divisor)) return linear(rest, 1, -wraps * divisor);

  // An inner remainder whose wraps are multiples of this divisor changes nothing.
  Sum unwrapped = sum(rest);
  for (const auto& [id, coefficient] : sum(rest).terms) {
    const Atom& inner = atoms_[id];
    if (inner.kind != Kind::mod || coefficient * inner.divisor % divisor != 0) continue;
    unwrapped.terms.emplace_back(id, -coefficient);
    append(unwrapped, sum(inner.a), coefficient);
    return mod(simplify(std::move(unwrapped)), divisor);
  }
  if (const auto digits = split_digits(rest, divisor)) {
    return add(linear(mod(digits->high, divisor / digits->factor), digits->factor), digits->low);
  }
  return intern_atom({.kind = Kind::mod,
                      .a = rest,
                      .divisor = divisor,
                      .range = {0, divisor - 1},
                      .vars = vars(rest),
                      .middle = floor_mod(entry(rest).middle, divisor)});
}

Index IndexPool::max(Index a, Index b) {
  const Range difference = range(add(a, linear(b, -1)));
  if (difference.low >= 0) return a;
  if (difference.high <= 0) return b;
  return intern_atom(
      {.kind = Kind::max,
       .a = std::min(a, b),
       .b = std::max(a, b),
       .range = {std::max(range(a).low, range(b).low), std::max(range(a).high, range(b).high)},
       .vars = vars(a) | vars(b),
       .middle = std::max(entry(a).middle, entry(b).middle)});
}

Index IndexPool::flatten(std::span<const Index> indices, const Shape& shape) {
  Index position = Index::zero;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    position = add(linear(position, shape[axis]), indices[axis]);
  }
  return position;
}

std::vector<Index> IndexPool::unflatten(Index position, const Shape& shape) {
  std::vector<Index> indices(shape.size(), Index::zero);
  const auto* outermost = std::ranges::find_if(shape, [](std::int64_t n) { return n != 1; });
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] == 1) continue;
    if (shape.begin() + axis == outermost) {
      indices[axis] = position;
    } else {
      indices[axis] = mod(position, shape[axis]);
      position = div(position, shape[axis]);
    }
  }
  return indices;
}

Index IndexPool::substitute(Index index, const std::function<Index(const Atom&)>& leaf,
                            std::map<AtomId, Index>& done) {
  const auto rebuild = [&](Index old) {
    Sum result{{}, sum(old).constant};
    for (const auto& [id, coefficient] : sum(old).terms)
      append(result, sum(done.at(id)), coefficient);
    return simplify(std::move(result));
  };
  for (const AtomId id : std::vector(atoms_in(index))) {
    if (done.contains(id)) continue;
    const Atom atom = atoms_[id];
    switch (atom.kind) {
      case Kind::div: done[id] = div(rebuild(atom.a), atom.divisor); break;
      case Kind::mod: done[id] = mod(rebuild(atom.a), atom.divisor); break;
      case Kind::max: done[id] = max(rebuild(atom.a), rebuild(atom.b)); break;
      default: done[id] = leaf(atom);
    }
  }
  return rebuild(index);
}

std::optional<std::int64_t> IndexPool::slope(Index index, Var var) const {
  std::int64_t total = 0;
  for (const auto& [id, coefficient] : sum(index).terms) {
    const auto part = slope(id, var);
    if (!part) return std::nullopt;
    total += coefficient * *part;
  }
  return total;
}

std::optional<std::int64_t> IndexPool::slope(AtomId atom, Var var) const {
  const Atom& it = atoms_[atom];
  if ((it.vars & bit(var)) == 0) return 0;
  if (it.kind == Kind::variable) return 1;
  if (it.kind == Kind::data) return std::nullopt;
  if (const auto known = slopes_.find({atom, var}); known != slopes_.end()) return known->second;

  const bool second = it.kind == Kind::max && entry(it.b).middle > entry(it.a).middle;
  auto result = slope(second ? it.b : it.a, var);
  if (result && it.kind == Kind::div) *result /= it.divisor;
  return slopes_[{atom, var}] = result;
}

}  // namespace kiln::detail::ir
