// Finding the turns of a loop in straight-line code, which compilers call loop rerolling. From a
// node that hints at one, the distance to each later node like it is tried as the period. Nodes a
// period apart match if they are alike, and their operands are either the same or a period apart
// too. The period that matches for longest wins. The boundary between turns is then put where the
// fewest bytes cross it, and each turn is checked against one pattern of operands.

#include "runtime/evaluate/turns.hpp"

#include <algorithm>
#include <map>

#include "ir/support.hpp"

namespace kiln::detail::runtime {
namespace {

using Time = Timeline::Time;

constexpr Time longest_period = 512;
constexpr Time most_lag = 3;
/// Starts that repeat within this many turns are those of a longer turn that does not move.
constexpr Time longest_cycle = 4;
constexpr int most_candidates = 64;
/// What carrying a value costs beside its bytes: it must be stored, by a kernel that is launched.
constexpr double bytes_for_a_state = 1024;

/// Each node in [first, last) matches the one a period later.
struct Repeat {
  Time period = 0, first = 0, last = 0;

  [[nodiscard]] Time length() const { return last + period - first; }
};

bool matches(const Timeline& timeline, Time time, Time period) {
  return timeline.are_alike(time, time + period) &&
         std::ranges::equal(timeline.operands(time), timeline.operands(time + period),
                            [&](ir::NodeId a, ir::NodeId b) {
                              return a == b || timeline.time_of(a) + period == timeline.time_of(b);
                            });
}

std::optional<Repeat> longest_repeat_at(const Timeline& timeline, Time anchor, Time from) {
  Repeat best;
  int candidates = 0;
  const Time longest = std::min(longest_period, (timeline.size() - from) / least_turns);
  for (Time period = 1; period <= longest && anchor + period < timeline.size(); ++period) {
    // A multiple of the best period can only repeat what that has found.
    const bool is_known =
        best.period > 0 && period % best.period == 0 && anchor + period < best.last;
    if (is_known || !timeline.are_alike(anchor, anchor + period)) continue;
    if (++candidates > most_candidates) break;
    Repeat found{period, anchor, anchor};
    while (found.last + period < timeline.size() && matches(timeline, found.last, period))
      ++found.last;
    while (found.first > from && matches(timeline, found.first - 1, period)) --found.first;
    if (found.last - found.first >= period && found.length() > best.length()) best = found;
  }
  return best.period > 0 ? std::optional(best) : std::nullopt;
}

class TurnFinder {
 public:
  TurnFinder(const Timeline& timeline, const Repeat& repeat, Time from)
      : timeline_(timeline), repeat_(repeat), period_(repeat.period), earliest_(repeat.first) {
    // The first turns read values from before the loop, so only their operations match.
    while (earliest_ > from && timeline.are_alike(earliest_ - 1, earliest_ - 1 + period_))
      --earliest_;
    turns_.period = period_;
  }

  std::optional<Turns> find() && {
    const Time boundary = earliest_ + cheapest_phase();
    for (Time position = 0; position < period_; ++position)
      turns_.sources.push_back(sources_of(boundary + position));
    if (!find_states()) return std::nullopt;
    const Time skipped = std::max(0, ((repeat_.first - boundary) / period_) - most_lag);
    for (turns_.first = boundary + (skipped * period_); turns_.first < repeat_.first + period_;
         turns_.first += period_) {
      turns_.count = 0;
      while (turns_.end() + period_ <= timeline_.size() && fits(turns_.count)) ++turns_.count;
      if (turns_.count >= least_turns) return std::move(turns_);
    }
    return std::nullopt;
  }

 private:
  /// The node of the last turn that is known to match, in the same place as this one.
  [[nodiscard]] Time model_of(Time time) const {
    return repeat_.last - period_ + static_cast<Time>(floor_mod(time - repeat_.last, period_));
  }

  [[nodiscard]] std::vector<Turns::Source> sources_of(Time time) const {
    const Time model = model_of(time);
    std::vector<Turns::Source> sources;
    for (const ir::NodeId id : timeline_.operands(model)) {
      const bool is_shared = id == timeline_.operands(model + period_)[sources.size()];
      sources.push_back(is_shared ? Turns::Source{0, id}
                                  : Turns::Source{model - timeline_.time_of(id)});
    }
    return sources;
  }

  /// Of equal ones the first is taken, since that is likely where the loop's body begins.
  [[nodiscard]] Time cheapest_phase() const {
    std::vector<Time> lives(period_);
    for (Time position = 0; position < period_; ++position) {
      for (const Turns::Source& source : sources_of(earliest_ + position)) {
        Time& life = lives[floor_mod(position - source.distance, period_)];
        life = std::max(life, std::min(source.distance, (most_lag + 1) * period_));
      }
    }
    std::vector<double> crossing(period_);
    for (Time position = 0; position < period_; ++position) {
      const PendingNode& node = timeline_.node(model_of(earliest_ + position));
      // A view or a scalar costs nothing where it is read, and would be copied.
      const double weight =
          ir::has_trait(node.operation, ir::Trait::free | ir::Trait::tuple) ? 4 : 1;
      for (Time step = 1; step <= lives[position]; ++step)
        crossing[(position + step) % period_] +=
            weight * (static_cast<double>(node.bytes()) + bytes_for_a_state);
    }
    return static_cast<Time>(std::ranges::min_element(crossing) - crossing.begin());
  }

