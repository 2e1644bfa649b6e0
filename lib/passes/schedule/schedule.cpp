#include "passes/schedule/schedule.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "ir/support.hpp"
#include "passes/schedule/contraction.hpp"
#include "passes/schedule/presets.hpp"

namespace kiln::detail::passes {
namespace {

using Runs = std::array<std::vector<ir::Var>, 3>;  // batch, major, minor

/// Whether stepping `outer` is the same, in every index, as running off the end of `inner`.
bool is_one_axis(const Nest& nest, ir::Var outer, ir::Var inner) {
  const ir::IndexPool& pool = nest.indices;
  const auto linear_in_both = [&](ir::Index index) {
    std::int64_t gap = 0;
    for (const auto& [id, coefficient] : pool.sum(index).terms) {
      const ir::Atom& atom = pool.atom(id);
      if (atom.kind != ir::Atom::Kind::variable) continue;
      if (atom.id == outer) gap += coefficient;
      if (atom.id == inner) gap -= coefficient * pool.extent(inner);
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

/// The row variables, joined where that adds no arithmetic.
std::vector<std::vector<ir::Var>> collapse(const Nest& nest) {
  std::vector<std::vector<ir::Var>> axes;
  for (const ir::Var var : nest.rows) {
    if (axes.empty() || !is_one_axis(nest, axes.back().back(), var)) axes.emplace_back();
    axes.back().push_back(var);
  }
  return axes;
}

std::int64_t extent_of(const Nest& nest, const std::vector<ir::Var>& run) {
  std::int64_t extent = 1;
  for (const ir::Var var : run) extent *= nest.indices.extent(var);
  return extent;
}

/// The axis along which the most bytes lie that jump along the last one, if they are many.
std::optional<std::size_t> crossing_axis(const Profile& profile,
                                         const std::vector<std::vector<ir::Var>>& axes) {
  if (axes.size() < 2 || profile.passes > 0 || profile.has_loop) return std::nullopt;
  const ir::IndexPool& pool = profile.nest->indices;
  const auto slope = [&](const Profile::Access& access, std::size_t axis) {
    return std::abs(pool.slope(access.index, axes[axis].back()).value_or(0));
  };
  std::optional<std::size_t> best;
  double most = profile.written_bytes / 16;
  for (std::size_t axis = 0; axis + 1 < axes.size(); ++axis) {
    double bytes = 0;
    for (const Profile::Access& access : profile.accesses) {
      if (slope(access, axis) == 1 && slope(access, axes.size() - 1) > 1) bytes += access.bytes;
    }
    if (bytes > most) {
      best = axis;
      most = bytes;
    }
  }
  return best;
}

/// The extent of the last axis, if it is short and most bytes interleave it with the sweep; or 1.
int components_of(const Profile& profile, const std::vector<std::vector<ir::Var>>& axes) {
  if (axes.empty() || profile.outer.extent < 16 || profile.inner.extent > 0 || profile.in_order)
    return 1;
  const ir::IndexPool& pool = profile.nest->indices;
  const std::int64_t extent = extent_of(*profile.nest, axes.back());
  if (extent > tuned("components", 4)) return 1;
  double bytes = 0;
  for (const Profile::Access& access : profile.accesses) {
    if (access.sweep != no_var && pool.slope(access.index, axes.back().back()) == 1 &&
        std::abs(pool.slope(access.index, access.sweep).value_or(0)) == extent) {
      bytes += access.bytes;
    }
  }
  return bytes * 2 > profile.read_bytes + profile.written_bytes ? static_cast<int>(extent) : 1;
}

void prepend(std::vector<ir::Var>& run, const std::vector<ir::Var>& outer) {
  run.insert(run.begin(), outer.begin(), outer.end());
}

/// Gives the minor variable at least `enough` elements. A GPU takes everything, and divides.
Runs plain_runs(const Nest& nest, std::vector<std::vector<ir::Var>> axes, std::int64_t enough) {
  Runs runs;
  for (; !axes.empty(); axes.pop_back()) {
    prepend(runs[runs[1].empty() && extent_of(nest, runs[2]) < enough ? 2 : 1], axes.back());
  }
  return runs;
}

Runs crossed_runs(std::vector<std::vector<ir::Var>> axes, std::size_t major) {
  Runs runs{{{}, axes[major], axes.back()}};
  for (std::size_t axis = axes.size() - 1; axis-- > 0;) {
    if (axis != major) prepend(runs[0], axes[axis]);
  }
  return runs;
}

/// Whether stores that may collide cannot be atomics. On the CPU plain ones in order are faster.
bool needs_one_thread(const Nest& nest, const Store& store, const ir::Target& target) {
  const int bytes = size_of(nest.buffers[store.buffer].dtype);
  return store.collides &&
         (target.is_cpu() || store.in_order || bytes < 4 || (bytes == 8 && !target.wide_atomics));
}

std::string describe(std::string_view name, const Tiling& tiling) {
  std::string text;
  const auto add = [&](std::string_view level, int count) {
    if (count > 1) text += fmt::format("{}{} {}", text.empty() ? "" : " x ", count, level);
  };
  add("threads", tiling.threads);
  add("unrolled", tiling.copies());
  add("lanes", tiling.lanes);
  return text.empty() ? text : fmt::format(", {} {}", name, text);
}

}  // namespace

ScheduledNest schedule_nest(Nest nest, const ir::Target& target, bool may_split) {
  if (std::ranges::any_of(
          nest.stores, [&](const Store& store) { return needs_one_thread(nest, store, target); })) {
    nest = nest.regrouped(Runs{{{}, {}, nest.rows}});
    const std::int64_t rows = nest.row_count();
    return {std::move(nest), {.preset = Preset::serial, .minor_span = rows, .one_by_one = true}};
  }

  const Profile survey(nest);
  const auto axes = collapse(nest);
  if (auto tiled = schedule_contraction(nest, survey, axes, target, may_split))
    return std::move(*tiled);
  const int lanes = target.is_cpu() ? cpu_lanes(survey, target) : 8;
  auto crossing = crossing_axis(survey, axes);
  if (crossing && extent_of(nest, axes.back()) < lanes) crossing.reset();

  std::int64_t enough = INT64_MAX;
  if (target.is_cpu()) {
    // A few lanes down the columns beat whole vectors of gathers.
    const bool columns =
        survey.passes > 0 && !axes.empty() &&
        survey.strided_bytes(survey.outer.var) > survey.strided_bytes(axes.back().back());
    enough = columns ? 2 : lanes;
  }
  if (!target.is_cpu() && survey.is_stencil && survey.passes == 0) enough = 128;
  const int components = components_of(survey, axes);
  if (components > 1) enough = components;
  nest = nest.regrouped(crossing ? crossed_runs(axes, *crossing) : plain_runs(nest, axes, enough));

  const Profile profile(nest);
  const ir::Var major = nest.rows[1];
  const ir::Var minor = nest.rows[2];
  const Situation situation{profile,
                            target,
                            major,
                            minor,
                            nest.indices.extent(major),
                            nest.indices.extent(minor),
                            crossing.has_value(),
                            components,
                            may_split && profile.can_split};
  const Schedule schedule =
      target.is_cpu() ? schedule_for_cpu(situation) : schedule_for_gpu(situation);
  return {std::move(nest), schedule};
}

std::string_view name_of(Preset preset) {
  static constexpr std::array names{"flat", "tiled", "row", "serial", "column", "contraction"};
  return names[static_cast<std::size_t>(preset)];
}

std::string to_string(const Schedule& schedule) {
  std::string text = std::string(name_of(schedule.preset)) +
                     describe("outer rows", schedule.major) + describe("rows", schedule.minor) +
                     describe("sweep", schedule.sweep);
  if (schedule.chunk > 0) text += fmt::format(", split about every {}", schedule.chunk);
  if (schedule.pass > 1) text += fmt::format(", {} lines at a time", schedule.pass);
  if (schedule.look_back) text += " with look-back";
  return text;
}

}  // namespace kiln::detail::passes
