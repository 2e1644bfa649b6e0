#include "ir/text/syntax.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <unordered_map>

#include "ir/operation_table.hpp"
#include "ir/support.hpp"

namespace kiln::detail::ir::text {
namespace {

using table::Style;

struct Spelling {
  std::string_view name;
  Operation operation;
};

std::vector<Spelling> make_spellings() {
  std::vector<Spelling> all;
  table::for_each_operation([&]<class Op>(Op op) {
    if (has_trait(op, Trait::internal)) return;
    const table::Names& names = table::row_of<Op>.names;
    for (std::size_t i = 0; i < names.size(); ++i) {
      table::for_each_field(op, [&]<class F, class T>(const F& /*field*/, T& member) {
        if constexpr (F::style == Style::in_name) member = static_cast<T>(i);
      });
      if (!names[i].empty()) all.push_back({names[i], op});
    }
  });
  return all;
}

const std::vector<Spelling>& spellings() {
  static const std::vector<Spelling> all = make_spellings();
  return all;
}

/// Whether two words differ in one letter, or in the order of two neighbours.
bool is_slip(std::string_view a, std::string_view b) {
  while (!a.empty() && !b.empty() && a.front() == b.front()) a = a.substr(1), b = b.substr(1);
  while (!a.empty() && !b.empty() && a.back() == b.back()) a.remove_suffix(1), b.remove_suffix(1);
  if (a.size() == 2 && b.size() == 2) return a[0] == b[1] && a[1] == b[0];
  return a.size() <= 1 && b.size() <= 1;
}

constexpr Attribute::Style style_in_text(Style style) {
  if (style == Style::positional) return Attribute::Style::positional;
  return style == Style::optional ? Attribute::Style::optional : Attribute::Style::required;
}

}  // namespace

const Operation* find_operation(std::string_view name) {
  static const auto by_name = [] {
    std::unordered_map<std::string_view, const Operation*> table;
    for (const Spelling& spelling : spellings()) table[spelling.name] = &spelling.operation;
    return table;
  }();
  const auto found = by_name.find(name);
  return found == by_name.end() ? nullptr : found->second;
}

std::vector<std::string_view> operation_names() {
  std::vector<std::string_view> names;
  for (const Spelling& spelling : spellings()) names.push_back(spelling.name);
  return names;
}

std::string similar_operations(std::string_view name) {
  std::string relatives;
  std::string slips;
  const auto add = [](std::string& list, std::string_view known) {
    list += fmt::format("{}`{}`", list.empty() ? "" : " or ", known);
  };
  for (const std::string_view known : operation_names()) {
    const std::size_t dot = known.find('.');
    if (known.substr(0, dot) == name || known.substr(dot + 1) == name) add(relatives, known);
    if (is_slip(name, known)) add(slips, known);
  }
  return relatives.empty() ? slips : relatives;
}

std::vector<Attribute> attributes_of(Operation& operation) {
  std::vector<Attribute> attributes;
  const auto add = [&]<class F>(const F& field, auto& member) {
    if constexpr (F::style != Style::in_name && F::style != Style::unwritten &&
                  F::style != Style::hidden) {
      attributes.push_back({field.name, style_in_text(F::style), &member});
    }
  };
  std::visit([&](auto& op) { table::for_each_field(op, add); }, operation);
  return attributes;
}

std::size_t character_length(std::string_view text) {
  const auto byte = [&](std::size_t i) { return static_cast<unsigned char>(text[i]); };
  if (byte(0) < 0x80) return 1;
  const std::size_t length = std::countl_one(byte(0));
  if (length < 2 || length > 4 || length > text.size()) return 0;
  std::uint32_t code = byte(0) & (0x7fU >> length);
  for (std::size_t i = 1; i < length; ++i) {
    if (byte(i) >> 6 != 2) return 0;
    code = (code << 6) | (byte(i) & 0x3fU);
  }
  constexpr std::array<std::uint32_t, 3> least{0x80, 0x800, 0x10000};
  const bool surrogate = code >= 0xd800 && code < 0xe000;
  return code >= least[length - 2] && code <= 0x10ffff && !surrogate ? length : 0;
}

std::string quoted(std::string_view text) {
  std::string out = "\"";
  while (!text.empty()) {
    const auto c = static_cast<unsigned char>(text.front());
    const std::size_t length = character_length(text);
    if (length == 0 || c < ' ' || c == 0x7f) {
      out += fmt::format("\\x{:02x}", c);
    } else {
      if (c == '"' || c == '\\') out += '\\';
      out += text.substr(0, length);
    }
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return out + '"';
}

}  // namespace kiln::detail::ir::text
