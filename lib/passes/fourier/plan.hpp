#pragma once

#include <optional>
#include <vector>

#include "ir/target.hpp"
#include "passes/nest/nest.hpp"

// How one kernel makes the transforms of a nest. A group takes a tile of rows, and keeps them on
// chip in a few *slots*, each of which holds one signal for each row of the tile.

namespace kiln::detail::passes::fourier {

/// One step of Stockham's algorithm. It merges `radix` transforms of the length `done` into one.
struct Pass {
  int radix = 1;  ///< 1 for a copy that only brings a signal on chip
  std::int64_t done = 1;
  std::optional<int> slot;  ///< where its results go, unless they are stored at once
  bool overwrites = false;  ///< that slot has been in use before
  double cost = 0;          ///< in instructions for each element
};

struct TransformPlan {
  std::vector<Pass> passes;
  /// Whether neighbouring rows are nearer in memory than neighbouring elements of its operand.
  bool reads_across = false;
  bool wraps = false;  ///< its first result is also read after the last
};

struct KernelPlan {
  ir::Var minor = no_var;  ///< the row variable that is tiled, if there is any
  int rows = 1;            ///< of a tile
  int threads = 1;
  /// On a CPU: whether each lane has a row, and not a part of one.
  bool lanes_across = false;
  bool stores_across = false;  ///< as `reads_across`, for the outputs
  std::int64_t groups = 1;

  std::vector<TransformPlan> transforms;
  int slots = 0;
  std::int64_t pitch = 0;  ///< the complex numbers that a slot has for each row
  std::int64_t bytes = 0;  ///< of all the slots

  [[nodiscard]] bool stores_directly() const { return !transforms.back().passes.back().slot; }
};

/// On a GPU, a slot has a spare element after so many, which spreads a butterfly over the banks.
inline constexpr std::int64_t bank_period = 16;
/// The largest prime that is a radix.
inline constexpr int largest_prime = 23;

/// The longest transform that is planned well, if neighbouring elements are `stride` apart.
std::int64_t longest_on_chip(const ir::Target& target, DType complex, std::int64_t stride);

/// None if the signals that are needed together do not fit on chip.
std::optional<KernelPlan> plan_kernel(const Nest& nest, const ir::Target& target);

}  // namespace kiln::detail::passes::fourier
