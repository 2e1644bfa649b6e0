// A sum of products whose factors each have rows that the other does not change with is a matrix
// product, whatever operations wrote it. Each thread keeps a tile of the sums in registers, so that
// every element that it loads serves a whole row or column of that tile.

#include <algorithm>

#include "passes/schedule/cpu_limits.hpp"
#include "passes/schedule/generators.hpp"
#include "passes/schedule/gpu_limits.hpp"

namespace kiln::detail::passes {
namespace {

/// With fewer rows than this on either side, there is too little to share.
constexpr std::int64_t least_side = 3;
/// Larger bodies have producers that cost more than the products.
constexpr int most_instructions = 96;

/// The row axes that the two factors change with, which all the nest's sums agree on.
struct Factors {
  std::array<ir::VarSet, 2> vars{};
  int sums = 0;
};

std::optional<Factors> find_factors(const Nest& nest) {
  Factors found;
  for (TermId id = 0; id < nest.size(); ++id) {
    const Term& sum = nest[id];
    if (sum.kind != Term::Kind::reduce) continue;
    const bool fused = sum.feed == Term::Feed::factors;
    const Term& product = fused ? sum : nest[sum.operands[0]];
    if (!fused && !(sum.node->as<ir::op::Reduce>()->of_product && product.operands.size() == 2))
      return std::nullopt;
    const std::array vars{nest.vars(product.operands[0]) & nest.row_vars(),
                          nest.vars(product.operands[1]) & nest.row_vars()};
    if (found.sums++ > 0 && vars != found.vars) return std::nullopt;
    found.vars = vars;
  }
  return found.sums > 0 ? std::optional(found) : std::nullopt;
}

class ProductGenerator {
 public:
  ProductGenerator(Proposals& proposals, const Factors& factors)
      : proposals_(proposals),
        nest_(proposals.nest()),
        profile_(proposals.profile()),
        target_(proposals.target()),
        axes_(collapse(nest_, nest_.rows)),
        factors_(factors),
        length_(profile_.outer.extent) {}

  void for_cpu() {
    const int vector = cpu::lanes_for(profile_, target_);
    if (!choose_sides_for_cpu(vector)) return;
    const std::int64_t columns = extent(minor_);
    const bool lies_along_sum = widest_stride(minor_.back()) > 1 && steps_together(0) == 0 &&
                                profile_.strided_bytes(profile_.outer.var) == 0;
    if (lies_along_sum && length_ >= 2 * std::int64_t{vector}) {
      // Dot products, with the lanes along the sum.
      propose({unrolled(copies_within(4, factors_.sums, 4))}, {unrolled(product_vectors(target_))},
              {lanes(vector)});
      return;
    }
    // Outer products, with a vector of one factor times an element of the other.
    const int registers = (target_.vector_registers == 16 ? 12 : 16) / factors_.sums;
    const int vectors = power_of_two_for(ceil_div(columns, vector), product_vectors(target_));
    const auto rows = std::min<std::int64_t>(std::clamp(registers / vectors, 1, 8), extent(major_));
    propose({lanes(power_of_two_for(columns, vector)), unrolled(vectors)},
            {unrolled(static_cast<int>(rows))}, {unrolled(steps_together(1))});
  }

