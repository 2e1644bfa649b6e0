#include "passes/schedule/profile.hpp"

#include <algorithm>
#include <cstdlib>
#include <map>

#include "passes/nest/terms.hpp"

namespace kiln::detail::passes {
namespace {

/// The cost of a combiner that takes about as many registers as the built-in ones.
constexpr int longest_short_region = 64;

using Kind = Term::Kind;

class Surveyor {
 public:
  Surveyor(const Nest& nest, Profile& profile) : nest_(nest), profile_(profile) {}

  /// The block runs `steps` times, directly inside the reduction over `axis`.
  void visit(const Block& block, Axis axis, double steps) {
    const auto note_all = [&](const auto* statement) {
      if (statement == nullptr) return;
      for (const TermId id : statement->terms) note(id, axis, steps);
    };
    for (const Statement& statement : inside_loops(block)) {
      note_all(statement.as<Let>());
      note_all(statement.as<Prefix>());
      note_all(statement.as<Accumulate>());
      if (const auto* write = statement.as<Write>()) note(*write, axis, steps);
      if (const auto* inner = statement.as<Reduction>()) note(*inner, axis.depth + 1, steps);
    }
  }

 private:
  int& size_at(int depth) {
    if (depth == 0) return profile_.row_size;
    return depth == 1 ? profile_.outer.size : profile_.inner.size;
  }

  void note(const Reduction& reduction, int depth, double steps) {
    const Axis axis{reduction.axis, depth};
    if (std::ranges::count(profile_.reduction_axes, axis) == 0)
      profile_.reduction_axes.push_back(axis);
    const std::int64_t extent = nest_.indices.extent(axis.var);
    Profile::Depth& longest = depth == 1 ? profile_.outer : profile_.inner;
    if (extent > longest.extent) longest = {axis.var, extent, longest.size};
    if (depth == 1) ++profile_.reductions;
    visit(reduction.body, axis, steps * static_cast<double>(extent));
  }

  void note(const Write& write, Axis axis, double steps) {
    for (const std::size_t position : write.stores) {
      access(nest_.stores[position].buffer, nest_.stores[position].address, true, axis);
      profile_.operations += 2 * steps;
      size_at(axis.depth) += 2;
    }
  }

  void note(TermId id, Axis axis, double steps) {
    const Term& term = nest_[id];
    if (nest_.vars(id) != 0 || term.kind == Kind::reduce) {
      const int indexing = static_cast<int>(nest_.indices.atoms_in(term.index).size()) / 2;
      profile_.operations += (cost_of(term) + indexing) * steps;
      size_at(axis.depth) += code_size_of(term) + indexing;
      const bool is_position =
          term.kind == Kind::index || (term.kind == Kind::result && !is_float(term.dtype));
      if (!is_position)
        profile_.widest_value = std::max(profile_.widest_value, size_of(term.dtype));
    }
    if (term.kind == Kind::load) access(term.buffer, term.index, false, axis);
    profile_.has_random |= term.kind == Kind::philox;
    profile_.has_gather |= is_gather(nest_, id);
    profile_.has_loop |= term.kind == Kind::loop || term.kind == Kind::linalg;
    if (term.var == no_var) return;
    profile_.scans += term.kind == Kind::scan ? 1 : 0;
    profile_.in_order |= is_in_order(term);
    profile_.has_long_region |= has_region(term) && cost_of(term) > longest_short_region;
  }

  void access(BufferId id, ir::Index index, bool is_store, Axis axis) {
    profile_.accesses.push_back({id, index, is_store, size_of(nest_.buffers[id].dtype),
                                 bytes_touched(nest_, id, index), axis,
                                 axis.depth == 0 ? 0 : profile_.reductions});
  }

