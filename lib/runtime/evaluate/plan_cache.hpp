#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include <string>
#include "kiln/options.hpp"
#include "passes/generalize/description.hpp"
#include "passes/generalize/pattern.hpp"
#include "runtime/evaluate/snapshot.hpp"
#include "runtime/plan/plan.hpp"

namespace kiln::detail::runtime {

/// A plan, with the snapshots that it serves and what it makes of each of their entries.
struct CachedPlan : Plan {
  std::vector<std::uint64_t> structure;
  std::vector<ir::NodeId> edges;
  /// Its variables are the plan's last scalars.
  passes::Pattern pattern;
  std::vector<passes::Fate> fates;
  /// The entries that a run takes something from: buffers, and else scalars or definitions.
  std::vector<ir::NodeId> inputs, other_arguments;
  /// Those that a run stores or marks. The rest are temporaries, which end with the evaluation.
  std::vector<ir::NodeId> survivors;
  /// If it has variable extents: after so many runs at the same ones, a plan for those alone pays.
  std::uint64_t runs_until_exact = UINT64_MAX;
};

/// One thread's way into the plans of the process. A plan is first made for exact starts and
/// extents. Those that differ when its structure comes back become parameters of the next.
class PlanCache {
 public:
  using Shared = std::shared_ptr<const CachedPlan>;

  /// A plan that serves the snapshot. Null if there is none, and then the entries have their usage.
  const Shared& find(Snapshot& snapshot, DeviceState& device);
  /// Makes a plan for the snapshot that `find` was last given.
  const Shared& make(const Snapshot& snapshot, DeviceState& device);
  /// Why no plan serves that snapshot, although its operations have one. Empty if they have none.
  [[nodiscard]] std::string why_missed() const;
  /// The starts and extents of that snapshot, if its plan has variables.
  [[nodiscard]] std::span<const std::int64_t> numbers() const { return description_.numbers; }

 private:
  /// The plan that last served some structure and extents.
  struct Recent {
    std::uint64_t key = 0, runs = 0;
    Shared plan;
  };

  [[nodiscard]] bool serves(const Shared& plan) const;
  /// The plan that the same place in the program used last, if that has no variables and serves.
  const Shared* predicted(const Snapshot& snapshot, const DeviceState& device,
                          std::uint64_t context);
  const Shared& look_up(Snapshot& snapshot, DeviceState& device, std::uint64_t context);
  void compute_keys();
  [[nodiscard]] Shared find_in_family(std::uint64_t key) const;
  [[nodiscard]] std::uint64_t key_of_any_extents() const;
  Shared make_for_any_extents(const Snapshot& snapshot, DeviceState& device, bool are_new);
  Shared make_for_these_extents(const Snapshot& snapshot, DeviceState& device);
  /// Null if the graph cannot have such variables.
  Shared make_for(passes::Pattern pattern, const Snapshot& snapshot, DeviceState& device) const;
  Recent& recent() { return recent_[(recent_key_ >> 32) % recent_.size()]; }

  ActiveOptions options_;
  passes::Description description_;
  std::span<const ir::NodeId> edges_;
  std::uint64_t recent_key_ = 0;  // of the extents and a little of the structure
  std::uint64_t structure_key_ = 0;
  std::uint64_t key_ = 0;     // of the structure and the extents
  bool wants_exact_ = false;  // a plan with variable extents serves, but has run often with these
  std::array<Recent, 32> recent_;
  std::array<std::uint8_t, 256> predictions_{};  // positions in that, by place in the program
};

}  // namespace kiln::detail::runtime
