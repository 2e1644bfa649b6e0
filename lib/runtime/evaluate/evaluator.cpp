#include "runtime/evaluate/evaluator.hpp"

#include <algorithm>
#include <utility>

#include "ir/liveness.hpp"
#include "kiln/options.hpp"
#include "runtime/device/device_state.hpp"
#include "runtime/evaluate/buffers.hpp"
#include "runtime/evaluate/translate.hpp"
#include "runtime/graph/watch_list.hpp"
#include "runtime/observe/observe.hpp"
#include "runtime/support/counters.hpp"

namespace kiln::detail::runtime {
namespace {

/// Cheap work that is repeated this often is stored after all.
constexpr std::uint8_t most_wasted = 16;

bool stores_tuple(const Entry& entry) { return !entry.root && ir::is_tuple(entry.node->operation); }

void leave_pending(PendingNode& node, const passes::Fate& fate) {
  if (fate.in_order) passes::keep_order(node.operation);
  node.left_pending |= fate.left_pending;
  if (fate.wasteful && node.wasted < most_wasted) ++node.wasted;
  // A tape refers to every value of the forward pass, and lets go of them at its end.
  node.costly = (fate.costly || node.wasted == most_wasted) &&
                node.tape.load(std::memory_order_relaxed) == nullptr;
}

/// Unfused kernels are the baseline for fused ones, and tuning is for exact extents.
bool rolls_loops() {
  const ActiveOptions options = current_options();
  return options.fuse && !options.autotune;
}

bool has_siblings(const Handle& value) { return value.get()->loop.has_siblings; }

/// The roots, and then the other pending variables of their loop.
std::vector<Handle> with_siblings(std::span<const Handle> roots, DeviceState& device) {
  std::vector<Handle> all(roots.begin(), roots.end());
  const WatchList::Review review(device);
  for (const Handle& value : review.nodes()) {
    WatchList::add(*value.get());
    if (has_siblings(value) && !value.get()->is_stored()) all.push_back(value);
  }
  return all;
}

}  // namespace

/// Chooses the snapshot for some roots, and lets go of everything at its end.
class Evaluator::Scope {
 public:
  Scope(Evaluator& evaluator, std::span<const Handle> roots) : evaluator_(evaluator) {
    evaluator.snapshot_ =
        &evaluator.snapshots_[place_of(*roots[0].get()) % evaluator.snapshots_.size()];
  }
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  ~Scope() { evaluator_.clear(); }

