#include <set>
#include <utility>

#include "passes/lower/functions.hpp"
#include "passes/lower/kernel_writer.hpp"
#include "passes/lower/look_back.hpp"

namespace kiln::detail::passes {

// A scan's one slot is its carry: the state of everything before the tile in hand.
void KernelWriter::start_scans(const Scope& scope, Points& rows, Sweep& sweep) {
  scope.for_each_term([&](TermId id) {
    if (nest_[id].kind != Term::Kind::scan || nest_[id].var != scope.var || !is_reached(id)) return;
    const bool staged = sweep.is_split && split_.last_stage > 0;
    const bool totals_only = staged && split_.stages.at(id) == stage_;
    std::vector<Running>& running = sweep.running[id];
    for (const Point& row : rows) {
      const Combination combination(b_, nest_[id], row);
      const Values carry =
          combination.as_carry(totals_only ? combination.identity() : combination.start());
      running.push_back(
          {combination, {make_variables(b_, carry, row.lanes() * sweep.span.tiling.lanes)}});
    }
    const auto begin = [&] {
      if (staged && !totals_only) merge_earlier_chunks(id, rows, running);
    };
    const auto resume = [&] {
      const std::vector<Values> carries = load_states(split_.carries.at(id), rows, no_value, true);
      for (std::size_t i = 0; i < rows.size(); ++i) set_all(b_, running[i].slots[0], carries[i]);
    };
    split_.carries.contains(id) ? b_.if_then(resumed_, resume, begin) : begin();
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
    const std::vector<Values> totals = load_states(split_.states.at(id), earlier, no_value, false);
    for (std::size_t i = 0; i < earlier.size(); ++i) {
      const auto& [combination, slots] = running[i / run];
      const Values carry = get_all(b_, slots[0]);
      set_all(
          b_, slots[0],
          select_all(b_, chunks[i % run].valid, combination.merge_carry(carry, totals[i]), carry));
    }
  });
}

void KernelWriter::finish_scans(const Scope& scope, Points& rows, Sweep& sweep) {
  if (!sweep.is_split) return;
  scope.for_each_term([&](TermId id) {
    if (nest_[id].kind != Term::Kind::scan || !sweep.running.contains(id)) return;
    std::vector<Values> carries;
    for (const Running& running : sweep.running[id]) {
      carries.push_back(get_all(b_, running.slots[0]));
      if (sweep.span.tiling.lanes == 1) continue;
      for (Value& part : carries.back()) part = b_.extract(part, 0);
    }
    if (split_.carries.contains(id)) store_states(split_.carries.at(id), rows, carries);
    // The buffers of a state leave out what only a carry has.
    if (!is_last_stage() && split_.stages.at(id) == stage_)
      store_states(split_.states.at(id), rows, carries);
  });
}

// Elements past the extent need no mask: they come last, so nothing valid depends on them.
void KernelWriter::scan_tile(std::span<const RowScan> scans, const Sweep& sweep) {
  const std::size_t copies = scans[0].points.size();
  const Tiling& tiling = sweep.tiling;
  // Each scan takes the state before its element, or the one after.
  const auto deliver = [&](const RowScan& scan, std::size_t copy, Values before, Values after) {
    const bool exclusive = nest_[scan.id].node->as<ir::op::Scan>()->exclusive;
    scan.points[copy].values[scan.id] =
        scan.running->combination.finish(std::move(exclusive ? before : after));
  };
  if (tiling.is_serial()) {
    for (const RowScan& scan : scans) {
      const auto& [combination, slots] = *scan.running;
      Values carry = get_all(b_, slots[0]);
      for (std::size_t copy = 0; copy < copies; ++copy) {
        const Values next = combination.extend_carry(carry, combination.fed(scan.points[copy]));
        deliver(scan, copy, combination.state_of(carry), combination.state_of(next));
        carry = next;
      }
      set_all(b_, slots[0], carry);
    }
    return;
  }

  // Each thread scans its runs, the stripe scans their totals, and the tile those of the stripes.
  Bundle bundle;
  for (const RowScan& scan : scans) bundle.add(scan.running->combination);
  std::vector<Values> within_run(copies);
  std::vector<Values> before_run;
  Values stripe_total;
  for (std::size_t first = 0; first < copies; first += tiling.run) {
    Values state;
    for (std::size_t copy = first; copy < first + tiling.run; ++copy) {
      within_run[copy] = state = bundle.join([&](std::size_t i) {
        const Combination& combination = scans[i].running->combination;
        return combination.extend(bundle.part(state, i), combination.fed(scans[i].points[copy]));
      });
    }
    const Team::Prefix stripe = team_.scan_stripe(bundle, state, tiling);
    before_run.push_back(bundle.merge(stripe_total, stripe.before));
    stripe_total = bundle.merge(stripe_total, stripe.total);
  }
  const Team::Prefix tile = team_.scan_stripes(bundle, stripe_total, tiling);
  const bool looks_back = schedule_.look_back && sweep.is_split;
  const Values earlier = looks_back ? earlier_chunks(scans, bundle, tile.total) : Values();

  for (std::size_t i = 0; i < scans.size(); ++i) {
    const auto& [combination, slots] = *scans[i].running;
    const Values carry = get_all(b_, slots[0]);
    const Values before_tile =
        combination.merge(combination.state_of(carry), bundle.part(earlier, i));
    const Values before_stripe = combination.merge(before_tile, bundle.part(tile.before, i));
    for (std::size_t first = 0; first < copies; first += tiling.run) {
      const Values before =
          combination.merge(before_stripe, bundle.part(before_run[first / tiling.run], i));
      Values previous = before;
      for (std::size_t copy = first; copy < first + tiling.run; ++copy) {
        const Values next =
            combination.prefers_extending()
                ? combination.extend(previous, combination.fed(scans[i].points[copy]))
                : combination.merge(before, bundle.part(within_run[copy], i));
        deliver(scans[i], copy, previous, next);
        previous = next;
      }
    }
    // A chunk that looks back is a single tile, and hands on nothing.
    if (!looks_back)
      set_all(b_, slots[0], combination.merge_carry(carry, bundle.part(tile.total, i)));
  }
}

Values KernelWriter::earlier_chunks(std::span<const RowScan> scans, const Bundle& bundle,
                                    const Values& total) {
  std::vector<Ledger> ledgers;
  for (const RowScan& scan : scans) {
    Point& row = *scan.points[0].parent;
    ledgers.push_back(
        {scan.id, indexing_.value(indexing_.evaluate(split_.row, row)), row.valid(b_, every_var)});
  }
  return look_back(context_, team_, split_, bundle, ledgers, chunk_, total);
}

// Scans that threads share take their turn together, as far as shared memory allows.
void KernelWriter::write_scans(std::span<const TermId> ids, Points& points, Sweep& sweep) {
  std::set<DType> types;
  for (const auto& [id, rows] : sweep.running) {
    if (!rows.empty())
      types.insert(rows[0].combination.types().begin(), rows[0].combination.types().end());
  }
  const std::int64_t room =
      sweep.tiling.threads == 1
          ? 0
          : context_.target.shared_bytes / 2 / schedule_.group_size() / std::ssize(types);

  std::vector<RowScan> scans;
  std::int64_t bytes = 0;
  for (const TermId id : ids) {
    std::vector<Running>& rows = sweep.running.at(id);
    const std::size_t copies = points.size() / rows.size();
    std::int64_t state_bytes = 0;
    for (const DType dtype : rows[0].combination.types()) state_bytes += size_of(dtype);
    for (std::size_t row = 0; row < rows.size(); ++row) {
      if (!scans.empty() && bytes + state_bytes > room) {
        scan_tile(std::exchange(scans, {}), sweep);
        bytes = 0;
      }
      scans.push_back({id, std::span(points).subspan(row * copies, copies), &rows[row]});
      bytes += state_bytes;
    }
  }
  scan_tile(scans, sweep);
}

}  // namespace kiln::detail::passes
