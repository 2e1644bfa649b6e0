#include <algorithm>

#include "ir/support.hpp"
#include "passes/schedule/presets.hpp"

namespace kiln::detail::passes {
namespace {

/// Instructions in an unrolled body, which bound compile time and registers.
constexpr int body_budget = 640;
constexpr int nest_budget = 1600;
/// The most bytes of a row that one thread holds in registers.
constexpr int resident_bytes = 128;

/// Two-dimensional tiles balance better when small. Each group of a reduction takes shared memory
/// out of the first cache, which a gather needs for its table.
int usual_group(const Situation& situation) {
  const Profile& profile = situation.profile;
  if (profile.passes == 0) return situation.major_extent > 1 ? 128 : 256;
  const bool one_long_gather =
      profile.has_gather && profile.rows == 1 && profile.outer.extent >= (1 << 22);
  return one_long_gather && !profile.has_scan && !profile.has_region ? 1024 : 256;
}

class GpuScheduler {
 public:
  explicit GpuScheduler(const Situation& situation)
      : at_(situation),
        profile_(situation.profile),
        group_(copies_within(at_.target.max_group_size, 1, tuned("group", usual_group(situation)))),
        vector_(at_.target.vector_bytes / profile_.widest_access),
        length_(profile_.outer.extent),
        teams_(profile_.rows / at_.components),
        full_(std::int64_t{at_.target.processors} * 2048) {}

  Schedule choose() {
    const auto cache = static_cast<double>(at_.target.cache_bytes);
    schedule_.stream_loads = profile_.read_bytes >= 2 * cache && !profile_.is_stencil &&
                             tuned("stream_loads", profile_.has_gather ? 1 : 0) != 0;
    schedule_.stream_stores = profile_.written_bytes >= 2 * cache && tuned("stream_stores", 0) != 0;
    if (profile_.passes == 0) {
      at_.transposed ? tiled() : flat();
    } else if (prefers_inner_sweep(profile_)) {
      row(2);
    } else if (profile_.in_order) {
      serial();
    } else if (at_.components > 1) {
      row(1);
    } else if (profile_.strided_bytes(profile_.outer.var) > profile_.strided_bytes(at_.minor) &&
               at_.minor_extent > 1) {
      column();
    } else if (rows_are_enough()) {
      serial();
    } else {
      row(1);
    }
    return schedule_;
  }

 private:
  /// Neighbours for one thread: a whole vector where accesses are aligned, or a block of random
  /// words.
  [[nodiscard]] int run_along(ir::Var var, int size) const {
    const int run =
        std::max(copies_within(body_budget, size, vector_), profile_.has_random ? 4 : 1);
    const bool jumps = profile_.strided_bytes(var) > 2 * profile_.contiguous_bytes(var);
    for (int tried = run; tried > 1 && !jumps && !profile_.has_loop; tried /= 2) {
      if (profile_.is_aligned(var, tried)) return tried;
    }
    return 1;
  }

  /// Repeats that keep about `bytes` of loads in flight for each thread.
  [[nodiscard]] int unroll_for(int bytes, int run, int size, int most = 8) const {
    const int loaded = std::max(1, profile_.streams) * run * profile_.widest_access;
    return copies_within(body_budget, run * size, std::min(most, bytes / loaded));
  }

  void flat() {
    Tiling& minor = schedule_.minor;
    minor.run = at_.minor_extent >= 16 ? run_along(at_.minor, profile_.row_size) : 1;
    minor.threads = group_;
    if (at_.major_extent > 1) {  // a stencil: rows that are neighbours share their loads
      minor.threads = std::min(group_, tuned("stencil_threads", 32));
      schedule_.major.threads = group_ / minor.threads;
      schedule_.major.run = copies_within(nest_budget, minor.run * profile_.row_size,
                                          tuned("stencil_rows", minor.run > 1 ? 1 : 4));
    } else if (profile_.rows >= 4 * full_ && !profile_.has_loop) {
      minor.unroll = tuned("unroll", unroll_for(32, minor.run, profile_.row_size));
    }
  }

