// Schedules for reductions and scans on a GPU. They differ in what neighbouring threads take:
//
//   serial   whole rows of their own, so they never meet
//   column   neighbouring rows, while threads further apart share each row
//   row      neighbouring elements of one row
//
// Where the rows alone cannot fill the device, each comes in a form whose groups share rows too.

#include <algorithm>
#include <bit>
#include <map>

#include "ir/support.hpp"
#include "passes/nest/states.hpp"
#include "passes/schedule/generators.hpp"
#include "passes/schedule/gpu_limits.hpp"

namespace kiln::detail::passes {
namespace {

using namespace gpu;

/// The most bytes of a row that one thread holds in registers.
constexpr int resident_bytes = 128;

/// Threads exchange states through shared scratch, with an array for each part of one element type.
/// Scans that share an exchange may take half of it. A long combiner may need more registers than
/// a large group leaves to each thread.
int largest_group(const SchedulingContext& at) {
  const Nest& nest = *at.profile.nest;
  std::map<DType, int> arrays{{DType::i32, 1}};  // for a ticket
  for (TermId id = 0; id < nest.size(); ++id) {
    if (nest[id].var == no_var) continue;
    std::map<DType, int> parts;
    for (const DType dtype : state_types(nest[id]))
      arrays[dtype] = std::max(arrays[dtype], ++parts[dtype]);
  }
  int bytes = 0;
  for (const auto& [dtype, count] : arrays) bytes += count * size_of(dtype);
  return copies_within(at.target.shared_bytes / (at.profile.scans > 0 ? 2 : 1), bytes,
                       group_of(at.target, at.profile.has_long_region ? 256 : 1024));
}

class Generator {
 protected:
  Generator(Proposals& proposals, const SchedulingContext& at)
      : proposals_(proposals),
        at_(at),
        profile_(at.profile),
        target_(at.target),
        axis_{profile_.outer.var, 1},
        length_(profile_.outer.extent),
        largest_group_(largest_group(at)),
        group_(std::min(largest_group_, 256)),
        capacity_(capacity(target_)) {}

  [[nodiscard]] int large_group(int wanted) const { return std::min(largest_group_, wanted); }

  [[nodiscard]] bool may_split() const { return at_.may_split && profile_.reductions == 1; }

  [[nodiscard]] bool may_look_back(std::int64_t tile) const {
    return target_.forward_progress && may_split() && profile_.scans > 0 && length_ > 4 * tile;
  }

  [[nodiscard]] std::int64_t row_groups(const Tiler& tiler) const {
    return ceil_div(at_.extent(at_.minor), tiler.tile_of(at_.minor)) *
           ceil_div(at_.extent(at_.major), tiler.tile_of(at_.major));
  }

  void add(const Tiler& tiler) { proposals_.add(tiler.finish()); }

  /// With enough chunks to fill half the device so many times, if the rows do not fill it.
  void add_split(Tiler tiler, int half_waves) {
    const std::int64_t groups = row_groups(tiler);
    if (!may_split() || groups >= ceil_div(capacity_, tiler.group_size())) return;
    const std::int64_t tiles = ceil_div(length_, tiler.tile_of(axis_));
    std::int64_t chunks =
        std::min(capacity_ * half_waves / 2 / tiler.group_size() / groups, tiles / 2);
    // Each chunk of a scan adds up all those before it.
    if (profile_.scans > 0) chunks = std::min<std::int64_t>(chunks, 512);
    if (chunks < 2) return;
    tiler.split_reduction(ceil_div(tiles, chunks) * tiler.tile_of(axis_));
    add(tiler);
  }

  /// For a chained scan. A tile that was fetched much further ahead would be evicted before its
  /// turn.
  void prefetch_tiles(Tiler& tiler) const {
    const double share = static_cast<double>(target_.cache_bytes) / 8 / profile_.read_bytes;
    if (share > 0.125) return;
    tiler.apply(
        transform::PrefetchScan{static_cast<std::int64_t>(share * static_cast<double>(length_))});
  }

  void add_chained(Tiler tiler) {
    tiler.apply(transform::ChainScan{axis_.var});
    add(tiler);
  }

