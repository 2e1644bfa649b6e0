#include "passes/schedule/tiler.hpp"

#include <algorithm>
#include <bit>
#include <ranges>

#include "ir/support.hpp"
#include "passes/loops/sizes.hpp"

namespace kiln::detail::passes {
namespace {

using namespace transform;

/// Without SIMD masks, a wide access is all or nothing. If the end of the axis may fall inside one,
/// whole tiles need code of their own.
bool splits_an_access(const SchedulingContext& context, Axis axis, const Cuts& cuts) {
  const std::int64_t extent = context.extent(axis);
  return !context.target.simd && known_factor(extent) % count_of(cuts, LoopKind::lane) != 0 &&
         extent >= elements_in(cuts);
}

}  // namespace

std::int64_t elements_in(const Cuts& cuts) {
  std::int64_t elements = 1;
  for (const Cut& cut : cuts) elements *= cut.count;
  return elements;
}

int count_of(const Cuts& cuts, LoopKind kind) {
  int count = 1;
  for (const Cut& cut : cuts) count *= cut.kind == kind ? cut.count : 1;
  return count;
}

Tiler::Tiler(const SchedulingContext& context, std::string_view label)
    : context_(&context), schedule_(context.start) {
  schedule_.label = label;
}

std::int64_t Tiler::tile_of(Axis axis) const {
  const auto found = tiles_.find({axis.var, axis.depth});
  return found != tiles_.end() ? found->second : 1;
}

void Tiler::cut(Axis axis, const Cuts& cuts) {
  std::int64_t step = 1;
  int dimension = dimensions_;
  for (const Cut& cut : cuts) {
    if (cut.count == 1) continue;
    apply(Split{{axis, step}, cut.count});
    apply(Bind{{axis, step},
               cut.kind,
               cut.kind == LoopKind::thread ? cut.dimension.value_or(dimension++) : 0});
    step *= cut.count;
  }
  tiles_[{axis.var, axis.depth}] = step;
}

void Tiler::claim_dimensions(const Cuts& cuts) {
  for (const Cut& cut : cuts) dimensions_ += cut.kind == LoopKind::thread && cut.count > 1 ? 1 : 0;
  group_size_ *= count_of(cuts, LoopKind::thread);
}

void Tiler::handle_tail(Axis axis, Tail tail) { apply(HandleTail{{axis, tile_of(axis)}, tail}); }

void Tiler::tile(Axis row, const Cuts& cuts) {
  cut(row, cuts);
  claim_dimensions(cuts);
  if (context_->target.is_gpu() && splits_an_access(*context_, row, cuts))
    handle_tail(row, Tail::branch);
}

void Tiler::tile_reductions(int depth, const Cuts& cuts, Unrolling others) {
  const Cuts serial{unrolled(others.steps)};
  for (const Axis axis : context_->profile.reduction_axes) {
    const Cuts& own = axis.depth == depth ? cuts : serial;
    const std::int64_t extent = context_->extent(axis);
    const bool is_shared = count_of(own, LoopKind::unrolled) < elements_in(own);
    if (!is_shared && extent <= others.whole) {
      apply(Bind{{axis}, LoopKind::unrolled});
      tiles_[{axis.var, axis.depth}] = extent;
      continue;
    }
    cut(axis, own);
    if (is_shared && extent <= tile_of(axis)) {
      apply(Bind{{axis, tile_of(axis)}, LoopKind::unrolled});
    } else if (count_of(own, LoopKind::thread) > 1 && context_->profile.scans > 0) {
      // Threads meet in every tile of a scan, so a rest of smaller tiles would only be slower.
      handle_tail(axis, splits_an_access(*context_, axis, own) ? Tail::branch : Tail::mask);
    }
  }
  claim_dimensions(cuts);
}

void Tiler::distribute(std::initializer_list<Share> shares) {
  std::vector<LoopName> grid;
  for (const auto& [axis, span] : shares) {
    const std::int64_t tile = tile_of(axis);
    if (const std::int64_t extent = context_->extent(axis); is_tiny(extent) && extent <= tile) {
      apply(Bind{{axis, tile}, LoopKind::unrolled});
      continue;
    }
    if (span > 0) apply(Split{{axis, tile}, ceil_div(span, tile)});
    grid.push_back({axis, round_up(std::max<std::int64_t>(span, 1), tile)});
  }
  if (grid.empty()) return;
  apply(Reorder{{grid.rbegin(), grid.rend()}});
  for (std::size_t i = grid.size(); i-- > 0;)
    apply(Bind{grid[i], LoopKind::grid, static_cast<int>(i)});
}

// The count is the extent of the finishing nest's reduction. A round one lets similar sizes share
// that kernel too.
void Tiler::split_reduction(std::int64_t chunk) {
  const Axis axis{context_->profile.outer.var, 1};
  const std::int64_t extent = context_->extent(axis);
  const auto count = static_cast<std::uint64_t>(ceil_div(extent, std::max(chunk, tile_of(axis))));
  const std::uint64_t round = count > 32 ? count - (count % 16) : std::bit_floor(count);
  apply(SplitReduction{axis.var, static_cast<std::int64_t>(round)});
}

void Tiler::stream(Buffer::Role role) {
  const std::vector<Buffer>& buffers = context_->profile.nest->buffers;
  for (BufferId id = 0; id < buffers.size(); ++id) {
    if (buffers[id].role == role && buffers[id].bytes() >= context_->target.cache_bytes / 4)
      apply(Stream{id});
  }
}

Schedule Tiler::finish() const {
  Schedule schedule = schedule_;
  for (const Axis axis : context_->profile.reduction_axes) {
    if (context_->extent(axis) > 2 * BlockSums::steps &&
        first_loop_of(loops().kernels[0], axis.var) != nullptr)
      schedule.apply(BlockSums{axis});
  }
  return schedule;
}

int copies_within(int budget, int size, int most) {
  const int fit = std::max(1, budget / std::max(1, size));
  return static_cast<int>(std::bit_floor(static_cast<unsigned>(std::clamp(most, 1, fit))));
}

int power_of_two_for(std::int64_t value, int most) {
  return static_cast<int>(
      std::bit_ceil(static_cast<unsigned>(std::clamp<std::int64_t>(value, 1, most))));
}

int longest_unrolled(const Profile& profile, int rows, int budget) {
  const auto copies = [](const Profile::Depth& depth, int limit) {
    return depth.extent <= limit ? depth.extent : 1;
  };
  for (int limit = 32; limit > 1; limit /= 2) {
    const std::int64_t step =
        profile.outer.size + (copies(profile.inner, limit) * profile.inner.size);
    if (rows * copies(profile.outer, limit) * step <= budget) return limit;
  }
  return 1;
}

}  // namespace kiln::detail::passes
