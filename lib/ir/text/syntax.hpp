#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "ir/operation.hpp"

// How operations are spelled in `.kir` text, as ir/operation_table.hpp has it. The printer and the
// reader share this one description.

namespace kiln::detail::ir::text {

/// The number on a file's first line.
inline constexpr int version = 1;

/// The operation with this name, its attributes at their defaults.
const Operation* find_operation(std::string_view name);

/// Every name that the reader knows.
std::vector<std::string_view> operation_names();

/// The names that a wrong one may have been meant as, for a message; empty if there are none.
std::string similar_operations(std::string_view name);

/// A field of an operation, written after its operands.
struct Attribute {
  enum class Style : std::uint8_t {
    positional,  ///< `value`; an operation has at most one
    required,    ///< `name=value`
    optional,    ///< the same, but left out when it has its default
  };
  using Field = std::variant<bool*, std::uint32_t*, std::int64_t*, std::vector<std::int64_t>*,
                             Literal*, std::string*>;

  std::string_view name;
  Style style;
  Field field;
};

/// The attributes of an operation, which point into it.
std::vector<Attribute> attributes_of(Operation& operation);

constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
constexpr bool is_name_character(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || is_digit(c);
}

/// The bytes of the UTF-8 character that starts `text`, or 0 if it is not one.
std::size_t character_length(std::string_view text);

/// Any bytes as a string in double quotes, on one line and in valid UTF-8.
std::string quoted(std::string_view text);

}  // namespace kiln::detail::ir::text