  Proposals& proposals_;
  const SchedulingContext& at_;
  const Profile& profile_;
  const ir::Target& target_;
  Axis axis_;
  std::int64_t length_;
  int largest_group_, group_;
  std::int64_t capacity_;
};

class AcrossRows : Generator {
 public:
  AcrossRows(Proposals& proposals, const SchedulingContext& at) : Generator(proposals, at) {}

  void serial() {
    const int rows = profile_.rows >= capacity_ && profile_.shares_loads(at_.minor.var) ? 2 : 1;
    const int whole = longest_unrolled(profile_, rows, nest_budget);
    const auto inner = static_cast<int>(std::min<std::int64_t>(profile_.inner.extent, whole));
    const int step = profile_.outer.size + (inner * profile_.inner.size);
    const int steps =
        std::max(copies_within(body_budget, rows * step, 4), profile_.has_random ? 4 : 1);
    Tiler tiler = start(at_, "serial");
    tiler.tile(at_.minor, {threads(std::min(group_, 128)), unrolled(rows)});
    tiler.tile_reductions(
        1, {unrolled(steps)},
        {whole, copies_within(body_budget, rows * steps * profile_.inner.size, 4)});
    tiler.distribute({{at_.minor}, {at_.major}, {at_.batch}});
    add(tiler);
  }

  void column() {
    const std::int64_t width = at_.extent(at_.minor);
    const bool in_vectors = profile_.rows >= capacity_ * 16 / length_ &&
                            width % (target_.vector_bytes / profile_.widest_access) == 0;
    const int strip = in_vectors ? strip_along(at_, at_.minor.var, 4 * profile_.outer.size) : 1;
    const std::int64_t strips = ceil_div(width, strip);
    const bool rows_suffice = strips >= capacity_ / 2 || length_ <= 16;
    const int across = power_of_two_for(strips, rows_suffice ? group_ : std::min(group_, 32));
    const int down = rows_suffice ? 1 : power_of_two_for(length_ / 4, group_ / across);
    const int most_steps = repeats_for(profile_, 128, strip, profile_.outer.size, 16);
    const int few_steps = std::min(4, most_steps);
    const auto propose = [&](const Cuts& minor, int steps) {
      const Tiler tiler = columns(minor, {unrolled(steps), threads(down)});
      add(tiler);
      add_split(tiler, strip > 1 ? 1 : 2);
    };
    // Without vectors, each load in flight takes registers for its own address.
    if (strip == 1 && few_steps < most_steps) propose({threads(across)}, few_steps);
    propose({lanes(strip), threads(across)}, most_steps);
    // Where rows do not start on a sector, a warp that takes a wider strip shares fewer. Fused
    // axes would break such a strip up.
    if (strip == 1 && width >= 4 * across && across >= 32 && few_steps < most_steps &&
        at_.groups.back().size() == 1)
      propose({threads(32), unrolled(4), threads(std::max(1, across / 128))}, few_steps);
    // The barriers of a shared scan keep neighbours together, which then write whole sectors.
    if (rows_suffice && strip == 1 && profile_.scans > 0 && length_ > 32 && largest_group_ >= 512) {
      const auto steps =
          std::min<std::int64_t>(resident_steps(resident_bytes), ceil_div(length_, 4));
      add(columns({threads(128)}, {unrolled(static_cast<int>(steps)), threads(4)}));
    }
    if (rows_suffice) return;
    chained_columns();
    narrow_columns();
  }

 private:
  Tiler columns(const Cuts& across, const Cuts& down) {
    Tiler tiler = start(at_, "column");
    tiler.tile(at_.minor, across);
    tiler.tile_reductions(
        1, down, {longest_unrolled(profile_, count_of(across, LoopKind::lane), body_budget)});
    tiler.distribute({{at_.minor}, {at_.major}, {at_.batch}});
    return tiler;
  }

