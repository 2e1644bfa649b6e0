// Tiles for pipelines. A large tile wastes less on its halo, and a small one leaves room on chip
// for more groups. More turns to a pass move fewer bytes, but widen the halo. So for each of a few
// sizes and depths this finds the shape that wastes least, and the cost model ranks those. Where
// tiles need no halo, as those of a recurrence do not, a pass can have any number of turns. On a
// CPU, stages slide along the outermost dimension if they can, and only the others take up room.

#include "passes/schedule/pipelines.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <list>
#include <numeric>

#include "ir/support.hpp"
#include "passes/loops/build.hpp"
#include "passes/schedule/stage_loops.hpp"
#include "passes/stages/placement.hpp"
#include "passes/stages/sliding.hpp"
#include "passes/stages/storage.hpp"

namespace kiln::detail::passes {
namespace {

constexpr std::array depths{2, 3, 4, 6, 8, 12, 16, 24};
/// A launch ends after so many turns in any case, which bounds its time and its table of scalars.
constexpr std::int64_t turns_without_halo = 256;
constexpr std::int64_t least_points = 32, least_points_with_halo = 1024;
/// A last axis that is no longer holds a point's channels, and is not cut.
constexpr std::int64_t most_channels = 8;
/// The least share of a tile that must be results.
constexpr double least_useful = 0.15;
constexpr std::int64_t rows_in_a_band = 4, least_sliding_row = 128, tiles_per_core = 4;
constexpr int prefetched_rows = 8;
constexpr ir::Var most_variables = ir::max_vars - 8;

class TileSearch {
 public:
  TileSearch(Pipeline pipeline, const ir::Target& target, std::vector<Candidate>& found)
      : pipeline_(std::make_shared<const Pipeline>(std::move(pipeline))),
        target_(target),
        found_(found),
        dimensions_(find_dimensions(*pipeline_)) {
    std::int64_t inner = 1;
    while (!dimensions_.empty() && (inner *= dimensions_.back().extent) <= most_channels)
      dimensions_.pop_back();
    for (const Pipeline::Stage& stage : pipeline_->stages) {
      profiles_.emplace_back(plain_.emplace_back(build_loops(stage.nest)));
      variables_ += stage.nest.indices.variable_count() + 1;
    }
  }

  void run() {
    if (variables_ + dimensions_.size() > most_variables) return;
    std::int64_t all = 1;
    for (const Dimension& dimension : dimensions_) all *= dimension.extent;
    const bool has_halo = !std::ranges::all_of(dimensions_, &Dimension::is_independent);
    const std::int64_t turns = pipeline_->loop ? turns_without_halo : 1;
    const auto most = static_cast<std::int64_t>(target_.tile_bytes / bytes_for_a_point());
    // A pipeline without a loop is worth having only if it is too large for one group.
    if (pipeline_->loop && all <= most) {
      for (const int threads : {128, 512})
        propose(std::vector(dimensions_.size(), INT64_MAX), turns, threads);
    }

    if (has_halo && !target_.is_gpu() && dimensions_.size() > 1) {
      const std::size_t others = found_.size();
      try_depths([&](std::int64_t depth) { return try_sliding(depth); });
      if (found_.size() > others) return;
    }

    std::int64_t points = std::min({most * 7 / 8, all / 2, most_points(has_halo)});
    if (target_.is_gpu()) points = std::bit_floor(static_cast<std::uint64_t>(points));
    const std::int64_t least = has_halo ? std::min(points, least_points_with_halo) : least_points;
    for (; points >= std::max(least, least_points); points /= target_.is_gpu() ? 2 : 4) {
      if (has_halo) {
        try_depths([&](std::int64_t depth) { return try_size(points, depth); });
      } else {
        try_size(points, turns);
      }
    }
  }

 private:
  /// A GPU's threads should take a tile in a few steps. On a CPU, what a turn of a recurrence
  /// touches should stay in the first cache, where a row that is walked takes a whole line.
  [[nodiscard]] std::int64_t most_points(bool has_halo) const {
    if (target_.is_gpu()) return has_halo ? 1 << 14 : 1 << 11;
    if (has_halo || dimensions_.empty()) return pipeline_->loop ? 1 << 17 : 1 << 14;
    const Profile& last = profiles_.back();
    const ir::Var minor = dimensions_.back().walks.back().var;
    return last.contiguous_bytes(minor) > last.strided_bytes(minor) ? 2048 : 128;
  }

