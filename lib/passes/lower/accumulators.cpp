// Every lane and thread of a reduction's tile has an accumulator of its own, and they meet only at
// the end. A scan's threads meet in every tile (prefix.cpp), so its accumulator is the same in all:
// the carry, which is the state of everything before the tile in hand.

#include "passes/lower/accumulators.hpp"

#include <algorithm>
#include <bit>
#include <iterator>

#include "passes/lower/functions.hpp"
#include "passes/lower/lanes.hpp"
#include "passes/nest/terms.hpp"

namespace kiln::detail::passes {

Accumulators::Accumulators(Emitter& emitter, const Reduction& reduction, const Site& site)
    : emitter_(emitter),
      b_(emitter.context.b),
      nest_(emitter.context.nest),
      reduction_(reduction),
      site_(site),
      rows_(*site.points),
      tile_(Tile::in(reduction.body, reduction.axis, emitter.context.target)) {
  if (const auto open = site.windows.find(reduction.axis); open != site.windows.end())
    window_ = open->second;
  for (const Accumulator& accumulator : reduction.accumulators) {
    nest_[accumulator.term].kind == Term::Kind::scan ? start_scan(accumulator)
                                                     : start_reduction(accumulator);
  }
  for_each<Flush>(reduction.body, [&](const Flush& flush) {
    for (const TermId term : flush.terms) {
      if (!states_.contains(term)) continue;  // it belongs to a reduction inside this one
      for (State& state : states_[term]) {
        for (const Values& copy : state.copies)
          state.totals.push_back(make_variables(b_, get_all(b_, copy), 1));
      }
    }
  });
}

std::vector<Values> Accumulators::load(const std::vector<BufferId>& buffers,
                                       std::vector<Point>& rows, Value mask, bool written) {
  std::vector<Values> states(rows.size());
  for (const BufferId buffer : buffers) {
    std::vector<Element> elements;
    elements.reserve(rows.size());
    for (Point& row : rows) {
      elements.push_back({emitter_.indexing.evaluate(reduction_.address, row),
                          b_.both(row.valid(b_, every_var), mask)});
    }
    emitter_.memory.load(buffer, elements, rows[0].lanes(), written);
    for (std::size_t i = 0; i < rows.size(); ++i) states[i].push_back(elements[i].value);
  }
  return states;
}

// A state may have more parts than there are buffers: those that only a carry has are left out.
void Accumulators::store(const std::vector<BufferId>& buffers, const std::vector<Values>& states) {
  for (std::size_t part = 0; part < buffers.size(); ++part) {
    std::vector<Element> elements;
    for (std::size_t i = 0; i < rows_.size(); ++i) {
      elements.push_back({emitter_.indexing.evaluate(reduction_.address, rows_[i]),
                          b_.both(rows_[i].valid(b_, every_var), site_.is_first_thread(emitter_)),
                          states[i][part]});
    }
    emitter_.memory.store(buffers[part], elements, rows_[0].lanes());
  }
}

void Accumulators::start_reduction(const Accumulator& accumulator) {
  const std::vector<Values> saved = load(accumulator.carried, rows_, window_.resumed, true);
  std::vector<State>& states = states_[accumulator.term];
  for (std::size_t row = 0; row < rows_.size(); ++row) {
    State state{Combination(b_, nest_[accumulator.term], rows_[row])};
    // Rows side by side have taken the same number of steps, so one reciprocal serves them all.
    const bool shares_count = tile_.lanes() == 1 && state.combination.counts_steps(0);
    for (int copy = 0; copy < reduction_.interleave; ++copy) {
      Values start = state.combination.identity();
      if (copy == 0 && !saved[row].empty())
        start = select_all(b_, window_.resumed, saved[row], start);
      for (std::size_t part = 0; part < start.size(); ++part) {
        start[part] = part == 0 && shares_count
                          ? b_.extract(start[part], 0)
                          : b_.splat(start[part], rows_[row].lanes() * tile_.lanes());
      }
      state.copies.push_back(make_variables(b_, start, 1));
      if (row > 0 && shares_count) state.copies[copy][0] = states[0].copies[copy][0];
    }
    states.push_back(std::move(state));
  }
}

void Accumulators::start_scan(const Accumulator& accumulator) {
  std::vector<State>& states = states_[accumulator.term];
  for (const Point& row : rows_) {
    const Combination combination(b_, nest_[accumulator.term], row);
    const Values carry = combination.as_carry(accumulator.partial.empty() ? combination.start()
                                                                          : combination.identity());
    states.push_back({combination, {make_variables(b_, carry, row.lanes() * tile_.lanes())}});
  }
  const auto begin = [&] {
    if (!accumulator.earlier.empty()) add_earlier_chunks(accumulator);
  };
  const auto resume = [&] {
    const std::vector<Values> carries = load(accumulator.carried, rows_, no_value, true);
    for (std::size_t i = 0; i < rows_.size(); ++i) set_all(b_, states[i].copies[0], carries[i]);
  };
  accumulator.carried.empty() ? begin() : b_.if_then(window_.resumed, resume, begin);
}

void Accumulators::add_earlier_chunks(const Accumulator& accumulator) {
  Context& context = emitter_.context;
  const int in_flight = context.target.is_gpu() ? 8 : 1;
  b_.for_range(context.number(0), window_.chunk, context.number(in_flight), [&](Value first) {
    std::vector<Coordinate> chunks;
    for (int i = 0; i < in_flight; ++i) {
      const Value exists =
          i == 0 ? no_value : b_.less(b_.add(first, context.number(i)), window_.chunk);
      chunks.push_back({window_.counter, {first, 1, i}, exists});
    }
    std::vector<Point> earlier = points_within(rows_, chunks);
    const std::vector<Values> totals = load(accumulator.earlier, earlier, no_value, false);
    for (std::size_t i = 0; i < earlier.size(); ++i) {
      const State& state = states_[accumulator.term][i / in_flight];
      const Values carry = get_all(b_, state.copies[0]);
      set_all(b_, state.copies[0],
              select_all(b_, chunks[i % in_flight].valid,
                         state.combination.merge_carry(carry, totals[i]), carry));
    }
  });
}

void Accumulators::accumulate(const Accumulate& step, const Site& site) {
  const std::vector<Point>& points = *site.points;
  const std::size_t copies = points.size() / rows_.size();
  for (std::size_t copy = 0; copy < copies; ++copy) {
    const Coordinate& at = points[copy].coordinate;
    const Value position = emitter_.indexing.value(at.at, at.lanes);
    for (const TermId term : step.terms) {
      // Rows may share a variable, so all read before any writes.
      std::vector<std::pair<Values, Values>> updates;
      for (const State& state : states_[term]) {
        const Values& variables = state.copies[copy % state.copies.size()];
        const Values old = get_all(b_, variables);
        const Values fed = state.combination.fed(points[(updates.size() * copies) + copy]);
        updates.emplace_back(
            variables, select_all(b_, at.valid, state.combination.step(old, fed, position), old));
      }
      for (const auto& [variables, next] : updates) set_all(b_, variables, next);
    }
  }
}

void Accumulators::flush(const Flush& flush) {
  for (const TermId term : flush.terms) {
    for (const State& state : states_[term]) {
      for (std::size_t i = 0; i < state.copies.size(); ++i) {
        set_all(
            b_, state.totals[i],
            state.combination.merge(get_all(b_, state.totals[i]), get_all(b_, state.copies[i])));
      }
    }
    for (const State& state : states_[term]) {
      for (const Values& copy : state.copies) set_all(b_, copy, state.combination.identity());
    }
  }
}

std::optional<TileStatus> Accumulators::status_of(TermId term, std::size_t row) {
  const auto& status = std::ranges::find(reduction_.accumulators, term, &Accumulator::term)->status;
  if (!status) return std::nullopt;
  const Value number =
      emitter_.indexing.value(emitter_.indexing.evaluate(reduction_.row, rows_[row]));
  return TileStatus{*status, term, number, rows_[row].valid(b_, every_var)};
}

std::vector<Values> Accumulators::merge_lanes(TermId term) {
  const std::vector<State>& states = states_[term];
  // A user's combiner may capture values of its own row.
  const auto most = static_cast<std::size_t>(has_region(nest_[term]) ? 1 : tile_.lanes());
  std::vector<Values> merged;
  while (merged.size() < states.size()) {
    const std::span together = std::span(states).subspan(
        merged.size(), std::bit_floor(std::min(most, states.size() - merged.size())));
    const Monoid monoid = together.front().combination.monoid();
    std::vector<Values> rows;
    for (const State& state : together) {
      Values& total = rows.emplace_back();
      for (const Values& copy : state.totals.empty() ? state.copies : state.totals)
        total = monoid.merge(total, get_all(b_, copy));
    }
    std::ranges::move(reduce_lanes(b_, monoid, std::move(rows), tile_.lanes()),
                      std::back_inserter(merged));
  }
  return merged;
}

std::vector<Values> Accumulators::merge_reduction(const Accumulator& accumulator) {
  std::vector<Values> merged = merge_lanes(accumulator.term);
  for (std::size_t row = 0; row < merged.size(); ++row) {
    const Monoid monoid = states_[accumulator.term][row].combination.monoid();
    Values& total = merged[row];
    const Peers peers = tile_.peers(emitter_.group);
    total = emitter_.group.reduce(monoid, std::move(total), peers);
    if (const auto status = status_of(accumulator.term, row))
      total = all_reduce(emitter_, *status, window_, peers, monoid, total);
  }
  return merged;
}

void Accumulators::finish_scan(const Accumulator& accumulator) {
  if (accumulator.carried.empty() && accumulator.partial.empty()) return;
  std::vector<Values> carries;
  for (const State& state : states_[accumulator.term]) {
    carries.push_back(get_all(b_, state.copies[0]));
    if (tile_.lanes() == 1) continue;
    for (Value& part : carries.back()) part = b_.extract(part, 0);
  }
  store(accumulator.carried, carries);
  store(accumulator.partial, carries);
}

void Accumulators::finish() {
  for (const Accumulator& accumulator : reduction_.accumulators) {
    const TermId term = accumulator.term;
    if (nest_[term].kind == Term::Kind::scan) {
      finish_scan(accumulator);
      continue;
    }
    const std::vector<Values> totals = merge_reduction(accumulator);
    store(accumulator.partial, totals);
    for (std::size_t row = 0; row < rows_.size() && accumulator.partial.empty(); ++row)
      rows_[row].values[term] = states_[term][row].combination.finish(totals[row]);
  }
}

}  // namespace kiln::detail::passes
