// Each loop around an access steps it by some stride. Taken together, a few loops touch a number of
// contiguous strips: their footprint. The footprint of a vector or a warp says how many lines one
// instruction touches. That of the loops whose lines the cache can keep says how much of each line
// is used, and that of the loops whose strips a prefetcher can follow, how long its streams are.

#include "passes/cost/access.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <ranges>

#include "passes/loops/sizes.hpp"

namespace kiln::detail::passes {
namespace {

constexpr double gpu_line_bytes = 128;
constexpr double scattered = 1e18;  // the stride of a position that data decides

struct Step {
  double stride;  ///< in bytes
  double trips;
};

struct Footprint {
  double strip;  ///< bytes from the first element of a strip to the end of its last
  double strips = 1;
  double wanted;  ///< the bytes of the elements in all of them

  /// Elements that are less than a line apart are in one strip.
  Footprint(std::vector<Step> steps, double element, double line)
      : strip(element), wanted(element) {
    std::ranges::sort(steps, {}, &Step::stride);
    for (const auto& [stride, trips] : steps) {
      if (stride == 0) continue;
      if (stride <= std::max(strip, line)) {
        strip += stride * (trips - 1);
      } else {
        strips *= trips;
      }
      wanted = std::min(wanted * trips, strip * strips);
    }
  }

  [[nodiscard]] double lines(double line) const { return strips * std::ceil(strip / line); }
};

class AccessModel {
 public:
  AccessModel(const Nest& nest, BufferId buffer, ir::Index index, bool is_store,
              const LoopStack& loops, const ir::Target& target)
      : pool_(nest.indices),
        buffer_(nest.buffers[buffer]),
        index_(index),
        is_store_(is_store),
        loops_(loops),
        target_(target),
        element_(size_of(buffer_.dtype)),
        copies_(loops.copies(pool_.vars(index))),
        fields_(fields_in(nest, buffer)) {}

  /// Neighbouring copies that are one aligned access share an instruction.
  [[nodiscard]] AccessCost for_warp(const std::vector<int>& group) const {
    std::vector<Step> steps = steps_of_warp(group);
    const bool is_gather = std::ranges::count(steps, scattered, &Step::stride) > 0;
    double width = aligned_width(std::min(fields_, target_.vector_bytes / element_));
    std::vector<Step> with_copies = steps;
    with_copies.push_back({element_, fields_});
    for (const LoopStack::Level& level : loops_.levels()) {
      if (!level.loop->is_lockstep() || level.loop->kind == LoopKind::thread) continue;
      with_copies.push_back({stride(level), level.trips});
      if (stride(level) <= element_ * width && stride(level) > 0)
        width = aligned_width(std::min(level.trips, target_.vector_bytes / element_));
    }
    if (interleaves_components()) width = target_.vector_bytes / element_;
    steps.push_back({element_, width});

    const double sector = target_.rates.line_bytes;
    const Footprint warp(steps, element_, sector);
    const Footprint span(std::move(steps), element_, gpu_line_bytes);
    double lines = std::min(span.lines(gpu_line_bytes),
                            std::ceil(static_cast<double>(buffer_.bytes()) / gpu_line_bytes));
    const Footprint tile(std::move(with_copies), element_, sector);
    // The first cache serves several lines at once to threads that miss each other's banks. Those
    // of a gather often do, and so do those that each read a short row of a dense tile.
    const bool is_dense = tile.strips == 1 && tile.wanted == tile.strip;
    if (!is_store_ && (is_gather || (is_dense && width == 1)))
      lines = std::ceil(lines / (is_gather ? 3 : 4));
    // Stores go on to the shared cache at once, where a sector that is partly written is slow.
    const bool is_partial = warp.wanted < warp.lines(sector) * sector * 0.75;
    if (is_store_ && is_partial && !interleaves_components()) lines *= 4;
    const double instructions = copies_ / width;
    return {(2 * instructions) + (2 * issued_divisions()), instructions * lines,
            waste() * misalignment(tile)};
  }

  [[nodiscard]] AccessCost for_core(const Interior* interior) const {
    AccessCost cost = for_vector(interior);
    // A vector that may meet a wrap or an edge is tested for it, and is seldom aligned. One that
    // does meet it is a gather, which for narrow elements goes lane by lane.
    const For* simd = loops_.simd_loop();
    if (const double length = simd != nullptr ? straight_length(*simd) : 0; length > 0) {
      const auto lanes = static_cast<double>(simd->count);
      const double alone = element_ < 4 ? 6 * lanes * std::min(1.0, lanes / length) : 0;
      cost.instructions += (3 + alone) * copies_;
      cost.lines += (1 + alone) * copies_;
    }
    return cost;
  }

