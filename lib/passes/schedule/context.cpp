#include "passes/schedule/context.hpp"

#include <algorithm>
#include <ranges>

#include "passes/loops/build.hpp"
#include "passes/loops/sizes.hpp"

namespace kiln::detail::passes {
namespace {

Schedule with_rows_fused(Schedule schedule, const RowGroups& groups) {
  schedule.apply(transform::Fuse{{groups.begin(), groups.end()}});
  return schedule;
}

void prepend(AxisList& axes, const AxisList& outer) {
  axes.insert(axes.begin(), outer.begin(), outer.end());
}

/// A fused axis can end early only at its outermost part, so each such axis gets a group to lead.
RowGroups with_limits_outermost(RowGroups groups, const Nest& nest) {
  const auto is_limited = [&](ir::Var var) { return nest.limits.contains(var); };
  for (std::size_t i = groups.size() - 1; i > 0; --i) {
    const auto last = std::find_if(groups[i].rbegin(), groups[i].rend(), is_limited);
    if (last == groups[i].rend()) continue;
    groups[i - 1].insert(groups[i - 1].end(), groups[i].begin(), last.base() - 1);
    groups[i].erase(groups[i].begin(), last.base() - 1);
  }
  AxisList& batch = groups[0];
  std::ranges::stable_partition(batch, is_limited);
  for (AxisList& group : std::views::drop(groups, 1)) {
    if (batch.size() < 2 || !is_limited(batch[1]) || std::ranges::any_of(group, is_limited))
      continue;
    prepend(group, {batch[1]});
    batch.erase(batch.begin() + 1);
  }
  return groups;
}

}  // namespace

SchedulingContext::SchedulingContext(Schedule plain, RowGroups groups, const ir::Target& target,
                                     bool may_split)
    : groups(std::move(groups)),
      start(with_rows_fused(std::move(plain), this->groups)),
      profile(start.loops),
      target(target),
      batch{profile.nest->rows[0]},
      major{profile.nest->rows[1]},
      minor{profile.nest->rows[2]},
      may_split(may_split && !profile.in_order &&
                // The chunks past the end of an axis would have no carry to pass on.
                (profile.scans == 0 || !profile.nest->limits.contains(profile.outer.var))) {}

Proposals::Proposals(Nest nest, const ir::Target& target, bool may_split)
    : plain_{build_loops(std::move(nest))},
      profile_(plain_.loops),
      target_(target),
      may_split_(may_split) {
  for (const Axis axis : std::vector(profile_.reduction_axes)) {
    if (auto permutation = permutation_by_stride(profile_, axis.var)) {
      plain_.apply(std::move(*permutation));
      profile_ = Profile(plain_.loops);
    }
  }
  axes_ = collapse(this->nest(), rows_by_stride(profile_));
}

const SchedulingContext& Proposals::fused(const RowGroups& wanted) {
  const RowGroups groups = with_limits_outermost(wanted, nest());
  const auto known = std::ranges::find(contexts_, groups, &SchedulingContext::groups);
  return known != contexts_.end() ? *known
                                  : contexts_.emplace_back(plain_, groups, target_, may_split_);
}

const SchedulingContext& Proposals::fused(std::int64_t enough) {
  RowGroups groups;
  auto& [batch, major, minor] = groups;
  for (const AxisList& axis : std::views::reverse(axes_))
    prepend(major.empty() && extent_of(nest(), minor) < enough ? minor : major, axis);
  return fused(groups);
}

const SchedulingContext* Proposals::fused_for_transpose() {
  const AxisList* across = nullptr;
  double most = profile_.written_bytes / 16;
  for (std::size_t i = 0; i + 1 < axes_.size(); ++i) {
    double bytes = 0;
    for (const Profile::Access& access : profile_.accesses) {
      if (profile_.stride(access, axes_[i].back()) == 1 &&
          profile_.stride(access, axes_.back().back()) > 1) {
        bytes += access.bytes;
      }
    }
    if (bytes > most) across = &axes_[i];
    most = std::max(most, bytes);
  }
  if (across == nullptr) return nullptr;
  RowGroups groups{{{}, *across, axes_.back()}};
  for (std::size_t i = axes_.size() - 1; i-- > 0;) {
    if (&axes_[i] != across) prepend(groups[0], axes_[i]);
  }
  return &fused(groups);
}

const SchedulingContext* Proposals::fused_for_components() {
  if (axes_.empty() || profile_.inner.extent > 0 || profile_.in_order) return nullptr;
  const std::int64_t extent = extent_of(nest(), axes_.back());
  if (!is_tiny(extent) || profile_.outer.extent < 4 * extent) return nullptr;
  double bytes = 0;
  for (const Profile::Access& access : profile_.accesses) {
    if (access.axis.depth > 0 && profile_.stride(access, axes_.back().back()) == 1 &&
        profile_.stride(access, access.axis.var) == extent) {
      bytes += access.bytes;
    }
  }
  return bytes * 2 > profile_.read_bytes + profile_.written_bytes ? &fused(extent) : nullptr;
}

}  // namespace kiln::detail::passes
