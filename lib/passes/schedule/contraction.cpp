#include "passes/schedule/contraction.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "ir/support.hpp"

namespace kiln::detail::passes {
namespace {

using Run = std::vector<ir::Var>;

/// With fewer rows than this on either side, there is too little to share.
constexpr std::int64_t least_side = 3;
/// Larger bodies have producers that cost more than the products.
constexpr int most_instructions = 96;

/// The row variables that the two factors change with, which all the nest's sums agree on.
struct Factors {
  std::array<ir::VarSet, 2> vars{};
  int sums = 0;
};

std::optional<Factors> find_factors(const Nest& nest) {
  Factors found;
  for (TermId id = 0; id < nest.size(); ++id) {
    const Term& fold = nest[id];
    if (fold.kind != Term::Kind::fold) continue;
    const bool fused = fold.feed == Term::Feed::factors;
    const Term& product = fused ? fold : nest[fold.operands[0]];
    if (!fused && !(fold.node->as<ir::op::Reduce>()->of_product && product.operands.size() == 2)) {
      return std::nullopt;
    }
    const std::array vars{nest.vars(product.operands[0]) & nest.row_vars(),
                          nest.vars(product.operands[1]) & nest.row_vars()};
    if (found.sums++ > 0 && vars != found.vars) return std::nullopt;
    found.vars = vars;
  }
  return found.sums > 0 ? std::optional(found) : std::nullopt;
}

class ContractionScheduler {
 public:
  ContractionScheduler(Nest& nest, const Profile& profile, const std::vector<Run>& axes,
                       const ir::Target& target, const Factors& factors)
      : nest_(nest),
        profile_(profile),
        axes_(axes),
        target_(target),
        factors_(factors),
        length_(profile.outer.extent),
        lanes_(cpu_lanes(profile, target)) {}

  std::optional<ScheduledNest> choose(bool may_split) {
    if (!(target_.is_cpu() ? choose_for_cpu() : choose_for_gpu())) return std::nullopt;
    Run batch;
    for (const ir::Var var : nest_.rows) {
      if (std::ranges::count(major_, var) + std::ranges::count(minor_, var) == 0) {
        batch.push_back(var);
      }
    }
    if (may_split && profile_.can_split) {
      split(extent_of(batch) * ceil_div(extent_of(major_), schedule_.major.tile()) *
            ceil_div(extent_of(minor_), schedule_.minor.tile()));
    }
    return ScheduledNest{nest_.regrouped(std::array{batch, major_, minor_}), schedule_};
  }

 private:
  [[nodiscard]] std::int64_t extent_of(const Run& run) const {
    ir::VarSet vars = 0;
    for (const ir::Var var : run) vars |= ir::bit(var);
    return nest_.points(vars);
  }

  /// Whether only the factor `side` changes along the axis.
  [[nodiscard]] bool belongs_to(const Run& axis, int side) const {
    return (factors_.vars[side] & ~factors_.vars[1 - side] & ir::bit(axis.back())) != 0;
  }

  /// The widest step of a load in the sweep as `var` grows by one.
  [[nodiscard]] std::int64_t widest_step(ir::Var var) const {
    std::int64_t widest = 0;
    for (const Profile::Access& access : profile_.accesses) {
      if (access.depth == 0) continue;
      widest = std::max(widest, std::abs(nest_.indices.slope(access.index, var).value_or(99)));
    }
    return widest;
  }

  /// A side's axes. If they must be `adjacent`, and so contiguous in the result, the longest such
  /// stretch, or the innermost of those that are long enough.
  [[nodiscard]] Run rows_of(int side, bool adjacent) const {
    constexpr std::int64_t enough = 32;
    Run best;
    Run stretch;
    for (const Run& axis : axes_) {
      if (!belongs_to(axis, side)) {
        if (adjacent) stretch.clear();
        continue;
      }
      stretch.insert(stretch.end(), axis.begin(), axis.end());
      if (extent_of(stretch) >= std::min(enough, extent_of(best))) best = stretch;
    }
    return best;
  }

  /// The steps of the sweep that are unrolled. Those along one row of taps share their divisions.
  [[nodiscard]] int steps_together(int otherwise) const {
    const ir::IndexPool& pool = nest_.indices;
    std::int64_t taps = INT64_MAX;
    for (const Profile::Access& access : profile_.accesses) {
      for (const ir::AtomId id : pool.atoms_in(access.index)) {
        const ir::Atom& atom = pool.atom(id);
        if (atom.kind == ir::Atom::Kind::mod && atom.vars == ir::bit(profile_.outer.var)) {
          taps = std::min(taps, atom.divisor);
        }
      }
    }
    const bool whole = taps <= 5 && length_ % taps == 0;
    return tuned("product_steps", whole ? static_cast<int>(taps) : otherwise);
  }

  bool choose_for_cpu() {
    // The share of a vector that would do useful work, along the best axis.
    double best = 0;
    for (const Run& axis : axes_) {
      const int side = belongs_to(axis, 0) ? 0 : 1;
      const Run others = rows_of(1 - side, true);
      if (!belongs_to(axis, side) || extent_of(others) < least_side) continue;
      const std::int64_t extent = extent_of(axis);
      const std::int64_t step = std::clamp<std::int64_t>(widest_step(axis.back()), 1, lanes_);
      const double useful =
          static_cast<double>(extent) / static_cast<double>(round_up(extent, lanes_) * step);
      if (extent < least_side || useful < best) continue;
      best = useful;
      minor_ = axis;
      major_ = others;
    }
    if (best == 0) return false;
    const bool is_plain = profile_.strided_bytes(profile_.outer.var) == 0 && steps_together(0) == 0;
    if (widest_step(minor_.back()) > 1 && is_plain && length_ >= 2 * std::int64_t{lanes_}) {
      tile_of_dot_products();
    } else {
      tile_of_outer_products();
    }
    return true;
  }

