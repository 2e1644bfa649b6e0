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
    const std::size_t first = structure.size();
    structure.push_back(0);
    const std::uint64_t head = add_tail(operation, type);
    structure[first] = head | tag;
  }
  /// Appends all but the first word of its structure, and gives that.
  [[nodiscard]] std::uint64_t add_tail(const ir::Operation& operation, const ir::Type& type) {
    const std::uint64_t word = only_word_of(operation, type);
    return word != 0 ? word : add_other(operation, type);
  }
  /// The same for an `Input`, whatever its number.
  [[nodiscard]] std::uint64_t add_input_tail(const ir::Type& type);

  /// The whole description of a map or a scalar, which most nodes are. 0 for any other.
  [[nodiscard]] static std::uint64_t only_word_of(const ir::Operation& operation,
                                                  const ir::Type& type) {
    if (const auto* map = std::get_if<ir::op::Map>(&operation)) [[likely]]
      return head_of(Form::map, type, static_cast<std::uint64_t>(map->op)) | (map->negated << 12);
    return std::holds_alternative<ir::op::Scalar>(operation) ? head_of(Form::scalar, type, 0) : 0;
  }
  /// The structure of an `Input` that is not empty. Its numbers are its extents.
  [[nodiscard]] static std::uint64_t word_of_input(const ir::Type& type) {
    return head_of(Form::input, type, type.shape.size());
  }

  void clear() noexcept {
    structure.clear();
    numbers.clear();
  }

 private:
  /// At most sixteen, since the other half of its byte holds a map's `negated`.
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

  static std::uint64_t head_of(Form form, const ir::Type& type, std::uint64_t detail) {
    return (detail << 16) | (std::uint64_t{static_cast<std::uint8_t>(form)} << 8) |
           static_cast<std::uint64_t>(type.dtype);
  }
  std::uint64_t add_other(const ir::Operation& operation, const ir::Type& type);
};

}  // namespace kiln::detail::passes
