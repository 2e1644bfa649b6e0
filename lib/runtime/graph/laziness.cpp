#include "runtime/graph/laziness.hpp"

#include <algorithm>
#include <array>
#include <optional>
#include <string_view>
#include <utility>

#include "runtime/device/device_state.hpp"
#include "runtime/evaluate/retention.hpp"
#include "runtime/evaluate/snapshot.hpp"
#include "runtime/graph/pending.hpp"
#include "runtime/observe/trace.hpp"
#include "runtime/support/environment.hpp"
#include "runtime/support/floating_point.hpp"

namespace kiln::detail::runtime {
namespace {

constexpr auto relaxed = std::memory_order_relaxed;

/// A graph this deep is cut at the next good place.
constexpr std::uint32_t depth_limit = 100;
/// Likewise with this many nodes. A node's own count takes shared parts many times, so it is
/// checked only when it is several times more.
constexpr std::uint32_t size_limit = 1024;
constexpr std::uint32_t estimated_size_limit = 4 * size_limit;

/// Set while this thread runs work that nobody asked for, which must not start more.
constinit thread_local bool flushing = false;

/// Evaluates values for the sake of a limit. A failure leaves them pending, to be reported by a
/// read.
void flush(std::span<const Handle> values, std::string_view reason) noexcept {
  const DefaultFloats floats;
  log(Verbosity::events, "evaluating {} early: {}", ir::to_string(type_of(values[0])), reason);
  const double start = trace::now();
  flushing = true;
  try {
    evaluate(values);
  } catch (...) {
    // The next attempt is a whole limit away.
    for (const Handle& value : values) value.get()->depth = value.get()->size = 0;
  }
  flushing = false;
  if (trace::enabled()) trace::add({"flush", "flush", Json::object({{"reason", reason}})}, start);
}

/// Replaces a node's upper bounds with the truth. Fails if another thread is at work on its graph.
bool measure(const Handle& value) {
  Snapshot snapshot;
  if (!snapshot.try_take({&value, 1}, nullptr)) return false;
  std::uint32_t size = 0;
  for (const Entry& entry : snapshot.entries()) {
    if (entry.input) continue;
    std::uint32_t depth = 0;
    for (const ir::NodeId id : snapshot.operands(entry)) {
      const Entry& operand = snapshot.entries()[id];
      if (!operand.input) depth = std::max(depth, operand.node->depth.load(relaxed));
    }
    // A lower figure stands: it holds back a flush that has failed.
    entry.node->depth.store(std::min(depth + 1, entry.node->depth.load(relaxed)), relaxed);
    entry.node->size.store(std::min(++size, entry.node->size.load(relaxed)), relaxed);
  }
  return true;
}

/// The places where this thread has cut graphs. Cutting a loop at the same place each time gives
/// the same graph each time, and so the same kernels.
class Sites {
 public:
  [[nodiscard]] bool contains(std::uint32_t site) const {
    return std::ranges::find(sites_, site) != sites_.end();
  }
  void add(std::uint32_t site) {
    if (!contains(site)) sites_[next_++ % sites_.size()] = site;
  }

 private:
  std::array<std::uint32_t, 8> sites_{};
  std::size_t next_ = 0;
};

constinit thread_local Sites cut_sites;

/// How many halves of a limit may pass while waiting for a better place than this to cut.
std::uint32_t patience(const PendingNode& node, bool assignment) {
  if (node.is_inflated()) return 12;
  // Before an assignment the old value is still held, and would be stored beside the new one.
  if (!assignment) return 8;
  return cut_sites.contains(node.site) ? 2 : 3;
}

bool is_over_limit(const Handle& value, bool assignment) {
  const PendingNode& node = *value.get();
  if (node.depth < depth_limit && node.size < estimated_size_limit) return false;
  const std::uint32_t halves = patience(node, assignment);
  const auto exceeds = [&](std::uint32_t size) {
    return node.depth >= depth_limit * halves / 2 || node.size >= size / 2 * halves;
  };
  return exceeds(estimated_size_limit) && measure(value) && exceeds(size_limit);
}

void limit_graph(const Handle& value, bool assignment) {
  if (!is_over_limit(value, assignment)) return;
  const PendingNode& node = *value.get();
  cut_sites.add(node.site);
  flush({&value, 1}, node.depth >= depth_limit ? "its chain of pending operations is long"
                                               : "it has many pending operations");
}

/// How many bytes pending values may keep alive on their own.
std::int64_t budget_of(const DeviceState& device) {
  constexpr std::int64_t most = 256 << 20;
  return std::min({most, device.pool.limit() / 8, device.info.memory_bytes / 8});
}

/// Sorts watched values into those to evaluate, which are given, those to go on watching, and those
/// that only other pending values refer to. None is chosen unless they free more than the budget.
/// Gives nothing if another thread is in the way.
std::optional<std::vector<Handle>> choose_to_flush(DeviceState& device, std::int64_t budget) {
  const WatchList::Review review(device.watched);
  Snapshot snapshot;
  if (!review.began() || !snapshot.try_take(review.nodes(), nullptr)) {
    for (const Handle& value : review.nodes()) device.watched.add(*value.get());
    return std::nullopt;
  }
  std::vector<Handle> chosen;
  const InputBytes inputs(snapshot);
  std::int64_t gain = inputs.total_orphans();
  for (const ir::NodeId id : snapshot.roots()) {
    Entry& entry = snapshot.entries()[id];
    if (entry.input || !entry.held) continue;
    entry.watched = true;
    if (entry.node->bytes() > inputs.orphans_below(id) || entry.node->is_inflated()) continue;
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
  device.watched.low_water = device.pool.bytes_in_use();
  return stored;
}

void watch(PendingNode& node) {
  DeviceState& device = *node.device;
  const std::int64_t in_use = device.pool.bytes_in_use();
  const std::int64_t budget = budget_of(device);
  const std::int64_t growth = in_use - device.watched.low_water.load(relaxed);
  if (growth < 0) device.watched.low_water.store(in_use, relaxed);
  // All that is recorded while little memory is in use can keep only that little alive.
  if (in_use <= budget / 4) return;
  // The new value is left out this time: the next operation may well fuse with it.
  if (growth > budget / 2) limit_memory(device, budget);
  device.watched.add(node);
}

void apply_limits(const Handle& value, bool assignment) {
  PendingNode& node = *value.get();
  if (node.traced || node.is_stored()) return;
  node.placement.store(Placement::fixed, relaxed);
  if (flushing) return;
  limit_graph(value, assignment);
  if (!node.is_stored()) watch(node);
}

}  // namespace

bool make_room(DeviceState& device) { return !flushing && limit_memory(device, 0); }

void limit_together(std::span<const Handle> values) {
  const auto is_due = [](const Handle& value) {
    return !value.get()->is_stored() && is_over_limit(value, false);
  };
  if (flushing || std::ranges::none_of(values, is_due)) return;
  flush(values, "it is one of several results of a long computation");
}

void assigned(const Handle& value) { apply_limits(value, true); }

}  // namespace kiln::detail::runtime

void kiln::detail::created(const Handle& value) {
  if (value) runtime::apply_limits(value, false);
}
