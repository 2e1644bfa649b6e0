#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "passes/lower/memory.hpp"
#include "passes/lower/split.hpp"
#include "passes/lower/team.hpp"
#include "passes/lower/tiles.hpp"

namespace kiln::detail::passes {

/// Writes one launch of a scheduled nest: the loop tree, with each loop cut as the schedule says.
/// A term is written for all the unrolled copies before the next term, so loads are issued early.
/// rows.cpp has the grid, terms.cpp the bodies, and sweeps.cpp and scans.cpp the inner loops.
class KernelWriter {
 public:
  KernelWriter(const ScheduledNest& scheduled, const Split& split, int stage,
               const ir::Target& target);

  ir::Launch write();

 private:
  using Points = std::vector<Point>;

  /// A fold or scan in one row while its sweep is being written.
  struct Running {
    Combination combination;
    std::vector<Values>
        slots;  ///< variables; a fold may keep several states, for independent steps
  };
  /// A scan in one row, with that row's points in the tile in hand.
  struct RowScan {
    TermId id;
    std::span<Point> points;
    Running* running;
  };
  /// One sweep while it is being written.
  struct Sweep {
    Span span;
    int depth = 0;
    bool is_split = false;
    std::map<TermId, std::vector<Running>> running;  ///< by term, then by row
    Tiling tiling;                                   ///< of the tile in hand
  };

  // rows.cpp
  Value take_digit(Value& number, std::int64_t count);
  Span row_span(ir::Var var, const Tiling& tiling, std::int64_t span, Value thread, Value& group,
                bool is_last);
  void write_rows(Points& batch, const Span& major, const Span& minor);
  [[nodiscard]] std::string name() const;

  // terms.cpp
  void write_scope(const Scope& scope, Points& points, Sweep* sweep);
  Value is_needed(TermId id, const Point& point);
  void write_terms(const std::vector<TermId>& ids, Points& points, Sweep* sweep);
  void write_term(TermId id, Points& points);
  Values term_at(TermId id, Point& point);
  void write_stores(const Scope& scope, Points& points, const Sweep* sweep);
  Value leader_mask(Point& point, const Sweep* sweep);
  kernel::Access kept_array(TermId id, ir::Var var);
  void declare_checks();
  void report_checks();
  [[nodiscard]] bool is_last_stage() const { return stage_ == split_.last_stage; }
  [[nodiscard]] bool is_reached(TermId id) const {
    return is_last_stage() || split_.stages.at(id) <= stage_;
  }

  // sweeps.cpp
  void write_sweep(const Scope& scope, Points& rows, int depth);
  Span sweep_span(ir::Var var, int depth);
  void start_folds(const Scope& scope, Points& rows, Sweep& sweep);
  void write_steps(const Scope& scope, Points& rows, Sweep& sweep, const Span& span);
  void prefetch_next_row(const Scope& scope, Points& points);
  void write_blocks(const Scope& scope, Points& rows, Sweep& sweep, std::int64_t block);
  void finish_folds(const Scope& scope, Points& rows, Sweep& sweep);
  std::vector<Values> load_states(const std::vector<BufferId>& buffers, Points& rows, Value mask,
                                  bool written);
  void store_states(const std::vector<BufferId>& buffers, Points& rows,
                    const std::vector<Values>& states);

  // scans.cpp
  void start_scans(const Scope& scope, Points& rows, Sweep& sweep);
  void merge_earlier_chunks(TermId id, Points& rows, std::vector<Running>& running);
  void write_scans(std::span<const TermId> ids, Points& points, Sweep& sweep);
  void scan_tile(std::span<const RowScan> scans, const Sweep& sweep);
  Values earlier_chunks(std::span<const RowScan> scans, const Bundle& bundle, const Values& total);
  void finish_scans(const Scope& scope, Points& rows, Sweep& sweep);

  Context context_;
  kernel::Builder& b_;
  const Nest& nest_;
  const Schedule& schedule_;
  const Split& split_;
  int stage_;
  Scope tree_;
  Indexing indexing_;
  Memory memory_;
  Team team_;

  std::int64_t groups_ = 1;
  Value chunk_ = no_value;                     ///< this group's, of a split sweep
  Value first_ = no_value, limit_ = no_value;  ///< the part of that sweep in hand
  Value resumed_ = no_value;                   ///< whether an earlier pass has left states
  std::map<TermId, Value> bad_indices_;        ///< a variable for each check
  std::map<TermId, std::uint32_t> kept_arrays_;
};

}  // namespace kiln::detail::passes
