// Index expressions are sums of atoms in a canonical form, and are hash-consed, so that equal
// expressions are one number. Each rewrite is justified by interval arithmetic on the ranges.

#include "ir/index.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <numeric>
#include <tuple>

#include "ir/checked.hpp"
#include "ir/support.hpp"

namespace kiln::detail::ir {
namespace {

using Kind = Atom::Kind;

void append(Sum& to, const Sum& from, std::int64_t scale) {
  to.terms.reserve(to.terms.size() + from.terms.size());
  for (const auto& [atom, coefficient] : from.terms)
    to.terms.emplace_back(atom, checked_mul(coefficient, scale));
  to.constant = checked_add(to.constant, checked_mul(from.constant, scale));
}

void collect_like_terms(Sum& sum) {
  std::ranges::sort(sum.terms);
  for (std::size_t i = 1; i < sum.terms.size(); ++i) {
    if (sum.terms[i].first != sum.terms[i - 1].first) continue;
    sum.terms[i].second =
        checked_add(sum.terms[i].second, std::exchange(sum.terms[i - 1].second, 0));
  }
  std::erase_if(sum.terms, [](const auto& term) { return term.second == 0; });
}

bool contains(const Sum& sum, AtomId atom, std::int64_t coefficient) {
  return std::ranges::binary_search(sum.terms, std::pair{atom, coefficient});
}

Range scaled(Range range, std::int64_t scale) {
  const std::int64_t a = checked_mul(range.low, scale);
  const std::int64_t b = checked_mul(range.high, scale);
  return {std::min(a, b), std::max(a, b)};
}

Range added(Range a, Range b) { return {checked_add(a.low, b.low), checked_add(a.high, b.high)}; }

Range with_zero(Range range) {
  return {std::min<std::int64_t>(range.low, 0), std::max<std::int64_t>(range.high, 0)};
}

/// The residue that is nearest to zero, so that a stencil's small steps stay small.
std::int64_t nearest_residue(std::int64_t value, std::int64_t divisor) {
  const std::int64_t residue = floor_mod(value, divisor);
  return residue >= divisor - (divisor / 2) ? residue - divisor : residue;
}

bool is_multiple(std::int64_t coefficient, std::int64_t divisor) {
  return std::abs(coefficient) >= divisor && coefficient % divisor == 0;
}

std::uint64_t mixed(std::uint64_t hash, std::uint64_t word) {
  return (std::rotl(hash, 26) ^ word) * 0x9e3779b97f4a7c15U;
}

auto identity_of(const Atom& atom) {
  return std::tie(atom.kind, atom.id, atom.a, atom.b, atom.divisor, atom.vars);
}

}  // namespace

template <class Matches>
std::uint32_t IndexPool::PositionSet::find_or_add(std::uint64_t hash, std::uint32_t next,
                                                  const Matches& matches) {
  if (std::size_t{2} * next >= cells_.size()) grow();
  const auto top = static_cast<std::uint32_t>(hash >> 32);
  for (std::size_t i = top;; ++i) {
    Cell& cell = cells_[i & (cells_.size() - 1)];
    if (cell.position == UINT32_MAX) {
      cell = {top, next};
      return next;
    }
    if (cell.hash == top && matches(cell.position)) return cell.position;
  }
}

void IndexPool::PositionSet::grow() {
  const std::size_t size = std::max<std::size_t>(64, 4 * cells_.size());
  for (const Cell& cell : std::exchange(cells_, std::vector<Cell>(size))) {
    if (cell.position == UINT32_MAX) continue;
    std::size_t i = cell.hash;
    while (cells_[i & (size - 1)].position != UINT32_MAX) ++i;
    cells_[i & (size - 1)] = cell;
  }
}

IndexPool::IndexPool() {
  constexpr std::size_t usual_atoms = 16;
  atoms_.reserve(usual_atoms);
  links_.reserve(usual_atoms);
  entries_.reserve(4 * usual_atoms);
  intern({});
}

Index IndexPool::intern(Sum sum) {
  Entry made{.range = {sum.constant, sum.constant}, .middle = sum.constant};
  Range partial_sums = with_zero(made.range);
  std::uint64_t hash = mixed(0, sum.constant);
  for (const auto& [id, coefficient] : sum.terms) {
    const Atom& atom = atoms_[id];
    const Range term = scaled(atom.range, coefficient);
    // Once these fit, so do the range and the middle, which lie inside them.
    partial_sums = added(partial_sums, with_zero(term));
    made.range = {made.range.low + term.low, made.range.high + term.high};
    made.middle += coefficient * atom.middle;
    made.vars |= atom.vars;
    made.magnitude = std::max(made.magnitude, atom.magnitude);
    hash = mixed(mixed(hash, id), coefficient);
  }
  made.magnitude = std::max({made.magnitude, partial_sums.high, checked_sub(0, partial_sums.low)});

  const auto next = static_cast<std::uint32_t>(entries_.size());
  const std::uint32_t position =
      known_sums_.find_or_add(hash, next, [&](std::uint32_t i) { return entries_[i].sum == sum; });
  if (position == next) {
    made.sum = std::move(sum);
    entries_.push_back(std::move(made));
  }
  return static_cast<Index>(position);
}

Index IndexPool::intern_atom(Atom atom) {
  if (atom.range.low == atom.range.high) return constant(atom.range.low);
  atom.magnitude = std::max({magnitude(atom.a), magnitude(atom.b), atom.range.high, atom.divisor});
  if (const Range dividend = with_zero(range(atom.a)); atom.divisor > 0 && dividend.low < 0) {
    const std::int64_t lifted = checked_add(checked_sub(dividend.high, dividend.low), atom.divisor);
    atom.magnitude = std::max(atom.magnitude, lifted);
  }

  std::uint64_t hash = 0;
  std::apply([&](auto... field) { ((hash = mixed(hash, static_cast<std::uint64_t>(field))), ...); },
             identity_of(atom));
  const auto next = static_cast<AtomId>(atoms_.size());
  const AtomId id = known_atoms_.find_or_add(
      hash, next, [&](AtomId known) { return identity_of(atoms_[known]) == identity_of(atom); });
  if (id == next) {
    atoms_.push_back(atom);
    links_.push_back({intern({{{id, 1}}, 0})});
  }
  return links_[id].alone;
}

std::vector<AtomId> IndexPool::collect_atoms(std::span<const Index> indices) const {
  std::vector<bool> seen(atoms_.size());
  std::vector<AtomId> found;
  found.reserve(std::min<std::size_t>(atoms_.size(), 16));
  const auto note = [&](Index index) {
    for (const auto& [id, coefficient] : sum(index).terms) {
      if (!seen[id]) found.push_back(id);
      seen[id] = true;
    }
  };
  std::ranges::for_each(indices, note);
  for (std::size_t next = 0; next < found.size();) {
    const Atom& atom = atoms_[found[next++]];
    note(atom.a);
    note(atom.b);
  }
  return found;
}

const std::vector<AtomId>& IndexPool::atoms_in(Index index) const {
  const Entry& it = entry(index);
  if (it.atoms.empty() && !it.sum.terms.empty()) {
    it.atoms = collect_atoms({&index, 1});
    std::ranges::sort(it.atoms);
  }
  return it.atoms;
}

std::size_t IndexPool::operation_count(std::span<const Index> indices) const {
  return std::ranges::count_if(collect_atoms(indices), [&](AtomId id) {
    return atoms_[id].kind != Kind::variable && atoms_[id].kind != Kind::data;
  });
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

Index IndexPool::quotient_of(AtomId remainder) {
  if (const std::optional<Index> known = links_[remainder].quotient) return *known;
  const Index quotient = div(atoms_[remainder].a, atoms_[remainder].divisor);
  links_[remainder].quotient = quotient;
  return quotient;
}

// Undoes an unflattening: d * (x / d) + x % d is x, and d * (x / d % e) + x % d is x % (d * e).
bool IndexPool::has_data(Index index) const {
  return std::ranges::any_of(atoms_in(index),
                             [&](AtomId id) { return atoms_[id].kind == Kind::data; });
}

std::optional<Index> IndexPool::join_digits(const Sum& sum) {
  for (const auto& [id, coefficient] : sum.terms) {
    if (atoms_[id].kind != Kind::mod) continue;
    const Atom low = atoms_[id];
    const std::int64_t scale = checked_mul(coefficient, low.divisor);
    const auto is_higher = [&](const auto& term) {
      return is_multiple(term.second, std::abs(scale));
    };
    if (std::ranges::none_of(sum.terms, is_higher)) continue;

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
        return contains(sum, term.first, saturating_mul(term.second, scale));
      });
    };

