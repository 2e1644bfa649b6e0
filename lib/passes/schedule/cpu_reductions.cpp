// Schedules for reductions and scans on a CPU. They differ in what a vector's lanes take:
//
//   row              neighbouring elements of one row
//   serial, column   a row each; in a column the rows are neighbours in memory, and otherwise they
//                    are transposed in registers
//
// Where there are too few rows for the cores, each comes in a form whose groups share rows too.

#include <climits>

#include "passes/loops/sizes.hpp"
#include "passes/nest/terms.hpp"
#include "passes/schedule/cpu_limits.hpp"
#include "passes/schedule/generators.hpp"
#include "passes/schedule/unaligned_stores.hpp"

namespace kiln::detail::passes {
namespace {

using namespace cpu;

/// The cost of a term with all that it needs along the axis, counted no further than `enough`.
int cost_with_inputs(const Nest& nest, TermId id, ir::Var axis, int enough) {
  if ((nest.vars(id) & ir::bit(axis)) == 0) return 0;
  int cost = std::max(1, cost_of(nest[id]));
  for (const TermId input : nest.inputs(id)) {
    if (cost < enough) cost += cost_with_inputs(nest, input, axis, enough - 1);
  }
  return cost;
}

/// The last term that two reductions of a row compute, and that costs more than a store and a load.
std::optional<TermId> term_worth_caching(const LoopNest& loops) {
  constexpr int worthwhile = 4;
  const Nest& nest = *loops.nest;
  std::vector<bool> computed(nest.size());
  std::optional<TermId> best;
  for (const Statement& statement : inside_loops(loops.kernels.front())) {
    const auto* reduction = statement.as<Reduction>();
    if (reduction == nullptr) continue;
    for (const Statement& step : inside_loops(reduction->body)) {
      if (step.as<Let>() == nullptr) continue;
      for (const TermId id : step.as<Let>()->terms) {
        const bool is_value =
            nest[id].kind == Term::Kind::compute || nest[id].kind == Term::Kind::result;
        if (computed[id] && is_value && id >= best.value_or(0) &&
            cost_with_inputs(nest, id, reduction->axis, worthwhile) >= worthwhile) {
          best = id;
        }
        computed[id] = true;
      }
    }
  }
  return best;
}

class Generator {
 public:
  Generator(Proposals& proposals, const SchedulingContext& at)
      : proposals_(proposals),
        at_(at),
        profile_(at.profile),
        target_(at.target),
        axis_{profile_.outer.var, 1},
        lanes_(lanes_for(profile_, target_)),
        length_(profile_.outer.extent),
        width_(at.extent(at.minor)) {}

  /// `rows` are unrolled. With `components`, they are all of a short minor axis.
  void along_rows(int depth, int rows, bool components) {
    const Profile::Depth& longest = profile_.at_depth(depth);
    const int whole = std::min(longest_unrolled(profile_, 1, nest_budget / 4), 16);
    const int copies = depth == 2 && length_ <= whole ? static_cast<int>(length_) : rows;
    if (components && copies * longest.size > nest_budget) return;
    int vectors = vectors_for(longest.extent, lanes_, longest.size / profile_.reductions,
                              std::max(1, 4 / copies));
    // The whole of a tile that meets a stencil's wrap takes the slow path.
    if (profile_.is_stencil && profile_.bends_along(longest.var)) vectors = 1;
    bool caches = false;
    if (depth == 1 && profile_.reductions > 1) {
      const int all = power_of_two_for(ceil_div(length_, lanes_), 1 << 20);
      const bool in_registers = all * copies <= copies_within(nest_budget / 2, longest.size,
                                                              target_.vector_registers / 4);
      if (in_registers) vectors = all;
      caches =
          !in_registers && !components && rows * length_ * profile_.widest_value <= (128 << 10);
    }

    const int vector = power_of_two_for(longest.extent, lanes_);
    Tiler tiler = start(at_, "row");
    tiler.tile(at_.minor, {unrolled(rows)});
    tiler.tile_reductions(depth, {lanes(vector), unrolled(vectors)}, {whole});
    interleave(tiler, depth, vectors * (target_.simd ? 1 : vector));
    if (caches) cache_expensive_terms(tiler, rows);
    add(tiler);
    if (depth == 1) add_split(tiler, profile_.rows / rows * (profile_.scans > 0 ? 4 : 1), 1 << 14);
  }