  [[nodiscard]] std::int64_t bytes_in_memory() const {
    std::int64_t bytes = 0;
    for (const Pipeline::Tensor& it : pipeline_->tensors)
      bytes += it.on_chip ? 0 : it.buffer.bytes();
    return bytes;
  }

  /// Roughly, since tensors may share arrays.
  [[nodiscard]] double bytes_for_a_point() const {
    double bytes = 0;
    for (TensorId id = 0; id < pipeline_->tensors.size(); ++id) {
      if (!pipeline_->tensors[id].on_chip) continue;
      auto own = static_cast<double>(pipeline_->tensors[id].buffer.bytes());
      for (const Dimension& dimension : dimensions_)
        own /=
            static_cast<double>(pipeline_->tensors[id].shape.value()[dimension.axes[id].value()]);
      bytes += own;
    }
    return std::max(bytes, 1e-3);
  }

  void try_depths(const std::function<bool(std::int64_t)>& try_depth) {
    if (!pipeline_->loop) {
      try_depth(1);
      return;
    }
    double best = INFINITY;
    for (const int depth : depths) {
      if (!try_depth(depth)) return;
      const double ns = nanoseconds_for_a_turn(found_.back(), target_);
      if (ns > 1.1 * best) return;
      best = std::min(best, ns);
    }
  }

  /// Finds the best regions of the dimensions from `first` on, which have so many points together.
  bool find_regions(std::size_t first, std::int64_t points, std::int64_t turns) {
    first_ = first;
    halos_.clear();
    for (const Dimension& dimension : dimensions_) {
      halos_.push_back(0);
      for (const auto [low, high] : dimension.halos(*pipeline_, turns))
        halos_.back() = std::max(halos_.back(), high - low);
    }
    best_share_ = least_useful;
    best_regions_.clear();
    std::vector<std::int64_t> regions(dimensions_.size());
    choose_regions(regions, dimensions_.size(), points, 1);
    return !best_regions_.empty();
  }

  bool try_size(std::int64_t points, std::int64_t turns) {
    return find_regions(0, points, turns) &&
           propose(best_regions_, turns, points >= 8192 ? 512 : 256);
  }

  /// The length of a tile that slides costs no storage, so it is as long as leaves each core a few.
  bool try_sliding(std::int64_t turns) {
    const Dimension& outermost = dimensions_[0];
    const bool is_plane = dimensions_.size() == 2;
    const std::int64_t band = is_plane ? rows_in_a_band : 1;
    const std::int64_t ring = lags_along(outermost, *pipeline_, turns, band).ring;
    const auto fitting = [&](std::int64_t bytes, std::int64_t rows) {
      const std::int64_t in_a_row = bytes / rows;
      return static_cast<std::int64_t>(static_cast<double>(in_a_row) / bytes_for_a_point());
    };
    std::int64_t points = fitting(target_.tile_bytes * 3 / 4, ring);
    // What one turn hands to the next should stay in the first cache.
    const std::int64_t in_hand = lags_along(outermost, *pipeline_, 1, 1).ring + band - 1;
    if (is_plane)
      points = std::min(points,
                        std::max(fitting(target_.first_cache_bytes, in_hand), least_sliding_row));
    if (!find_regions(1, points, turns)) return false;

    std::int64_t strips = 1;
    for (std::size_t i = 1; i < dimensions_.size(); ++i) {
      if (best_regions_[i] != INT64_MAX)
        strips *= ceil_div(dimensions_[i].extent, best_regions_[i] - halos_[i]);
    }
    const std::int64_t parts = ceil_div(tiles_per_core * target_.processors, strips);
    // A tile must not meet itself around a periodic axis.
    const std::int64_t longest = ceil_div(outermost.extent, outermost.is_periodic ? 2 : 1);
    const std::int64_t length =
        std::min(std::max(ceil_div(outermost.extent, parts), 4 * halos_[0]), longest);
    best_regions_[0] = round_up(length, 4) + halos_[0];
    return propose(best_regions_, turns, 1, band);
  }