  /// Each thread moves a small square, so both directions use whole sectors with no shared memory.
  void tiled() {
    schedule_.preset = Preset::tiled;
    const int side = copies_within(nest_budget, 4 * profile_.row_size, std::clamp(vector_, 2, 4));
    schedule_.minor.run = profile_.is_aligned(at_.minor, side) ? side : 1;
    schedule_.minor.threads =
        std::min(group_, tuned("tile_threads", schedule_.minor.run > 1 ? 8 : 32));
    schedule_.major.run = at_.major_extent < 8 ? static_cast<int>(at_.major_extent) : side;
    schedule_.major.threads =
        power_of_two_for(ceil_div(at_.major_extent, schedule_.major.run),
                         std::min(group_ / schedule_.minor.threads, tuned("tile_rows", 16)));
    schedule_.minor.threads = group_ / schedule_.major.threads;
    if (schedule_.minor.run == 1) schedule_.minor.unroll = side;
    // Tiles that share cache lines along the shorter side then run at the same time.
    schedule_.major_first = tuned("major_first", at_.major_extent < at_.minor_extent ? 1 : 0) != 0;
  }

  /// Whether a thread for each row fills the device without wasting bandwidth.
  [[nodiscard]] bool rows_are_enough() const {
    // The cache gathers a thread's scattered loads, but not its stores.
    int longest = 32;
    if (profile_.written_bytes >= static_cast<double>(profile_.rows * length_))
      longest = length_ % vector_ == 0 ? 16 : 4;
    if (length_ <= 4 || (length_ <= longest && profile_.rows >= group_)) return true;
    const bool rows_in_memory =
        profile_.strided_bytes(at_.minor) * 4 > profile_.read_bytes + profile_.written_bytes &&
        profile_.contiguous_bytes(profile_.outer.var) >=
            static_cast<double>(profile_.rows * length_);
    return !rows_in_memory && profile_.rows >= full_ / tuned("serial_share", 4);
  }

  void serial() {
    schedule_.preset = Preset::serial;
    schedule_.minor.threads = std::min(group_, 128);
    if (profile_.rows >= full_ && profile_.shares_loads(at_.minor, 1)) {
      schedule_.minor.unroll = tuned("serial_rows", 2);
    }
    const int rows = schedule_.minor.unroll;
    schedule_.unroll_limit = unroll_limit_for(profile_, rows, nest_budget);
    const auto inner =
        static_cast<int>(std::min<std::int64_t>(profile_.inner.extent, schedule_.unroll_limit));
    const int step = profile_.outer.size + (inner * profile_.inner.size);
    schedule_.sweep.run = std::max(copies_within(body_budget, rows * step, tuned("serial_run", 4)),
                                   profile_.has_random ? 4 : 1);
    schedule_.serial_run =
        copies_within(body_budget, rows * schedule_.sweep.run * profile_.inner.size, 4);
  }

  /// Splits the sweep until the groups would fill half the device so many times.
  void split_for(std::int64_t row_groups, int half_waves) {
    const std::int64_t wanted =
        full_ * tuned("half_waves", half_waves) / 2 / schedule_.group_size();
    const std::int64_t tiles = ceil_div(length_, schedule_.sweep.tile());
    std::int64_t splits = std::min(wanted / row_groups, tiles / 2);
    if (profile_.has_scan)
      splits = std::min<std::int64_t>(splits, 512);  // each folds those before it
    const bool worth_a_launch = tiles >= 16 && row_groups * schedule_.group_size() < full_;
    if (at_.may_split && splits > 1 && worth_a_launch) {
      schedule_.chunk = ceil_div(tiles, splits) * schedule_.sweep.tile();
    }
  }

