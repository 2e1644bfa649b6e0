#include <algorithm>

#include "ir/support.hpp"
#include "passes/lower/functions.hpp"
#include "passes/lower/kernel_writer.hpp"

namespace kiln::detail::passes {
namespace {

/// Steps of one float accumulator before it is added to a total and starts again.
constexpr std::int64_t block_steps = 1024;

/// On the CPU each unrolled vector has its own state, so that steps do not wait for each other.
int slots_for(const Tiling& tiling) { return tiling.threads == 1 ? tiling.unroll : 1; }

}  // namespace

Span KernelWriter::sweep_span(ir::Var var, int depth) {
  const std::int64_t extent = context_.pool.extent(var);
  const bool is_split = depth == 1 && split_.var != no_var;
  Span span{var,
            depth == schedule_.sweep_depth ? schedule_.sweep : Tiling{.run = schedule_.serial_run},
            team_.sweep_thread, is_split ? first_ : context_.number(0),
            is_split ? limit_ : context_.size(extent)};
  if (schedule_.pass > 0 && is_split) span.tiling.run = static_cast<int>(schedule_.pass);
  if (span.tiling.is_serial() && extent <= schedule_.unroll_limit && !is_split) {
    span.tiling = {.run = static_cast<int>(extent)};
    span.loops = false;
  } else if (!span.tiling.is_serial()) {
    span.loops = is_split ? !schedule_.look_back : extent > span.tiling.tile();
  }
  span.in_vectors = schedule_.preset == Preset::row;
  // The schedule takes a row of taps at a time only where they divide the sweep.
  span.exact = schedule_.preset == Preset::contraction && span.tiling.tile() <= 16 &&
               extent % span.tiling.tile() == 0;
  return span;
}

std::vector<Values> KernelWriter::load_states(const std::vector<BufferId>& buffers, Points& rows,
                                              Value mask, bool written) {
  std::vector<Values> states(rows.size());
  for (const BufferId buffer : buffers) {
    std::vector<Element> elements;
    for (Point& row : rows) {
      elements.push_back(
          {indexing_.evaluate(split_.address, row), b_.both(row.valid(b_, every_var), mask)});
    }
    memory_.load(buffer, elements, rows[0].lanes(), written);
    for (std::size_t i = 0; i < rows.size(); ++i) states[i].push_back(elements[i].value);
  }
  return states;
}

void KernelWriter::store_states(const std::vector<BufferId>& buffers, Points& rows,
                                const std::vector<Values>& states) {
  for (std::size_t part = 0; part < buffers.size(); ++part) {
    std::vector<Element> elements;
    for (std::size_t i = 0; i < rows.size(); ++i) {
      elements.push_back({indexing_.evaluate(split_.address, rows[i]),
                          leader_mask(rows[i], nullptr), states[i][part]});
    }
    memory_.store(buffers[part], elements, rows[0].lanes());
  }
}

void KernelWriter::start_folds(const Scope& scope, Points& rows, Sweep& sweep) {
  const Tiling& tiling = sweep.span.tiling;
  const bool resumes = sweep.is_split && resumed_ != no_value;
  for (const TermId id : scope.folds) {
    if (!is_reached(id) || (sweep.is_split && !is_last_stage())) continue;
    const std::vector<Values> saved =
        resumes ? load_states(split_.states.at(id), rows, resumed_, true) : std::vector<Values>();
    for (std::size_t row = 0; row < rows.size(); ++row) {
      Running running{Combination(b_, nest_[id], rows[row])};
      Values state = running.combination.identity();
      if (resumes) state = select_all(b_, resumed_, saved[row], state);
      for (std::size_t part = 0; part < state.size(); ++part) {
        if (tiling.lanes == 1 && running.combination.counts_steps(part)) {
          state[part] = b_.extract(state[part], 0);
        } else {
          state[part] = b_.splat(state[part], rows[row].lanes() * tiling.lanes);
        }
      }
      for (int slot = 0; slot < slots_for(tiling); ++slot)
        running.slots.push_back(make_variables(b_, state, 1));
      if (row > 0 && tiling.lanes == 1 && running.combination.counts_steps(0)) {
        running.slots[0][0] = sweep.running[id][0].slots[0][0];  // and so one reciprocal serves all
      }
      sweep.running[id].push_back(std::move(running));
    }
  }
}

void KernelWriter::prefetch_next_row(const Scope& scope, Points& points) {
  std::vector<const Scope*> sweeps;
  tree_.for_each_sweep([&](const Scope& sweep) { sweeps.push_back(&sweep); });
  if (&scope != sweeps[1] || scope.var != sweeps[0]->var) return;
  sweeps[0]->for_each_term([&](TermId id) {
    const Term& term = nest_[id];
    if (term.kind != Term::Kind::load || !nest_.inputs(id).empty()) return;
    const std::int64_t row = context_.pool.slope(term.index, nest_.rows[2]).value_or(0);
    if (row == 0) return;
    for (Point& point : points) {
      const Affine at = indexing_.evaluate(term.index, point);
      if (at.stride != 1 || at.base == no_value || b_.lanes(at.base) > 1) return;
      b_.prefetch(context_.array(term.buffer, false), b_.add(at.base, context_.size(row)),
                  at.offset);
    }
  });
}

void KernelWriter::write_steps(const Scope& scope, Points& rows, Sweep& sweep, const Span& span) {
  for_each_tile(context_, indexing_, span, [&](const auto& coordinates, const Tiling& tiling) {
    sweep.tiling = tiling;
    Points points = points_within(rows, coordinates);
    if (schedule_.prefetch) prefetch_next_row(scope, points);
    write_scope(scope, points, &sweep);
    for (std::size_t copy = 0; copy < coordinates.size(); ++copy) {
      const Value position = indexing_.value(coordinates[copy].at, tiling.lanes);
      for (const TermId id : scope.folds) {
        // Rows may share a variable, so all read before any writes.
        std::vector<std::pair<Values, Values>> updates;
        for (const auto& [combination, slots] : sweep.running[id]) {
          const Values& slot = slots[copy % slots.size()];
          const Values state = get_all(b_, slot);
          const Values fed = combination.fed(points[(updates.size() * coordinates.size()) + copy]);
          updates.emplace_back(slot, select_all(b_, coordinates[copy].valid,
                                                combination.step(state, fed, position), state));
        }
        for (const auto& [slot, next] : updates) set_all(b_, slot, next);
      }
    }
  });
}

// Sums a block at a time, so that rounding error grows with neither the block nor their number
// alone.
void KernelWriter::write_blocks(const Scope& scope, Points& rows, Sweep& sweep,
                                std::int64_t block) {
  std::vector<std::tuple<const Combination*, Values, Values>> pairs;  // a slot, and its total
  for (const TermId id : scope.folds) {
    for (const Running& running : sweep.running[id]) {
      if (!running.combination.drifts()) continue;
      for (const Values& slot : running.slots) {
        pairs.emplace_back(&running.combination, slot, make_variables(b_, get_all(b_, slot), 1));
      }
    }
  }
  const Value length = context_.number(block);
  b_.for_range(sweep.span.first, sweep.span.limit, length, [&](Value first) {
    Span part = sweep.span;
    part.first = first;
    part.limit = context_.end_of(first, length, part.limit);
    write_steps(scope, rows, sweep, part);
    for (const auto& [combination, slot, total] : pairs) {
      set_all(b_, total, combination->merge(get_all(b_, total), get_all(b_, slot)));
    }
    for (const auto& [combination, slot, total] : pairs) set_all(b_, slot, combination->identity());
  });
  for (const auto& [combination, slot, total] : pairs) set_all(b_, slot, get_all(b_, total));
}

void KernelWriter::finish_folds(const Scope& scope, Points& rows, Sweep& sweep) {
  for (const TermId id : scope.folds) {
    std::vector<Values> states;
    for (const auto& [combination, slots] : sweep.running[id]) {
      Values state;
      for (const Values& slot : slots) state = combination.merge(state, get_all(b_, slot));
      states.push_back(team_.reduce(combination, std::move(state), sweep.span.tiling));
      if (!sweep.is_split) rows[states.size() - 1].values[id] = combination.finish(states.back());
    }
    if (sweep.is_split && !states.empty()) store_states(split_.states.at(id), rows, states);
  }
}

void KernelWriter::write_sweep(const Scope& scope, Points& rows, int depth) {
  Sweep sweep{sweep_span(scope.var, depth), depth, depth == 1 && split_.var != no_var};
  start_folds(scope, rows, sweep);
  if (depth > 1 && std::ranges::none_of(scope.folds, [&](TermId id) { return is_reached(id); }))
    return;
  const std::size_t folds = sweep.running.size();
  start_scans(scope, rows, sweep);
  sweep.span.one_loop = sweep.span.tiling.threads > 1 && sweep.running.size() > folds;

  const Tiling& tiling = sweep.span.tiling;
  const std::int64_t block =
      round_up(block_steps * tiling.lanes * tiling.threads * slots_for(tiling), tiling.tile());
  const std::int64_t length =
      sweep.is_split ? split_.granules * split_.granule : context_.pool.extent(scope.var);
  const bool drifts = std::ranges::any_of(scope.folds, [&](TermId id) {
    return !sweep.running[id].empty() && sweep.running[id][0].combination.drifts();
  });
  if (drifts && length > 2 * block && (schedule_.pass == 0 || depth > 1)) {
    write_blocks(scope, rows, sweep, block);
  } else {
    write_steps(scope, rows, sweep, sweep.span);
  }
  finish_scans(scope, rows, sweep);
  finish_folds(scope, rows, sweep);
}

}  // namespace kiln::detail::passes
