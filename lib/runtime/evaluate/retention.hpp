#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "runtime/evaluate/snapshot.hpp"

namespace kiln::detail::runtime {

/// Decides what an evaluation stores beside its roots, and which inputs it may overwrite. A C++
/// name says little about later use, so a held value is stored only if that is cheap, or frees as
/// much as it takes, or if computing it again could give other bits. Also marks batches.
void choose_outputs(Snapshot& snapshot, const DeviceState& device);

/// The stored bytes below each entry. Exact up to 64 inputs; beyond that, an upper bound.
class InputBytes {
 public:
  explicit InputBytes(const Snapshot& snapshot);

  [[nodiscard]] std::int64_t below(ir::NodeId id) const { return sum(all_, groups_[id]); }
  /// Those that nothing but pending nodes of the snapshot keeps alive.
  [[nodiscard]] std::int64_t orphans_below(ir::NodeId id) const {
    return sum(orphans_, groups_[id]);
  }
  [[nodiscard]] std::int64_t total() const { return sum(all_, ~std::uint64_t{0}); }
  [[nodiscard]] std::int64_t total_orphans() const { return sum(orphans_, ~std::uint64_t{0}); }

 private:
  using BytesByGroup = std::array<std::int64_t, 64>;
  static std::int64_t sum(const BytesByGroup& bytes, std::uint64_t groups);

  BytesByGroup all_{}, orphans_{};
  std::vector<std::uint64_t> groups_;  // for each entry, a bit for each group of inputs below it
};

}  // namespace kiln::detail::runtime