  /// A value that is read k turns later is k states, which pass it along.
  bool find_states() {
    std::map<Time, Turns::State> oldest;
    for (Time position = 0; position < period_; ++position) {
      const std::vector<Turns::Source>& sources = turns_.sources[position];
      for (std::uint32_t operand = 0; operand < sources.size(); ++operand) {
        const Time offset = position - sources[operand].distance;
        if (offset >= 0) continue;
        const Turns::State state{static_cast<Time>(floor_mod(offset, period_)),
                                 static_cast<Time>(ceil_div(-offset, period_)), position, operand};
        if (state.lag > most_lag) return false;
        Turns::State& known = oldest.try_emplace(state.position, state).first->second;
        if (state.lag > known.lag) known = state;
      }
    }
    for (auto [position, state] : oldest) {
      for (; state.lag > 0; --state.lag, state.reader += period_) turns_.states.push_back(state);
    }
    return !oldest.empty();
  }

  /// Whether a value from before the first turn is the one that all readers of its state have.
  [[nodiscard]] bool is_initial_state(ir::NodeId id, Time offset) const {
    const Turns::State& state = turns_.states[turns_.state_at(offset)];
    const Time reader = turns_.first + state.reader;
    const PendingNode& carried = timeline_.node(turns_.first + state.position);
    return timeline_.time_of(id) < turns_.first && reader < timeline_.size() &&
           state.operand < timeline_.operands(reader).size() &&
           timeline_.operands(reader)[state.operand] == id &&
           timeline_.entry_of(id).node->type == carried.type && !ir::is_tuple(carried.operation);
  }

  [[nodiscard]] bool fits(Time turn) const {
    const Time start = turns_.start_of(turn);
    Time model = model_of(start);
    for (Time position = 0; position < period_; ++position) {
      const Time time = start + position;
      if (!timeline_.are_alike(time, model)) return false;
      if (++model == repeat_.last) model -= period_;
      const auto is_from = [&](ir::NodeId id, const Turns::Source& source) {
        if (source.distance == 0)
          return id == source.invariant && timeline_.time_of(id) < turns_.first;
        const Time offset = time - source.distance - turns_.first;
        return offset >= 0 ? timeline_.time_of(id) == time - source.distance
                           : is_initial_state(id, offset);
      };
      if (!std::ranges::equal(timeline_.operands(time), turns_.sources[position], is_from))
        return false;
    }
    return true;
  }

  const Timeline& timeline_;
  Repeat repeat_;
  Time period_;
  Time earliest_;
  Turns turns_;
};

/// After how many turns their starts and extents repeat, or 1 if they do not.
Time cycle_of(const Timeline& timeline, const Turns& turns) {
  for (Time cycle = 1; cycle <= longest_cycle && least_turns * cycle <= turns.count; ++cycle) {
    if (std::ranges::equal(timeline.numbers(turns.first, turns.start_of(turns.count - cycle)),
                           timeline.numbers(turns.start_of(cycle), turns.end()))) {
      return cycle;
    }
  }
  return 1;
}

}  // namespace

std::size_t Turns::state_at(Time offset) const {
  return std::ranges::find(states, offset,
                           [&](const State& it) { return it.position - (it.lag * period); }) -
         states.begin();
}

Time Turns::longest_lag() const { return std::ranges::max(states, {}, &State::lag).lag; }

std::optional<Turns> find_turns(const Timeline& timeline, Time from) {
  for (Time anchor = from; anchor < timeline.size(); ++anchor) {
    if (!hints_at_loop(timeline.entry(anchor))) continue;
    const std::optional<Repeat> repeat = longest_repeat_at(timeline, anchor, from);
    if (!repeat) continue;
    if (std::optional<Turns> turns = TurnFinder(timeline, *repeat, from).find()) {
      const Time period = repeat->period * cycle_of(timeline, *turns);
      const Repeat longer{period, repeat->first, repeat->last + repeat->period - period};
      if (period == repeat->period || longer.last - longer.first < period) return turns;
      return TurnFinder(timeline, longer, from).find().value_or(*turns);
    }
    anchor = std::max(anchor, repeat->last);
  }
  return std::nullopt;
}

std::vector<std::pair<Time, Time>> split_at_escapes(const Timeline& timeline, const Turns& turns) {
  const Time length = turns.end() - turns.first;
  std::vector<std::uint32_t> uses(length);
  for (Time start = 0; start < length; start += turns.period) {
    for (Time position = 0; position < turns.period; ++position) {
      for (const Turns::Source& source : turns.sources[position]) {
        const Time offset = start + position - source.distance;
        if (source.distance > 0 && offset >= 0) ++uses[offset];
      }
    }
  }
  // By position, for how many turns a value is still a state.
  std::vector<Time> lags(turns.period);
  for (const Turns::State& state : turns.states) ++lags[state.position];

  std::vector<std::pair<Time, Time>> stretches;
  Time first = 0;
  Time last = turns.count;
  for (Time turn = 0; turn < turns.count; ++turn) {
    for (Time position = 0; position < turns.period; ++position) {
      const Entry& entry = timeline.entry(turns.start_of(turn) + position);
      if (entry.external || entry.uses != uses[(turn * turns.period) + position])
        last = std::min(last, turn + lags[position]);
    }
    if (turn + 1 < last) continue;
    if (last > first) stretches.emplace_back(turns.start_of(first), last - first);
    first = turn + 1;
    last = turns.count;
  }
  return stretches;
}

}  // namespace kiln::detail::runtime
