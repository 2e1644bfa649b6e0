#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace kiln::detail::ir::text {

struct Token {
  enum class Kind : std::uint8_t {
    word,    ///< a keyword, an operation, a type or a number
    name,    ///< `%x`
    string,  ///< in double quotes
    symbol,  ///< one of `()[]{},:=`
    line_end,
    file_end,
  };

  Kind kind = Kind::file_end;
  std::string_view text;  ///< as written; it points into the source, and so gives the position
  std::string content;    ///< of a string, or a name's label, with escapes undone
  bool has_label = false;
  std::string_view number;  ///< a name's number, which follows its label if it has one
};

/// Splits `.kir` text into tokens. Inside round and square brackets a line may go on.
class Lexer {
 public:
  /// `file` is the name that messages give. Both strings must outlive the lexer.
  Lexer(std::string_view source, std::string_view file);

  [[nodiscard]] const Token& peek() const { return next_; }
  Token take();

  /// Throws a `ParseError` that shows `place`, which is a part of the source.
  [[noreturn]] void fail_at(std::string_view place, std::string_view message) const;
  [[nodiscard]] std::size_t line_of(std::string_view place) const;

 private:
  void scan();
  void skip_blanks();
  void scan_name();
  void scan_string();
  void scan_escape();
  template <class Predicate>
  std::string_view scan_while(Predicate matches);
  [[noreturn]] void fail_on_character() const;

  std::string_view source_, file_;
  std::string_view rest_;
  Token next_;
  int open_brackets_ = 0;
};

}  // namespace kiln::detail::ir::text
