#include "runtime/evaluate/rolling.hpp"

#include <algorithm>
#include <utility>

#include "runtime/device/device_state.hpp"
#include "runtime/evaluate/loop_body.hpp"
#include "runtime/evaluate/loop_report.hpp"
#include "runtime/support/environment.hpp"

namespace kiln::detail::runtime {
namespace {

namespace op = ir::op;
using Time = Timeline::Time;

/// A turn on tensors of up to this many elements costs less to run than to record or launch.
constexpr std::int64_t light_elements = 1 << 14;
/// The fewest turns that are rolled. Unrolled turns fuse with each other where they can, and a few
/// turns are as quick with a plan of their own. New extents would need new kernels, though.
constexpr Time least_if_extents_change = 4, least_if_light = 6;
constexpr Time least_if_heavy = 16, least_if_fusable = 48;
/// What is left of a loop that may go on: enough to be rolled without its very last turn.
constexpr Time tail_turns = least_turns + 1;
/// A loop is rolled in pieces of this many nodes, which stay in the cache, or of this many turns.
constexpr Time piece_nodes = 1024, piece_turns = 16;
/// Each piece of a loop in one kernel passes over its whole state, so heavy ones are longer.
constexpr Time heavy_piece_nodes = 4096;
/// A pending value that the turns share is stored first, unless it dwarfs all that they read.
constexpr std::int64_t small_capture = 1 << 22, capture_ratio = 16;

/// What becomes of some turns.
struct Verdict {
  std::string_view refusal;  ///< empty if a loop of such turns is worth rolling
  Time least = 0;            ///< from how many turns on
  bool is_heavy = false;
};

class Judge {
 public:
  Judge(const Timeline& timeline, const Turns& turns) : timeline_(timeline), turns_(turns) {}

  [[nodiscard]] Verdict verdict(RollOptions options) const {
    std::int64_t elements = 0;
    bool has_windows = false;
    bool is_fusable = true;
    for (Time time = turns_.start_of(turns_.count - 1); time < turns_.end(); ++time) {
      using enum ir::Trait;
      const PendingNode& node = timeline_.node(time);
      if (!has_trait(node.operation, update)) elements = std::max(elements, node.count);
      has_windows |= passes::has_starts(node.operation);
      is_fusable &= !has_trait(node.operation, update | combines | product | opaque) &&
                    !shifts_a_result(time);
    }
    if (!has_windows) return {"it has no slices, so its turns are fused with each other"};
    if (has_large_capture(elements * turns_.count))
      return {"it reads a small part of a large tensor that is still to be computed"};

    const bool is_light = elements <= light_elements;
    if (extents_change()) return {{}, options.in_long_loop ? least_turns : least_if_extents_change};
    if (!moves()) return {{}, options.in_long_loop ? least_turns : least_if_light, !is_light};
    if (is_fusable && !is_light) return {"its turns gain more from being fused with each other"};
    if (options.in_long_loop && (is_light || turns_.first < 2 * turns_.period))
      return {{}, least_turns, !is_light};
    if (is_fusable) return {{}, least_if_fusable};
    return {{}, is_light ? least_if_light : least_if_heavy, !is_light};
  }

 private:
  /// Fused turns would compute such a value again for each offset.
  [[nodiscard]] bool shifts_a_result(Time time) const {
    if (!passes::has_starts(timeline_.node(time).operation)) return false;
    const Time distance = turns_.sources[time - turns_.start_of(turns_.count - 1)][0].distance;
    return distance > 0 && !ir::is_view(timeline_.node(time - distance).operation);
  }

  [[nodiscard]] std::span<const std::int64_t> numbers(Time first, Time last) const {
    return timeline_.numbers(turns_.start_of(first), turns_.start_of(last));
  }

  [[nodiscard]] bool moves() const {
    return !std::ranges::equal(numbers(0, turns_.count - 1), numbers(1, turns_.count));
  }

  [[nodiscard]] bool extents_change() const {
    return !std::ranges::equal(numbers(0, turns_.count - 1), numbers(1, turns_.count),
                               [](auto a, auto b) { return a == b || !passes::is_extent(a); });
  }

