#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include <array>
#include "runtime/evaluate/plan_cache.hpp"
#include "runtime/evaluate/rolling.hpp"
#include "runtime/evaluate/snapshot.hpp"
#include "runtime/plan/plan.hpp"
#include "runtime/plan/run.hpp"

namespace kiln::detail::runtime {

/// Takes pending values of one device to stored ones. Each thread keeps one, whose vectors and
/// recent plans let a repeated evaluation run without an allocation or a shared table.
class Evaluator {
 public:
  /// Stores the roots and gives nothing, or else gives what must be stored first: values of other
  /// devices, or loops that have just been rolled.
  [[nodiscard]] Batches evaluate(std::span<const Handle> roots, DeviceState& device);
  /// Rolls the loops below the roots and their siblings. Does nothing if another thread is at work
  /// there, or another device has a part in them.
  [[nodiscard]] Rolled roll(std::span<const Handle> roots, DeviceState& device,
                            RollOptions options);

 private:
  class Scope;

  Batches compute(DeviceState& device);
  Batches plan_and_run(DeviceState& device);
  void run(const PlanCache::Shared& plan);
  void bind(const CachedPlan& plan);
  [[nodiscard]] IndexChecks checks_of_result(ir::NodeId tuple, std::size_t result) const;
  void inherit_checks();
  void collect_reports(const Plan& plan);
  void take_output(const Plan& plan, Storage& storage);
  void store_tuple(const Plan& plan, ir::NodeId id);
  void commit(const CachedPlan& plan);
  void commit_unfinished(const PlanCache::Shared& plan);
  void clear() noexcept;

  std::array<Snapshot, 8> snapshots_;  // by the site of the first root, for their last edges
  Snapshot* snapshot_ = snapshots_.data();
  Run run_;
  PlanCache plans_;
  Timeline timeline_;
  std::vector<IndexChecks> inherited_;  // by entry; empty if no input has any
  std::vector<IndexChecks> reported_;   // by output; empty if the plan checks nothing
  std::shared_ptr<UnfinishedRun> unfinished_;
  std::size_t committed_ = 0;    // outputs
  std::vector<Handle> dropped_;  // operands of nodes just stored, kept until their claims are gone
};

}  // namespace kiln::detail::runtime
