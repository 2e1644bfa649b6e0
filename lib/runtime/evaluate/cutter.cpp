#include "runtime/evaluate/cutter.hpp"

#include <algorithm>
#include <functional>
#include <optional>
#include <string_view>
#include <utility>

#include "passes/fuse/input_bytes.hpp"
#include "runtime/device/device_state.hpp"
#include "runtime/evaluate/evaluate.hpp"
#include "runtime/evaluate/snapshot.hpp"
#include "runtime/graph/pending.hpp"
#include "runtime/graph/watch_list.hpp"
#include "runtime/observe/trace.hpp"
#include "runtime/support/environment.hpp"
#include "runtime/support/floating_point.hpp"
#include "runtime/support/lifetime.hpp"

namespace kiln::detail::runtime {
namespace {

using Decision = Precedents::Decision;

constexpr auto relaxed = std::memory_order_relaxed;

/// A graph this deep is cut at the next good place.
constexpr std::uint32_t depth_limit = 100;
/// Likewise with this many nodes. A node's own count takes shared parts many times, so it is
/// checked only when it is several times more.
constexpr std::uint32_t size_limit = 1024;
constexpr std::uint32_t estimated_size_limit = 4 * size_limit;

/// A sequence of more operations is evaluated in pieces of about `depth_limit`, as a long loop is.
constexpr std::size_t longest_uncut = 2048;
/// A tensor that grows in a loop is stored this often, or each piece of the loop would be a new
/// graph with a hundred extents. Halos on three axes are not such a loop.
constexpr std::uint8_t most_joins = 4;
constexpr std::uint8_t most_failures = 24;

/// Set while this thread runs work that a limit has started, which must not start more.
constinit thread_local bool flushing = false;
/// Sets that for its lifetime.
struct Flushing {
  Flushing() { flushing = true; }
  Flushing(const Flushing&) = delete;
  Flushing& operator=(const Flushing&) = delete;
  ~Flushing() { flushing = false; }
};

constinit thread_local CutSites thread_sites;

/// The graph that a thread measured last.
struct Measured {
  std::uint64_t serial = 0;  ///< of its root
  std::uint64_t size = 0;
  bool is_loop = false;  ///< whether the root's place in the program comes earlier in it too
};
constinit thread_local Measured measured;

/// Says whether it succeeded. A failure leaves the values pending, to be reported by a read.
bool evaluate_early(std::span<const Handle> values, std::string_view reason) noexcept {
  const DefaultFloats floats;
  log(Verbosity::events, "evaluating {} early: {}", ir::to_string(type_of(values[0])), reason);
  const double start = trace::now();
  bool succeeded = true;
  try {
    evaluate(values);
  } catch (...) {
    succeeded = false;
    for (const Handle& value : values) {
      std::atomic<std::uint8_t>& failures = value.get()->failures;
      failures = std::min<std::uint8_t>(failures + 1, most_failures);
    }
  }
  if (trace::enabled()) trace::add({"flush", "flush", Json::object({{"reason", reason}})}, start);
  return succeeded;
}

bool flush(std::span<const Handle> values, std::string_view reason) noexcept {
  const Flushing scope;
  return evaluate_early(values, reason);
}

/// Replaces a node's upper bounds with the truth. Fails if another thread is at work on its graph.
bool measure(const Handle& value) {
  Snapshot snapshot;
  if (!snapshot.try_take({&value, 1}, nullptr)) return false;
  std::uint32_t size = 0;
  int visits = 0;
  for (const Entry& entry : snapshot.entries()) {
    if (entry.input) continue;
    std::uint32_t depth = 0;
    for (const ir::NodeId id : snapshot.operands(entry)) {
      const Entry& operand = snapshot.entries()[id];
      if (!operand.input) depth = std::max(depth, operand.node->depth.load(relaxed));
    }
    entry.node->depth.store(depth + 1, relaxed);
    entry.node->size.store(std::min(++size, entry.node->size.load(relaxed)), relaxed);
    if (entry.node->history == value.get()->history) ++visits;
  }
  measured = {value.get()->serial, size, visits > 1};
  return true;
}

bool is_over_limit(const Handle& value, bool assignment) {
  const PendingNode& node = *value.get();
  if (node.depth < depth_limit && node.size < estimated_size_limit) return false;
  const auto reaches = [&](std::uint64_t amount, std::uint64_t limit) {
    // Before an assignment the old value is still referenced, and would be stored beside the new.
    return amount >= thread_sites.hysteresis(node, limit) && (assignment || amount >= 4 * limit);
  };
  // Each attempt at a graph that fails plans all of it, so the next waits for twice the depth.
  const std::uint8_t failures = node.failures.load(relaxed);
  const auto exceeds = [&](std::uint64_t size, std::uint32_t limit) {
    return reaches(node.depth, std::uint64_t{depth_limit} << failures) ||
           (failures == 0 && reaches(size, limit));
  };
  // Where much is shared, every statement would measure the graph again. It can have grown only by
  // what has been recorded since.
  const std::uint64_t grown =
      node.serial >= measured.serial ? measured.size + (node.serial - measured.serial) : UINT64_MAX;
  return exceeds(node.size, estimated_size_limit) && exceeds(grown, size_limit) && measure(value) &&
         exceeds(node.size, size_limit);
}

/// Runs the turns that can be rolled. Says whether the value ends in a loop that should grow on.
bool continues_loop(const Handle& value) noexcept {
  PendingNode& node = *value.get();
  const bool in_long_loop = node.loop.due.exchange(0, relaxed) != 0;
  Rolled rolled;
  try {
    const Flushing scope;
    rolled = run_loops({&value, 1}, {.in_long_loop = in_long_loop, .leaves_tail = true});
  } catch (...) {
    log(Verbosity::events, "a loop has failed early, which a read will report");
  }
  // Siblings are looked for once. If the turns are still read from outside, they are kept values.
  if (rolled.delay == 0 || (rolled.has_siblings && node.loop.has_siblings.exchange(true)))
    return false;
  node.loop.due.store(node.serial + rolled.delay, relaxed);
  return true;
}

/// Only assignments set and follow precedents, and not while early work is failing.
Precedents* precedents_for(const PendingNode& node, bool assignment) {
  return assignment && node.failures.load(relaxed) == 0 ? PerThread<Precedents>::get() : nullptr;
}

void limit_graph(const Handle& value, bool assignment, Decision earlier) {
  const PendingNode& node = *value.get();
  Precedents* const precedents = precedents_for(node, assignment);
  const auto is_due = [&] {
    return earlier == Decision::none ? is_over_limit(value, assignment) : earlier == Decision::cut;
  };
  const auto go_on = [&] {
    if (precedents != nullptr && node.depth >= depth_limit)
      precedents->remember(node, Decision::go_on);
  };
  if (const std::uint64_t due = node.loop.due.load(relaxed); due != 0) {
    if (node.serial < due + (assignment ? 0 : estimated_size_limit)) return;
  } else if (!is_due()) {
    return go_on();
  }
  if ((node.failures == 0 && continues_loop(value)) || node.is_stored()) return;
  if (!is_due()) return go_on();
  if (earlier == Decision::none) {
    thread_sites.add(node);
    if (precedents != nullptr && !measured.is_loop) precedents->remember(node, Decision::cut);
  }
  if (precedents != nullptr) precedents->start_piece();
  flush({&value, 1}, earlier == Decision::cut    ? "the program was cut here before"
                     : node.depth >= depth_limit ? "its chain of pending operations is long"
                                                 : "it has many pending operations");
}

bool is_worth_storing(const Handle& value) {
  const PendingNode& node = *value.get();
  return !node.traced && node.placement == Placement::fixed && !node.is_broadcast_expanded() &&
         !ir::is_view(node.operation) && !ir::is_tuple(node.operation);
}

/// How many bytes pending values may keep alive on their own.
std::int64_t budget_of(const DeviceState& device) {
  constexpr std::int64_t most = 256 << 20;
  return std::min(most, std::min(device.pool.limit(), device.info.memory_bytes) >> 3);
}

/// Sorts watched values into those to evaluate, which are given, those to go on watching, and those
/// that only other pending values refer to. None is chosen unless they free more than the budget.
/// Gives nothing if another thread is in the way.
std::optional<std::vector<Handle>> choose_to_flush(DeviceState& device, std::int64_t budget) {
  const WatchList::Review review(device);
  Snapshot snapshot;
  if (!review.began() || !snapshot.try_take(review.nodes(), nullptr)) {
    for (const Handle& value : review.nodes()) WatchList::add(*value.get());
    return std::nullopt;
  }
  std::vector<Handle> chosen;
  passes::InputBytes inputs;
  for (const Entry& entry : snapshot.entries()) {
    entry.input ? inputs.add_input(entry.node->bytes(), entry.is_dead_input())
                : inputs.add_operation(snapshot.operands(entry));
  }
  std::int64_t gain = inputs.total_dead();
  for (const ir::NodeId id : snapshot.roots()) {
    Entry& entry = snapshot.entries()[id];
    if (entry.input || !entry.external) continue;
    entry.watched = true;
    if (entry.node->bytes() > inputs.dead_below(id) || entry.node->is_broadcast_expanded())
      continue;
    gain -= entry.node->bytes();
    chosen.push_back(share(entry.node));
  }
  snapshot.clear();
  if (gain <= budget) chosen.clear();
  return chosen;
}

/// Says whether it stored anything.
bool limit_memory(DeviceState& device, std::int64_t budget) {
  // Waiting holds this thread back from allocating more. It must end, since a user's function that
  // has come here from an evaluation may itself be in the way.
  constexpr int most_attempts = 500;
  auto chosen = choose_to_flush(device, budget);
  Backoff backoff;
  for (int attempt = 1; !chosen && attempt < most_attempts; ++attempt) {
    backoff.wait();
    chosen = choose_to_flush(device, budget);
  }
  bool stored = false;
  for (const Handle& value : std::move(chosen).value_or(std::vector<Handle>())) {
    flush({&value, 1}, "it keeps much memory alive");
    stored |= value.get()->is_stored();
  }
  device.low_water = device.pool.bytes_in_use();
  return stored;
}

void watch(PendingNode& node) {
  DeviceState& device = *node.device;
  const std::int64_t in_use = device.pool.bytes_in_use();
  const std::int64_t budget = budget_of(device);
  const std::int64_t growth = in_use - device.low_water.load(relaxed);
  if (growth < 0) device.low_water.store(in_use, relaxed);
  // All that is recorded while little memory is in use can keep only that little alive.
  if (in_use <= budget / 4) return;
  // The new value is left out this time: the next operation may well fuse with it.
  if (growth > budget / 2) limit_memory(device, budget);
  WatchList::add(node);
}

/// Most values are far from every limit, and this is all that they cost.
bool may_be_over_limit(const PendingNode& node) {
  const DeviceState& device = *node.device;
  const std::int64_t in_use = device.pool.bytes_in_use();
  return node.depth.load(relaxed) >= depth_limit ||
         node.size.load(relaxed) >= estimated_size_limit || node.joins >= most_joins ||
         node.loop.due.load(relaxed) != 0 || node.has_marks() ||
         in_use < device.low_water.load(relaxed) || 4 * in_use > budget_of(device);
}

[[gnu::noinline]] void enforce_limits(const Handle& value, bool assignment, Decision earlier) {
  PendingNode& node = *value.get();
  if (flushing) return;
  if (assignment && node.joins >= most_joins && node.failures == 0) {
    flush({&value, 1}, "it keeps growing by concatenation");
  } else {
    limit_graph(value, assignment, earlier);
  }
  if (node.is_stored()) return;
  watch(node);
  if (node.loop.has_siblings.load(relaxed)) WatchList::add(node);
}

[[gnu::flatten]] void apply_limits(const Handle& value, bool assignment) {
  PendingNode& node = *value.get();
  if (node.traced || node.is_stored()) return;
  node.placement.store(Placement::fixed, relaxed);
  Precedents* const precedents = precedents_for(node, assignment);
  const Decision earlier =
      precedents != nullptr ? precedents->recall(node, depth_limit) : Decision::none;
  if (earlier == Decision::cut || may_be_over_limit(node))
    enforce_limits(value, assignment, earlier);
}

}  // namespace

PieceCutter::PieceCutter(std::size_t operations) : active_(operations > longest_uncut) {}

bool PieceCutter::ends_piece(const Handle& value, bool reads_a_cut) {
  if (!is_worth_storing(value)) return false;
  const PendingNode& node = *value.get();
  // The wait for a cut of the forward pass is one more limit long.
  if (++length_ < (reads_a_cut ? depth_limit : sites_.hysteresis(node, 2 * depth_limit)))
    return false;
  sites_.add(node);
  length_ = 0;
  return true;
}

void PieceCutter::cut(std::vector<Handle> needed) {
  std::erase_if(needed, std::not_fn(is_worth_storing));
  active_ = needed.empty() || evaluate_early(needed, "it is part of a long backward pass");
}

[[gnu::noinline]] bool make_room(DeviceState& device) {
  return !flushing && limit_memory(device, 0);
}

bool evaluate_ahead(std::span<const Handle> values, std::string_view reason) {
  return !flushing && flush(values, reason);
}

void cut_together(std::span<const Handle> values) {
  const auto is_due = [](const Handle& value) {
    return !value.get()->is_stored() && is_over_limit(value, false);
  };
  if (flushing || std::ranges::any_of(values, is_traced)) return;
  if (std::ranges::none_of(values, is_due)) return;
  flush(values, "it is one of several results of a long computation");
}

void assigned(const Handle& value) { apply_limits(value, true); }

}  // namespace kiln::detail::runtime

void kiln::detail::created(const Handle& value) {
  if (value) runtime::apply_limits(value, false);
}
