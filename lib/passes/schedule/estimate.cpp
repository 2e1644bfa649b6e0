#include "passes/schedule/estimate.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <set>

#include "ir/support.hpp"
#include "passes/schedule/profile.hpp"

namespace kiln::detail::passes {
namespace {

/// How many times its bytes an access moves, given the variable that neighbouring lanes differ in.
double waste(const ScheduledNest& scheduled, const Profile::Access& access) {
  const auto& [nest, schedule] = scheduled;
  const auto slope = [&, &nest = nest](ir::Var var) {
    return std::abs(nest.indices.slope(access.index, var).value_or(2));
  };
  const bool along_sweep = schedule.preset == Preset::row && access.depth >= schedule.sweep_depth;
  if (slope(along_sweep ? access.sweep : nest.rows[2]) <= 1 || access.bytes < (1 << 16)) return 1;
  if (along_sweep && slope(nest.rows[2]) == 1 && slope(access.sweep) <= schedule.minor.run)
    return 1;
  if (schedule.preset == Preset::tiled && slope(nest.rows[1]) == 1) return 1;
  if (schedule.preset == Preset::row && !along_sweep) return 1;
  const bool walks_its_row = !along_sweep && access.sweep != no_var && slope(access.sweep) == 1;
  return walks_its_row ? 1.25 : 4;
}

/// Vectors that cross from one short row to the next are gathered lane by lane. This is the work of
/// doing so more than once for a buffer, which is what fusion can multiply.
double repeated_gathers(const ScheduledNest& scheduled, const Profile& profile) {
  constexpr double operations_per_lane = 40;
  const ir::IndexPool& pool = scheduled.nest.indices;
  const ir::Var minor = scheduled.nest.rows[2];
  const int lanes = scheduled.schedule.minor.lanes;
  const auto breaks_vectors = [&](ir::AtomId id) {
    const ir::Atom& atom = pool.atom(id);
    return (atom.kind == ir::Atom::Kind::div || atom.kind == ir::Atom::Kind::mod) &&
           (atom.vars & ir::bit(minor)) != 0 && atom.divisor < lanes;
  };
  if (scheduled.schedule.preset != Preset::flat) return 0;
  std::set<BufferId> seen;
  double repeats = 0;
  for (const Profile::Access& access : profile.accesses) {
    const bool gathers = std::ranges::any_of(pool.atoms_in(access.index), breaks_vectors);
    if (gathers && !seen.insert(access.buffer).second) ++repeats;
  }
  return operations_per_lane * repeats * static_cast<double>(profile.rows);
}

double occupancy(const ScheduledNest& scheduled, const Profile& profile, const ir::Target& target) {
  const Schedule& schedule = scheduled.schedule;
  if (profile.passes == 0 && !schedule.one_by_one) return 1;
  const auto splits = schedule.chunk > 0 ? ceil_div(profile.outer.extent, schedule.chunk) : 1;
  const auto teams = schedule.one_by_one ? 1 : ceil_div(profile.rows, schedule.minor.lanes);
  const double busy =
      static_cast<double>(teams) * static_cast<double>(splits) * schedule.sweep.threads;
  if (!target.is_cpu()) {
    // A group this large has a multiprocessor to itself, and the last of them may leave most idle.
    const double waves = busy / schedule.group_size() / target.processors;
    if (schedule.group_size() > 512 && waves > 1) return waves / std::ceil(waves);
    return std::min(1.0, busy / (target.processors * 512.0));
  }
  // A few cores already take all the memory bandwidth, and none is woken for a row in its cache.
  const bool scalar = schedule.minor.lanes * schedule.sweep.lanes == 1;
  const bool small = profile.read_bytes + profile.written_bytes < (1 << 20);
  return (small ? 1 : std::min(1.0, busy * 4 / target.processors)) / (scalar ? 4 : 1);
}

}  // namespace

double Estimate::bytes() const {
  double total = other_bytes;
  for (const auto& [node, bytes] : reads) total += bytes;
  return total;
}

double Estimate::nanoseconds(const ir::Target& target,
                             const std::function<double(ir::NodeId)>& weight) const {
  double traffic = other_bytes;
  for (const auto& [node, bytes] : reads) traffic += bytes * weight(node);
  const double moving = traffic / target.bytes_per_ns;
  const double computing = operations / target.operations_per_ns;
  // The two overlap, but never perfectly.
  const double running = std::max(moving, computing) + (std::min(moving, computing) / 4);
  return (launches * target.launch_ns) + (running / occupancy);
}

Estimate estimate(const ScheduledNest& scheduled, const ir::Target& target) {
  const Profile profile(scheduled.nest);
  Estimate result{
      .operations = profile.operations + repeated_gathers(scheduled, profile),
      .occupancy = occupancy(scheduled, profile, target),
      .launches = scheduled.schedule.chunk > 0 && !scheduled.schedule.look_back ? 2 : 1};

  // A later sweep finds its row in the cache, if the rows in flight fit there.
  const Schedule& schedule = scheduled.schedule;
  const double rows_in_flight =
      std::min<double>(static_cast<double>(profile.rows),
                       static_cast<double>(target.processors * schedule.minor.tile()));
  const double row_bytes = profile.read_bytes / static_cast<double>(profile.rows);
  const bool cached = profile.outer.extent <= schedule.sweep.tile() ||
                      row_bytes * rows_in_flight <= static_cast<double>(target.cache_bytes);

  // A tile's side is about how many sums share each load, and all that leads to it.
  if (schedule.preset == Preset::contraction) {
    result.operations /= std::sqrt(schedule.major.copies() * schedule.minor.copies());
  }

  std::map<std::pair<BufferId, int>, double> moved;
  for (const Profile::Access& access : profile.accesses) {
    double& bytes = moved[{access.buffer, cached ? 0 : access.pass}];
    bytes = std::max(bytes, access.bytes * waste(scheduled, access));
  }
  for (const auto& [where, bytes] : moved) {
    const Buffer& buffer = scheduled.nest.buffers[where.first];
    (buffer.role == Buffer::Role::input ? result.reads[buffer.node] : result.other_bytes) += bytes;
  }
  return result;
}

}  // namespace kiln::detail::passes
