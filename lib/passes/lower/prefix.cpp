// A tile is scanned by an up-sweep and a down-sweep (Blelloch, 1990) over its levels. Going up,
// each thread totals its strips, and each level in turn scans the totals of the level inside it.
// Going down, a strip starts from the carry and from what every level found before it.
//
// Elements past the extent need no mask: they come last, so nothing valid depends on them.

#include "passes/lower/prefix.hpp"

#include <set>

#include "passes/lower/accumulators.hpp"
#include "passes/lower/bundle.hpp"
#include "passes/lower/functions.hpp"
#include "passes/lower/lanes.hpp"
#include "passes/lower/look_back.hpp"
#include "passes/nest/terms.hpp"

namespace kiln::detail::passes {
namespace {

/// A scan in one row, with that row's points in the tile.
struct RowScan {
  TermId term;
  std::span<Point> points;
  const Accumulators::State* state;
  std::optional<TileStatus> status;
};

class TileScanner {
 public:
  TileScanner(Emitter& emitter, const Site& site, std::span<const RowScan> scans)
      : emitter_(emitter),
        b_(emitter.context.b),
        site_(site),
        tile_(*site.tile),
        scans_(scans),
        copies_(scans[0].points.size()),
        strip_(tile_.strip()) {
    for (const RowScan& scan : scans) bundle_.add(scan.state->combination);
  }

  void write() {
    if (tile_.lanes() * tile_.threads() == 1) {
      for (const RowScan& scan : scans_) scan_serially(scan);
      return;
    }
    const Values total = sweep_up();
    Values earlier_tiles;
    if (scans_[0].status) {
      std::vector<TileStatus> statuses;
      for (const RowScan& scan : scans_) statuses.push_back(*scan.status);
      earlier_tiles = look_back(emitter_, statuses, site_.accumulators->window(),
                                tile_.peers(emitter_.group), bundle_, total);
    }
    for (std::size_t i = 0; i < scans_.size(); ++i) sweep_down(i, earlier_tiles, total);
  }

 private:
  [[nodiscard]] bool is_exclusive(const RowScan& scan) const {
    return emitter_.context.nest[scan.term].node->as<ir::op::Scan>()->exclusive;
  }

  /// A scan takes the state before its element, or the one after.
  void deliver(const RowScan& scan, std::size_t copy, Values before, Values after) const {
    scan.points[copy].values[scan.term] =
        scan.state->combination.finish(std::move(is_exclusive(scan) ? before : after));
  }

  /// Whether a vector can serve as a strip, which saves moving its states on by a lane.
  [[nodiscard]] bool vectors_are_strips() const {
    return strip_ == 1 && tile_.levels.front().kind == LoopKind::lane &&
           std::ranges::none_of(scans_, [&](const RowScan& scan) {
             return is_exclusive(scan) || scan.state->combination.prefers_extending();
           });
  }

  /// Each addition to a compensated carry waits for several steps of the one before, so a tile is
  /// summed on its own, and added once.
  void sum_serially(const RowScan& scan) {
    const Combination& combination = scan.state->combination;
    const Values carry = get_all(b_, scan.state->copies[0]);
    const Values start = combination.state_of(carry);
    Values total;
    Values before = start;
    for (std::size_t copy = 0; copy < copies_; ++copy) {
      total = combination.extend(total, combination.fed(scan.points[copy]));
      Values after = combination.merge(start, total);
      if (copy + 1 == copies_) {
        const Values next = combination.merge_carry(carry, total);
        set_all(b_, scan.state->copies[0], next);
        after = combination.state_of(next);
      }
      deliver(scan, copy, std::exchange(before, after), after);
    }
  }

  void scan_serially(const RowScan& scan) {
    const Combination& combination = scan.state->combination;
    // The bits of a scan whose order is fixed must not depend on its tile.
    if (combination.is_compensated() && !is_in_order(emitter_.context.nest[scan.term]))
      return sum_serially(scan);
    Values carry = get_all(b_, scan.state->copies[0]);
    for (std::size_t copy = 0; copy < copies_; ++copy) {
      const Values next = combination.extend_carry(carry, combination.fed(scan.points[copy]));
      deliver(scan, copy, combination.state_of(carry), combination.state_of(next));
      carry = next;
    }
    set_all(b_, scan.state->copies[0], carry);
  }

  std::vector<Values> total_strips() {
    std::vector<Values> totals;
    for (std::size_t copy = 0; copy < copies_; ++copy) {
      if (copy % strip_ == 0) totals.emplace_back();
      totals.back() = bundle_.join([&](std::size_t i) {
        const Combination& combination = scans_[i].state->combination;
        return combination.extend(bundle_.part(totals.back(), i),
                                  combination.fed(scans_[i].points[copy]));
      });
      within_strip_.push_back(totals.back());
    }
    return totals;
  }

