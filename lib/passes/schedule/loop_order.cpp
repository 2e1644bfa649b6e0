// Each access votes, with its bytes, for the loop along which it has the smaller stride to be the
// inner one. NumPy's iterator orders its axes in much the same way.

#include "passes/schedule/loop_order.hpp"

#include <algorithm>
#include <numeric>
#include <set>

#include "passes/nest/terms.hpp"

namespace kiln::detail::passes {
namespace {

/// A transposed load can be gathered in registers or in cache, so a store counts for more.
constexpr double store_weight = 4;

/// `strides[loop][access]`, where 0 abstains. Gives the loops, outermost first; they keep their
/// order unless a vote says otherwise.
std::vector<std::size_t> vote(const Profile& profile,
                              const std::vector<std::vector<std::int64_t>>& strides) {
  const auto preference_for_inside = [&](std::size_t a, std::size_t b) {
    double votes = 0;
    for (std::size_t i = 0; i < profile.accesses.size(); ++i) {
      if (strides[a][i] == 0 || strides[b][i] == 0 || strides[a][i] == strides[b][i]) continue;
      const Profile::Access& access = profile.accesses[i];
      const double weight = access.bytes * (access.is_store ? store_weight : 1);
      votes += strides[a][i] < strides[b][i] ? weight : -weight;
    }
    return votes;
  };
  // Votes need not be transitive, so this is an insertion sort and not `std::sort`.
  std::vector<std::size_t> order;
  for (std::size_t loop = 0; loop < strides.size(); ++loop) {
    auto place = order.end();
    while (place != order.begin() && preference_for_inside(*(place - 1), loop) > 0) --place;
    order.insert(place, loop);
  }
  return order;
}

/// Whether stepping `outer` is the same, in every index, as running off the end of `inner`.
bool is_one_axis(const Nest& nest, ir::Var outer, ir::Var inner) {
  const ir::IndexPool& pool = nest.indices;
  const auto linear_in_both = [&](ir::Index index) {
    __int128 gap = 0;
    for (const auto& [id, coefficient] : pool.sum(index).terms) {
      const ir::Atom& atom = pool.atom(id);
      if (atom.kind != ir::Atom::Kind::variable) continue;
      if (atom.id == outer) gap += coefficient;
      if (atom.id == inner) gap -= static_cast<__int128>(coefficient) * pool.extent(inner);
    }
    return gap == 0;
  };
  const auto agrees = [&](ir::Index index) {
    return linear_in_both(index) && std::ranges::all_of(pool.atoms_in(index), [&](ir::AtomId id) {
             return linear_in_both(pool.atom(id).a) && linear_in_both(pool.atom(id).b);
           });
  };
  for (TermId id = 0; id < nest.size(); ++id) {
    if (!agrees(nest[id].index)) return false;
  }
  return std::ranges::all_of(nest.stores, agrees, &Store::address);
}

/// The shape of the tensor that accesses delinearise the axis into, as far as they agree on one.
std::vector<std::int64_t> digits_of(const Profile& profile, ir::Var axis) {
  const ir::IndexPool& pool = profile.nest->indices;
  std::set<std::int64_t, std::greater<>> radices{1};
  for (const Profile::Access& access : profile.accesses) {
    for (const ir::AtomId id : pool.atoms_in(access.index)) {
      const ir::Atom& atom = pool.atom(id);
      const bool is_digit = atom.kind == ir::Atom::Kind::div || atom.kind == ir::Atom::Kind::mod;
      if (is_digit && atom.vars == ir::bit(axis) && pool.atoms_in(atom.a).size() == 1)
        radices.insert(atom.divisor);
    }
  }
  std::vector<std::int64_t> shape;
  std::int64_t outside = pool.extent(axis);
  for (const std::int64_t radix : radices) {
    if (radix >= outside || outside % radix != 0) continue;
    shape.push_back(outside / radix);
    outside = radix;
  }
  return shape;
}

/// Scans have an order, as have axes that end early, and a product's has been chosen to suit its
/// packed factors.
bool has_free_order(const Nest& nest, ir::Var axis) {
  if (nest.limits.contains(axis)) return false;
  for (TermId id = 0; id < nest.size(); ++id) {
    const Term& term = nest[id];
    if (term.var != axis) continue;
    const auto* reduce = term.node->as<ir::op::Reduce>();
    if (reduce == nullptr || reduce->of_product || is_in_order(term) || has_region(term))
      return false;
  }
  return true;
}

}  // namespace

std::int64_t extent_of(const Nest& nest, const AxisList& axes) {
  ir::VarSet vars = 0;
  for (const ir::Var var : axes) vars |= ir::bit(var);
  return nest.points(vars);
}

AxisList rows_by_stride(const Profile& profile) {
  const AxisList& rows = profile.nest->rows;
  if (rows.size() < 2) return rows;
  std::vector<std::vector<std::int64_t>> strides;
  for (const ir::Var row : rows) {
    strides.emplace_back();
    for (const auto& access : profile.accesses)
      strides.back().push_back(profile.stride(access, row));
  }
  AxisList ordered;
  for (const std::size_t i : vote(profile, strides)) ordered.push_back(rows[i]);
  return ordered;
}

std::vector<AxisList> collapse(const Nest& nest, const AxisList& rows) {
  std::vector<AxisList> axes;
  for (const ir::Var var : rows) {
    if (axes.empty() || nest.limits.contains(var) || !is_one_axis(nest, axes.back().back(), var))
      axes.emplace_back();
    axes.back().push_back(var);
  }
  return axes;
}

std::optional<transform::Permute> permutation_by_stride(const Profile& profile, ir::Var axis) {
  const std::vector<std::int64_t> shape = digits_of(profile, axis);
  if (shape.size() < 2 || shape.size() > max_rank || !has_free_order(*profile.nest, axis))
    return std::nullopt;

  // An access's stride along one digit is its slope once the axis counts in that digit alone.
  ir::IndexPool pool = profile.nest->indices;
  std::vector<std::vector<std::int64_t>> strides;
  std::int64_t radix = pool.extent(axis);
  for (const std::int64_t extent : shape) {
    radix /= extent;
    const ir::Index digit = pool.linear(pool.mod(pool.variable(axis), extent), radix);
    const auto leaf = [&](const ir::Atom& atom) {
      if (atom.kind == ir::Atom::Kind::data) return pool.data(atom.id, atom.divisor, atom.vars);
      return atom.id == axis ? digit : pool.variable(atom.id);
    };
    std::map<ir::AtomId, ir::Index> done;
    strides.emplace_back();
    for (const Profile::Access& access : profile.accesses) {
      const ir::Index index = pool.substitute(access.index, leaf, done);
      strides.back().push_back(std::abs(pool.slope(index, axis).value_or(0)));
    }
  }
  std::vector<std::size_t> order = vote(profile, strides);
  if (std::ranges::is_sorted(order)) return std::nullopt;
  return transform::Permute{axis, shape, std::move(order)};
}

}  // namespace kiln::detail::passes
