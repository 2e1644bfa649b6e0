#include "passes/lower/functions.hpp"
#include "passes/lower/kernel_writer.hpp"
#include "passes/lower/look_back.hpp"

namespace kiln::detail::passes {

// A scan's one slot is its carry: the state of everything before the tile in hand.
void KernelWriter::start_scans(const Scope& scope, Points& rows, Sweep& sweep) {
  scope.for_each_term([&](TermId id) {
    if (nest_[id].kind != Term::Kind::scan || nest_[id].var != scope.var || !is_reached(id)) return;
    const bool staged = sweep.is_split && !schedule_.look_back;
    const bool totals_only = staged && split_.stages.at(id) == stage_;
    std::vector<Running>& running = sweep.running[id];
    for (const Point& row : rows) {
      const Combination combination(b_, nest_[id], row);
      const Values carry = totals_only ? combination.identity() : combination.start();
      running.push_back(
          {combination, {make_variables(b_, carry, row.lanes() * sweep.span.tiling.lanes)}});
    }
    if (staged && !totals_only) merge_earlier_chunks(id, rows, running);
  });
}

void KernelWriter::merge_earlier_chunks(TermId id, Points& rows, std::vector<Running>& running) {
  const int run = context_.target.is_cpu() ? 1 : 8;  // a GPU needs several loads in flight
  b_.for_range(context_.number(0), chunk_, context_.number(run), [&](Value first) {
    std::vector<Coordinate> chunks;
    for (int i = 0; i < run; ++i) {
      const Value exists = i == 0 ? no_value : b_.less(b_.add(first, context_.number(i)), chunk_);
      chunks.push_back({split_.var, {first, 1, i}, exists});
    }
    Points earlier = points_within(rows, chunks);
    const std::vector<Values> totals = load_states(id, earlier, no_value, false);
    for (std::size_t i = 0; i < earlier.size(); ++i) {
      const auto& [combination, slots] = running[i / run];
      const Values carry = get_all(b_, slots[0]);
      set_all(b_, slots[0],
              select_all(b_, chunks[i % run].valid, combination.merge(carry, totals[i]), carry));
    }
  });
}

void KernelWriter::finish_scans(const Scope& scope, Points& rows, Sweep& sweep) {
  if (!sweep.is_split || is_last_stage()) return;
  scope.for_each_term([&](TermId id) {
    if (!split_.states.contains(id) || split_.stages.at(id) != stage_) return;
    std::vector<Values> totals;
    for (const Running& running : sweep.running[id]) {
      totals.push_back(get_all(b_, running.slots[0]));
      if (sweep.span.tiling.lanes == 1) continue;
      for (Value& part : totals.back()) part = b_.extract(part, 0);
    }
    store_states(id, rows, totals);
  });
}

// Elements past the extent need no mask: they come last, so nothing valid depends on them.
void KernelWriter::scan_tile(TermId id, std::span<Point> points, Running& running,
                             const Sweep& sweep) {
  const Combination& combination = running.combination;
  const bool exclusive = nest_[id].node->as<ir::op::Scan>()->exclusive;
  const Tiling& tiling = sweep.tiling;
  Values carry = get_all(b_, running.slots[0]);
  if (tiling.is_serial()) {
    for (Point& point : points) {
      const Values next = combination.merge(carry, combination.lift(combination.fed(point)));
      point.values[id] = combination.finish(exclusive ? carry : next);
      carry = next;
    }
    set_all(b_, running.slots[0], carry);
    return;
  }

  // Each thread scans its runs, the stripe scans their totals, and the tile those of the stripes.
  std::vector<Values> within_run(points.size());
  std::vector<Values> before_run;
  Values stripe_total;
  for (std::size_t first = 0; first < points.size(); first += tiling.run) {
    Values state;
    for (std::size_t i = first; i < first + tiling.run; ++i) {
      const Values next = combination.merge(state, combination.lift(combination.fed(points[i])));
      within_run[i] = exclusive ? state : next;
      state = next;
    }
    const Team::Prefix stripe = team_.scan_stripe(combination, state, tiling);
    before_run.push_back(combination.merge(stripe_total, stripe.before));
    stripe_total = combination.merge(stripe_total, stripe.total);
  }
  const Team::Prefix tile = team_.scan_stripes(combination, stripe_total, tiling);
  if (schedule_.look_back && sweep.is_split) {
    const Value row = indexing_.value(points[0].coordinate_of(nest_.rows[2]).at);
    carry = combination.merge(
        carry, look_back(context_, team_, combination, split_, id, row, chunk_, tile.total));
  }
  const Values before_stripe = combination.merge(carry, tile.before);
  for (std::size_t i = 0; i < points.size(); ++i) {
    const Values before = combination.merge(before_stripe, before_run[i / tiling.run]);
    points[i].values[id] = combination.finish(combination.merge(before, within_run[i]));
  }
  set_all(b_, running.slots[0], combination.merge(carry, tile.total));
}

void KernelWriter::write_scan(TermId id, Points& points, Sweep& sweep) {
  std::vector<Running>& rows = sweep.running.at(id);
  const std::size_t copies = points.size() / rows.size();
  for (std::size_t row = 0; row < rows.size(); ++row) {
    scan_tile(id, std::span(points).subspan(row * copies, copies), rows[row], sweep);
  }
}

}  // namespace kiln::detail::passes
