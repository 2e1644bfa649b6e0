#include "ir/text/lexer.hpp"

#include <algorithm>
#include <charconv>
#include <utility>

#include "ir/support.hpp"
#include "ir/text/syntax.hpp"

namespace kiln::detail::ir::text {
namespace {

constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
constexpr std::string_view line_ends = "\r\n";

bool is_line_end(char c) { return c == '\n' || c == '\r'; }
bool is_word_character(char c) { return is_name_character(c) || c == '.' || c == '+' || c == '-'; }

/// The first character, or the first byte if that is not UTF-8.
std::string_view first_character(std::string_view text) {
  return text.substr(0, std::max<std::size_t>(character_length(text), 1));
}

std::size_t count_characters(std::string_view text) {
  std::size_t count = 0;
  for (; !text.empty(); ++count) text.remove_prefix(first_character(text).size());
  return count;
}

/// The text with one harmless character for each of its own, so that a caret under it lines up.
std::string displayed(std::string_view text) {
  std::string shown;
  while (!text.empty()) {
    const std::string_view character = first_character(text);
    const auto lead = static_cast<unsigned char>(character[0]);
    const bool control = character.size() == 1 ? lead < ' ' || lead > '~' : character < "\xc2\xa0";
    shown += lead == '\t' ? " " : control ? "?" : character;
    text.remove_prefix(character.size());
  }
  return shown;
}

}  // namespace

Lexer::Lexer(std::string_view source, std::string_view file) : source_(source), file_(file) {
  if (source_.starts_with(byte_order_mark)) source_.remove_prefix(byte_order_mark.size());
  rest_ = source_;
  if (rest_.starts_with("\xff\xfe") || rest_.starts_with("\xfe\xff") ||
      rest_.substr(0, 2).find('\0') != std::string_view::npos) {
    fail_at(rest_, "this is UTF-16 or binary data; save the file as UTF-8 text");
  }
  scan();
}

Token Lexer::take() {
  Token token = std::exchange(next_, {});
  scan();
  return token;
}

template <class Predicate>
std::string_view Lexer::scan_while(Predicate matches) {
  const std::string_view matched(rest_.begin(), std::ranges::find_if_not(rest_, matches));
  rest_.remove_prefix(matched.size());
  return matched;
}

void Lexer::skip_blanks() {
  for (;;) {
    scan_while(
        [&](char c) { return c == ' ' || c == '\t' || (open_brackets_ > 0 && is_line_end(c)); });
    if (!rest_.starts_with('#')) return;
    scan_while([](char c) { return !is_line_end(c); });
  }
}

void Lexer::scan() {
  skip_blanks();
  const std::string_view start = rest_;
  if (rest_.empty()) {
    next_.kind = Token::Kind::file_end;
  } else if (!scan_while(is_line_end).empty()) {
    next_.kind = Token::Kind::line_end;
  } else if (!scan_while(is_word_character).empty()) {
    next_.kind = Token::Kind::word;
  } else if (rest_[0] == '%') {
    scan_name();
  } else if (rest_[0] == '"') {
    next_.kind = Token::Kind::string;
    scan_string();
  } else if (std::string_view("()[]{},:=").find(rest_[0]) != std::string_view::npos) {
    next_.kind = Token::Kind::symbol;
    if (rest_[0] == '(' || rest_[0] == '[') ++open_brackets_;
    if (rest_[0] == ')' || rest_[0] == ']') --open_brackets_;
    rest_.remove_prefix(1);
  } else {
    fail_on_character();
  }
  next_.text = start.substr(0, start.size() - rest_.size());
}

void Lexer::scan_name() {
  const std::string_view start = rest_;
  next_.kind = Token::Kind::name;
  rest_.remove_prefix(1);
  if (rest_.starts_with('"')) {
    next_.has_label = true;
    scan_string();
  } else if (!rest_.empty() && !is_digit(rest_[0])) {
    next_.content = scan_while(is_name_character);
    next_.has_label = !next_.content.empty();
  }
  const bool numbered = !next_.has_label || rest_.starts_with('.');
  if (numbered) {
    rest_.remove_prefix(next_.has_label ? 1 : 0);
    next_.number = scan_while(is_digit);
  }
  if ((numbered && next_.number.empty()) || (!rest_.empty() && is_word_character(rest_[0]))) {
    fail_at(start, "a name is like `%x_1` or `%3`; put any other in quotes, as in `%\"a b\"`");
  }
}

void Lexer::scan_string() {
  const std::string_view start = rest_;
  rest_.remove_prefix(1);
  while (!rest_.starts_with('"')) {
    if (rest_.empty() || is_line_end(rest_[0])) fail_at(start, "this string has no closing quote");
    const std::size_t length = character_length(rest_);
    if (length == 0) fail_on_character();
    if (rest_[0] == '\\') {
      scan_escape();
    } else {
      next_.content += rest_.substr(0, length);
      rest_.remove_prefix(length);
    }
  }
  rest_.remove_prefix(1);
}

void Lexer::scan_escape() {
  if (rest_.starts_with("\\\\") || rest_.starts_with("\\\"")) {
    next_.content += rest_[1];
    rest_.remove_prefix(2);
    return;
  }
  unsigned char byte = 0;
  if (!rest_.starts_with("\\x") || rest_.size() < 4 ||
      std::from_chars(rest_.data() + 2, rest_.data() + 4, byte, 16).ptr != rest_.data() + 4) {
    fail_at(rest_, R"(the escapes are `\\`, `\"`, and `\x` with two hexadecimal digits)");
  }
  next_.content += static_cast<char>(byte);
  rest_.remove_prefix(4);
}

void Lexer::fail_on_character() const {
  const std::string_view character = first_character(rest_);
  const auto lead = static_cast<unsigned char>(character[0]);
  if (character_length(rest_) == 0) {
    fail_at(rest_, fmt::format("the byte {:#04x} is not UTF-8; save the file as UTF-8 text", lead));
  }
  if (lead == '/' || lead == ';') {
    fail_at(rest_, fmt::format("unexpected `{}`; a comment starts with `#`", character));
  }
  if (lead > ' ' && lead <= '~') fail_at(rest_, fmt::format("unexpected `{}`", character));
  // It may be invisible, or look like a character that would be right.
  std::uint32_t code = character.size() == 1 ? lead : lead & (0x7fU >> character.size());
  for (const char c : character.substr(1)) code = (code << 6) | (c & 0x3fU);
  fail_at(rest_,
          fmt::format("unexpected U+{:04X}; outside quotes and comments, use plain ASCII", code));
}

std::size_t Lexer::line_of(std::string_view place) const {
  const std::string_view before(source_.data(), place.data());
  std::size_t line = 1;
  for (std::size_t i = 0; i < before.size(); ++i) {
    if (is_line_end(before[i]) && source_.substr(i, 2) != "\r\n") ++line;
  }
  return line;
}

void Lexer::fail_at(std::string_view place, std::string_view message) const {
  constexpr std::size_t reach = 100;  // bytes shown on each side, since a line may be huge
  std::string_view before(source_.data(), place.data());
  std::string_view after = source_.substr(before.size(), reach);
  before.remove_prefix(before.find_last_of(line_ends) + 1);
  after = after.substr(0, after.find_first_of(line_ends));
  const std::string left = before.size() > reach
                               ? "..." + displayed(before.substr(before.size() - reach))
                               : displayed(before);
  fail<ParseError>("{}:{}:{}: {}\n  {}{}\n  {:{}}^", file_, line_of(place),
                   count_characters(before) + 1, displayed(message), left, displayed(after), "",
                   count_characters(left));
}

}  // namespace kiln::detail::ir::text