  void tile_of_outer_products() {
    const int registers = (target_.vector_registers == 16 ? 12 : 16) / factors_.sums;
    const std::int64_t columns = extent_of(minor_);
    const int vectors = power_of_two_for(ceil_div(columns, lanes_), contraction_vectors(target_));
    schedule_.minor = {.lanes = power_of_two_for(columns, lanes_), .unroll = vectors};
    const int most = std::clamp(tuned("product_rows", registers / vectors), 1, 8);
    schedule_.major.run = static_cast<int>(std::min<std::int64_t>(most, extent_of(major_)));
    schedule_.sweep.run = steps_together(1);
  }

  /// Both factors lie along the sweep, so that is where the lanes go.
  void tile_of_dot_products() {
    schedule_.sweep.lanes = lanes_;
    schedule_.minor.run = copies_within(4, factors_.sums, 4);
    schedule_.major.run = target_.vector_registers / 8;
  }

  // The factors come through the first-level cache: threads of a warp read neighbours in one, and
  // the same element of the other.
  bool choose_for_gpu() {
    const auto last = std::ranges::find_if(axes_.rbegin(), axes_.rend(), [&](const Run& axis) {
      return belongs_to(axis, 0) || belongs_to(axis, 1);
    });
    if (last == axes_.rend()) return false;
    const int side = belongs_to(*last, 0) ? 0 : 1;
    minor_ = rows_of(side, false);
    major_ = rows_of(1 - side, false);
    const std::int64_t columns = extent_of(minor_);
    const std::int64_t rows = extent_of(major_);
    if (std::min(columns, rows) < least_side) return false;

    // Small products take small tiles, or most of the device would be idle.
    const std::int64_t spare = profile_.rows / (std::int64_t{target_.processors} * 256);
    const int registers = tuned("product_tile", 32) * 4 / std::max(4, profile_.widest_value);
    const int tile = copies_within(registers, factors_.sums, power_of_two_for(4 + spare, 64));
    const int across =
        power_of_two_for(columns / 8, std::min(tuned("product_columns", 4), tile / 2));
    const int group = copies_within(target_.max_group_size, 1, tuned("product_group", 128));
    Tiling& minor = schedule_.minor;
    Tiling& major = schedule_.major;
    const bool in_vectors = columns % 4 == 0 && widest_step(minor_.back()) == 1 &&
                            profile_.is_aligned(minor_.back(), 4) && last->size() == minor_.size();
    (in_vectors ? minor.run : minor.unroll) = std::max(1, across);
    major.run = power_of_two_for(rows, std::max(1, tile / minor.copies()));
    minor.threads = power_of_two_for(ceil_div(columns, minor.copies()), std::min(group, 32));
    major.threads = power_of_two_for(ceil_div(rows, major.run), group / minor.threads);
    minor.threads = group / major.threads;
    schedule_.sweep.run = steps_together(4);
    if (profile_.can_split) share_sweep_in_group();
    return true;
  }

  /// A small product waits for one load after another. A group's threads take parts of the sweep,
  /// which unlike a split needs no second kernel.
  void share_sweep_in_group() {
    Schedule& s = schedule_;
    const std::int64_t tiles = profile_.rows / (std::int64_t{s.major.copies()} * s.minor.copies());
    const std::int64_t idle =
        std::int64_t{target_.processors} * 512 / std::max<std::int64_t>(tiles, 1);
    if (profile_.rows * length_ > (1 << 24) || idle < 4 || length_ < 64) return;
    const int group = copies_within(target_.max_group_size, 1, tuned("team_group", 512));
    s.sweep.threads = power_of_two_for(std::min(idle, length_ / 16), group / s.minor.threads);
    s.major.threads = std::max(1, s.major.threads / s.sweep.threads);
  }

  /// Shares out a long sweep if the tiles alone would leave processors idle.
  void split(std::int64_t groups) {
    const std::int64_t least_chunk = target_.is_cpu() ? 2048 : 128 * schedule_.sweep.threads;
    const std::int64_t wanted = std::int64_t{target_.processors} * (target_.is_cpu() ? 2 : 4);
    const std::int64_t splits = std::min(wanted / groups, length_ / least_chunk);
    if (splits < 2) return;
    schedule_.chunk = round_up(ceil_div(length_, splits), 16 * schedule_.sweep.tile());
  }

  Nest& nest_;
  const Profile& profile_;
  const std::vector<Run>& axes_;
  const ir::Target& target_;
  Factors factors_;
  std::int64_t length_;
  int lanes_;
  Run major_, minor_;
  Schedule schedule_{.preset = Preset::contraction};
};

}  // namespace

int contraction_vectors(const ir::Target& target) {
  return tuned("product_vectors", target.vector_registers / 8);
}

std::optional<ScheduledNest> schedule_contraction(Nest& nest, const Profile& profile,
                                                  const std::vector<Run>& axes,
                                                  const ir::Target& target, bool may_split) {
  const bool one_plain_sweep =
      profile.passes == 1 && profile.inner.extent == 0 && !profile.has_scan && !profile.has_loop &&
      profile.outer.size <= most_instructions &&
      std::ranges::all_of(nest.stores, [](const Store& store) { return store.sweep == no_var; });
  const std::optional<Factors> factors = one_plain_sweep ? find_factors(nest) : std::nullopt;
  if (!factors) return std::nullopt;
  return ContractionScheduler(nest, profile, axes, target, *factors).choose(may_split);
}

}  // namespace kiln::detail::passes