 private:
  /// Several accesses that every loop moves far are taken for the fields of one record, such as the
  /// elements of a small matrix. They share their lines and their vectors.
  [[nodiscard]] double fields_in(const Nest& nest, BufferId buffer) const {
    std::int64_t room = pool_.vars(index_) == 0 ? 1 : buffer_.count;
    for (const LoopStack::Level& level : loops_.levels()) {
      const std::int64_t slope = std::abs(pool_.slope(index_, level.loop->axis).value_or(1));
      if (slope != 0) room = std::min(room, slope);
    }
    if (room < 4) return 1;
    std::int64_t fields = std::ranges::count(nest.stores, buffer, &Store::buffer);
    for (TermId id = 0; id < nest.size() && fields < room; ++id)
      fields += nest[id].kind == Term::Kind::load && nest[id].buffer == buffer ? 1 : 0;
    return fields < 4 ? 1 : static_cast<double>(std::min(fields, room));
  }

  [[nodiscard]] AccessCost for_vector(const Interior* interior) const {
    const For* simd = loops_.simd_loop();
    const std::optional<std::int64_t> slope = simd != nullptr ? pool_.slope(index_, simd->axis) : 0;
    const bool bends = simd != nullptr && bends_within_vectors(*simd) && !is_linear_in(interior);
    if (slope && std::abs(*slope) <= 1 && !bends)
      return {copies_ * (*slope < 0 ? 2 : 1), copies_ * (*slope != 0 ? masking(*simd) : 1),
              waste()};

    const auto lanes = static_cast<double>(simd->count);
    // Copies that are neighbours in memory are loaded as vectors, and transposed in registers.
    double neighbours = std::min(fields_, lanes);
    for (const LoopStack::Level& level : loops_.levels()) {
      if (level.loop->kind == LoopKind::unrolled && stride(level) == element_)
        neighbours = std::min(level.trips, lanes);
    }
    const double apart = slope && !bends ? static_cast<double>(std::abs(*slope)) : scattered;
    if (neighbours >= 4 || neighbours == apart) {
      const double pieces = neighbours == apart ? 1 : lanes / neighbours;
      return {copies_ * (pieces + std::log2(neighbours) + 1), copies_ * pieces, waste()};
    }
    if (apart <= 4) return {copies_ * 2 * apart, copies_ * apart * (is_store_ ? 4 : 1), waste()};
    const double each = is_store_ ? 5 : 4;
    return {copies_ * ((each * lanes) + (4 * divisions())), copies_ * each * lanes, waste()};
  }

  [[nodiscard]] double extent(const LoopStack::Level& level) const {
    return std::ceil(static_cast<double>(pool_.extent(level.loop->axis)) /
                     static_cast<double>(level.loop->step));
  }

  [[nodiscard]] double stride(const LoopStack::Level& level) const {
    const std::optional<std::int64_t> slope = pool_.slope(index_, level.loop->axis);
    if (!slope) return scattered;
    const double step =
        level.loop->deals_chunks() ? level.range : static_cast<double>(level.loop->step);
    return std::abs(static_cast<double>(*slope)) * step * element_;
  }

  /// Whether unrolled components and the lanes beside them are one stretch of memory.
  [[nodiscard]] bool interleaves_components() const {
    const auto& levels = loops_.levels();
    const auto components = std::ranges::find_if(levels, [&](const LoopStack::Level& level) {
      return level.loop->kind == LoopKind::unrolled && stride(level) == element_;
    });
    return components != levels.end() &&
           std::ranges::any_of(levels, [&](const LoopStack::Level& level) {
             return level.loop->kind == LoopKind::lane &&
                    stride(level) == components->trips * element_;
           });
  }

  /// The threads that are one warp. Where their axis is several of a tensor's, fused, they jump at
  /// the end of the last.
  [[nodiscard]] std::vector<Step> steps_of_warp(const std::vector<int>& group) const {
    std::vector<Step> steps;
    int left = threads_in_step;
    for (int dimension = 0; dimension < std::ssize(group) && left > 1; ++dimension) {
      const int threads = std::min(left, group[dimension]);
      left /= threads;
      for (const LoopStack::Level& level : loops_.levels()) {
        if (level.loop->kind != LoopKind::thread || level.loop->dimension != dimension) continue;
        const double trips = std::min<double>(threads, extent(level));
        const Step jump = jump_along(level.loop->axis);
        const double between =
            std::clamp(jump.trips / static_cast<double>(level.loop->step), 1.0, trips);
        steps.push_back({stride(level), between});
        if (between < trips) steps.push_back({jump.stride, trips / between});
      }
    }
    return steps;
  }