  /// Gives the tile's total.
  Values sweep_up() {
    const Monoid monoid = bundle_.monoid();
    std::vector<Values> totals = total_strips();
    before_strip_.resize(totals.size());
    for (const Tile::Level& level : std::span(tile_.levels).subspan(strip_ > 1 ? 1 : 0)) {
      const std::size_t strips_each = before_strip_.size() / totals.size();
      std::vector<Values> outer;
      for (std::size_t i = 0; i < totals.size(); ++i) {
        Scanned scanned;
        if (level.kind != LoopKind::unrolled) {
          scanned =
              level.kind == LoopKind::lane
                  ? scan_lanes(b_, monoid, totals[i], level.count)
                  : emitter_.group.scan(monoid, totals[i], emitter_.group.along(level.dimension));
          outer.push_back(std::move(scanned.total));
          if (level.kind == LoopKind::lane && vectors_are_strips()) {
            within_strip_[i] = std::move(scanned.through);
            continue;
          }
        } else {
          if (i % level.count == 0) outer.emplace_back();
          scanned.before = std::exchange(outer.back(), monoid.merge(outer.back(), totals[i]));
        }
        // What is before all of a thread's strips is kept once, which saves registers.
        for (Values& before : totals.size() == 1
                                  ? std::span(&before_thread_, 1)
                                  : std::span(before_strip_).subspan(i * strips_each, strips_each))
          before = monoid.merge(scanned.before, before);
      }
      totals = std::move(outer);
    }
    return totals.front();
  }

  void sweep_down(std::size_t member, const Values& earlier_tiles, const Values& total) {
    const RowScan& scan = scans_[member];
    const Combination& combination = scan.state->combination;
    const auto then = [&](const Values& state, const Values& bundled) {
      return combination.merge(state, bundle_.part(bundled, member));
    };
    const Values carry = get_all(b_, scan.state->copies[0]);
    const Values start = then(then(combination.state_of(carry), earlier_tiles), before_thread_);
    for (std::size_t first = 0; first < copies_; first += strip_) {
      const Values before = then(start, before_strip_[first / strip_]);
      Values previous = before;
      for (std::size_t copy = first; copy < first + strip_; ++copy) {
        const Values next = combination.prefers_extending()
                                ? combination.extend(previous, combination.fed(scan.points[copy]))
                                : then(before, within_strip_[copy]);
        deliver(scan, copy, previous, next);
        previous = next;
      }
    }
    // A tile that looks back is its group's only one, and hands on nothing.
    if (scan.status) return;
    set_all(b_, scan.state->copies[0], combination.merge_carry(carry, bundle_.part(total, member)));
  }

  Emitter& emitter_;
  kernel::Builder& b_;
  const Site& site_;
  const Tile& tile_;
  std::span<const RowScan> scans_;
  std::size_t copies_, strip_;
  Bundle bundle_;
  std::vector<Values> within_strip_;  ///< by copy, up to and with its own element
  std::vector<Values> before_strip_;  ///< by strip, back to the thread's first
  Values before_thread_;
};

/// The bytes of state for each thread that one exchange may pass through shared scratch. Scratch of
/// one element type cannot be reused for another.
std::int64_t room_for_states(Emitter& emitter, const Site& site) {
  if (site.tile->threads() == 1) return 0;
  std::set<DType> types;
  for (const Accumulator& accumulator : site.accumulators->reduction().accumulators) {
    const auto& more = site.accumulators->states_of(accumulator.term)[0].combination.types();
    types.insert(more.begin(), more.end());
  }
  return emitter.context.target.shared_bytes / 2 / emitter.group.size() / std::ssize(types);
}

}  // namespace

void write_prefix(Emitter& emitter, const Prefix& scans, const Site& site) {
  const std::int64_t room = room_for_states(emitter, site);
  std::vector<RowScan> together;
  std::int64_t bytes = 0;
  for (const TermId term : scans.terms) {
    const std::span<Accumulators::State> rows = site.accumulators->states_of(term);
    const std::size_t copies = site.points->size() / rows.size();
    std::int64_t state_bytes = 0;
    for (const DType dtype : rows[0].combination.types()) state_bytes += size_of(dtype);
    for (std::size_t row = 0; row < rows.size(); ++row) {
      if (!together.empty() && bytes + state_bytes > room) {
        TileScanner(emitter, site, together).write();
        together.clear();
        bytes = 0;
      }
      together.push_back({term, std::span(*site.points).subspan(row * copies, copies), &rows[row],
                          site.accumulators->status_of(term, row)});
      bytes += state_bytes;
    }
  }
  TileScanner(emitter, site, together).write();
}

}  // namespace kiln::detail::passes