  /// A small matrix takes about as long as a launch. Groups of a sector or two across fill the
  /// device with no second launch, and with rows that have several reductions too.
  void narrow_columns() {
    const std::int64_t width = at_.extent(at_.minor);
    const int strip = strip_along(at_, at_.minor.var, 4 * profile_.outer.size);
    const int sector = std::max(1, target_.rates.line_bytes / profile_.widest_access / strip);
    if (profile_.scans > 0 || width % strip != 0 || width < 256 || length_ < 256 ||
        2 * profile_.read_bytes > static_cast<double>(target_.cache_bytes)) {
      return;
    }
    const int across =
        width / strip / sector > std::int64_t{2} * target_.processors ? 2 * sector : sector;
    const int down = power_of_two_for(length_ / 12, std::max(1, large_group(512) / across));
    const int steps = repeats_for(profile_, 64, strip, profile_.outer.size, 4);
    add(columns({lanes(strip), threads(across)}, {unrolled(steps), threads(down)}));
  }

  /// The elements of a column that fit in that many bytes of a thread's registers.
  [[nodiscard]] int resident_steps(int bytes) const {
    return copies_within(nest_budget, profile_.outer.size,
                         bytes / std::max(4, profile_.widest_value));
  }

  /// A group for each tile reads the matrix once, and in the order in which it lies. Its speed
  /// follows the bytes that the resident threads hold while they look back, so few may be idle.
  void chained_columns() {
    const std::int64_t width = at_.extent(at_.minor);
    const int group = large_group(512);
    int across = power_of_two_for(width, std::min(group, 64));
    Cuts down{unrolled(resident_steps(resident_bytes)), threads(group / across)};
    const bool is_narrow = width <= 8 && group >= 128;
    if (is_narrow) {
      // A warp takes neighbouring rows, or each of its accesses would touch many lines.
      const int repeats = std::max(1, resident_steps(2 * resident_bytes) * 3 / 8);
      down = {unrolled(3), threads(32 / across), unrolled(repeats), threads(4)};
    } else if (5 * width <= 4 * round_up(width, across) && width < 100 && group == 512) {
      across = static_cast<int>(width);
      const int sharing = copies_within(400, across, 16);
      const int bytes = across * sharing <= 320 ? 2 * resident_bytes : resident_bytes;
      down = {unrolled(resident_steps(bytes)), threads(sharing)};
    }
    if (!may_look_back(elements_in(down))) return;
    Tiler tiler = columns({threads(across)}, down);
    if (is_narrow) prefetch_tiles(tiler);
    add_chained(tiler);
  }
};

class AlongRows : Generator {
 public:
  /// With `components`, each thread takes all of the short minor axis as one row.
  AlongRows(Proposals& proposals, const SchedulingContext& at, int depth, bool components)
      : Generator(proposals, at),
        depth_(depth),
        components_(components ? static_cast<int>(at.extent(at.minor)) : 1),
        rows_(profile_.rows / components_),
        whole_(std::min(16, longest_unrolled(profile_, 4, nest_budget))) {
    const Profile::Depth& longest = profile_.at_depth(depth);
    const int outer_copies = depth == 2 && length_ <= whole_ ? static_cast<int>(length_) : 1;
    size_ = (longest.size * outer_copies * components_) +
            (depth == 1 ? whole_ * profile_.inner.size : 0);
    strip_ = strip_along(at, longest.var, size_);
    if (profile_.reductions > 1 && longest.extent % strip_ != 0) strip_ = 1;
    strips_ = ceil_div(longest.extent, strip_);
  }

  void propose() {
    if (size_ > nest_budget && components_ > 1) return;
    if (depth_ == 1 && profile_.reductions > 1) {
      resident();
    } else if (profile_.scans > 0) {
      scanned_in_strips();
      // Interleaved components make a thread's strip long already.
      if (components_ == 1) scanned_in_long_strips();
    } else {
      streamed(group_, 64);
      // Fewer groups leave more of the first cache, which shared scratch is carved from.
      if (profile_.has_gather && large_group(1024) > group_) streamed(large_group(1024), 128);
    }
  }