  void column() {
    schedule_.preset = Preset::column;
    Tiling& minor = schedule_.minor;
    const bool large = profile_.rows >= full_ * 16 / length_;
    minor.run = large && at_.minor_extent % vector_ == 0
                    ? run_along(at_.minor, 4 * profile_.outer.size)
                    : 1;
    const std::int64_t columns = ceil_div(at_.minor_extent, minor.run);
    const bool many = columns >= full_ / 2 || length_ <= 16;
    minor.threads =
        power_of_two_for(columns, many ? group_ : std::min(group_, tuned("column_threads", 32)));
    schedule_.sweep.threads = many ? 1 : power_of_two_for(length_ / 4, group_ / minor.threads);
    schedule_.sweep.run = tuned("column_run", unroll_for(128, minor.run, profile_.outer.size, 16));
    schedule_.unroll_limit = unroll_limit_for(profile_, minor.run, body_budget);
    split_for(ceil_div(columns, minor.threads), minor.run > 1 ? 1 : 2);
    if (profile_.has_scan && !many) scanned_columns();
  }

  /// A group for each tile reads the matrix once, and in the order in which it lies.
  void scanned_columns() {
    const int run = copies_within(
        nest_budget, profile_.outer.size,
        tuned("column_scan_bytes", resident_bytes) / std::max(4, profile_.widest_value));
    const int group = large_group();
    const int columns =
        power_of_two_for(at_.minor_extent, std::min(group, tuned("column_scan_threads", 64)));
    const Tiling sweep{.run = run, .threads = group / columns};
    if (profile_.scans > 2 || !may_look_back(sweep)) return;
    schedule_.minor = {.threads = columns};
    schedule_.sweep = sweep;
    look_back();
  }

  /// A user's combiner may have states too large for so many threads to exchange.
  [[nodiscard]] int large_group() const {
    return copies_within(at_.target.max_group_size, 1,
                         profile_.has_region ? group_ : tuned("large_group", 512));
  }

  [[nodiscard]] bool may_look_back(const Tiling& sweep) const {
    return at_.target.forward_progress && at_.may_split && length_ > 4 * sweep.tile();
  }

  void look_back() {
    schedule_.look_back = true;
    schedule_.chunk = schedule_.sweep.tile();
  }

  void row(int depth) {
    const Profile::Sweep& longest = profile_.sweep(depth);
    schedule_.preset = Preset::row;
    schedule_.sweep_depth = depth;
    schedule_.unroll_limit = std::min(16, unroll_limit_for(profile_, 4, nest_budget));
    Tiling& sweep = schedule_.sweep;
    const int outer_copies =
        depth == 2 && length_ <= schedule_.unroll_limit ? static_cast<int>(length_) : 1;
    schedule_.minor.run = at_.components;
    const int size = (longest.size * outer_copies * at_.components) +
                     (depth == 1 ? schedule_.unroll_limit * profile_.inner.size : 0);
    sweep.run = run_along(longest.var, size);
    if (profile_.passes > 1 && longest.extent % sweep.run != 0) sweep.run = 1;
    const std::int64_t runs = ceil_div(longest.extent, sweep.run);

    if (depth == 1 && profile_.passes > 1) {
      resident_row(runs, size);
    } else if (profile_.scans > 2) {
      chained_scans(size);
    } else if (profile_.has_scan) {
      scanned_row(runs, size);
    } else {
      streamed_row(runs, size, depth);
    }
    // Shuffles need whole warps, and small groups cannot fill a multiprocessor.
    Tiling& rows = at_.components > 1 ? schedule_.major : schedule_.minor;
    rows.threads = std::max(1, std::min(group_, 128) / sweep.threads);
    if (depth == 1 && !schedule_.look_back &&
        (profile_.scans <= 2 || teams_ * 8 < at_.target.processors)) {
      split_for(ceil_div(teams_, rows.tile()), group_ > 256 ? 2 : 8);
    }
  }

  /// Of registers, for each step of a sweep that a thread holds.
  [[nodiscard]] int step_bytes() const {
    return at_.components * std::max(4, profile_.widest_value);
  }

