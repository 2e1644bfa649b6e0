#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <string>
#include <string_view>

namespace kiln::detail::inspect {

/// "1 kernel", "2 kernels", "2 launches".
inline std::string counted(std::uint64_t count, std::string_view noun) {
  const std::string_view plural = noun.ends_with("ch") ? "es" : "s";
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : plural);
}

/// The text of `convert(item)` for each item, with commas between.
template <class Range, class F>
std::string listed(const Range& range, F convert) {
  std::string text;
  for (const auto& item : range) text += (text.empty() ? "" : ", ") + convert(item);
  return text;
}

}  // namespace kiln::detail::inspect
