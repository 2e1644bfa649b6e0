#pragma once

#include <optional>
#include <vector>

#include "passes/sort/sort.hpp"

namespace kiln::detail::passes::sort {

/// The threads that rank their elements together: a warp, where there are warps.
inline constexpr int lanes = 32;
/// Up to this length, comparing every pair is quicker than a histogram for each digit.
inline constexpr int longest_ranked_row = 128;

/// Rows of records between two rounds. `indices` is used only if records are not packed.
struct Scratch {
  ir::LogicalBufferId items = 0, indices = 0;
};

/// One stable round over a digit. The first reads the tensor, and the last writes the results.
struct Round {
  int number = 0;
  int shift = 0;
  std::optional<Scratch> from, to;
};

/// The program under construction, and the layout of what it sorts: records of an item, from which
/// a key follows, and if indices are wanted of the position that the item came from.
struct Plan {
  Plan(const SortProblem& problem, const ir::Target& target);

  ir::LogicalBufferId add_buffer(std::int64_t bytes, bool zeroed = false);
  /// The rounds over digits of `bits` bits, with their scratch buffers.
  std::vector<Round> add_rounds(int bits);

  [[nodiscard]] int key_bits() const { return 8 * size_of(problem.dtype); }
  /// Whether a record is one u64, which halves the accesses and makes contiguous writes longer.
  [[nodiscard]] bool packed() const;
  [[nodiscard]] bool separate_indices() const { return problem.indices && !packed(); }
  /// The unsigned integer of an element's size.
  [[nodiscard]] DType bits_type() const;
  [[nodiscard]] DType stored_item() const { return packed() ? DType::u64 : bits_type(); }
  [[nodiscard]] int record_bytes() const;

  const SortProblem& problem;
  const ir::Target& target;
  ir::Program program;
  ir::LogicalBufferId input = 0, values = 0, indices = 0;
};

/// For groups of one thread, as on the CPU.
void plan_serial(Plan& plan);
/// For groups whose threads share memory.
void plan_cooperative(Plan& plan);

}  // namespace kiln::detail::passes::sort