  /// Rows that read the same operand take turns with it while it is in a register. In a short row,
  /// each reduction waits for the lanes of the one before to merge, and other rows fill that time.
  [[nodiscard]] int rows_together() const {
    // Memory is read faster a row at a time, which is all that counts in longer rows of light work.
    const bool is_light = profile_.operations < 20.0 * static_cast<double>(profile_.rows * length_);
    const std::int64_t vectors = ceil_div(length_, lanes_);
    if (profile_.reductions > 1 && profile_.inner.extent == 0 && profile_.scans == 0 &&
        vectors > 1 && vectors <= (is_light ? 16 : 64) && width_ >= 64) {
      const int most = vectors <= 8 ? std::max(4, target_.vector_registers / 4) : 4;
      return copies_within(body_budget, profile_.outer.size / profile_.reductions, most);
    }
    const bool all_pairs = profile_.reductions == 1 && width_ >= 64 &&
                           profile_.shares_loads(at_.minor.var) &&
                           profile_.strided_bytes(at_.minor.var) == 0;
    return all_pairs ? copies_within(body_budget, profile_.outer.size, target_.vector_registers / 8)
                     : 1;
  }

  void across_rows() {
    const bool transposes = profile_.strided_bytes(at_.minor.var) > 0;
    const bool is_column =
        profile_.strided_bytes(at_.minor.var) < profile_.strided_bytes(axis_.var);
    // A scan's stores are transposed too, which takes whole squares.
    const int whole = std::min(longest_unrolled(profile_, 1, nest_budget),
                               transposes && profile_.scans > 0 && target_.simd ? lanes_ : INT_MAX);
    const bool is_plain_loop = length_ > whole && profile_.inner.extent == 0;
    int vectors =
        is_plain_loop && !transposes ? vectors_for(2 * width_, lanes_, profile_.outer.size, 4) : 1;
    // Where a few elements make a long chain of steps, a second vector of rows fills the waits.
    if (length_ <= whole && profile_.reductions > 1 && profile_.inner.extent == 0 &&
        width_ >= 64 * lanes_)
      vectors = copies_within(nest_budget / 2, static_cast<int>(length_) * profile_.outer.size, 2);
    // A narrow matrix is crossed once.
    const int all = power_of_two_for(ceil_div(width_, lanes_), 1 << 20);
    const bool narrow =
        is_column && is_plain_loop && all <= copies_within(body_budget, profile_.outer.size, 8);
    if (narrow) vectors = static_cast<int>(ceil_div(width_, lanes_));

    Tiler rows = start(at_, is_column ? "column" : "serial");
    rows.tile(at_.minor, {lanes(power_of_two_for(width_, lanes_)), unrolled(vectors)});
    if (narrow && width_ < rows.tile_of(at_.minor)) rows.handle_tail(at_.minor, Tail::mask);
    const int inner_steps = profile_.inner.extent > whole && transposes
                                ? copies_within(body_budget, profile_.inner.size, lanes_)
                                : 1;
    const int steps = steps_across(transposes, whole, vectors);
    // With one vector across, the steps down must not wait for each other.
    const int chains = narrow && all == 1 && steps == 1 && may_reorder() ? 4 : 1;

    Tiler tiler = rows;
    tiler.tile_reductions(1, {unrolled(steps * chains)}, {whole, inner_steps});
    interleave(tiler, 1, chains);
    if (length_ > whole && steps == profile_.window_width(axis_.var))
      tiler.handle_tail(axis_, Tail::none);
    add(tiler);
    const std::int64_t row_groups = ceil_div(profile_.rows, tiler.tile_of(at_.minor));
    add_split(tiler, row_groups * (profile_.scans > 0 ? 4 : 1), 1024);
    if (is_column && !narrow) a_few_lines_at_a_time(rows, {whole, inner_steps});
  }