  [[nodiscard]] bool has_large_capture(std::int64_t elements_read) const {
    const auto is_large = [&](const Turns::Source& source) {
      const Entry& entry = timeline_.entry_of(source.invariant);
      if (source.distance > 0 || entry.input || entry.node->count <= small_capture) return false;
      return entry.node->is_broadcast_expanded() ||
             entry.node->count / capture_ratio > elements_read;
    };
    return std::ranges::any_of(turns_.sources, [&](const auto& sources) {
      return std::ranges::any_of(sources, is_large);
    });
  }

  const Timeline& timeline_;
  const Turns& turns_;
};

/// Turns that will be one `For`.
struct Loop {
  Turns turns;
  LoopBody body;
  std::size_t note = 0;  ///< the position of the line about it, if there are notes
};

/// Decides which turns of a timeline are rolled, and changes nothing.
class Survey {
 public:
  Survey(const Timeline& timeline, const DeviceState& device, RollOptions options, bool explains)
      : timeline_(timeline), device_(device), options_(options), explains_(explains) {
    for (auto turns = find_turns(timeline, 0); turns; turns = find_turns(timeline, turns->end()))
      consider(*turns);
  }

  std::vector<Loop> loops;
  std::vector<std::string> notes;
  std::uint64_t delay = 0;
  bool has_siblings = false;

 private:
  void note(const Turns& turns, std::string_view refusal) {
    if (!explains_) return;
    notes.push_back(fmt::format("a loop of {} turns with {} operations each is {}rolled{}{}",
                                turns.count, turns.period, refusal.empty() ? "" : "not ",
                                refusal.empty() ? "" : ": ", refusal));
  }

  [[nodiscard]] std::uint64_t serials_of(const Turns& turns, Time count) const {
    const std::uint64_t span =
        timeline_.node(turns.start_of(turns.count - 1)).serial - timeline_.node(turns.first).serial;
    return span / (turns.count - 1) * count;
  }

  void consider(const Turns& all) {
    const bool is_most = 2 * (all.end() - all.first) > timeline_.size();
    const bool may_go_on = options_.leaves_tail && (is_most || options_.in_long_loop) &&
                           all.end() + (2 * all.period) > timeline_.size();
    auto stretches = split_at_escapes(timeline_, all);
    std::erase_if(stretches, [](const auto& stretch) { return stretch.second < least_turns; });
    if (stretches.empty()) {
      note(all, "values inside its turns are also needed outside it");
      has_siblings = may_go_on;
      delay = may_go_on ? serials_of(all, tail_turns) : 0;
      return;
    }
    const Verdict verdict = Judge(timeline_, all).verdict(options_);
    if (!verdict.refusal.empty()) {
      note(all, verdict.refusal);
      return;
    }
    for (const auto& [first, count] : stretches) {
      Turns turns = all;
      turns.first = first;
      turns.count = count;
      const bool is_last = turns.start_of(count + tail_turns) > all.end();
      consider_stretch(std::move(turns), verdict, may_go_on && is_last);
    }
  }

  void consider_stretch(Turns turns, const Verdict& verdict, bool may_go_on) {
    const Time least = verdict.least;
    if (turns.count < least && !may_go_on) {
      note(turns, "it is short");
      return;
    }
    LoopBody body = body_for(timeline_, turns, device_);
    if (!body.graph) {
      note(turns, body.refusal);
      return;
    }
    const Time nodes = verdict.is_heavy ? heavy_piece_nodes : piece_nodes;
    const Time piece = std::max(piece_turns, nodes / turns.period);
    delay = may_go_on ? serials_of(turns, piece) : 0;
    if (may_go_on && verdict.is_heavy && 2 * turns.count < piece) return;
    if (may_go_on) turns.count -= tail_turns;
    if (turns.count < least) return;
    loops.push_back({turns, std::move(body), notes.size()});
    note(turns, {});
  }

