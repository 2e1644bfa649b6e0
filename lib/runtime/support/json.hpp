#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace kiln::detail::runtime {

/// A JSON value, held as its text. It is valid whatever it is made from: bytes that are not UTF-8
/// become U+FFFD, and the numbers that JSON lacks become the strings "inf", "-inf" and "nan".
class Json {
 public:
  Json() = default;
  Json(std::string_view string);
  Json(const std::string& string) : Json(std::string_view(string)) {}
  Json(const char* string) : Json(std::string_view(string)) {}
  Json(bool value) : text_(value ? "true" : "false") {}
  Json(double number);
  template <std::integral T>
  Json(T number) : text_(std::to_string(number)) {}

  static Json array(const std::vector<Json>& items);
  static Json object(std::initializer_list<std::pair<std::string_view, Json>> members);
  /// The array of `convert(item)` for each item.
  template <class Range, class F>
  static Json array(const Range& range, F convert) {
    std::vector<Json> items;
    for (const auto& item : range) items.emplace_back(convert(item));
    return array(items);
  }

  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  std::string text_ = "null";
};

}  // namespace kiln::detail::runtime
