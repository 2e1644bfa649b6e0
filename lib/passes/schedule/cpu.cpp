#include <algorithm>

#include "ir/support.hpp"
#include "passes/schedule/presets.hpp"

namespace kiln::detail::passes {
namespace {

/// Elements for one group: enough to hide its start, few enough to share out evenly.
constexpr std::int64_t group_elements = 1 << 14;
/// Instructions in an unrolled body, which bound the compile time.
constexpr int body_budget = 160;
constexpr int nest_budget = 1200;
/// Below this, a reduction is not worth a second kernel.
constexpr std::int64_t split_elements = 1 << 17;

class CpuScheduler {
 public:
  explicit CpuScheduler(const Situation& situation)
      : at_(situation),
        profile_(situation.profile),
        lanes_(cpu_lanes(profile_, at_.target)),
        length_(profile_.outer.extent),
        row_elements_(std::max<std::int64_t>(1, length_) *
                      std::max<std::int64_t>(1, profile_.inner.extent)) {}

  Schedule choose() {
    schedule_.stream_stores =
        profile_.written_bytes >= static_cast<double>(at_.target.cache_bytes) &&
        tuned("stream", 1) != 0;
    if (profile_.passes == 0) {
      at_.transposed ? tiled() : flat();
    } else if (prefers_inner_sweep(profile_)) {
      row(2);
    } else if (lanes_follow_the_sweep()) {
      row(1);
    } else {
      across();
    }
    return schedule_;
  }

 private:
  /// Lanes for an axis. A short one takes a narrower vector.
  [[nodiscard]] int lanes_for(std::int64_t extent) const {
    return power_of_two_for(extent, lanes_);
  }

  [[nodiscard]] int unroll_for(std::int64_t extent, int size, int most) const {
    return extent < std::int64_t{2} * most * lanes_ ? 1 : copies_within(body_budget, size, most);
  }

  /// Gives each group about `elements`, as whole tiles.
  void share_rows(std::int64_t elements) {
    const std::int64_t rows = std::max<std::int64_t>(1, elements / row_elements_);
    schedule_.minor_span = round_up(std::min(rows, at_.minor_extent), schedule_.minor.tile());
    schedule_.major_span = round_up(ceil_div(rows, schedule_.minor_span), schedule_.major.tile());
  }

  /// Splits the sweep if the rows alone would leave cores idle.
  void split_for(std::int64_t row_groups, std::int64_t least_chunk) {
    const std::int64_t wanted = std::int64_t{2} * at_.target.processors;
    if (!at_.may_split || row_groups * 2 > wanted || length_ < 2 * least_chunk) return;
    if (profile_.operations < 4.0 * split_elements) return;
    const std::int64_t splits = std::min(ceil_div(wanted * 2, row_groups), length_ / least_chunk);
    schedule_.chunk =
        round_up(ceil_div(length_, splits), std::max<std::int64_t>(64, schedule_.sweep.tile()));
  }

  /// Whether a row meets a wrap or an edge, where its tile must gather every lane.
  [[nodiscard]] bool has_edges() const {
    const ir::IndexPool& pool = profile_.nest->indices;
    const auto bends = [&](ir::AtomId id) {
      const ir::Atom& atom = pool.atom(id);
      return (atom.kind == ir::Atom::Kind::mod || atom.kind == ir::Atom::Kind::max) &&
             atom.vars == ir::bit(at_.minor);
    };
    return std::ranges::any_of(profile_.accesses, [&](const Profile::Access& access) {
      return std::ranges::any_of(pool.atoms_in(access.index), bends);
    });
  }

  void flat() {
    // A tile that meets an edge takes the slow path, so short rows have small tiles. Bytes have no
    // gather, which makes their slow path dear to run and to compile.
    const bool edges = has_edges();
    const int word_lanes = at_.target.vector_bytes / 4;
    if (edges && lanes_ > word_lanes) {
      lanes_ = std::max(16, power_of_two_for(at_.minor_extent / 128, lanes_));
    }
    const bool near_edges =
        (edges || profile_.is_stencil) && at_.minor_extent < 256 * std::max(16, lanes_);
    const int most = profile_.has_loop || near_edges ? 1 : tuned("unroll", 4);
    schedule_.minor = {.lanes = lanes_for(at_.minor_extent),
                       .unroll = unroll_for(at_.minor_extent, profile_.row_size, most)};
    share_rows(profile_.has_loop ? group_elements / 16 : group_elements);
  }

