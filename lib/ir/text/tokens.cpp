#include "ir/text/tokens.hpp"

#include "ir/support.hpp"
#include "ir/text/literal_text.hpp"

namespace kiln::detail::ir::text {

std::string shown(std::string_view text) {
  constexpr std::size_t longest = 60;
  return fmt::format("`{}{}`", text.substr(0, longest), text.size() > longest ? "..." : "");
}

bool Tokens::accept(std::string_view text) {
  if (!at(text)) return false;
  take();
  return true;
}

void Tokens::expect(std::string_view text) {
  if (!accept(text)) fail_expecting(shown(text));
}

Token Tokens::expect(Token::Kind kind, std::string_view what) {
  if (peek().kind != kind) fail_expecting(what);
  return take();
}

void Tokens::fail_expecting(std::string_view what) const {
  std::string found = shown(peek().text);
  if (peek().kind == Token::Kind::line_end) found = "the end of the line";
  if (peek().kind == Token::Kind::file_end) found = "the end of the file";
  fail_at(peek().text, fmt::format("expected {}, but found {}", what, found));
}

void Tokens::skip_lines() {
  while (peek().kind == Token::Kind::line_end) take();
}

void Tokens::end_line() {
  if (peek().kind != Token::Kind::file_end) expect(Token::Kind::line_end, "the end of the line");
  skip_lines();
}

Literal Tokens::value_of(std::string_view word, DType dtype) const {
  try {
    return parse_literal(word, dtype);
  } catch (const ValueError& error) {
    fail_at(word, error.what());
  }
}

Literal Tokens::literal(DType dtype) {
  const auto* what = dtype == DType::boolean ? "`true` or `false`" : "a number";
  return value_of(expect(Token::Kind::word, what).text, dtype);
}

std::vector<std::int64_t> Tokens::integers() {
  std::vector<std::int64_t> numbers;
  expect("[");
  list("]", [&] {
    if (numbers.size() == max_rank) {
      fail_at(peek().text, fmt::format("a tensor has at most {} axes", max_rank));
    }
    numbers.push_back(literal(DType::i64).as_integer());
  });
  return numbers;
}

DType Tokens::element_type() {
  for (int i = 0; i <= static_cast<int>(DType::c128); ++i) {
    if (accept(name_of(static_cast<DType>(i)))) return static_cast<DType>(i);
  }
  fail_expecting("an element type (bool, i8 to i64, u8 to u64, f16, bf16, f32, f64, c64 or c128)");
}

Type Tokens::type() {
  const DType dtype = element_type();
  if (!at("[")) fail_expecting("a shape such as `[2, 3]`, or `[]` for a single value");
  return {dtype, integers()};
}

}  // namespace kiln::detail::ir::text