 private:
  /// Shuffles need whole warps, and small groups cannot fill a multiprocessor, so a group may take
  /// several rows. `shared_rows` are unrolled in each thread.
  Tiler rows(const Cuts& along, int shared_rows = 1) {
    const int several = std::max(1, std::min(group_, 128) / count_of(along, LoopKind::thread));
    Tiler tiler = start(at_, "row");
    // A thread's own inner reductions take a vector at a time.
    const int inner_steps =
        depth_ == 1 ? copies_within(body_budget,
                                    count_of(along, LoopKind::lane) *
                                        count_of(along, LoopKind::unrolled) * profile_.inner.size,
                                    4)
                    : 1;
    tiler.tile_reductions(depth_, along, {whole_, profile_.inner.extent > 0 ? inner_steps : 1});
    if (components_ > 1) {
      tiler.tile(at_.minor, {unrolled(components_)});
      tiler.tile(at_.major, {threads(several)});
    } else {
      tiler.tile(at_.minor, {unrolled(shared_rows), threads(several)});
    }
    tiler.distribute({{at_.minor}, {at_.major}, {at_.batch}});
    return tiler;
  }

  /// For a scan, each warp takes its repeats side by side, so that only one total of it need pass
  /// through shared scratch.
  [[nodiscard]] Cuts tile(int strip, int all, int repeats) const {
    const int first = profile_.scans > 0 ? std::min(all, target_.warp_size) : all;
    return {lanes(strip), threads(first), unrolled(repeats), threads(all / first)};
  }

  /// The bytes of registers that one strip takes.
  [[nodiscard]] int strip_bytes() const { return strip_ * element_bytes(); }
  [[nodiscard]] int element_bytes() const {
    return components_ * std::max(4, profile_.widest_value);
  }

  /// Several reductions of one row. If it is one tile, it stays in registers between them.
  void resident() {
    const int most_threads = large_group(1024);
    const int usual = copies_within(nest_budget, strip_ * size_, 64 / strip_bytes());
    const int most = copies_within(2 * nest_budget, strip_ * size_, resident_bytes / strip_bytes());
    const int all =
        std::max(power_of_two_for(ceil_div(strips_, usual), most_threads),
                 power_of_two_for(strips_, std::min(length_ > 16 ? 8 : 4, most_threads)));
    const std::int64_t needed = ceil_div(strips_, all);
    needed <= most ? add(rows(tile(strip_, all, power_of_two_for(needed, most)))) : reread(all);
    // A tile that just covers the row has few threads that only mask. It serves fewer lengths, so
    // it is only for large work.
    for (const int fewer : {all, all / 2}) {
      if (fewer < 8 || rows_ < 16 * capacity_ / length_) continue;
      const std::int64_t repeats = ceil_div(strips_, fewer);
      if (repeats <= most && !std::has_single_bit(static_cast<std::uint64_t>(repeats)))
        add(rows(tile(strip_, fewer, static_cast<int>(repeats))));
    }
    if (needed > most / 2) all_reduced(most);
  }

  /// A longer row is read again for each reduction. With few large groups at a time, and results
  /// that go past the cache, it is mostly found there.
  void reread(int all) {
    const int repeats = copies_within(2 * nest_budget, strip_ * size_, 64 / strip_bytes());
    Tiler tiler = rows(tile(strip_, all, repeats));
    tiler.stream(Buffer::Role::output);
    add(tiler);
  }

  /// The groups of a row must all run at once, and a multiprocessor is sure to have room for one.
  void all_reduced(int most_repeats) {
    const bool one_axis = std::ranges::count(profile_.reduction_axes, 1, &Axis::depth) == 1;
    if (!target_.forward_progress || !at_.may_split || profile_.scans > 0 || !one_axis) return;
    for (int all = std::min(512, largest_group_); all <= largest_group_; all *= 2) {
      const std::int64_t fewest = ceil_div(strips_, std::int64_t{all} * most_repeats);
      if (strips_ <= all || fewest > std::min(all, target_.processors)) continue;
      // A row that does not fit beside the others would hold processors while it waits for room.
      const std::int64_t side_by_side = target_.processors / std::max<std::int64_t>(fewest, 2);
      const std::int64_t tiles = std::min<std::int64_t>(all, target_.processors / side_by_side);
      Tiler tiler = rows(tile(strip_, all, static_cast<int>(ceil_div(strips_, all * tiles))));
      tiler.handle_tail(axis_, Tail::branch);
      // Memory would idle while the groups wait for each other, so they fetch the next wave's rows.
      const auto wave = static_cast<int>(side_by_side * largest_group_ / all);
      if (rows_ > wave) tiler.apply(transform::PrefetchRow{wave});
      tiler.apply(transform::AllReduce{axis_.var});
      add(tiler);
    }
  }

