// Plans are kept in families. There is a family for each structure with its extents, whose plans
// differ in their starts, and one for each structure, whose plans have variable extents. A family
// remembers the least general pattern that covers all the numbers that it has missed, and the next
// plan is made for that. So only what has really changed becomes a parameter.
//
// A variable start costs a kernel next to nothing. A variable extent costs it masks and a looser
// schedule, so extents stay exact for longer, and become exact again where the same ones keep
// coming back.

#include "runtime/evaluate/plan_cache.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "passes/generalize/dynamic_axes.hpp"
#include "passes/generalize/generalize.hpp"
#include "passes/loops/sizes.hpp"
#include "runtime/device/device_state.hpp"
#include "runtime/evaluate/translate.hpp"
#include "runtime/support/environment.hpp"
#include "runtime/support/hash.hpp"
#include "runtime/support/isolate.hpp"
#include "runtime/support/lifetime.hpp"
#include "runtime/support/lru_cache.hpp"

namespace kiln::detail::runtime {
namespace {

namespace op = ir::op;
using passes::Pattern;

/// Beside the work on a tensor with this many elements, planning is cheap.
constexpr std::int64_t large = 1 << 20;
/// Exact plans that a family makes first. Most new extents need no new kernel, and the first
/// variable extent does. Large windows may be a stencil's shifts, whose overlap the compiler uses.
constexpr int exact_plans = 3, exact_plans_if_large = 8, never = INT32_MAX;
constexpr std::size_t most_plans = 32;
constexpr std::size_t long_graph = 64;
constexpr std::int64_t widest_first_class = 4096;
constexpr double planning_ns_per_node = 100'000;
/// The share of its time that a plan is taken to lose by having variable extents.
constexpr double loss = 0.5;
constexpr std::uint64_t least_runs_until_exact = 2;

struct Family {
  Pattern seen;
  int misses = 0;
  std::vector<PlanCache::Shared> plans;
};

/// Weighed in words of structure, which is roughly what a plan's memory follows. Its tables count
/// as further words, so that all of them together stay within half a gigabyte.
struct Families : LruCache<std::shared_ptr<const Family>> {
  static constexpr std::size_t overhead = 128, word_bytes = 1024;
  Families() : LruCache(4096 * overhead) {}
};

std::shared_ptr<const Family> family_at(std::uint64_t key) {
  return immortal<Families>().find(key).value_or(nullptr);
}

/// A copy of a family, with one more miss.
Family after_miss(std::uint64_t key, std::span<const std::int64_t> numbers) {
  const std::shared_ptr<const Family> known = family_at(key);
  Family family = known && known->seen.size() == numbers.size() ? *known : Family{Pattern(numbers)};
  family.seen.widen(numbers);
  ++family.misses;
  return family;
}

void keep(std::uint64_t key, Family family, const PlanCache::Shared& added) {
  if (added) family.plans.push_back(added);
  if (family.plans.size() > most_plans) family.plans.erase(family.plans.begin());
  std::size_t weight = Families::overhead + family.seen.size();
  for (const PlanCache::Shared& plan : family.plans) {
    weight += Families::overhead + plan->structure.size() + (plan->edges.size() / 2);
    for (const auto& [id, table] : plan->tables) weight += table->capacity / Families::word_bytes;
  }
  immortal<Families>().insert(key, std::make_shared<const Family>(std::move(family)), weight,
                              [](const auto& /*old*/) { return false; });
}

constexpr std::uint64_t mixed(std::uint64_t key, std::uint64_t word) {
  key = (key ^ word) * 0x9e3779b97f4a7c15;
  return key ^ (key >> 29);
}

/// The elements of the largest tensor that has this extent.
std::int64_t largest_with(const Snapshot& snapshot, std::int64_t extent) {
  std::int64_t most = 0;
  for (const Entry& entry : snapshot.entries()) {
    if (std::ranges::count(entry.node->type.shape, extent) > 0)
      most = std::max(most, entry.node->count);
  }
  return most;
}

/// How many plans with exact extents a family makes before these variables get one.
int exact_plans_for(const Pattern& seen, std::span<const std::int64_t> numbers,
                    const Snapshot& snapshot) {
  bool any_tiny = false;
  bool any_large = false;
  for (const Pattern::Variable& variable : seen.variables()) {
    const std::int64_t number = numbers[variable.position];
    if (!passes::is_extent(number)) continue;
    const bool is_large = largest_with(snapshot, number) >= large;
    // Kernels unroll such an axis, and would leave most of their lanes idle if they could not.
    if (is_large && passes::is_tiny(number)) return never;
    any_tiny |= passes::is_tiny(number);
    any_large |= is_large;
  }
  if (any_large) return exact_plans_if_large;
  return any_tiny ? 1 : exact_plans;  // each tiny extent has kernels of its own
}

/// A long graph is slow to plan. If its variable extents are a small part of its work, as the
/// length of a text is beside a network's weights, one wide size class costs less than several
/// plans.
std::int64_t first_class_for(const Pattern& seen, std::span<const std::int64_t> numbers,
                             const Snapshot& snapshot) {
  std::set<std::int64_t> varying;
  for (const Pattern::Variable& variable : seen.variables())
    varying.insert(numbers[variable.position]);
  std::int64_t largest = 0;
  for (const Entry& entry : snapshot.entries()) largest = std::max(largest, entry.node->count);

  const auto stays_small = [&](std::int64_t bound) {
    return std::ranges::all_of(snapshot.entries(), [&](const Entry& entry) {
      double count = 1;
      for (const std::int64_t extent : entry.node->type.shape)
        count *= static_cast<double>(varying.contains(extent) ? std::max(extent, bound) : extent);
      return count <= static_cast<double>(std::max(entry.node->count, largest / 2));
    });
  };
  std::int64_t bound = snapshot.entries().size() >= long_graph ? widest_first_class : 0;
  while (bound > Pattern::narrowest_class && !stays_small(bound)) bound /= 4;
  return std::max(bound, Pattern::narrowest_class);
}

bool has_large_window(const Snapshot& snapshot) {
  return std::ranges::any_of(snapshot.entries(), [](const Entry& entry) {
    const ir::Operation& operation = entry.node->operation;
    return !entry.input && entry.node->count >= large / 4 && ir::is_view(operation) &&
           passes::has_starts(operation);
  });
}

/// Kernels are timed with zeros for their scalars, from which a window cannot run backwards.
bool can_be_tuned_at_any_start(const Snapshot& snapshot) {
  return std::ranges::none_of(snapshot.entries(), [](const Entry& entry) {
    if (entry.input) return false;
    const auto is_backward = [](std::int64_t step) { return step < 0; };
    const auto* slice = std::get_if<op::Slice>(&entry.node->operation);
    const auto* update = std::get_if<op::Update>(&entry.node->operation);
    return (slice != nullptr && std::ranges::any_of(slice->steps, is_backward)) ||
           (update != nullptr && std::ranges::any_of(update->steps, is_backward));
  });
}

/// The rule of ski rental: plan again when what has been lost so far equals the cost of that.
std::uint64_t runs_until_exact(const Plan& plan, std::size_t nodes) {
  double bytes = 1;
  for (const Plan::Step& step : plan.steps) bytes += step.bytes_moved;
  const double lost_ns = loss * bytes / plan.device->info.target.rates.bytes_per_ns;
  const double runs = planning_ns_per_node * static_cast<double>(nodes) / lost_ns;
  return std::max(least_runs_until_exact, static_cast<std::uint64_t>(runs));
}

void list_entries(const Snapshot& snapshot, CachedPlan& plan) {
  for (ir::NodeId id = 0; id < snapshot.entries().size(); ++id) {
    const Entry& entry = snapshot.entries()[id];
    const ir::Operation& operation = entry.node->operation;
    if (entry.input) {
      plan.inputs.push_back(id);
    } else if (std::holds_alternative<op::Scalar>(operation) ||
               std::holds_alternative<op::Series>(operation) || !entry.node->definitions.empty()) {
      plan.other_arguments.push_back(id);
    }
    const passes::Fate& fate = plan.fates[id];
    if (!entry.input && (entry.claimed || fate.stored || fate.left_pending || fate.in_order))
      plan.survivors.push_back(id);
  }
}

}  // namespace

bool PlanCache::serves(const Shared& plan) const {
  return plan && plan->structure == description_.structure &&
         std::ranges::equal(plan->edges, edges_) && plan->pattern.admits(numbers());
}

PlanCache::Shared PlanCache::find_in_family(std::uint64_t key) const {
  const std::shared_ptr<const Family> family = family_at(key);
  if (!family) return nullptr;
  const auto found =
      std::ranges::find_if(family->plans, [&](const Shared& it) { return serves(it); });
  return found != family->plans.end() ? *found : nullptr;
}

// An extent of 1 may be broadcast, so it does not share a pattern with others.
std::uint64_t PlanCache::key_of_any_extents() const {
  std::uint64_t key = ~structure_key_;
  for (const std::int64_t number : numbers()) key = mixed(key, number == 1 ? 1 : 0);
  return key;
}

const PlanCache::Shared* PlanCache::predicted(const Snapshot& snapshot, const DeviceState& device,
                                              std::uint64_t context) {
  const Shared& plan = recent_[predictions_[place_of(*snapshot.entries().back().node)]].plan;
  const bool holds =
      plan && plan->pattern.variables().empty() &&
      is_described_by(snapshot, device, context, plan->structure, plan->pattern.values()) &&
      std::ranges::equal(plan->edges, snapshot.edges());
  return holds ? &plan : nullptr;
}

const PlanCache::Shared& PlanCache::find(Snapshot& snapshot, DeviceState& device) {
  options_ = current_options();
  const std::uint64_t context = reinterpret_cast<std::uintptr_t>(&device) |
                                (options_.fuse ? 1 : 0) | (options_.fallback ? 2 : 0) |
                                (options_.autotune ? 4 : 0);
  const Shared* plan = predicted(snapshot, device, context);
  return plan != nullptr ? *plan : look_up(snapshot, device, context);
}

[[gnu::noinline]] const PlanCache::Shared& PlanCache::look_up(Snapshot& snapshot,
                                                              DeviceState& device,
                                                              std::uint64_t context) {
  describe(snapshot, device, context, description_);
  edges_ = snapshot.edges();
  recent_key_ = mixed(snapshot.entries().back().node->site, description_.structure.size());
  for (const std::int64_t number : numbers()) {
    if (passes::is_extent(number)) recent_key_ = mixed(recent_key_, number);
  }

  Recent& last = recent();
  predictions_[place_of(*snapshot.entries().back().node)] =
      static_cast<std::uint8_t>(&last - recent_.data());
  const bool is_recent = last.key == recent_key_ && serves(last.plan);
  wants_exact_ = is_recent && ++last.runs >= last.plan->runs_until_exact;
  if (is_recent && !wants_exact_) return last.plan;
  compute_keys();
  if (wants_exact_) return (last = {}).plan;
  last = {recent_key_, 0, find_in_family(key_)};
  if (!last.plan) last.plan = find_in_family(key_of_any_extents());
  return last.plan;
}

void PlanCache::compute_keys() {
  structure_key_ = hash(description_.structure);
  for (const ir::NodeId operand : edges_) structure_key_ = mixed(structure_key_, operand);
  key_ = structure_key_;
  for (const std::int64_t number : numbers()) {
    if (passes::is_extent(number)) key_ = mixed(key_, number);
  }
}

std::string PlanCache::why_missed() const {
  const auto same_extents = family_at(key_);
  const auto family = same_extents ? same_extents : family_at(key_of_any_extents());
  if (!family) return {};
  return fmt::format(
      "these operations will be planned again: their {} differ from those of {} earlier plan{}",
      same_extents ? "slices' starts" : "extents", family->misses, family->misses == 1 ? "" : "s");
}

const PlanCache::Shared& PlanCache::make(const Snapshot& snapshot, DeviceState& device) {
  Shared plan;
  if (!wants_exact_ && options_.fuse && !options_.autotune)
    plan = make_for_any_extents(snapshot, device, family_at(key_) == nullptr);
  if (!plan) plan = make_for_these_extents(snapshot, device);
  return (recent() = {recent_key_, 0, std::move(plan)}).plan;
}

PlanCache::Shared PlanCache::make_for_any_extents(const Snapshot& snapshot, DeviceState& device,
                                                  bool are_new) {
  const std::uint64_t key = key_of_any_extents();
  Family family = after_miss(key, numbers());
  family.misses -= are_new ? 0 : 1;
  Shared plan;
  const int exact = exact_plans_for(family.seen, numbers(), snapshot);
  // Extents that have left their size class will go on changing.
  const bool is_due = family.plans.empty() ? are_new && family.misses > exact : exact != never;
  if (is_due && family.seen.has_variable_extents()) {
    const auto attempt = [&](std::int64_t first_class) {
      Pattern pattern = family.seen;
      pattern.choose_ranges(numbers(), {}, first_class);
      return make_for(std::move(pattern), snapshot, device);
    };
    const std::int64_t first_class = first_class_for(family.seen, numbers(), snapshot);
    plan = attempt(first_class);
    if (!plan && first_class > Pattern::narrowest_class) plan = attempt(Pattern::narrowest_class);
    if (!plan) {
      log(Verbosity::events, "the extents change, but an operation needs them to be constants");
      // The next ones may differ from these in fewer places.
      family.seen = Pattern(numbers());
    }
  }
  keep(key, std::move(family), plan);
  return plan;
}

PlanCache::Shared PlanCache::make_for_these_extents(const Snapshot& snapshot, DeviceState& device) {
  Family family = after_miss(key_, numbers());
  const bool stays_exact = (family.misses <= exact_plans && has_large_window(snapshot)) ||
                           (options_.autotune && !can_be_tuned_at_any_start(snapshot));
  Shared plan = make_for(stays_exact ? Pattern(numbers()) : family.seen, snapshot, device);
  keep(key_, std::move(family), plan);
  return plan;
}

PlanCache::Shared PlanCache::make_for(Pattern pattern, const Snapshot& snapshot,
                                      DeviceState& device) const {
  return isolated([&]() -> Shared {
    Translation translated = translate(snapshot, options_.fuse);
    const std::optional<ir::Graph> graph = passes::generalize(translated.graph, pattern);
    if (!graph) return nullptr;
    try {
      CachedPlan plan{make_plan(device, *graph, definitions_of(snapshot), translated.options,
                                options_.fallback),
                      description_.structure,
                      {edges_.begin(), edges_.end()},
                      std::move(pattern),
                      std::move(translated.fates)};
      list_entries(snapshot, plan);
      if (!graph->extents.empty()) plan.runs_until_exact = runs_until_exact(plan, graph->size());
      return std::make_shared<const CachedPlan>(std::move(plan));
    } catch (const passes::NeedsExactExtents&) {
      return nullptr;
    }
  });
}

}  // namespace kiln::detail::runtime