 private:
  [[nodiscard]] bool may_split() const { return at_.may_split && profile_.reductions == 1; }
  [[nodiscard]] bool may_reorder() const { return !profile_.in_order && profile_.scans == 0; }

  void interleave(Tiler& tiler, int depth, int copies) const {
    for (const Axis axis : profile_.reduction_axes) {
      if (axis.depth == depth && copies > 1) tiler.apply(transform::Interleave{axis, copies});
    }
  }

  void cache_expensive_terms(Tiler& tiler, int rows) const {
    constexpr int most_arrays = 4;
    for (int i = 0; i < most_arrays; ++i) {
      const std::optional<TermId> term = term_worth_caching(tiler.loops());
      if (!term) break;
      tiler.apply(transform::Cache{*term});
    }
    if (rows * length_ >= 256 && profile_.read_bytes >= (4 << 20))
      tiler.apply(transform::PrefetchRow{rows});
  }

  /// Steps of a lane's own reduction to take together. That lets rows be transposed in registers,
  /// or share a block of random words, the divisions of one row of a window, or a scan's carry.
  [[nodiscard]] int steps_across(bool transposes, int whole, int vectors) const {
    if (profile_.inner.extent > 0) return profile_.inner.extent <= whole && length_ > whole ? 4 : 1;
    const std::int64_t window = profile_.window_width(axis_.var);
    if (window > 0 && is_tiny(window) && !profile_.in_order &&
        profile_.reduction_axes.size() == 1 &&
        window * vectors * profile_.outer.size <= nest_budget) {
      return static_cast<int>(window);
    }
    const int least = profile_.has_random ? 4 : 1;
    if (transposes) return std::max(least, copies_within(nest_budget, profile_.outer.size, lanes_));
    if (profile_.scans == 0 || !target_.simd) return least;
    return std::max(least, copies_within(nest_budget / 4, vectors * profile_.outer.size,
                                         std::max(4, 16 / vectors)));
  }

  void add(Tiler tiler) {
    distribute_rows(tiler, at_,
                    group_elements / length_ / std::max<std::int64_t>(1, profile_.inner.extent));
    finish(tiler);
  }

  /// With a few chunks for each core, if the rows alone would leave some idle.
  void add_split(Tiler tiler, std::int64_t row_groups, std::int64_t least_chunk) {
    if (!may_split() || row_groups > target_.processors || length_ < 2 * least_chunk) return;
    const std::int64_t chunks =
        std::min(ceil_div(std::int64_t{4} * target_.processors, row_groups), length_ / least_chunk);
    distribute_rows(tiler, at_, 1);
    tiler.split_reduction(round_up(ceil_div(length_, chunks), 64));
    finish(tiler);
  }

  void finish(Tiler& tiler) {
    const std::int64_t large = target_.cache_bytes / 4;
    if (target_.simd && profile_.read_bytes >= static_cast<double>(large))
      tiler.apply(transform::PrefetchSweeps{.least_bytes = large});
    proposals_.add(with_write_buffers(tiler, target_));
  }

