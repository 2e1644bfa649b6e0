#pragma once

#include <cstdint>
#include <vector>

#include "ir/operation.hpp"

// Graphs that one plan can serve have the same structure, and differ only in some numbers: where
// their windows start, and their extents.

namespace kiln::detail::passes {

/// A start is written as its complement, so that its sign tells it from an extent.
constexpr bool is_extent(std::int64_t number) { return number > 0; }
constexpr std::int64_t value_of(std::int64_t number) { return number > 0 ? number : ~number; }

/// Whether the operation's numbers may hold starts: those of a window, a padding or a roll.
bool has_starts(const ir::Operation& operation);
/// The window of a checked slice or update, if its fixed starts could move too. Otherwise null.
const ir::op::Window* checked_window_of(const ir::Operation& operation);
/// The position in its operand at which a roll begins.
std::int64_t start_of(const ir::op::Roll& roll, const Shape& shape);

/// Some nodes, but for their operands and the values of their scalars.
struct Description {
  std::vector<std::uint64_t> structure;
  std::vector<std::int64_t> numbers;

  /// Appends a node. Its numbers are its starts and then its extents, unless those always follow
  /// from its operands. An empty tensor has none, since passes remove it. `tag` is the caller's,
  /// and leaves the low 24 bits free.
  void add(const ir::Operation& operation, const ir::Type& type, std::uint64_t tag = 0);
  /// The same for an `Input`, whatever its number.
  void add_input(const ir::Type& type, std::uint64_t tag = 0);

  void clear() noexcept {
    structure.clear();
    numbers.clear();
  }
};

}  // namespace kiln::detail::passes
