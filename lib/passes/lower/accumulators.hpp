#pragma once

#include <map>
#include <span>

#include "passes/lower/combination.hpp"
#include "passes/lower/site.hpp"
#include "passes/lower/tile_status.hpp"

namespace kiln::detail::passes {

/// The registers of one `Reduction` while it is being written. Each unrolled row has its own.
class Accumulators {
 public:
  /// One reduction or scan in one row.
  struct State {
    Combination combination;
    /// Variables. A reduction has as many sets as it is interleaved; a scan's one is its carry.
    std::vector<Values> copies;
    std::vector<Values> totals;  ///< for each copy, if the reduction is flushed
  };

  /// Starts them.
  Accumulators(Emitter& emitter, const Reduction& reduction, const Site& site);

  void accumulate(const Accumulate& step, const Site& site);
  void flush(const Flush& flush);
  /// Merges them across lanes and threads, and gives the rows their results or stores the states.
  void finish();

  /// By row.
  [[nodiscard]] std::span<State> states_of(TermId term) { return states_.at(term); }
  /// Where a scan or a reduction meets the other chunks of a row, if it does so in this launch.
  [[nodiscard]] std::optional<TileStatus> status_of(TermId term, std::size_t row);
  [[nodiscard]] const Reduction& reduction() const { return reduction_; }
  [[nodiscard]] const Window& window() const { return window_; }

 private:
  void start_reduction(const Accumulator& accumulator);
  void start_scan(const Accumulator& accumulator);
  void add_earlier_chunks(const Accumulator& accumulator);
  std::vector<Values> merge_lanes(TermId term);
  std::vector<Values> merge_reduction(const Accumulator& accumulator);
  void finish_scan(const Accumulator& accumulator);
  std::vector<Values> load(const std::vector<BufferId>& buffers, std::vector<Point>& rows,
                           Value mask, bool written);
  void store(const std::vector<BufferId>& buffers, const std::vector<Values>& states);

  Emitter& emitter_;
  kernel::Builder& b_;
  const Nest& nest_;
  const Reduction& reduction_;
  const Site& site_;
  std::vector<Point>& rows_;
  Window window_;
  Tile tile_;
  std::map<TermId, std::vector<State>> states_;
};

}  // namespace kiln::detail::passes