  /// Tries each power of two for the last of the first `count` dimensions.
  void choose_regions(std::vector<std::int64_t>& regions, std::size_t count, std::int64_t points,
                      double share) {
    if (count == first_) {
      if (share > best_share_) best_regions_ = regions;
      best_share_ = std::max(best_share_, share);
      return;
    }
    const std::size_t i = count - 1;
    const std::int64_t extent = dimensions_[i].extent;
    const bool is_minor = count == dimensions_.size();
    // Short rows use memory badly. Beyond some length, that no longer matters.
    // Likewise a few rows share their loads.
    const double overhead = is_minor
                                ? (target_.is_gpu() ? 4 : 48)
                                : (count + 1 == dimensions_.size() && halos_.back() > 0 ? 1 : 0);
    const std::int64_t longest =
        is_minor && i > first_ && halos_[i - 1] > 0 ? (target_.is_gpu() ? 128 : 1024) : points;
    for (std::int64_t region = is_minor ? least_points : 1; region <= std::min(points, longest);
         region *= 2) {
      if (i == first_ && !target_.is_gpu()) region = points - (points >= 32 ? points % 16 : 0);
      const bool is_whole = region >= extent;
      if (!is_whole && (region <= halos_[i] || (i == first_ && 2 * region <= points))) continue;
      regions[i] = is_whole ? INT64_MAX : region;
      const auto length = static_cast<double>(std::min(region, extent));
      const std::int64_t tiles = is_whole ? 1 : ceil_div(extent, region - halos_[i]);
      // A GPU's threads cover the whole region, and a CPU's loops only what is needed of it.
      const std::int64_t covered = target_.is_gpu() ? tiles * std::min(region, round_up(extent, 8))
                                                    : extent + (is_whole ? 0 : tiles * halos_[i]);
      const double useful = static_cast<double>(extent) / static_cast<double>(covered);
      choose_regions(regions, i, points / std::min(region, extent),
                     share * useful * length / (length + overhead));
      if (is_whole) break;
    }
  }

  [[nodiscard]] GroupShape group_for(const std::vector<std::int64_t>& regions, int threads) const {
    if (!target_.is_gpu()) return {};
    threads = copies_within(target_.max_group_size, 1, threads);
    const bool is_plane = regions.size() > 1 && regions.back() != INT64_MAX && halos_.back() > 0;
    const int across =
        std::min(threads, is_plane ? power_of_two_for(regions.back(), threads / 4) : 32);
    return {across, threads / across};
  }

  /// Steps of about one length, of which the first and last are long enough for the edges.
  [[nodiscard]] std::optional<std::int64_t> step_for(const Dimension& dimension, std::int64_t most,
                                                     std::int64_t multiple) const {
    std::uint64_t tiles = ceil_div(dimension.extent, most);
    // A few tiles keep a CPU's cores equally busy only if they are a power of two.
    if (!target_.is_gpu() && tiles < 8) tiles = std::bit_ceil(tiles);
    const std::int64_t even = ceil_div(dimension.extent, static_cast<std::int64_t>(tiles));
    for (std::int64_t step = std::min(round_up(even, multiple), most); step >= dimension.first_end;
         --step) {
      if ((ceil_div(dimension.extent, step) - 1) * step <= dimension.last_origin) return step;
    }
    return std::nullopt;
  }

  bool propose(const std::vector<std::int64_t>& regions, std::int64_t turns, int threads,
               std::int64_t band = 0) {
    if (!target_.is_gpu() && threads == 128) return false;
    const GroupShape group = group_for(regions, threads);
    Tiling tiling{.turns = turns,
                  .alignment = target_.simd ? target_.vector_bytes : 1,
                  .has_threads = group.size() > 1};
    std::vector<StageLoops> stages;
    for (std::size_t stage = 0; stage < profiles_.size(); ++stage) {
      std::map<ir::Var, std::int64_t> own;
      for (std::size_t i = 0; i < regions.size(); ++i) {
        if (regions[i] != INT64_MAX) own[dimensions_[i].walks[stage].var] = regions[i];
      }
      tiling.rows.push_back(stages.emplace_back(profiles_[stage], own, group, target_).rows());
    }
    for (std::size_t i = 0; i < regions.size(); ++i) {
      if (regions[i] == INT64_MAX) continue;
      // On a CPU, results that are whole vectors and whole groups of rows are stored without masks.
      const std::int64_t multiple = target_.is_gpu() ? 1 : (i + 1 == regions.size() ? 16 : 4);
      std::int64_t most = regions[i] - halos_[i];
      if (most >= 2 * multiple) most -= most % multiple;
      const auto step =
          dimensions_[i].is_independent() ? most : step_for(dimensions_[i], most, multiple);
      if (!step) return false;
      tiling.cuts.push_back({dimensions_[i], *step, most});
    }
    if (band > 0 && !slide(tiling, band)) return false;
    if (const TileStorage storage(*pipeline_, tiling);
        !storage.is_valid() || storage.bytes() + exchange_bytes(group) > target_.tile_bytes) {
      return false;
    }
    add(std::move(tiling), stages);
    return true;
  }

