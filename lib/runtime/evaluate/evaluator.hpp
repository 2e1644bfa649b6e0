#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "runtime/evaluate/snapshot.hpp"
#include "runtime/plan/plan.hpp"
#include "runtime/plan/run.hpp"

namespace kiln::detail::runtime {

/// A plan, with what it makes of each entry of a snapshot that has its key.
struct CachedPlan : Plan {
  CachedPlan(Plan plan, std::vector<passes::Fate> fates)
      : Plan(std::move(plan)), fates(std::move(fates)) {}
  std::vector<passes::Fate> fates;
};

/// Takes pending values of one device to stored ones. Each thread keeps one, whose vectors and
/// recent plans let a repeated evaluation run without an allocation or a shared table.
class Evaluator {
 public:
  /// Stores the roots and gives nothing, or else gives the values of other devices that must be
  /// stored first.
  [[nodiscard]] std::vector<Handle> evaluate(std::span<const Handle> roots, DeviceState& device);

 private:
  void compute(DeviceState& device);
  const std::shared_ptr<const CachedPlan>& find_plan(DeviceState& device);
  void bind(const Plan& plan);
  void bind_starts();
  void inherit_checks();
  void collect_outputs(const Plan& plan, const std::shared_ptr<UnfinishedRun>& unfinished);
  void commit(const CachedPlan& plan);
  void clear() noexcept;

  Snapshot snapshot_;
  Run run_;
  std::vector<std::uint64_t> key_;
  std::array<std::shared_ptr<const CachedPlan>, 32> recent_plans_;
  std::vector<IndexChecks> inherited_;  // by entry; empty if no input has any
  std::vector<Storage> outputs_;
  std::vector<Handle> dropped_;  // operands of nodes just stored, kept until their claims are gone
};

}  // namespace kiln::detail::runtime
