#include "runtime/support/json.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "ir/text/syntax.hpp"

namespace kiln::detail::runtime {

Json::Json(std::string_view string) : text_("\"") {
  while (!string.empty()) {
    const std::size_t length = ir::text::character_length(string);
    const auto first = static_cast<unsigned char>(string[0]);
    if (length == 0) {
      text_ += "\\ufffd";
    } else if (first < ' ') {
      text_ += fmt::format("\\u{:04x}", first);
    } else {
      if (first == '"' || first == '\\') text_ += '\\';
      text_ += string.substr(0, length);
    }
    string.remove_prefix(std::max<std::size_t>(length, 1));
  }
  text_ += '"';
}

Json::Json(double number) : text_(std::isnan(number) ? "nan" : fmt::format("{}", number)) {
  if (!std::isfinite(number)) text_ = '"' + text_ + '"';
}

Json Json::array(const std::vector<Json>& items) {
  Json json;
  json.text_ = "[";
  for (const Json& item : items) json.text_ += (&item == items.data() ? "" : ", ") + item.text_;
  json.text_ += ']';
  return json;
}

Json Json::object(std::initializer_list<std::pair<std::string_view, Json>> members) {
  Json json;
  json.text_ = "{";
  std::string_view comma;
  for (const auto& [key, value] : members) {
    json.text_ += fmt::format("{}{}: {}", std::exchange(comma, ", "), Json(key).text_, value.text_);
  }
  json.text_ += '}';
  return json;
}

}  // namespace kiln::detail::runtime