  /// A band is whole steps of every stage's loop, which must not be the one that has the lanes.
  static bool slide(Tiling& tiling, std::int64_t band) {
    for (std::size_t stage = 0; stage < tiling.rows.size(); ++stage) {
      const std::vector<Tiling::Row>& rows = tiling.rows[stage];
      const std::vector alone{tiling.cuts[0].dimension.walks[stage].var};
      const auto row = std::ranges::find(rows, alone, &Tiling::Row::parts);
      if (row >= rows.end() - 1) return false;
      band = std::lcm(band, row->multiple);
    }
    tiling.band = band;
    return true;
  }

  /// Room for the scratch through which threads merge their parts of a reduction.
  [[nodiscard]] std::int64_t exchange_bytes(GroupShape group) const {
    constexpr int widest_state = 48;
    const auto reduces = [](const Profile& it) { return it.outer.extent > 32; };
    return std::ranges::any_of(profiles_, reduces) ? group.size() * widest_state : 0;
  }

  void add(Tiling tiling, const std::vector<StageLoops>& stages) {
    std::size_t next = tiling.cuts.size() + 1;
    const std::int64_t band = tiling.band;
    Schedule schedule{.label = "staged"};
    schedule.apply(transform::ComputeAt{pipeline_, std::move(tiling)});
    const std::vector<ir::Var> rows = schedule.loops.nest->rows;
    for (const StageLoops& stage : stages) {
      const std::size_t count = stage.rows().size();
      stage.apply(std::span(rows).subspan(next, count), schedule);
      next += count;
    }
    if (target_.simd && bytes_in_memory() > target_.cache_bytes / 4) {
      if (band > 0 && pipeline_->loop) {
        schedule.apply(transform::PrefetchBand{band, target_.rates.line_bytes});
      } else {
        schedule.apply(transform::PrefetchTile{prefetched_rows});
      }
    }
    Estimate cost = estimate(schedule.loops, target_);
    found_.push_back({std::move(schedule), std::move(cost)});
  }

  std::shared_ptr<const Pipeline> pipeline_;
  const ir::Target& target_;
  std::vector<Candidate>& found_;
  std::vector<Dimension> dimensions_;
  std::list<LoopNest> plain_;
  std::vector<Profile> profiles_;  ///< by stage
  std::size_t variables_ = 0;
  std::vector<std::int64_t> halos_;  ///< by dimension, at the depth in hand: both sides together
  std::size_t first_ = 0;            ///< the dimension from which regions are being chosen
  double best_share_ = 0;
  std::vector<std::int64_t> best_regions_;
};

}  // namespace

std::vector<Candidate> rank_tilings(const Pipeline& pipeline, const ir::Target& target) {
  std::vector<Candidate> candidates;
  for (Pipeline& placed : placements_of(pipeline, target))
    TileSearch(std::move(placed), target, candidates).run();
  const std::size_t room = target.argument_bytes / 8;
  std::erase_if(candidates, [&](const Candidate& it) {
    return it.schedule.loops.nest->argument_count() > room;
  });
  sort_by_cost(candidates, [&](const Candidate& it) { return nanoseconds_for_a_turn(it, target); });
  return candidates;
}

std::int64_t turns_of(const Candidate& tiled) {
  return std::get<transform::ComputeAt>(tiled.schedule.transforms.front()).tiling.turns;
}

double nanoseconds_for_a_turn(const Candidate& tiled, const ir::Target& target) {
  // Without a loop it is compared with other fusions, which weigh arithmetic.
  return tiled.estimate.nanoseconds(turns_of(tiled) > 1 ? 1 : target.rates.arithmetic_weight) /
         static_cast<double>(turns_of(tiled));
}

}  // namespace kiln::detail::passes