 private:
  Evaluator& evaluator_;
};

[[gnu::noinline, gnu::flatten]] Batches Evaluator::evaluate(std::span<const Handle> roots,
                                                            DeviceState& device) {
  const Scope scope(*this, roots);
  snapshot_->take(roots, &device);
  if (snapshot_->foreign().empty()) return compute(device);
  return {std::move(snapshot_->foreign())};
}

Rolled Evaluator::roll(std::span<const Handle> roots, DeviceState& device, RollOptions options) {
  if (!rolls_loops()) return {};
  std::vector<Handle> all;
  if (std::ranges::any_of(roots, has_siblings)) all = with_siblings(roots, device);
  const Scope scope(*this, roots);
  if (!snapshot_->try_take(all.empty() ? roots : all, &device) || !snapshot_->foreign().empty())
    return {};
  // The list's references count as uses. The roots' own are among the external ones then.
  snapshot_->disown_roots(all.size());
  return roll_loops(*snapshot_, timeline_, device, options);
}

Batches Evaluator::compute(DeviceState& device) {
  // Another thread may have done it all while this one waited.
  if (std::ranges::all_of(snapshot_->roots(),
                          [&](auto id) { return snapshot_->entries()[id].input; })) {
    return {};
  }
  if (const PlanCache::Shared& plan = plans_.find(*snapshot_, device)) {
    run(plan);
    return {};
  }
  return plan_and_run(device);
}

[[gnu::noinline]] Batches Evaluator::plan_and_run(DeviceState& device) {
  Batches loops = rolls_loops() ? roll_loops(*snapshot_, timeline_, device, {}).work : Batches();
  if (loops.empty()) run(plans_.make(*snapshot_, device));
  return loops;
}

[[gnu::noinline, gnu::flatten]] void Evaluator::run(const PlanCache::Shared& plan) {
  bind(*plan);
  try {
    run_.finish();
  } catch (...) {
    if (run_.has_overwritten()) commit_unfinished(plan);
    throw;
  }
  tally.bytes_moved += run_.bytes_moved();
  if (plan->fell_back) ++counters.fallbacks;
  if (!plan->checks.empty()) collect_reports(*plan);
  commit(*plan);
}

[[gnu::noinline]] void Evaluator::commit_unfinished(const PlanCache::Shared& plan) {
  unfinished_ = std::make_shared<UnfinishedRun>(plan, run_);
  collect_reports(*plan);
  commit(*plan);
}

void Evaluator::bind(const CachedPlan& plan) {
  run_.start(plan);
  bool any_checks = false;
  const std::span<const Entry> entries = snapshot_->entries();
  for (const ir::NodeId id : plan.inputs) {
    PendingNode& node = *entries[id].node;
    if (node.storage.unfinished) node.storage.unfinished->finish();
    any_checks |= !node.storage.checks.empty();
    run_.add_input(buffer_on(node, *plan.device));
  }
  for (const ir::NodeId id : plan.other_arguments) {
    const PendingNode& node = *entries[id].node;
    if (const auto* scalar = std::get_if<ir::op::Scalar>(&node.operation)) {
      run_.add_scalar(scalar->value.bits);
    } else if (const auto* series = std::get_if<ir::op::Series>(&node.operation)) {
      run_.add_series(*series);
    } else {
      for (const Definition& definition : node.definitions) run_.add_definition(definition);
    }
  }
  for (const passes::Pattern::Variable& variable : plan.pattern.variables())
    run_.add_scalar(passes::value_of(plans_.numbers()[variable.position]));
  if (any_checks) inherit_checks();
}

IndexChecks Evaluator::checks_of_result(ir::NodeId tuple, std::size_t result) const {
  const Entry& entry = snapshot_->entries()[tuple];
  const auto* loop = entry.input ? nullptr : std::get_if<ir::op::For>(&entry.node->operation);
  if (loop == nullptr || inherited_[tuple].empty()) return inherited_[tuple];
  const std::vector<bool> behind = ir::operands_behind(*loop, entry.operand_count, result);
  IndexChecks checks;
  for (std::size_t i = 0; i < behind.size(); ++i) {
    if (behind[i]) checks.add(inherited_[snapshot_->operands(entry)[i]]);
  }
  return checks;
}

[[gnu::noinline]] void Evaluator::inherit_checks() {
  for (const Entry& entry : snapshot_->entries()) {
    const auto* result = std::get_if<ir::op::Result>(&entry.node->operation);
    IndexChecks checks = entry.input ? entry.node->storage.checks : IndexChecks();
    for (const ir::NodeId operand : snapshot_->operands(entry))
      checks.add(result != nullptr ? checks_of_result(operand, result->index)
                                   : inherited_[operand]);
    checks.bound();
    inherited_.push_back(std::move(checks));
  }
}

[[gnu::noinline]] void Evaluator::collect_reports(const Plan& plan) {
  reported_.resize(plan.outputs.size());
  for (const ir::IndexCheck& check : plan.checks) {
    const auto report = std::make_shared<const IndexReport>(&run_.buffer(check.buffer), check);
    // On the CPU the answer is there already.
    if (plan.device->is_host() && !unfinished_ && !report->failed()) continue;
    for (const std::uint32_t output : check.outputs) reported_[output].add(report);
  }
}

void Evaluator::take_output(const Plan& plan, Storage& storage) {
  storage.buffer = run_.take(plan.outputs[committed_]);
  if (!reported_.empty()) storage.checks = std::move(reported_[committed_]);
  if (unfinished_) storage.unfinished = unfinished_;
  ++committed_;
}

[[gnu::noinline]] void Evaluator::store_tuple(const Plan& plan, ir::NodeId id) {
  PendingNode& node = *snapshot_->entries()[id].node;
  std::vector<Handle> results;
  for (const ir::Type& type : result_types(node)) {
    Storage output;
    take_output(plan, output);
    if (!inherited_.empty()) output.checks.add(checks_of_result(id, results.size()));
    results.push_back(from_storage(type, *node.device, std::move(output)));
  }
  node.operands.assign(std::span(results));
}

void Evaluator::commit(const CachedPlan& plan) {
  const std::span<Entry> entries = snapshot_->entries();
  for (const ir::NodeId id : snapshot_->claims()) {
    const passes::Fate& fate = plan.fates[id];
    entries[id].watched &= (entries[id].external || fate.left_pending) && !fate.stored;
  }
  for (const ir::NodeId id : plan.survivors) {
    const Entry& entry = entries[id];
    PendingNode& node = *entry.node;
    if (!plan.fates[id].stored) {
      leave_pending(node, plan.fates[id]);
      continue;
    }
    for (Handle& operand : node.operands.handles()) dropped_.push_back(std::move(operand));
    node.operands.clear();
    if (stores_tuple(entry)) {
      store_tuple(plan, id);
    } else {
      take_output(plan, node.storage);
      if (!inherited_.empty()) node.storage.checks.add(inherited_[id]);
    }
    if (entry.root) node.placement.store(Placement::fixed, std::memory_order_relaxed);
    node.stored.store(true, std::memory_order_release);
  }
}

void Evaluator::clear() noexcept {
  run_.clear();
  snapshot_->clear();
  inherited_.clear();
  reported_.clear();
  unfinished_.reset();
  committed_ = 0;
  release(dropped_);
  dropped_.clear();
}

}  // namespace kiln::detail::runtime