  void add_scan(const Cuts& along) {
    Tiler tiler = rows(along);
    add(tiler);
    const bool chains =
        count_of(along, LoopKind::thread) >= 128 && may_look_back(elements_in(along));
    // Components are chained faster as columns, whose accesses are dense.
    if (chains && components_ == 1) {
      prefetch_tiles(tiler);
      add_chained(tiler);
    } else {
      add_split(tiler, 8);
    }
  }

  /// Coalesced, with an exchange between threads for each strip.
  void scanned_in_strips() {
    const int bytes = target_.warp_size > 1 ? resident_bytes : 32;
    const int repeats = copies_within(nest_budget, strip_ * size_, bytes / strip_bytes());
    const int all = power_of_two_for(ceil_div(strips_, std::min(repeats, 4)),
                                     rows_ * 32 < capacity_ ? group_ : std::min(group_, 32));
    add_scan(tile(strip_, all, power_of_two_for(ceil_div(strips_, all), repeats)));
  }

  /// Longer strips spread each exchange over more elements, and coalesce less well.
  void scanned_in_long_strips() {
    const int strip = copies_within(nest_budget, size_, 8);
    if (strip <= strip_ || length_ < strip * target_.warp_size) return;
    const auto propose = [&](int most) {
      const int filling = std::max(32, power_of_two_for(capacity_ / 2 / rows_, most));
      add_scan(tile(strip, power_of_two_for(ceil_div(length_, strip), std::min(filling, most)), 1));
    };
    const bool chains =
        may_look_back(std::int64_t{strip} * large_group(512)) && rows_ < target_.processors;
    propose(chains ? group_ : large_group(512));
    // Where registers leave room for few groups, smaller ones wait for their look-backs in turn.
    if (chains && group_ > 128) propose(128);
  }

  /// One reduction, with that many bytes of loads in flight for each thread.
  void streamed(int group, int bytes) {
    // Rows that read the same operand take turns with it while it is in a register.
    const bool in_pairs = depth_ == 1 && components_ == 1 && at_.extent(at_.minor) >= 1024 &&
                          profile_.shares_loads(at_.minor.var) &&
                          profile_.strided_bytes(at_.minor.var) == 0;
    const int shared_rows = in_pairs ? copies_within(nest_budget, strip_ * size_, 4) : 1;
    const int repeats = shared_rows > 1 ? 1 : repeats_for(profile_, bytes, strip_, size_);
    const int filling =
        std::max(32, power_of_two_for(capacity_ / ceil_div(rows_, shared_rows), group));
    const int all = std::max(power_of_two_for(ceil_div(strips_, repeats), std::min(filling, group)),
                             power_of_two_for(strips_, std::min(8, group)));
    const Tiler tiler =
        rows(tile(strip_, all, power_of_two_for(ceil_div(strips_, all), repeats)), shared_rows);
    add(tiler);
    if (depth_ == 1) add_split(tiler, group > group_ ? 2 : 8);
  }

  int depth_, components_;
  std::int64_t rows_;
  int whole_;     ///< the longest of the other reductions that is unrolled
  int size_ = 0;  ///< instructions for one element
  int strip_ = 1;
  std::int64_t strips_ = 0;
};

}  // namespace

void propose_gpu_reductions(Proposals& proposals) {
  const SchedulingContext& at = proposals.fused(INT64_MAX);
  const Profile& profile = at.profile;
  AcrossRows across(proposals, at);
  const bool lies_across = at.extent(at.minor) > 1 && profile.strided_bytes(profile.outer.var) >
                                                          profile.strided_bytes(at.minor.var);
  if (profile.in_order) return across.serial();

  if (const SchedulingContext* components = proposals.fused_for_components())
    AlongRows(proposals, *components, 1, true).propose();
  if (lies_across) across.column();
  across.serial();
  AlongRows(proposals, at, 1, false).propose();
  if (profile.inner.extent >= 16 && profile.scans == 0)
    AlongRows(proposals, at, 2, false).propose();
}

}  // namespace kiln::detail::passes
