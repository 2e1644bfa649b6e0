#pragma once

#include <string_view>
#include <vector>

#include "ir/literal.hpp"
#include "ir/text/lexer.hpp"
#include "ir/type.hpp"

namespace kiln::detail::ir::text {

/// Reads the phrases of `.kir` text that do not depend on the graph: types, numbers and lists.
class Tokens : public Lexer {
 public:
  using Lexer::Lexer;

  /// Whether the next token is this symbol or word.
  [[nodiscard]] bool at(std::string_view text) const { return peek().text == text; }
  /// Takes this symbol or word if it is next.
  bool accept(std::string_view text);
  void expect(std::string_view text);
  /// Takes a token of the kind, which messages call `what`.
  Token expect(Token::Kind kind, std::string_view what);
  [[noreturn]] void fail_expecting(std::string_view what) const;

  /// Skips any line ends.
  void skip_lines();
  /// Requires the end of a line or of the file, and skips blank lines.
  void end_line();

  /// Calls `item` for each item of a list that ends with `close`. A last comma is allowed.
  template <class Item>
  void list(std::string_view close, Item item) {
    while (!accept(close)) {
      item();
      if (!accept(",") && !at(close)) fail_expecting("`,` or `" + std::string(close) + '`');
    }
  }

  /// The value of a word that was taken earlier.
  [[nodiscard]] Literal value_of(std::string_view word, DType dtype) const;
  Literal literal(DType dtype);
  /// A number for each of at most `max_rank` axes, in square brackets.
  std::vector<std::int64_t> integers();
  DType element_type();
  Type type();
};

/// A token for a message: in backquotes, and cut short if it is long.
std::string shown(std::string_view text);

}  // namespace kiln::detail::ir::text
