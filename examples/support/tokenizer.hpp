#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

namespace example {

/// GPT-2's byte-level byte-pair encoding.
class Tokenizer {
 public:
  /// Reads a tokenizer.json. Throws `IoError` if it is damaged, or of another kind.
  explicit Tokenizer(const std::string& path);

  /// The tokens of a text. Throws `ValueError` unless it is UTF-8.
  [[nodiscard]] std::vector<std::int64_t> encode(std::string_view text) const;
  /// The bytes of a token, which may be only a part of a character. None if it is unknown.
  [[nodiscard]] std::string decode(std::int64_t token) const;

 private:
  void encode_word(std::string_view word, std::vector<std::int64_t>& tokens) const;

  std::unordered_map<std::string, std::int64_t> tokens_;  ///< by their bytes
  std::unordered_map<std::int64_t, std::string> bytes_;
  std::map<std::string, std::int64_t> added_;  ///< such as <|endoftext|>, which are never split
  /// For each pair of tokens that may be merged, how early that is done.
  std::map<std::pair<std::int64_t, std::int64_t>, std::size_t> ranks_;
};

}  // namespace example
