#include "runtime/evaluate/evaluator.hpp"

#include <algorithm>
#include <utility>

#include "kiln/options.hpp"
#include "runtime/device/device_state.hpp"
#include "runtime/evaluate/buffers.hpp"
#include "runtime/evaluate/translate.hpp"
#include "runtime/observe/observe.hpp"
#include "runtime/support/counters.hpp"
#include "runtime/support/hash.hpp"
#include "runtime/support/isolate.hpp"
#include "runtime/support/lifetime.hpp"
#include "runtime/support/lru_cache.hpp"

namespace kiln::detail::runtime {
namespace {

/// Weighed in words of key, which is roughly what a plan's memory follows.
struct PlanCache : LruCache<std::shared_ptr<const CachedPlan>> {
  static constexpr std::size_t overhead = 128;
  PlanCache() : LruCache(2048 * overhead) {}
};

bool stores_tuple(const Entry& entry) { return !entry.root && ir::is_tuple(entry.node->operation); }

}  // namespace

std::vector<Handle> Evaluator::evaluate(std::span<const Handle> roots, DeviceState& device) {
  std::vector<Handle> foreign;
  try {
    snapshot_.take(roots, &device);
    if (snapshot_.foreign().empty()) {
      compute(device);
    } else {
      foreign.swap(snapshot_.foreign());
    }
  } catch (...) {
    clear();
    throw;
  }
  clear();
  return foreign;
}

void Evaluator::compute(DeviceState& device) {
  // Another thread may have done it all while this one waited.
  if (std::ranges::all_of(snapshot_.roots(),
                          [&](auto id) { return snapshot_.entries()[id].input; })) {
    return;
  }
  find_usage(snapshot_, device);
  const std::shared_ptr<const CachedPlan>& plan = find_plan(device);
  bind(*plan);
  try {
    run_.finish();
  } catch (...) {
    if (run_.has_overwritten()) {
      collect_outputs(*plan, std::make_shared<UnfinishedRun>(plan, run_));
      commit(*plan);
    }
    throw;
  }
  tally.bytes_moved += plan->bytes_moved;
  if (plan->fell_back) ++counters.fallbacks;
  collect_outputs(*plan, nullptr);
  commit(*plan);
}

const std::shared_ptr<const CachedPlan>& Evaluator::find_plan(DeviceState& device) {
  const ActiveOptions options = current_options();
  key_.clear();
  key_.push_back(reinterpret_cast<std::uintptr_t>(&device) | (options.fuse ? 1 : 0) |
                 (options.fallback ? 2 : 0) | (options.autotune ? 4 : 0));
  encode(snapshot_, key_);

  const std::uint64_t code = hash(key_);
  const auto matches = [&](const auto& plan) { return plan && plan->key == key_; };
  std::shared_ptr<const CachedPlan>& recent = recent_plans_[code % recent_plans_.size()];
  if (matches(recent)) return recent;
  auto& cache = immortal<PlanCache>();
  recent = cache.find(code).value_or(nullptr);
  if (matches(recent)) return recent;

  Translation translated = translate(snapshot_, options.fuse);
  Plan made = isolated([&] {
    return make_plan(device, translated.graph, definitions_of(snapshot_), translated.options,
                     options.fallback);
  });
  auto plan = std::make_shared<CachedPlan>(std::move(made), std::move(translated.fates));
  plan->key = key_;
  recent = cache.insert(code, std::move(plan), PlanCache::overhead + key_.size(), matches);
  return recent;
}

void Evaluator::bind(const Plan& plan) {
  run_.start(plan);
  bool any_checks = false;
  bool any_moving = false;
  for (const Entry& entry : snapshot_.entries()) {
    PendingNode& node = *entry.node;
    if (entry.input) {
      if (node.storage.unfinished) node.storage.unfinished->finish();
      any_checks |= !node.storage.checks.empty();
      run_.add_input(buffer_on(node, *plan.device));
    } else if (const auto* scalar = std::get_if<ir::op::Scalar>(&node.operation)) {
      run_.add_scalar(scalar->value.bits);
    } else {
      for (const Definition& definition : node.definitions) run_.add_definition(definition);
    }
    any_moving |= entry.moving;
  }
  if (any_moving) bind_starts();
  if (any_checks) inherit_checks();
}

void Evaluator::bind_starts() {
  for (const Entry& entry : snapshot_.entries()) {
    if (entry.moving) run_.add_scalar(std::get<ir::op::Slice>(entry.node->operation).starts[0]);
  }
}

void Evaluator::inherit_checks() {
  for (const Entry& entry : snapshot_.entries()) {
    IndexChecks checks = entry.input ? entry.node->storage.checks : IndexChecks();
    for (const ir::NodeId operand : snapshot_.operands(entry)) checks.add(inherited_[operand]);
    checks.bound();
    inherited_.push_back(std::move(checks));
  }
}

void Evaluator::collect_outputs(const Plan& plan,
                                const std::shared_ptr<UnfinishedRun>& unfinished) {
  for (const PhysicalBufferId id : plan.outputs) {
    Storage& storage = outputs_.emplace_back();
    storage.buffer = &run_.buffer(id);
    storage.unfinished = unfinished;
  }
  for (const ir::IndexCheck& check : plan.checks) {
    const auto report = std::make_shared<const IndexReport>(&run_.buffer(check.buffer), check);
    // On the CPU the answer is there already.
    if (plan.device->is_host() && !unfinished && !report->failed()) continue;
    for (const std::uint32_t output : check.outputs) outputs_[output].checks.add(report);
  }
}

[[gnu::flatten]] void Evaluator::commit(const CachedPlan& plan) {
  auto output = outputs_.begin();
  const auto next_storage = [&](ir::NodeId id) -> Storage&& {
    if (!inherited_.empty()) output->checks.add(inherited_[id]);
    return std::move(*output++);
  };
  const std::span<Entry> entries = snapshot_.entries();
  for (ir::NodeId id = 0; id < entries.size(); ++id) {
    Entry& entry = entries[id];
    PendingNode& node = *entry.node;
    if (entry.input) continue;
    const passes::Fate fate = plan.fates[id];
    entry.watched &= (entry.external || fate.left_pending) && !fate.stored;
    if (!fate.stored) {
      if (fate.in_order) passes::keep_order(node.operation);
      node.left_pending |= fate.left_pending;
      // A tape refers to every value of the forward pass, and lets go of them at its end.
      node.costly = fate.costly && node.tape.load(std::memory_order_relaxed) == nullptr;
      continue;
    }
    for (Handle& operand : node.operands.handles()) dropped_.push_back(std::move(operand));
    node.operands.clear();
    if (stores_tuple(entry)) {
      std::vector<Handle> results;
      for (const ir::Type& type : result_types(node)) {
        results.push_back(from_storage(type, *node.device, next_storage(id)));
      }
      node.operands.assign(results);
    } else {
      node.storage = next_storage(id);
    }
    if (entry.root) node.placement.store(Placement::fixed, std::memory_order_relaxed);
    node.stored.store(true, std::memory_order_release);
  }
}

void Evaluator::clear() noexcept {
  run_.clear();
  snapshot_.clear();
  inherited_.clear();
  outputs_.clear();
  dropped_.clear();
}

}  // namespace kiln::detail::runtime
