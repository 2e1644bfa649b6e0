#include "passes/schedule/profile.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <map>

namespace kiln::detail::passes {
namespace {

using Kind = Term::Kind;

/// Dearer operations are calls, which add no more code than this.
constexpr int max_inline_size = 30;

class Surveyor {
 public:
  Surveyor(const Nest& nest, Profile& profile) : nest_(nest), profile_(profile) {}

  void visit(const Scope& scope, int depth, double steps) {
    scope.for_each_term([&](TermId id) { note(id, scope, depth, steps); });
    for (const TermId fold : scope.folds) note(fold, scope, depth, steps);
    for (const std::size_t position : scope.stores) {
      const Store& store = nest_.stores[position];
      access(store.buffer, store.address, true, scope, depth);
      profile_.operations += 2 * steps;
      size_at(depth) += 2;
    }
    scope.for_each_sweep([&](const Scope& sweep) {
      const std::int64_t extent = nest_.indices.extent(sweep.var);
      Profile::Sweep& longest = depth == 0 ? profile_.outer : profile_.inner;
      if (extent > longest.extent) longest = {sweep.var, extent, longest.size};
      if (depth == 0) ++profile_.passes;
      visit(sweep, depth + 1, steps * static_cast<double>(extent));
    });
  }

 private:
  int& size_at(int depth) {
    if (depth == 0) return profile_.row_size;
    return depth == 1 ? profile_.outer.size : profile_.inner.size;
  }

  void note(TermId id, const Scope& scope, int depth, double steps) {
    const Term& term = nest_[id];
    const bool invariant = nest_.vars(id) == 0 && term.kind != Kind::fold;
    if (!invariant) {
      const int cost =
          cost_of(term) + static_cast<int>(nest_.indices.atoms_in(term.index).size()) / 2;
      profile_.operations += cost * steps;
      size_at(depth) += std::min(cost, max_inline_size);
      const bool is_position =
          term.kind == Kind::index || (term.kind == Kind::result && !is_float(term.dtype));
      if (!is_position)
        profile_.widest_value = std::max(profile_.widest_value, size_of(term.dtype));
    }
    if (term.kind == Kind::load) access(term.buffer, term.index, false, scope, depth);
    profile_.has_random |= term.kind == Kind::philox;
    profile_.has_gather |=
        term.kind == Kind::load && nest_.inputs(id).size() > (term.mask != no_term ? 1U : 0U);
    profile_.scans += term.kind == Kind::scan ? 1 : 0;
    profile_.has_loop |= term.kind == Kind::loop;
    if (term.kind == Kind::fold) note_sweep(*term.node->as<ir::op::Reduce>());
    if (term.kind == Kind::scan && term.var != no_var) {
      profile_.has_scan = true;
      note_sweep(*term.node->as<ir::op::Scan>());
    }
  }

  template <class Op>
  void note_sweep(const Op& op) {
    profile_.in_order |= op.in_order;
    profile_.has_region |= op.region != nullptr;
  }

  void access(BufferId id, ir::Index index, bool is_store, const Scope& scope, int depth) {
    const Buffer& buffer = nest_.buffers[id];
    const auto elements = std::min(buffer.count, nest_.points(nest_.indices.vars(index)));
    const int size = size_of(buffer.dtype);
    profile_.accesses.push_back({id, index, is_store, size, static_cast<double>(elements) * size,
                                 scope.var, depth, depth == 0 ? 0 : profile_.passes});
  }

  const Nest& nest_;
  Profile& profile_;
};

/// Whether `run` steps of `var`, from a multiple of `run`, stay inside one aligned run of elements.
bool steps_in_aligned_runs(const ir::IndexPool& pool, ir::Index index, ir::Var var, int run) {
  const ir::Sum& sum = pool.sum(index);
  const bool backwards = pool.slope(index, var) == -1;
  if ((sum.constant + (backwards ? 1 : 0)) % run != 0) return false;
  return std::ranges::all_of(sum.terms, [&](const auto& term) {
    const ir::Atom& atom = pool.atom(term.first);
    if (pool.slope(term.first, var) == 0) return term.second % run == 0;
    return atom.kind == ir::Atom::Kind::variable ||
           (atom.kind == ir::Atom::Kind::mod && atom.divisor % run == 0);
  });
}

template <class Predicate>
double bytes_where(const Profile& profile, Predicate predicate) {
  double bytes = 0;
  for (const Profile::Access& access : profile.accesses)
    bytes += predicate(access) ? access.bytes : 0;
  return bytes;
}

}  // namespace

Profile::Profile(const Nest& nest) : nest(&nest), rows(nest.row_count()) {
  const Scope row = build_loop_tree(nest);
  Surveyor(nest, *this).visit(row, 0, static_cast<double>(rows));
  can_split = passes == 1 && !in_order;

  double largest = 0;
  for (const Access& access : accesses) largest = std::max(largest, access.bytes);
  std::map<BufferId, ir::Index> positions;
  std::map<BufferId, double> counted;
  for (const Access& access : accesses) {
    const bool large = access.bytes * 16 >= largest;
    if (large) widest_access = std::max(widest_access, access.element_bytes);
    is_stencil |=
        large && positions.try_emplace(access.buffer, access.index).first->second != access.index;
    // Where a buffer is read twice, the larger access is the one that counts.
    const double more = std::max(0.0, access.bytes - counted[access.buffer]);
    counted[access.buffer] += more;
    if (more == 0) continue;
    (access.is_store ? written_bytes : read_bytes) += more;
    if (large && !access.is_store) ++streams;
  }
}

double Profile::contiguous_bytes(ir::Var var) const {
  return bytes_where(*this, [&](const Access& access) {
    const std::int64_t slope = std::abs(nest->indices.slope(access.index, var).value_or(0));
    return slope == 1;
  });
}

double Profile::strided_bytes(ir::Var var) const {
  return bytes_where(*this, [&](const Access& access) {
    return std::abs(nest->indices.slope(access.index, var).value_or(0)) > 1;
  });
}

bool Profile::is_aligned(ir::Var var, int run) const {
  const double unaligned = bytes_where(*this, [&](const Access& access) {
    if (std::abs(nest->indices.slope(access.index, var).value_or(0)) != 1) return false;
    return !nest->buffers[access.buffer].aligned ||
           !steps_in_aligned_runs(nest->indices, access.index, var, run);
  });
  return unaligned * 2 <= contiguous_bytes(var);
}

bool Profile::shares_loads(ir::Var var, int depth) const {
  return std::ranges::any_of(accesses, [&](const Access& access) {
    return access.depth >= depth && (nest->indices.vars(access.index) & ir::bit(var)) == 0;
  });
}

}  // namespace kiln::detail::passes
