#pragma once

#include <array>
#include <list>

#include "ir/target.hpp"
#include "passes/schedule/loop_order.hpp"
#include "passes/schedule/schedule.hpp"

namespace kiln::detail::passes {

/// Generators see the rows as three axes: batch, major and minor. Tiles lie along the last two.
using RowGroups = std::array<AxisList, 3>;

/// A nest with its rows fused into those three, which is where a schedule starts.
struct SchedulingContext {
  SchedulingContext(Schedule plain, RowGroups groups, const ir::Target& target, bool may_split);

  [[nodiscard]] std::int64_t extent(Axis axis) const { return start.loops.extent(axis.var); }

  RowGroups groups;
  Schedule start;
  Profile profile;
  const ir::Target& target;
  Axis batch, major, minor;
  /// Whether groups may share a row's reductions. A finishing nest's are not shared again.
  bool may_split;
};

/// What generators work on, and where they leave their proposals.
class Proposals {
 public:
  Proposals(Nest nest, const ir::Target& target, bool may_split);

  [[nodiscard]] const Nest& nest() const { return *plain_.loops.nest; }
  [[nodiscard]] const Profile& profile() const { return profile_; }
  [[nodiscard]] const ir::Target& target() const { return target_; }
  /// The row axes, ordered by stride and collapsed.
  [[nodiscard]] const std::vector<AxisList>& axes() const { return axes_; }

  const SchedulingContext& fused(const RowGroups& wanted);
  /// Minor takes axes from the inside until it has `enough` elements, and major the rest.
  const SchedulingContext& fused(std::int64_t enough);
  /// Minor is the last axis, and major the one along which most bytes lie that jump along the last.
  /// Null if few do.
  const SchedulingContext* fused_for_transpose();
  /// Minor is the last axis, if that is short and most bytes interleave it with a reduction, as
  /// they do the x, y and z of a list of points. Otherwise null.
  const SchedulingContext* fused_for_components();

  /// Of two that cost about the same, the one that came first is taken.
  void add(Schedule schedule) { schedules_.push_back(std::move(schedule)); }
  [[nodiscard]] std::vector<Schedule> take() && { return std::move(schedules_); }

 private:
  Schedule plain_;
  Profile profile_;
  const ir::Target& target_;
  bool may_split_;
  std::vector<AxisList> axes_;
  std::list<SchedulingContext> contexts_;
  std::vector<Schedule> schedules_;
};

}  // namespace kiln::detail::passes
