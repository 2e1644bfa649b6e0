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
  void add(const ir::Operation& operation, const ir::Type& type, std::uint64_t tag = 0) {
    if (const auto* map = std::get_if<ir::op::Map>(&operation)) {
      add_head(Form::map, type, static_cast<std::uint64_t>(map->op), tag);
    } else if (std::holds_alternative<ir::op::Scalar>(operation)) {
      add_head(Form::scalar, type, 0, tag);
    } else {
      add_other(operation, type, tag);
    }
  }
  /// The same for an `Input`, whatever its number.
  void add_input(const ir::Type& type, std::uint64_t tag = 0) {
    const std::size_t known = numbers.size();
    for (const std::int64_t extent : type.shape) {
      if (extent == 0) return add_empty_input(type, tag, known);
      numbers.push_back(extent);
    }
    add_head(Form::input, type, type.shape.size(), tag);
  }

  void clear() noexcept {
    structure.clear();
    numbers.clear();
  }

 private:
  enum class Form : std::uint8_t {
    input,
    map,
    scalar,
    subscript,
    assign,
    slice,
    update,
    window,
    pad,
    roll,
    other,
    empty
  };

  void add_head(Form form, const ir::Type& type, std::uint64_t detail, std::uint64_t tag) {
    structure.push_back(tag | (detail << 16) |
                        (std::uint64_t{static_cast<std::uint8_t>(form)} << 8) |
                        static_cast<std::uint64_t>(type.dtype));
  }
  void add_other(const ir::Operation& operation, const ir::Type& type, std::uint64_t tag);
  /// Takes back the numbers after the first `kept`.
  void add_empty_input(const ir::Type& type, std::uint64_t tag, std::size_t kept);
};

}  // namespace kiln::detail::passes
