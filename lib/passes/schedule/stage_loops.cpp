// Inside a tile, a stage's last axis goes to the lanes, or to neighbouring threads. A few rows are
// unrolled above them, since a stencil's rows share most of their loads. Only a stage with few rows
// and a long reduction shares that out instead.

#include "passes/schedule/stage_loops.hpp"

#include <algorithm>
#include <ranges>

#include "passes/schedule/cpu_limits.hpp"

namespace kiln::detail::passes {
namespace {

/// Instructions in a stage's unrolled body. It is written twice if it has edges.
constexpr int stage_budget = 320;
constexpr int longest_unrolled_window = 32;

/// Splits and binds one axis. `dimension` is that of the first threads in it.
void cut_axis(Axis axis, const Cuts& cuts, int dimension, Schedule& schedule) {
  std::int64_t step = 1;
  for (const Cut& cut : cuts) {
    const int own = cut.kind == LoopKind::thread ? dimension++ : 0;
    if (cut.count == 1) continue;
    schedule.apply(transform::Split{{axis, step}, cut.count});
    schedule.apply(transform::Bind{{axis, step}, cut.kind, own});
    step *= cut.count;
  }
}

}  // namespace

StageLoops::StageLoops(const Profile& profile, std::map<ir::Var, std::int64_t> regions,
                       GroupShape group, const ir::Target& target)
    : profile_(profile), regions_(std::move(regions)), group_(group), target_(target) {
  group_rows(target.is_gpu() ? group.across : 2 * cpu::lanes_for(profile, target));
  target.is_gpu() ? cut_for_gpu() : cut_for_cpu();
}

// A short last axis, such as the channels of a picture, is one loop with the axis before it.
void StageLoops::group_rows(std::int64_t enough) {
  const Nest& nest = *profile_.nest;
  bool may_grow = false;
  for (const ir::Var var : std::views::reverse(nest.rows)) {
    const auto region = regions_.find(var);
    const std::int64_t extent =
        region != regions_.end() ? region->second : nest.indices.extent(var);
    if (!may_grow) rows_.insert(rows_.begin(), Row());
    rows_.front().parts.insert(rows_.front().parts.begin(), var);
    rows_.front().extent *= extent;
    may_grow = rows_.size() == 1 && rows_.front().extent < enough && region == regions_.end() &&
               !nest.limits.contains(var);
  }
  if (rows_.empty()) rows_.emplace_back();
}

int StageLoops::size() const {
  const auto unrolled = [](const Profile::Depth& it) {
    return static_cast<int>(it.extent <= longest_unrolled_window ? it.extent : 1) * it.size;
  };
  return profile_.row_size + unrolled(profile_.outer) + profile_.inner.size;
}

void StageLoops::cut_for_gpu() {
  Row& minor = rows_.back();
  std::int64_t points = 1;
  for (const Row& row : rows_) points *= row.extent;
  if (profile_.outer.extent > longest_unrolled_window && !profile_.in_order &&
      2 * points <= group_.size()) {
    shared_reduction_ = {threads(group_.across)};
    (points == 1 ? shared_reduction_ : minor.cuts).push_back(threads(group_.down));
    const std::int64_t steps = profile_.outer.extent / elements_in(shared_reduction_);
    shared_reduction_.push_back(
        unrolled(copies_within(stage_budget, profile_.outer.size, power_of_two_for(steps, 8))));
    return;
  }

  const auto copies = [&](std::int64_t trips) {
    return unrolled(
        copies_within(stage_budget, size(), static_cast<int>(std::min<std::int64_t>(trips, 8))));
  };
  minor.cuts = {threads(group_.across)};
  if (rows_.size() > 1 && rows_[rows_.size() - 2].extent >= group_.down) {
    Row& major = rows_[rows_.size() - 2];
    major.cuts = {copies(major.extent / group_.down), threads(group_.down)};
  } else {
    minor.cuts.insert(minor.cuts.end(),
                      {threads(group_.down), copies(minor.extent / group_.size())});
  }
}

void StageLoops::cut_for_cpu() {
  Row& minor = rows_.back();
  const int vector = cpu::lanes_for(profile_, target_);
  const auto is_contiguous = [&](ir::Var var) {
    return profile_.contiguous_bytes(var) > profile_.strided_bytes(var);
  };
  if (minor.extent > 1 && is_contiguous(minor.parts.back())) {
    minor.cuts = {lanes(power_of_two_for(minor.extent, vector))};
    const bool has_major = rows_.size() > 1 && rows_[rows_.size() - 2].extent >= 8;
    const int most = has_major || minor.extent >= 8 * vector ? 4 : 1;
    (has_major ? rows_[rows_.size() - 2] : minor)
        .cuts.push_back(unrolled(copies_within(cpu::body_budget, size(), most)));
  } else if (profile_.outer.extent >= vector && !profile_.in_order &&
             is_contiguous(profile_.outer.var)) {
    shared_reduction_ = {lanes(vector)};
  }
}

std::vector<Tiling::Row> StageLoops::rows() const {
  std::vector<Tiling::Row> result;
  for (const Row& row : rows_) {
    const std::int64_t tile = elements_in(row.cuts);
    result.push_back({row.parts, row.extent >= tile ? tile : 1});
  }
  return result;
}

void StageLoops::cut_reductions(const Block& block, int depth, Schedule& schedule) const {
  for (const Statement& statement : inside_loops(block)) {
    const Reduction* reduction = statement.as<Reduction>();
    if (reduction == nullptr) continue;
    const Axis axis{reduction->axis, depth};
    const std::int64_t extent = schedule.loops.extent(axis.var);
    // Reductions of one extent and depth share their axis, and are transformed together.
    const auto is_first = [&](const Statement& it) {
      return it.as<Reduction>() != nullptr && it.as<Reduction>()->axis == axis.var;
    };
    cut_reductions(reduction->body, depth + 1, schedule);
    if (&*std::ranges::find_if(inside_loops(block), is_first) != &statement) continue;
    if (depth == 1 && !shared_reduction_.empty() && extent > longest_unrolled_window) {
      cut_axis(axis, shared_reduction_, 0, schedule);
    } else if (depth == 1 && extent <= longest_unrolled_window && size() <= 2 * stage_budget) {
      schedule.apply(transform::Bind{{axis}, LoopKind::unrolled});
    }
    if (depth == 1 && extent > 2 * transform::BlockSums::steps)
      schedule.apply(transform::BlockSums{axis});
  }
}

void StageLoops::apply(std::span<const ir::Var> vars, Schedule& schedule) const {
  const Block reductions = first_loop_of(schedule.loops.kernels[0], vars.back())->body;
  cut_reductions(reductions, 1, schedule);
  for (std::size_t i = 0; i < rows_.size(); ++i) {
    const Axis axis{vars[i]};
    const Cuts& cuts = rows_[i].cuts;
    const std::int64_t extent = schedule.loops.extent(axis.var);
    const std::int64_t tile = elements_in(cuts);
    if (extent % tile == 0 && !schedule.loops.nest->limits.contains(axis.var)) {
      schedule.apply(transform::HandleTail{{axis}, Tail::none});
    } else if (target_.is_gpu()) {
      schedule.apply(
          transform::HandleTail{{axis}, shared_reduction_.empty() ? Tail::skip : Tail::mask});
    }
    const bool has_first_threads = i + 1 == rows_.size() && shared_reduction_.empty();
    cut_axis(axis, cuts, has_first_threads ? 0 : 1, schedule);
    if (extent <= tile) schedule.apply(transform::Bind{{axis, tile}, LoopKind::unrolled});
  }
}

}  // namespace kiln::detail::passes