  // The factors come through the first cache: threads of a warp read neighbours in one, and the
  // same element of the other.
  void for_gpu() {
    const auto last = std::ranges::find_if(axes_.rbegin(), axes_.rend(), [&](const AxisList& axis) {
      return belongs_to(axis, 0) || belongs_to(axis, 1);
    });
    if (last == axes_.rend()) return;
    const int side = belongs_to(*last, 0) ? 0 : 1;
    minor_ = rows_of(side, false);
    major_ = rows_of(1 - side, false);
    const std::int64_t columns = extent(minor_);
    const std::int64_t rows = extent(major_);
    if (std::min(columns, rows) < least_side) return;

    // Small products take small tiles, or most of the device would be idle.
    const std::int64_t spare = profile_.rows / (std::int64_t{target_.processors} * 256);
    const int registers = 128 / std::max(4, profile_.widest_value);
    const int tile = copies_within(registers, factors_.sums, power_of_two_for(4 + spare, 64));
    const int wide = power_of_two_for(columns / 8, std::clamp(tile / 2, 1, 4));
    const int tall = power_of_two_for(rows, std::max(1, tile / wide));
    const int group = gpu::group_of(target_, 128);
    const int least_across = power_of_two_for(ceil_div(columns, wide), std::min(group, 32));
    const int down = power_of_two_for(ceil_div(rows, tall), group / least_across);
    const int across = group / down;
    const bool in_vectors = columns % 4 == 0 && widest_stride(minor_.back()) == 1 &&
                            profile_.is_aligned(minor_.back(), 4) && last->size() == minor_.size();
    const Cuts minor =
        in_vectors ? Cuts{lanes(wide), threads(across)} : Cuts{threads(across), unrolled(wide)};
    propose(minor, {lanes(tall), threads(down)}, {unrolled(steps_together(4))});

    // A small product waits for one load after another. A group's threads can take parts of the
    // sum, which unlike a split needs no second kernel.
    const std::int64_t tiles =
        std::max<std::int64_t>(1, profile_.rows / (std::int64_t{tall} * wide));
    const std::int64_t idle = std::int64_t{target_.processors} * 512 / tiles;
    if (profile_.in_order || idle < 4 || length_ < 64) return;
    const int along =
        power_of_two_for(std::min(idle, length_ / 16), gpu::group_of(target_, 512) / across);
    propose(minor, {lanes(tall), threads(std::max(1, down / along))},
            {unrolled(steps_together(4)), threads(along)});
  }

 private:
  [[nodiscard]] std::int64_t extent(const AxisList& axes) const { return extent_of(nest_, axes); }

  /// Whether only the factor `side` changes along the axis.
  [[nodiscard]] bool belongs_to(const AxisList& axis, int side) const {
    return (factors_.vars[side] & ~factors_.vars[1 - side] & ir::bit(axis.back())) != 0;
  }

  /// Among the loads of the sum. A gather counts as a wide one.
  [[nodiscard]] std::int64_t widest_stride(ir::Var var) const {
    std::int64_t widest = 0;
    for (const Profile::Access& access : profile_.accesses) {
      if (access.axis.depth == 0) continue;
      widest =
          std::max(widest, std::abs(nest_.indices.slope(access.index, var).value_or(INT32_MAX)));
    }
    return widest;
  }

  /// A side's axes. If they must be `adjacent`, and so contiguous in the result, the longest such
  /// stretch, or the innermost of those that are long enough.
  [[nodiscard]] AxisList rows_of(int side, bool adjacent) const {
    constexpr std::int64_t enough = 32;
    AxisList best;
    AxisList stretch;
    for (const AxisList& axis : axes_) {
      if (!belongs_to(axis, side)) {
        if (adjacent) stretch.clear();
        continue;
      }
      stretch.insert(stretch.end(), axis.begin(), axis.end());
      if (extent(stretch) >= std::min(enough, extent(best))) best = stretch;
    }
    return best;
  }

  /// The steps of the sum that are unrolled. Those along one row of taps share their divisions.
  [[nodiscard]] int steps_together(int otherwise) const {
    const std::int64_t taps = profile_.window_width(profile_.outer.var);
    return taps > 0 && taps <= 5 && !profile_.in_order ? static_cast<int>(taps) : otherwise;
  }

  /// The lanes go along the axis where the largest share of them does useful work.
  bool choose_sides_for_cpu(int vector) {
    double best = 0;
    for (const AxisList& axis : axes_) {
      const int side = belongs_to(axis, 0) ? 0 : 1;
      const AxisList others = rows_of(1 - side, true);
      if (!belongs_to(axis, side) || std::min(extent(others), extent(axis)) < least_side) continue;
      const std::int64_t stride = std::clamp<std::int64_t>(widest_stride(axis.back()), 1, vector);
      const double useful = static_cast<double>(extent(axis)) /
                            static_cast<double>(round_up(extent(axis), vector)) /
                            static_cast<double>(stride);
      if (useful < best) continue;
      best = useful;
      minor_ = axis;
      major_ = others;
    }
    return best > 0;
  }