  /// The stride of the first quotient of an axis in the index, and the elements between its steps.
  [[nodiscard]] Step jump_along(ir::Var axis) const {
    Step jump{0, scattered};
    for (const auto& [id, coefficient] : pool_.sum(index_).terms) {
      const ir::Atom& atom = pool_.atom(id);
      const auto period = static_cast<double>(atom.divisor);
      if (atom.kind == ir::Atom::Kind::div && atom.vars == ir::bit(axis) && period < jump.trips)
        jump = {std::abs(static_cast<double>(coefficient)) * element_, period};
    }
    return jump;
  }

  /// Warps drift apart in a serial loop. If that steps from row to row and rows do not start on a
  /// sector, the sectors at the ends of a warp's strip move again for its neighbour.
  [[nodiscard]] double misalignment(const Footprint& warp) const {
    const double sector = target_.rates.line_bytes;
    const bool straddles = std::ranges::any_of(loops_.levels(), [&](const LoopStack::Level& level) {
      const double row = stride(level) / static_cast<double>(level.loop->step);
      return level.loop->kind == LoopKind::serial && level.trips > 1 && row > warp.strip &&
             row != scattered && std::fmod(row, sector) != 0;
    });
    if (!straddles || buffer_.bytes() <= target_.cache_bytes / 2) return 1;
    return 1 + ((is_store_ ? 4 : 1) * sector / std::max(warp.strip, gpu_line_bytes));
  }

  /// The widest access, of at most that many elements, that every other loop keeps aligned.
  [[nodiscard]] double aligned_width(double most) const {
    auto width = static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(most)));
    for (const auto& [atom, coefficient] : pool_.sum(index_).terms) {
      if (std::abs(coefficient) != 1) width = std::gcd(width, coefficient);
    }
    return buffer_.aligned ? static_cast<double>(width) : 1;
  }

  [[nodiscard]] double divisions() const {
    return static_cast<double>(std::ranges::count_if(pool_.atoms_in(index_), [&](ir::AtomId id) {
      return pool_.atom(id).kind > ir::Atom::Kind::data;
    }));
  }

  /// For each visit of the access. Copies share a division that is the same for them, and one that
  /// a loop does not change is hoisted out of it.
  [[nodiscard]] double issued_divisions() const {
    double issued = 0;
    for (const ir::AtomId id : pool_.atoms_in(index_)) {
      const ir::Atom& atom = pool_.atom(id);
      if (atom.kind > ir::Atom::Kind::data)
        issued += loops_.copies(atom.vars) * loops_.visits(atom.vars);
    }
    return issued / loops_.visits(pool_.vars(index_));
  }

  /// Before AVX-512, a masked access takes as long as a few plain ones.
  [[nodiscard]] double masking(const For& simd) const {
    const bool is_masked = pool_.extent(simd.axis) < simd.count && target_.vector_bytes < 64;
    return is_masked ? 3 : 1;
  }

  /// About how many elements lie between the wraps or edges of the lanes' axis. 0 if it has none.
  [[nodiscard]] double straight_length(const For& simd) const {
    for (const ir::AtomId id : pool_.atoms_in(index_)) {
      const ir::Atom& atom = pool_.atom(id);
      if (atom.kind <= ir::Atom::Kind::data || (atom.vars & ir::bit(simd.axis)) == 0) continue;
      const bool is_edge = atom.kind == ir::Atom::Kind::max;
      return static_cast<double>(is_edge ? atom.range.high - atom.range.low + 1 : atom.divisor);
    }
    return 0;
  }

  [[nodiscard]] bool is_linear_in(const Interior* interior) const {
    if (interior == nullptr || interior->bends.empty()) return false;
    return std::ranges::all_of(
        straightened(pool_, pool_.sum(index_), interior->bends).terms,
        [&](const auto& term) { return pool_.atom(term.first).kind == ir::Atom::Kind::variable; });
  }

  /// Whether wraps and edges come so often that lowering does not look for tiles without them.
  [[nodiscard]] bool bends_within_vectors(const For& simd) const {
    return std::ranges::any_of(pool_.atoms_in(index_), [&](ir::AtomId id) {
      const ir::Atom& atom = pool_.atom(id);
      if (atom.kind <= ir::Atom::Kind::data || (atom.vars & ir::bit(simd.axis)) == 0) return false;
      if (atom.kind == ir::Atom::Kind::max) return pool_.extent(simd.axis) < 3 * simd.count;
      return atom.divisor < 3 * simd.count && known_factor(atom.divisor) % simd.count != 0;
    });
  }