  void tiled() {
    schedule_.preset = Preset::tiled;
    schedule_.minor.lanes = lanes_;
    schedule_.major.run = at_.major_extent <= lanes_
                              ? static_cast<int>(at_.major_extent)
                              : copies_within(nest_budget, profile_.row_size, lanes_);
    // Each row of a tile writes a whole cache line.
    if (at_.minor_extent >= std::int64_t{4} * lanes_)
      schedule_.minor.unroll = copies_within(nest_budget, schedule_.major.run * profile_.row_size,
                                             64 / at_.target.vector_bytes);
    schedule_.major_span =
        std::int64_t{schedule_.major.run} * tuned("tile_major", std::max(16, 256 / lanes_));
    schedule_.minor_span = schedule_.minor.tile() * tuned("tile_minor", 16);
  }

  [[nodiscard]] bool lanes_follow_the_sweep() const {
    if (profile_.in_order || length_ == 1) return false;
    if (profile_.rows == 1 || at_.components > 1) return true;
    const double jumps_along = profile_.strided_bytes(profile_.outer.var);
    const double jumps_across = profile_.strided_bytes(at_.minor);
    if (at_.minor_extent * 2 <= lanes_ && length_ >= lanes_)
      return jumps_along <= jumps_across || at_.minor_extent == 1;
    if (jumps_along > jumps_across) return false;
    // A scan costs a step for each doubling of the lanes, and one step with a row to each lane.
    const bool light_scan = profile_.outer.size <= 12 && length_ >= std::int64_t{4} * lanes_;
    if (profile_.has_scan) return light_scan;
    return profile_.inner.extent == 0 &&
           length_ > (jumps_across > 0 ? unroll_limit_for(profile_, 1, nest_budget) : 64);
  }

  void row(int depth) {
    const Profile::Sweep& sweep = profile_.sweep(depth);
    schedule_.preset = Preset::row;
    schedule_.sweep_depth = depth;
    schedule_.unroll_limit = std::min(unroll_limit_for(profile_, 1, nest_budget / 4), 16);
    int copies = depth == 2 && length_ <= schedule_.unroll_limit ? static_cast<int>(length_) : 1;
    // Rows that read the same operand take turns with it while it is in a register.
    const bool all_pairs = depth == 1 && profile_.passes == 1 && at_.minor_extent >= 64 &&
                           profile_.shares_loads(at_.minor, 1) &&
                           profile_.strided_bytes(at_.minor) == 0;
    if (all_pairs)
      copies = schedule_.minor.run =
          copies_within(body_budget, sweep.size, at_.target.vector_registers / 8);
    if (at_.components > 1) copies = schedule_.minor.run = at_.components;
    const int most = std::max(1, tuned("unroll", 4) / copies);
    schedule_.sweep = {.lanes = lanes_for(sweep.extent),
                       .unroll = unroll_for(sweep.extent, sweep.size / profile_.passes, most)};
    if (depth == 1 && profile_.passes > 1) {
      const int vectors = power_of_two_for(ceil_div(length_, lanes_), 1 << 20);
      const bool in_registers = vectors * copies <= copies_within(nest_budget / 2, sweep.size,
                                                                  at_.target.vector_registers / 4);
      if (in_registers) schedule_.sweep.unroll = vectors;
      schedule_.keep =
          !in_registers && copies == 1 && length_ * profile_.widest_value <= (128 << 10);
    }
    schedule_.prefetch = schedule_.keep && length_ >= 512 && profile_.read_bytes >= (4 << 20) &&
                         tuned("prefetch", 1) != 0;
    if (depth == 1)
      split_for(profile_.rows / at_.components * (profile_.has_scan ? 4 : 1), split_elements / 8);
    share_rows(schedule_.chunk > 0 ? 1 : group_elements);
    if (at_.components > 1) schedule_.minor_span = 0;
  }