  void propose(const Cuts& minor, const Cuts& major, const Cuts& sum) {
    AxisList batch = nest_.rows;
    std::erase_if(batch, [&](ir::Var var) {
      return std::ranges::count(major_, var) + std::ranges::count(minor_, var) > 0;
    });
    const SchedulingContext& at = proposals_.fused({batch, major_, minor_});
    const Axis axis{profile_.outer.var, 1};
    Tiler tiler(at, "product");
    tiler.tile(at.minor, minor);
    tiler.tile(at.major, major);
    tiler.tile_reductions(1, sum, {});
    const std::int64_t step = elements_in(sum);
    if (step > 1 && step <= 16 && length_ > step && length_ % step == 0)
      tiler.handle_tail(axis, Tail::none);
    if (!target_.is_gpu()) {
      // Masks would take the registers of the sums.
      tiler.handle_tail(at.minor, Tail::shift);
      tiler.handle_tail(at.major, Tail::shift);
      propose_thin(tiler, at);
    }
    tiler.distribute({{at.minor}, {at.major, rows_of_a_group(tiler, at)}, {at.batch}});
    proposals_.add(tiler.finish());

    // A long sum is shared out if the tiles alone would leave processors idle.
    const std::int64_t groups = extent(batch) * ceil_div(extent(major_), elements_in(major)) *
                                ceil_div(extent(minor_), elements_in(minor));
    const std::int64_t least_chunk =
        target_.is_gpu() ? 128 * count_of(sum, LoopKind::thread) : 2048;
    const std::int64_t wanted = std::int64_t{target_.processors} * (target_.is_gpu() ? 4 : 2);
    const std::int64_t chunks = std::min(wanted / groups, length_ / least_chunk);
    if (!at.may_split || chunks < 2) return;
    tiler.split_reduction(round_up(ceil_div(length_, chunks), 16 * step));
    proposals_.add(tiler.finish());
  }

  /// Cache blocking. Where the columns' factor outgrows the second cache, a core takes several
  /// tiles of rows through each panel of it, as long as that leaves every core several groups.
  [[nodiscard]] std::int64_t rows_of_a_group(const Tiler& tiler,
                                             const SchedulingContext& at) const {
    const std::int64_t tile = tiler.tile_of(at.major);
    const std::int64_t columns = at.extent(at.minor);
    if (target_.is_gpu() ||
        columns * length_ * profile_.widest_access <= target_.near_cache_bytes / 2)
      return 0;
    const std::int64_t down = ceil_div(at.extent(at.major), tile);
    const std::int64_t all =
        down * ceil_div(columns, tiler.tile_of(at.minor)) * at.extent(at.batch);
    const std::int64_t most = std::clamp<std::int64_t>(all / (4 * target_.processors), 1, 16);
    return tile * ceil_div(down, ceil_div(down, most));
  }

  /// With few rows, the other factor comes from memory about as fast as it is multiplied. So a
  /// group takes all the rows through a piece of it that stays in the second cache.
  void propose_thin(Tiler tiler, const SchedulingContext& at) {
    const std::int64_t rows = at.extent(at.major);
    if (rows > most_thin_rows || profile_.read_bytes < static_cast<double>(target_.cache_bytes))
      return;
    tiler.distribute({{at.major, rows}, {at.minor}, {at.batch}});
    const std::int64_t chunk =
        target_.near_cache_bytes / 2 / (tiler.tile_of(at.minor) * profile_.widest_access);
    if (at.may_split && length_ > 2 * chunk) tiler.split_reduction(round_up(chunk, 64));
    if (target_.simd)
      tiler.apply(transform::PrefetchSweeps{.least_bytes = target_.cache_bytes / 2});
    proposals_.add(tiler.finish());
  }

  Proposals& proposals_;
  const Nest& nest_;
  const Profile& profile_;
  const ir::Target& target_;
  std::vector<AxisList> axes_;  ///< in the result's order
  Factors factors_;
  std::int64_t length_;
  AxisList major_, minor_;
};

}  // namespace

void propose_products(Proposals& proposals) {
  const Profile& profile = proposals.profile();
  const bool one_plain_sum = profile.reductions == 1 && profile.inner.extent == 0 &&
                             profile.scans == 0 && !profile.has_loop &&
                             profile.outer.size <= most_instructions &&
                             std::ranges::all_of(proposals.nest().stores,
                                                 [](const Store& it) { return it.axis == no_var; });
  const std::optional<Factors> factors =
      one_plain_sum ? find_factors(proposals.nest()) : std::nullopt;
  if (!factors) return;
  ProductGenerator generator(proposals, *factors);
  proposals.target().is_gpu() ? generator.for_gpu() : generator.for_cpu();
}

}  // namespace kiln::detail::passes