  void a_few_lines_at_a_time(Tiler tiler, Unrolling others) {
    if (!may_split() || length_ < 64) return;
    // A chunk past the end of the axis would never store its total.
    if (profile_.nest->limits.contains(axis_.var)) return;
    if (profile_.scans > 0) return scan_by_lines(std::move(tiler), others);
    // Lines that share a page confuse the prefetcher too, if they are read side by side.
    const int lines = width_ * profile_.widest_access >= 2048 ? 8 : 1;
    constexpr std::int64_t span = 4096;
    const std::int64_t row_groups = at_.extent(at_.major) * ceil_div(width_, span);
    const std::int64_t splits = ceil_div(std::int64_t{2} * target_.processors, row_groups);
    tiler.tile_reductions(1, {unrolled(lines)}, others);
    hoist(tiler, span, std::min<std::int64_t>(length_ / splits, 4096));
    // Long lines that are read side by side are a stream each, which needs no help.
    lines > 1 ? proposals_.add(tiler.finish()) : finish(tiler);
  }

  /// A split scan reads everything twice, which pays only if there are too few columns to share
  /// out.
  void scan_by_lines(Tiler tiler, Unrolling others) {
    constexpr std::int64_t enough_groups = 4;  // to keep memory busy
    const std::int64_t height = at_.extent(at_.major);
    const std::int64_t span =
        std::max(256, power_of_two_for(height * width_ / enough_groups, 1024));
    const std::int64_t across = ceil_div(width_, span);
    const bool is_split = height * across < enough_groups;
    // A part of a line is streamed best on its own, as one segment of memory.
    const bool streams = !is_split && target_.simd && !tiler.loops().streamed.empty();
    tiler.tile_reductions(1, {unrolled(streams ? 1 : 4)}, others);
    if (is_split) {
      hoist(tiler, 1024, (length_ / target_.processors) + 1);
    } else {
      // Few groups are shared out better if they are even in number, and alike in width.
      hoist(tiler, ceil_div(width_, across > 1 ? across - (across % 2) : 1), length_ + 1);
    }
    finish(tiler);
  }

  void hoist(Tiler& tiler, std::int64_t span, std::int64_t chunk) const {
    tiler.distribute({{at_.minor, span}, {at_.major}, {at_.batch}});
    tiler.split_reduction(round_up(std::max<std::int64_t>(chunk, 64), 64));
    tiler.apply(transform::HoistReduction{axis_.var});
  }

  Proposals& proposals_;
  const SchedulingContext& at_;
  const Profile& profile_;
  const ir::Target& target_;
  Axis axis_;
  int lanes_;
  std::int64_t length_, width_;
};

}  // namespace

void propose_cpu_reductions(Proposals& proposals) {
  const Profile& profile = proposals.profile();
  // A few lanes down the columns beat whole vectors of gathers.
  const bool in_columns =
      !proposals.axes().empty() && profile.strided_bytes(profile.outer.var) >
                                       profile.strided_bytes(proposals.axes().back().back());
  Generator generator(proposals,
                      proposals.fused(in_columns ? 2 : lanes_for(profile, proposals.target())));
  // A few components that cannot fill a vector are best taken together, so that is proposed first.
  const SchedulingContext* const components = proposals.fused_for_components();
  const int count =
      components != nullptr ? static_cast<int>(components->extent(components->minor)) : 0;
  const bool are_few =
      count <= 8 && count < lanes_for(profile, proposals.target()) && profile.scans == 0;
  if (count > 0 && are_few) Generator(proposals, *components).along_rows(1, count, true);
  // Along a short row, every vector of a scan waits for the carry of the one before.
  const bool is_short_scan = profile.scans > 0 && proposals.target().simd &&
                             profile.outer.extent * profile.widest_value <= 512;
  if (is_short_scan) generator.across_rows();
  if (!profile.in_order && profile.outer.extent > 1)
    generator.along_rows(1, generator.rows_together(), false);
  if (!is_short_scan) generator.across_rows();
  if (count > 0 && !are_few) Generator(proposals, *components).along_rows(1, count, true);
  if (profile.inner.extent >= 16 && !profile.in_order && profile.scans == 0)
    generator.along_rows(2, 1, false);
}

}  // namespace kiln::detail::passes