  /// The serial and column presets: each lane has a row.
  void across() {
    const bool is_column =
        profile_.strided_bytes(at_.minor) < profile_.strided_bytes(profile_.outer.var);
    const bool transposes = profile_.strided_bytes(at_.minor) > 0;
    schedule_.preset = is_column ? Preset::column : Preset::serial;
    schedule_.minor.lanes = lanes_for(at_.minor_extent);
    schedule_.unroll_limit = unroll_limit_for(profile_, 1, nest_budget);
    const bool unrolled = length_ <= schedule_.unroll_limit;
    if (!transposes && !unrolled && profile_.inner.extent == 0) {
      schedule_.minor.unroll = unroll_for(2 * at_.minor_extent, profile_.outer.size, 4);
    }
    // A run along the sweep lets rows be transposed in registers, and share a block of random
    // words.
    int run = profile_.has_random ? 4 : 1;
    if (transposes) run = std::max(run, copies_within(nest_budget, profile_.outer.size, lanes_));
    const bool inner_unrolled = profile_.inner.extent <= schedule_.unroll_limit;
    if (profile_.inner.extent > 0) run = inner_unrolled && !unrolled ? tuned("jam", 4) : 1;
    schedule_.sweep.run = run;
    // A narrow matrix is crossed once. If that is one vector, its steps must not wait for each
    // other.
    const int vectors = power_of_two_for(ceil_div(at_.minor_extent, lanes_), 1 << 20);
    const bool narrow = is_column && !unrolled && profile_.inner.extent == 0 &&
                        vectors <= copies_within(body_budget, profile_.outer.size, 8);
    if (narrow)
      schedule_.minor.unroll =
          at_.minor_extent <= 32 ? static_cast<int>(ceil_div(at_.minor_extent, lanes_)) : vectors;
    if (narrow && vectors == 1 && !profile_.in_order && !profile_.has_scan && run == 1)
      schedule_.sweep.unroll = 4;
    if (!inner_unrolled && transposes)
      schedule_.serial_run = copies_within(body_budget, profile_.inner.size, lanes_);

    const bool large =
        profile_.read_bytes >= (4 << 20) && at_.minor_extent * profile_.widest_access > 256;
    if (is_column && large && !narrow && at_.may_split &&
        length_ >= (profile_.has_scan ? 64 : 128)) {
      in_passes();
      return;
    }
    const std::int64_t row_groups = ceil_div(profile_.rows, schedule_.minor.tile());
    split_for(row_groups * (profile_.has_scan ? 8 : 1), 1024);
    share_rows(schedule_.chunk > 0 ? 1 : group_elements);
    if (narrow) schedule_.minor_span = 0;
  }

  /// Walking down a few columns of a wide matrix would defeat the prefetcher, so a group crosses
  /// many columns for a few lines at a time. A split scan reads everything twice, which pays only
  /// if there are too few columns to share out.
  void in_passes() {
    // Lines that share a page confuse it too, if they are read side by side.
    schedule_.pass = tuned("pass", at_.minor_extent * profile_.widest_access >= 2048 ? 8 : 1);
    schedule_.minor_span = profile_.has_scan ? 1024 : 4096;
    const std::int64_t row_groups =
        at_.major_extent * ceil_div(at_.minor_extent, schedule_.minor_span);
    const std::int64_t splits = ceil_div(std::int64_t{2} * at_.target.processors, row_groups);
    const std::int64_t chunk = profile_.has_scan
                                   ? length_ / (splits > 8 ? at_.target.processors : 1) + 1
                                   : std::min<std::int64_t>(length_ / splits, 4096);
    schedule_.chunk = round_up(std::max<std::int64_t>(chunk, 64), 64);
  }

  const Situation& at_;
  const Profile& profile_;
  int lanes_;
  std::int64_t length_;
  std::int64_t row_elements_;
  Schedule schedule_;
};

}  // namespace

int cpu_lanes(const Profile& profile, const ir::Target& target) {
  // Indices and the 16-bit floats are computed in 32 bits, so narrower lanes would rarely pay.
  const bool bytes_only = profile.widest_value == 1 && profile.passes == 0;
  return target.vector_bytes / (bytes_only ? 1 : std::max(4, profile.widest_value));
}

Schedule schedule_for_cpu(const Situation& situation) { return CpuScheduler(situation).choose(); }

}  // namespace kiln::detail::passes