  const Nest& nest_;
  Profile& profile_;
};

/// Whether `strip` steps of `var`, from a multiple of that, stay inside one aligned strip.
bool steps_in_aligned_strips(const ir::IndexPool& pool, ir::Index index, ir::Var var, int strip,
                             bool is_store) {
  const ir::Sum& sum = pool.sum(index);
  const bool backwards = pool.slope(index, var) == -1;
  if ((sum.constant + (backwards ? 1 : 0)) % strip != 0) return false;
  return std::ranges::all_of(sum.terms, [&](const auto& term) {
    const ir::Atom& atom = pool.atom(term.first);
    if (pool.slope(term.first, var) == 0) return term.second % strip == 0;
    // A rolled load takes the whole strips around it, which a store cannot do.
    const bool is_rolled = is_store && pool.sum(atom.a).constant % strip != 0;
    return atom.kind == ir::Atom::Kind::variable ||
           (atom.kind == ir::Atom::Kind::mod && atom.divisor % strip == 0 && !is_rolled);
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

Profile::Profile(const LoopNest& loops) : nest(loops.nest.get()), rows(nest->row_count()) {
  Surveyor(*nest, *this).visit(loops.kernels.front(), {}, static_cast<double>(rows));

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
    const double left =
        static_cast<double>(nest->buffers[access.buffer].bytes()) - counted[access.buffer];
    const double more = access.is_store ? std::min(access.bytes, left)
                                        : std::max(0.0, access.bytes - counted[access.buffer]);
    counted[access.buffer] += more;
    if (more == 0) continue;
    (access.is_store ? written_bytes : read_bytes) += more;
    if (large && !access.is_store) ++streams;
  }
}

std::int64_t Profile::stride(const Access& access, ir::Var var) const {
  return std::abs(nest->indices.slope(access.index, var).value_or(0));
}

double Profile::contiguous_bytes(ir::Var var) const {
  return bytes_where(*this, [&](const Access& access) { return stride(access, var) == 1; });
}

double Profile::strided_bytes(ir::Var var) const {
  return bytes_where(*this, [&](const Access& access) { return stride(access, var) > 1; });
}

bool Profile::is_aligned(ir::Var var, int strip) const {
  const auto is_unaligned = [&](const Access& access) {
    return stride(access, var) == 1 &&
           (!nest->buffers[access.buffer].aligned ||
            !steps_in_aligned_strips(nest->indices, access.index, var, strip, access.is_store));
  };
  // The first cache joins the pieces of a load, but each piece of a store goes on by itself.
  const double stored =
      bytes_where(*this, [&](const Access& it) { return it.is_store && is_unaligned(it); });
  return bytes_where(*this, is_unaligned) * 2 <= contiguous_bytes(var) &&
         stored * 2 <= written_bytes;
}

bool Profile::shares_loads(ir::Var var) const {
  return std::ranges::any_of(accesses, [&](const Access& access) {
    return access.axis.depth > 0 && (nest->indices.vars(access.index) & ir::bit(var)) == 0;
  });
}

bool Profile::repeats_work(ir::Var major, ir::Var minor) const {
  constexpr int least_cost = 8;
  int repeated = 0;
  int all = 0;
  for (TermId id = 0; id < nest->size(); ++id) {
    if ((nest->vars(id) & ir::bit(minor)) == 0) continue;
    all += cost_of((*nest)[id]);
    repeated += (nest->vars(id) & ir::bit(major)) == 0 ? cost_of((*nest)[id]) : 0;
  }
  return nest->indices.extent(major) >= 16 && repeated >= least_cost && 4 * repeated >= all;
}

bool Profile::bends_along(ir::Var var) const {
  const ir::IndexPool& pool = nest->indices;
  const auto bends = [&](ir::AtomId id) {
    const ir::Atom& atom = pool.atom(id);
    return (atom.kind == ir::Atom::Kind::mod || atom.kind == ir::Atom::Kind::max) &&
           atom.vars == ir::bit(var);
  };
  return std::ranges::any_of(accesses, [&](const Access& access) {
    return std::ranges::any_of(pool.atoms_in(access.index), bends);
  });
}

std::int64_t Profile::window_width(ir::Var var) const {
  const ir::IndexPool& pool = nest->indices;
  std::int64_t width = INT64_MAX;
  for (const Access& access : accesses) {
    for (const ir::AtomId id : pool.atoms_in(access.index)) {
      const ir::Atom& atom = pool.atom(id);
      if (atom.kind == ir::Atom::Kind::mod && atom.vars == ir::bit(var))
        width = std::min(width, atom.divisor);
    }
  }
  return pool.extent(var) % width == 0 ? width : 0;
}

}  // namespace kiln::detail::passes
