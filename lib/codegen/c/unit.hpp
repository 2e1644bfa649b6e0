#pragma once

#include <set>
#include <string>
#include <string_view>

#include "codegen/c/dialect.hpp"
#include "ir/literal.hpp"

namespace kiln::detail::codegen::c {

/// The unsigned integer of a type's size.
DType bits_type(DType dtype);

/// A vector lives in the widest unsigned words that hold it, whatever its elements are, so that it
/// is always moved by one instruction.
struct Words {
  explicit Words(kernel::Type type);

  /// Word number `i` of the variable `name`.
  [[nodiscard]] std::string part(std::string_view name, int i) const;

  DType word;
  int count;
};

/// What comes before the kernel in a translation unit. Types and helper functions are defined when
/// they are first asked for, since compile time grows with every line.
class Unit {
 public:
  explicit Unit(const Dialect& dialect) : dialect_(dialect) {}

  [[nodiscard]] const Dialect& dialect() const { return dialect_; }
  [[nodiscard]] const Vocabulary& words() const { return dialect_.words(); }
  [[nodiscard]] std::string text() const;

  /// The type of a value. 16-bit floats are their bits.
  std::string type(DType dtype);
  /// The type in memory and in arguments, where a bool is a byte.
  std::string stored_type(DType dtype);
  /// The type that moves one value, or a whole vector, to and from memory.
  std::string carrier(kernel::Type type);
  /// As in `volatile __global u32*`.
  [[nodiscard]] std::string pointer(std::string_view qualifier, kernel::Space space,
                                    std::string_view type) const;

  /// An operand with exactly this value.
  std::string literal(ir::Literal value);

  /// Adds lines ahead of every function, once.
  void directive(const std::string& lines);
  /// Defines a helper, once. The body's lines are not indented.
  void function(std::string_view result, const std::string& name, std::string_view parameters,
                std::string_view body);

 private:
  const Dialect& dialect_;
  std::set<std::string> defined_;
  std::string directives_, functions_;
};

}  // namespace kiln::detail::codegen::c