  const Timeline& timeline_;
  const DeviceState& device_;
  RollOptions options_;
  bool explains_;
};

Handle scalar(std::int64_t value) {
  return make_node(op::Scalar{.value = ir::Literal::integer(DType::i64, value)}, {DType::i64, {}},
                   {});
}

/// A scalar that is the same in every turn needs no table. Starts and extents keep theirs, since it
/// is by chance if a few turns agree on one.
template <class BitsOfTurn>
Handle series(const Turns& turns, DType dtype, bool is_number, const BitsOfTurn& bits_of) {
  std::vector<std::uint64_t> bits(turns.count);
  for (Time turn = 0; turn < turns.count; ++turn) bits[turn] = bits_of(turns.start_of(turn));
  if (!is_number && std::ranges::count(bits, bits[0]) == turns.count)
    return make_node(op::Scalar{.value = {dtype, bits[0]}}, {dtype, {}}, {});
  return make_node(
      op::Series{.bits = std::make_shared<const std::vector<std::uint64_t>>(std::move(bits))},
      {dtype, {}}, {});
}

/// Records the `For`, and lists the pending values that it needs.
Handle record_for(const Loop& loop, const Timeline& timeline, std::vector<Handle>& needed) {
  const Turns& turns = loop.turns;
  op::For operation{.body = {loop.body.graph}, .turns = turns.count};
  std::vector<Handle> operands{scalar(0), scalar(turns.count)};
  const auto add_value = [&](ir::NodeId id) {
    const Entry& entry = timeline.entry_of(id);
    operands.push_back(share(entry.node));
    if (!entry.input && !std::holds_alternative<op::Scalar>(entry.node->operation))
      needed.push_back(operands.back());
  };
  for (const Turns::State& state : turns.states) {
    add_value(timeline.operands(turns.first + state.reader)[state.operand]);
    operation.results.push_back(operands.back().get()->type);
  }
  std::ranges::for_each(loop.body.captures, add_value);
  for (const Time position : loop.body.scalars) {
    operands.push_back(
        series(turns, timeline.node(turns.first + position).type.dtype, false, [&](Time start) {
          return std::get<op::Scalar>(timeline.node(start + position).operation).value.bits;
        }));
  }
  for (const std::uint32_t position : loop.body.variables) {
    operands.push_back(series(turns, DType::i64, true, [&](Time start) {
      return passes::value_of(timeline.numbers(start, start + turns.period)[position]);
    }));
  }
  const ir::Type type = operation.results.front();
  return make_node(std::move(operation), type, operands);
}

/// Makes a claimed node a result of the loop. Its old operands must outlive the claims on them.
void redefine(PendingNode& node, Handle loop, std::uint32_t index, std::vector<Handle>& dropped) {
  for (Handle& operand : node.operands.handles()) dropped.push_back(std::move(operand));
  node.operands.clear();
  node.operands.assign(std::span(&loop, 1));
  node.operation = op::Result{index};
}

}  // namespace

Rolled roll_loops(Snapshot& snapshot, Timeline& timeline, DeviceState& device,
                  RollOptions options) {
  if (std::ranges::count_if(snapshot.entries(), hints_at_loop) < least_turns) return {};
  timeline.build(snapshot, device);
  const Survey survey(timeline, device, options, logs(Verbosity::events));
  for (const std::string& note : survey.notes) write_log(note);
  Rolled rolled{{}, survey.delay, survey.has_siblings};
  if (survey.loops.empty()) return rolled;

  // All that can throw comes before the first node is changed.
  std::vector<Handle> tuples;
  std::size_t operands = 0;
  for (const Loop& loop : survey.loops) {
    tuples.push_back(record_for(loop, timeline, rolled.work.emplace_back()));
    tuples.back().get()->device = &device;
    std::vector<Handle>& results = rolled.work.emplace_back();
    for (const Turns::State& state : loop.turns.states) {
      const Time time = loop.turns.start_of(loop.turns.count - state.lag) + state.position;
      results.push_back(share(&timeline.node(time)));
      operands += timeline.operands(time).size();
    }
  }
  std::vector<Handle> dropped;
  dropped.reserve(operands);
  for (std::size_t i = 0; i < tuples.size(); ++i) {
    const std::vector<Handle>& results = rolled.work[(2 * i) + 1];
    for (std::uint32_t k = 0; k < results.size(); ++k)
      redefine(*results[k].get(), tuples[i], k, dropped);
  }
  snapshot.clear();
  return rolled;
}

std::vector<std::string> explain_loops(const Snapshot& snapshot, DeviceState& device) {
  Timeline timeline;
  timeline.build(snapshot, device);
  Survey survey(timeline, device, {}, true);
  for (const Loop& loop : survey.loops)
    survey.notes[loop.note] += ": " + how_it_runs(loop.turns, loop.body, device);
  if (!survey.loops.empty())
    survey.notes.emplace_back("the counts above and the kernels below are of the turns unrolled");
  return std::move(survey.notes);
}

}  // namespace kiln::detail::runtime