  /// Several sweeps of one row: if it is one tile, its values stay in registers between them.
  void resident_row(std::int64_t runs, int size) {
    Tiling& sweep = schedule_.sweep;
    const int run_bytes = sweep.run * step_bytes();
    const int most_threads =
        profile_.has_region ? group_ : copies_within(at_.target.max_group_size, 1, 1024);
    const int usual =
        copies_within(nest_budget, sweep.run * size, tuned("row_bytes", 64) / run_bytes);
    sweep.threads = power_of_two_for(ceil_div(runs, usual), most_threads);
    sweep.threads = std::max(sweep.threads,
                             power_of_two_for(runs, std::min(length_ > 16 ? 8 : 4, most_threads)));
    const int most = copies_within(2 * nest_budget, sweep.run * size, resident_bytes / run_bytes);
    sweep.unroll = power_of_two_for(ceil_div(runs, sweep.threads), 1 << 20);
    if (sweep.unroll > most) sweep.unroll = usual;
    if (profile_.has_scan) sweep.stripe = std::min(sweep.threads, at_.target.warp_size);
  }

  void scanned_row(std::int64_t runs, int size) {
    Tiling& sweep = schedule_.sweep;
    const int run_bytes = sweep.run * step_bytes();
    const int bytes = at_.target.warp_size > 1 ? tuned("scan_bytes", resident_bytes) : 32;
    const int unroll = copies_within(nest_budget, sweep.run * size, bytes / run_bytes);
    const bool few_rows = teams_ * 32 < full_;
    sweep.threads = power_of_two_for(ceil_div(runs, std::min(unroll, 4)),
                                     few_rows ? group_ : std::min(group_, 32));
    sweep.unroll = power_of_two_for(ceil_div(runs, sweep.threads), unroll);
    sweep.stripe = std::min(sweep.threads, at_.target.warp_size);
    if (few_rows && sweep.threads >= 128 && may_look_back(sweep)) look_back();
  }

  /// Work, not traffic, is the limit. Long runs spread each exchange between threads over more
  /// elements. Every scan would wait in turn to look back, so that is only for very few rows.
  void chained_scans(int size) {
    Tiling& sweep = schedule_.sweep;
    sweep.run = std::max(sweep.run, tuned("chain_run", copies_within(nest_budget, size, 8)));
    const bool splits = teams_ * 2 <= at_.target.processors && group_ >= 128 &&
                        may_look_back({.run = sweep.run, .threads = large_group()});
    const int most = splits ? group_ : large_group();
    const int filling = std::max(32, power_of_two_for(full_ / 2 / teams_, most));
    sweep.threads = power_of_two_for(ceil_div(length_, sweep.run), std::min(filling, most));
    sweep.stripe = std::min(sweep.threads, at_.target.warp_size);
    if (splits) look_back();
  }

  void streamed_row(std::int64_t runs, int size, int depth) {
    Tiling& sweep = schedule_.sweep;
    // Rows that read the same operand take turns with it while it is in a register.
    if (depth == 1 && at_.minor_extent >= 1024 && profile_.shares_loads(at_.minor, 1) &&
        profile_.strided_bytes(at_.minor) == 0) {
      schedule_.minor.run = copies_within(nest_budget, sweep.run * size, tuned("pair_rows", 4));
    }
    const int unroll =
        schedule_.minor.run > at_.components
            ? 1
            : tuned("row_unroll", unroll_for(group_ > 256 ? 128 : 64, sweep.run, size));
    const std::int64_t teams = ceil_div(profile_.rows, schedule_.minor.run);
    const int filling =
        std::max(32, power_of_two_for(tuned("row_fill", 1) * full_ / teams, group_));
    sweep.threads = power_of_two_for(ceil_div(runs, unroll), std::min(filling, group_));
    sweep.threads = std::max(sweep.threads, power_of_two_for(runs, std::min(8, group_)));
    sweep.unroll = power_of_two_for(ceil_div(runs, sweep.threads), unroll);
  }

  const Situation& at_;
  const Profile& profile_;
  int group_;
  int vector_;  ///< elements in the widest access
  std::int64_t length_;
  std::int64_t teams_;  ///< rows, where the components of one count as one
  std::int64_t full_;   ///< threads that fill the device
  Schedule schedule_;
};

}  // namespace

Schedule schedule_for_gpu(const Situation& situation) { return GpuScheduler(situation).choose(); }

}  // namespace kiln::detail::passes