  /// The loops in the order in which they touch memory: those in lockstep, then the serial ones
  /// from the inside, then the grid's.
  [[nodiscard]] std::vector<Step> steps_in_time(std::size_t& in_lockstep) const {
    std::vector<const LoopStack::Level*> order;
    for (const LoopStack::Level& level : std::views::reverse(loops_.levels()))
      order.push_back(&level);
    const auto rank = [](const LoopStack::Level* level) {
      if (level->loop->kind == LoopKind::grid) return 2 + level->loop->dimension;
      return level->loop->is_lockstep() ? 0 : 1;
    };
    std::ranges::stable_sort(order, {}, rank);
    in_lockstep = 1 + std::ranges::count(order, 0, rank);
    std::vector<Step> steps{{element_, fields_}};
    for (const LoopStack::Level* level : order)
      steps.push_back({stride(*level), std::clamp(level->trips, 1.0, extent(*level))});
    return steps;
  }

  [[nodiscard]] double waste() const {
    if (buffer_.bytes() <= target_.near_cache_bytes) return fields_;
    const double line = target_.rates.line_bytes;
    std::size_t in_lockstep = 0;
    const std::vector<Step> steps = steps_in_time(in_lockstep);
    // The footprint of as many loops as have at most so many strips, and of those in lockstep.
    const auto within = [&](double strips) {
      const auto first = [&](std::size_t count) {
        return Footprint({steps.begin(), steps.begin() + static_cast<std::ptrdiff_t>(count)},
                         element_, line);
      };
      std::size_t count = in_lockstep;
      while (count < steps.size() && first(count + 1).strips <= strips) ++count;
      return first(count);
    };
    // A GPU's groups run side by side, and share lines through the last cache.
    const auto cache =
        static_cast<double>(target_.is_gpu() ? target_.cache_bytes : target_.near_cache_bytes);
    const Footprint cached = within(cache / 4 / line);
    double waste = fields_ * cached.lines(line) * line / cached.wanted;
    if (target_.rates.streams > 0) {
      const double stream = within(target_.rates.streams).strip;
      // Loads that run ahead hide the rest. A walk down a column also misses the first cache for
      // every element, and not for every vector as a tile does. Gathers pay for that elsewhere.
      const double most_slowing = stream > element_ || pool_.has_data(index_) ? 4 : 5;
      waste *= std::min(most_slowing, 1 + (target_.rates.stream_start_bytes / stream));
    }
    return waste * rereads(steps, in_lockstep);
  }

  /// A CPU fetches again what no longer is in its cache when a loop comes back to it.
  [[nodiscard]] double rereads(const std::vector<Step>& steps, std::size_t in_lockstep) const {
    const double room = static_cast<double>(target_.cache_bytes) / 2;
    if (target_.is_gpu() || static_cast<double>(buffer_.bytes()) <= room) return 1;
    double times = 1;
    double bytes = element_;
    for (std::size_t i = 0; i < steps.size(); ++i) {
      if (steps[i].stride != 0) {
        bytes *= steps[i].trips;
      } else if (i >= in_lockstep && bytes > room) {
        times *= steps[i].trips;
      }
    }
    return times;
  }

  const ir::IndexPool& pool_;
  const Buffer& buffer_;
  ir::Index index_;
  bool is_store_;
  const LoopStack& loops_;
  const ir::Target& target_;
  double element_, copies_, fields_;
};

}  // namespace

AccessCost cost_of_access(const Nest& nest, BufferId buffer, ir::Index index, bool is_store,
                          const LoopStack& loops, const std::vector<int>& group,
                          const Interior* interior, const ir::Target& target) {
  const AccessModel model(nest, buffer, index, is_store, loops, target);
  return target.is_gpu() ? model.for_warp(group) : model.for_core(interior);
}

// A warp's threads take turns where they meet in one of 32 banks of 4 bytes.
AccessCost cost_in_shared_memory(const Nest& nest, BufferId buffer, ir::Index index,
                                 const LoopStack& loops) {
  double turns = std::max(1, size_of(nest.buffers[buffer].dtype) / 4);
  for (const LoopStack::Level& level : loops.levels()) {
    if (level.loop->kind != LoopKind::thread || level.loop->dimension > 0) continue;
    const std::int64_t slope = nest.indices.slope(index, level.loop->axis).value_or(2);
    turns *= static_cast<double>(slope == 0 ? 1 : std::gcd(slope, std::int64_t{threads_in_step}));
  }
  const double copies = loops.copies(nest.indices.vars(index));
  return {copies, copies * std::min<double>(turns, threads_in_step), 1};
}

}  // namespace kiln::detail::passes
