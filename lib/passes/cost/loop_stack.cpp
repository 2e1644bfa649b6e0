#include "passes/cost/loop_stack.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>

namespace kiln::detail::passes {

bool LoopStack::is_copied(const For& loop) const {
  return loop.kind == LoopKind::unrolled || (loop.kind == LoopKind::lane && !target_.simd);
}

// The rest goes a vector or a line of threads at a time, and the last of those is masked, which
// costs SIMD about as much again.
double LoopStack::peeled_trips(const For& loop, double range) const {
  double rolled = 1;
  for (const For* inner = first_loop_of(loop.body, loop.axis); inner != nullptr;
       inner = first_loop_of(inner->body, loop.axis)) {
    if (!inner->is_lockstep()) return std::ceil(range / static_cast<double>(loop.step));
    if (inner->kind != LoopKind::unrolled) rolled *= static_cast<double>(inner->count);
  }
  const double masked = target_.simd && std::fmod(range, rolled) != 0 ? 1 : 0;
  return (std::ceil(range / rolled) + masked) * rolled / static_cast<double>(loop.step);
}

void LoopStack::push(const For& loop) {
  if (const auto bounds = loops_.nest->bounds.find(loop.axis);
      bounds != loops_.nest->bounds.end() && loop.kind == LoopKind::serial) {
    const auto step = static_cast<double>(loop.step);
    // Only the ends of a tile are rounded out to whole steps, and not those of each band.
    const double rounding = loops_.nest->slides(loop.axis) ? 0 : (step - 1) / 2;
    levels_.push_back({&loop, (bounds->second.mean_length + rounding) / step, step});
    return;
  }
  const auto outer = std::ranges::find(levels_.rbegin(), levels_.rend(), loop.axis,
                                       [](const Level& level) { return level.loop->axis; });
  const double range =
      outer != levels_.rend() ? outer->range : static_cast<double>(loops_.extent(loop.axis));
  const double whole = loop.count > 0 ? static_cast<double>(loop.count)
                                      : std::ceil(range / static_cast<double>(loop.step));
  const bool is_peeled = loop.kind == LoopKind::serial && loop.is_peeled();
  // Only the last trip has a tail, so with several the loops inside are given whole steps.
  const auto step = static_cast<double>(loop.step);
  const double share = whole == 1 ? range : std::ceil(range / whole / 16) * 16;
  levels_.push_back({&loop, is_peeled ? peeled_trips(loop, range) : whole,
                     loop.deals_chunks() ? std::ceil(share / step) * step : std::min(share, step)});
}

std::vector<LoopStack::Level> LoopStack::leave(ir::Var axis) {
  std::vector<Level> before = levels_;
  std::erase_if(levels_, [&](const Level& level) { return level.loop->axis == axis; });
  return before;
}

double LoopStack::visits(ir::VarSet vars) const {
  double count = 1;
  bool is_inside = false;
  if (loops_.nest->turn != no_var) vars |= ir::bit(loops_.nest->turn);
  for (const Level& level : std::views::reverse(levels_)) {
    if (level.loop->kind != LoopKind::serial) continue;
    is_inside = is_inside || (vars & ir::bit(level.loop->axis)) != 0;
    if (is_inside) count *= level.trips;
  }
  return count;
}

double LoopStack::copies(ir::VarSet vars) const {
  double count = 1;
  for (const Level& level : levels_) {
    if (is_copied(*level.loop) && (vars & ir::bit(level.loop->axis)) != 0) count *= level.trips;
  }
  return count;
}

double LoopStack::trips(LoopKind kind, ir::Var axis) const {
  double count = 1;
  for (const Level& level : levels_) {
    if (level.loop->kind == kind && level.loop->axis == axis) count *= level.trips;
  }
  return count;
}

const For* LoopStack::simd_loop() const {
  for (const Level& level : levels_) {
    if (level.loop->kind == LoopKind::lane && target_.simd) return level.loop;
  }
  return nullptr;
}

}  // namespace kiln::detail::passes