    const Index quotient = quotient_of(id);
    if (present(quotient)) return replace(quotient, low.a);
    for (const auto& [other, other_coefficient] : sum.terms) {
      const Atom& next = atoms_[other];
      if (next.kind == Kind::mod && other_coefficient == scale && next.a == quotient) {
        const Index whole = mod(low.a, checked_mul(low.divisor, next.divisor));
        return replace(links_[other].alone, whole);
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

Index IndexPool::multiply_add(Index a, std::int64_t scale, Index b) {
  if (a == Index::zero) return b;
  if (b == Index::zero) return linear(a, scale);
  Sum result;
  result.terms.reserve(sum(a).terms.size() + sum(b).terms.size());
  append(result, sum(a), scale);
  append(result, sum(b), 1);
  return simplify(std::move(result));
}

Index IndexPool::add(Index a, Index b) { return multiply_add(a, 1, b); }

Index IndexPool::linear(Index a, std::int64_t scale, std::int64_t offset) {
  if (scale == 1 && offset == 0) return a;
  Sum result{{}, offset};
  if (scale != 0) append(result, sum(a), scale);
  return intern(std::move(result));
}

// a = divisor * multiples(a, divisor) + without_multiples(a, divisor).
Index IndexPool::multiples(Index a, std::int64_t divisor) {
  const std::int64_t constant = sum(a).constant;
  Sum whole{{}, checked_sub(constant, nearest_residue(constant, divisor)) / divisor};
  for (const auto& [atom, coefficient] : sum(a).terms) {
    if (is_multiple(coefficient, divisor)) whole.terms.emplace_back(atom, coefficient / divisor);
  }
  return intern(std::move(whole));
}

Index IndexPool::without_multiples(Index a, std::int64_t divisor) {
  const auto vanishes = [&](const auto& term) { return is_multiple(term.second, divisor); };
  const std::int64_t constant = nearest_residue(sum(a).constant, divisor);
  if (constant == sum(a).constant && std::ranges::none_of(sum(a).terms, vanishes)) return a;
  Sum rest{sum(a).terms, constant};
  std::erase_if(rest.terms, vanishes);
  return intern(std::move(rest));
}

// Finds the largest factor of the divisor below which some of the terms never carry.
std::optional<IndexPool::Digits> IndexPool::split_digits(Index a, std::int64_t divisor) {
  std::int64_t best = 1;
  std::int64_t carry = 0;
  for (const auto& term : sum(a).terms) {
    const std::int64_t size = std::abs(term.second);
    if (size <= best) continue;
    const std::int64_t factor = std::gcd(size, divisor % size);
    if (factor <= best || factor == divisor) continue;
    const std::int64_t constant = nearest_residue(sum(a).constant, factor);
    Range low{constant, constant};
    for (const auto& [id, coefficient] : sum(a).terms) {
      if (!is_multiple(coefficient, factor))
        low = added(low, scaled(atoms_[id].range, coefficient));
    }
    if (floor_div(low.low, factor) != floor_div(low.high, factor)) continue;
    best = factor;
    carry = floor_div(low.low, factor);
  }
  if (best == 1) return std::nullopt;
  return Digits{linear(multiples(a, best), 1, carry),
                linear(without_multiples(a, best), 1, checked_mul(-carry, best)), best};
}

const Atom* IndexPool::lone_atom(Index index, Kind kind) const {
  const auto& terms = sum(index).terms;
  const bool lone =
      terms.size() == 1 && terms[0].second == 1 && atoms_[terms[0].first].kind == kind;
  return lone ? &atoms_[terms[0].first] : nullptr;
}

Index IndexPool::div(Index a, std::int64_t divisor) {
  if (divisor == 1) return a;
  if (range(a).within(divisor)) return Index::zero;
  const Index whole = multiples(a, divisor);
  const Index rest = without_multiples(a, divisor);
  const Range result{floor_div(range(rest).low, divisor), floor_div(range(rest).high, divisor)};
  if (result.low == result.high) return linear(whole, 1, result.low);

  if (const auto digits = split_digits(rest, divisor)) {
    return add(whole, div(digits->high, divisor / digits->factor));
  }
  if (const Atom* found = lone_atom(rest, Kind::div);
      found != nullptr && saturating_mul(found->divisor, divisor) < INT64_MAX) {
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

// An inner remainder whose wraps are multiples of the divisor changes nothing: (c (x % m) + y) % d
// is (c x + y) % d if d divides c m. A chain of transposes and reshapes would multiply by c at
// every link, so the new coefficients are reduced modulo d, and the rewrite must not widen the
// index.
std::optional<Index> IndexPool::without_inner_remainder(Index a, std::int64_t divisor) {
  for (const auto& [id, coefficient] : sum(a).terms) {
    const Atom& inner = atoms_[id];
    if (inner.kind != Kind::mod || checked_mul(coefficient, inner.divisor) % divisor != 0) continue;
    Sum result = sum(a);
    result.terms.emplace_back(id, -coefficient);
    if (std::abs(coefficient) == 1) {
      append(result, sum(inner.a), coefficient);
      return simplify(std::move(result));
    }

    const auto reduced = [&, scale = coefficient](std::int64_t value) {
      return static_cast<std::int64_t>(__int128_t{scale} * value % divisor);
    };
    for (const auto& [atom, factor] : sum(inner.a).terms)
      result.terms.emplace_back(atom, reduced(factor));
    result.constant = checked_add(result.constant, reduced(sum(inner.a).constant));
    collect_like_terms(result);
    std::int64_t widest = std::abs(result.constant);
    for (const auto& [atom, factor] : result.terms) {
      const Range values = atoms_[atom].range;
      widest = saturating_add(widest,
                              saturating_mul(std::abs(factor), std::max(-values.low, values.high)));
    }
    if (widest <= magnitude(a)) return simplify(std::move(result));
  }
  return std::nullopt;
}

Index IndexPool::mod(Index a, std::int64_t divisor) {
  if (range(a).within(divisor)) return a;
  const Index rest = without_multiples(a, divisor);
  const std::int64_t wraps = floor_div(range(rest).low, divisor);
  if (wraps == floor_div(range(rest).high, divisor))
    return linear(rest, 1, checked_mul(-wraps, divisor));

  if (const auto unwrapped = without_inner_remainder(rest, divisor))
    return mod(*unwrapped, divisor);
  if (const auto digits = split_digits(rest, divisor)) {
    return multiply_add(mod(digits->high, divisor / digits->factor), digits->factor, digits->low);
  }
  return intern_atom({.kind = Kind::mod,
                      .a = rest,
                      .divisor = divisor,
                      .range = {0, divisor - 1},
                      .vars = vars(rest),
                      .middle = divisor / 2});
}

Index IndexPool::max(Index a, Index b) {
  const Range difference = range(multiply_add(b, -1, a));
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
    position = multiply_add(position, shape[axis], indices[axis]);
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

Index IndexPool::substitute(Index index, const std::map<Var, Index>& values) {
  std::map<AtomId, Index> done;
  const auto leaf = [&](const Atom& atom) {
    if (atom.kind == Kind::data) return data(atom.id, atom.divisor, atom.vars);
    return values.contains(atom.id) ? values.at(atom.id) : variable(atom.id);
  };
  return substitute(index, leaf, done);
}

std::optional<std::int64_t> IndexPool::slope(Index index, Var var) const {
  std::int64_t total = 0;
  for (const auto& [id, coefficient] : sum(index).terms) {
    const auto part = slope(id, var);
    if (!part) return std::nullopt;
    total = saturating_add(total, saturating_mul(coefficient, *part));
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
