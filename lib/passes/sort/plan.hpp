#pragma once

#include <optional>
#include <vector>

#include "passes/sort/sort.hpp"

namespace kiln::detail::passes::sort {

/// The threads that rank their elements together: a warp, where there are warps.
inline constexpr int lanes = 32;
/// Up to this length, comparing every pair is quicker than a histogram for each digit.
inline constexpr int longest_ranked_row = 128;

/// Rows of records between two passes. `indices` is used only if records are not packed.
struct Scratch {
  ir::SlotId items = 0, indices = 0;
};

/// One stable pass over a digit. The first reads the tensor, and the last writes the results.
struct Pass {
  int number = 0;
  int shift = 0;
  std::optional<Scratch> from, to;
};

/// The program under construction, and the layout of what it sorts: records of an item, from which
/// a key follows, and if indices are wanted of the position that the item came from.
struct Plan {
  Plan(const SortProblem& problem, const ir::Target& target);

  ir::SlotId add_slot(std::int64_t bytes, bool zeroed = false);
  /// The passes over digits of `bits` bits, with their scratch slots.
  std::vector<Pass> add_passes(int bits);

  [[nodiscard]] int key_bits() const { return 8 * size_of(problem.dtype); }
  /// Whether a record is one u64, which halves the accesses and doubles the length of their runs.
  [[nodiscard]] bool packed() const;
  [[nodiscard]] bool separate_indices() const { return problem.indices && !packed(); }
  /// The unsigned integer of an element's size.
  [[nodiscard]] DType bits_type() const;
  [[nodiscard]] DType stored_item() const { return packed() ? DType::u64 : bits_type(); }
  [[nodiscard]] int record_bytes() const;

  const SortProblem& problem;
  const ir::Target& target;
  ir::Program program;
  ir::SlotId input = 0, values = 0, indices = 0;
};

/// For groups of one thread, as on the CPU.
void plan_serial(Plan& plan);
/// For groups whose threads share memory.
void plan_cooperative(Plan& plan);

}  // namespace kiln::detail::passes::sort
