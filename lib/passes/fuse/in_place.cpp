// Writing a result over an input saves its memory, and saves an update the copy of its target. It
// is safe if no thread can read an element that has been overwritten. The test compares index
// expressions in the nest's plain loops, before any schedule is chosen, so the fuser can ask it
// too.
//
// An update writes only a part of its target, and for that this is a dependence test, axis by axis.
// A read and a write never meet if their ranges are apart on some axis, or if their steps keep them
// apart (the GCD test). On an axis where neither changes with a loop, as with `y(j)` and `y(i)`,
// they either never meet or agree, so it makes no difference which it is.

#include "passes/fuse/in_place.hpp"

#include <algorithm>
#include <numeric>

#include "ir/checked.hpp"
#include "passes/loops/build.hpp"
#include "passes/schedule/profile.hpp"

namespace kiln::detail::passes {
namespace {

using Access = Profile::Access;

/// Which reads may be of the element that one point of the loops writes.
enum class Dependence : std::uint8_t {
  none,
  same_point,  ///< only that of the same point
  same_row,    ///< any of those that share the write's variables
  any,
};

/// Whether the two differ, whichever points of the loops each is taken at.
bool are_apart(ir::IndexPool& pool, ir::Index a, ir::Index b) {
  // What no loop changes is the same at both points, and may cancel.
  std::map<ir::AtomId, std::int64_t> fixed;
  std::vector<std::pair<ir::AtomId, std::int64_t>> terms;
  for (const auto& [index, sign] : {std::pair{a, 1}, std::pair{b, -1}}) {
    for (const auto& [id, coefficient] : pool.sum(index).terms) {
      if (pool.atom(id).vars == 0) {
        fixed[id] += sign * coefficient;
      } else {
        terms.emplace_back(id, sign * coefficient);
      }
    }
  }
  terms.insert(terms.end(), fixed.begin(), fixed.end());

  const std::int64_t constant = ir::checked_add(pool.sum(a).constant, -pool.sum(b).constant);
  ir::Range difference{constant, constant};
  std::int64_t step = 0;
  for (const auto& [id, coefficient] : terms) {
    const ir::Range range = pool.atom(id).range;
    const std::int64_t first = ir::checked_mul(coefficient, range.low);
    const std::int64_t last = ir::checked_mul(coefficient, range.high);
    difference.low = ir::checked_add(difference.low, std::min(first, last));
    difference.high = ir::checked_add(difference.high, std::max(first, last));
    step = std::gcd(step, coefficient);
  }
  return difference.low > 0 || difference.high < 0 || (step != 0 && constant % step != 0);
}

Dependence dependence_of(ir::IndexPool& pool, const ir::Type& type, ir::Index read,
                         ir::Index write) {
  const auto position = [&](ir::Index address) {
    return pool.unflatten(is_complex(type.dtype) ? pool.div(address, 2) : address, type.shape);
  };
  try {
    const std::vector<ir::Index> from = position(read);
    const std::vector<ir::Index> to = position(write);
    Dependence found = Dependence::same_point;
    for (std::size_t axis = 0; axis < to.size(); ++axis) {
      if (are_apart(pool, from[axis], to[axis])) return Dependence::none;
      if (from[axis] == to[axis] || (pool.vars(from[axis]) | pool.vars(to[axis])) == 0) continue;
      found = std::max(found, pool.vars(to[axis]) == 0 ? Dependence::same_row : Dependence::any);
    }
    return found;
  } catch (const ir::IndexOverflow&) {
    return Dependence::any;
  }
}

/// Whether the thread that reads an element is the one that writes it, and reads it no later.
/// Where reductions nest, threads share those of one depth, and all of them read in the others.
bool is_one_thread(const Profile& profile, const Access& read, const Access& write) {
  return read.reduction <= write.reduction && (write.reduction > 0 || profile.reductions == 0) &&
         read.axis.depth == write.axis.depth && profile.inner.var == no_var;
}

/// Whether each row writes its element only when all its reads are done. Its threads meet before
/// the store, and if its reduction is split the store is made by a later launch.
bool writes_after_reduction(const Profile& profile, const Access& write) {
  const ir::VarSet rows = profile.nest->row_vars();
  return profile.reductions == 1 && profile.scans == 0 &&
         profile.nest->indices.vars(write.index) == rows &&
         std::ranges::none_of(profile.accesses,
                              [](const Access& it) { return it.is_store && it.axis.depth > 0; });
}

}  // namespace

bool can_overwrite(const ir::Graph& graph, const Nest& nest, BufferId output, ir::NodeId input) {
  const LoopNest loops = build_loops(nest);
  const Profile profile(loops);
  if (profile.rows == 1 && profile.reductions == 0) return true;
  const bool collides = std::ranges::find(nest.stores, output, &Store::buffer)->collides;
  const bool is_target = nest.buffers[output].target == input;
  const ir::Type& type = graph[nest.buffers[output].node].type;
  ir::IndexPool pool = nest.indices;

  const auto is_safe = [&](const Access& read, const Access& write) {
    if (read.element_bytes != write.element_bytes) return false;
    const Dependence dependence = read.index == write.index ? Dependence::same_point
                                  : is_target ? dependence_of(pool, type, read.index, write.index)
                                              : Dependence::any;
    if (dependence == Dependence::none) return true;
    if (dependence == Dependence::any || collides) return false;
    return (dependence == Dependence::same_point && is_one_thread(profile, read, write)) ||
           (is_target && writes_after_reduction(profile, write));
  };
  for (const Access& read : profile.accesses) {
    const Buffer& buffer = nest.buffers[read.buffer];
    if (buffer.role != Buffer::Role::input || buffer.node != input) continue;
    for (const Access& write : profile.accesses) {
      if (write.buffer == output && !is_safe(read, write)) return false;
    }
  }
  return true;
}

}  // namespace kiln::detail::passes
