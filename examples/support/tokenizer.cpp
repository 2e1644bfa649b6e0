// A text is cut into words by a regular expression. Each word starts as its bytes, and neighbours
// are merged in the order in which training found them (Sennrich, Haddow and Birch).

#include "support/tokenizer.hpp"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <array>
#include <memory>

#include "support/json_file.hpp"

namespace example {
namespace {

/// GPT-2's own has \s, which to PCRE2 also means U+180E.
constexpr std::string_view word_pattern =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\p{White_Space}\p{L}\p{N}]+|)"
    R"(\p{White_Space}+(?!\P{White_Space})|\p{White_Space}+)";

std::string pcre2_message(int code) {
  std::array<PCRE2_UCHAR, 256> text{};
  pcre2_get_error_message(code, text.data(), text.size());
  return reinterpret_cast<const char*>(text.data());
}

std::vector<std::string_view> words_of(std::string_view text) {
  int error = 0;
  PCRE2_SIZE offset = 0;
  const std::unique_ptr<pcre2_code, decltype(&pcre2_code_free)> pattern(
      pcre2_compile(reinterpret_cast<PCRE2_SPTR>(word_pattern.data()), word_pattern.size(),
                    PCRE2_UTF | PCRE2_UCP, &error, &offset, nullptr),
      pcre2_code_free);
  if (!pattern) throw kiln::ValueError("PCRE2 refuses the pattern: " + pcre2_message(error));
  const std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> match(
      pcre2_match_data_create(1, nullptr), pcre2_match_data_free);

  std::vector<std::string_view> words;
  for (std::size_t start = 0; start < text.size(); start += words.back().size()) {
    // Every character matches, and the first search checks the encoding of the whole text.
    const int found =
        pcre2_match(pattern.get(), reinterpret_cast<PCRE2_SPTR>(text.data()), text.size(), start,
                    start > 0 ? PCRE2_NO_UTF_CHECK : 0, match.get(), nullptr);
    if (found < 0) throw kiln::ValueError("cannot split the text: " + pcre2_message(found));
    words.push_back(text.substr(start, pcre2_get_ovector_pointer(match.get())[1] - start));
  }
  return words;
}

/// The file spells each byte as a visible character: itself in Latin-1, or else the next one from
/// U+0100 on. This gives the byte for each such character in UTF-8.
std::unordered_map<std::string, char> bytes_by_spelling() {
  std::unordered_map<std::string, char> bytes;
  for (int byte = 0, spare = 0x100; byte < 0x100; ++byte) {
    const bool is_visible = (byte > 0x20 && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
    const int code = is_visible ? byte : spare++;
    bytes[code < 0x80 ? std::string{char(code)}
                      : std::string{char(0xC0 | (code >> 6)), char(0x80 | (code & 0x3F))}] =
        char(byte);
  }
  return bytes;
}

std::string bytes_of(const std::string& spelling) {
  static const std::unordered_map known = bytes_by_spelling();
  std::string bytes;
  for (std::size_t at = 0; at < spelling.size();) {
    const auto found = known.find(spelling.substr(at, (spelling[at] & 0x80) == 0 ? 1 : 2));
    if (found == known.end()) throw std::runtime_error("'" + spelling + "' does not spell bytes");
    bytes += found->second;
    at += found->first.size();
  }
  return bytes;
}

/// Older files have "a b", and newer ones ["a", "b"].
std::pair<std::string, std::string> parts_of(const nlohmann::json& merge) {
  if (merge.is_array()) return merge;
  const auto& both = merge.get_ref<const std::string&>();
  const std::size_t space = both.find(' ');
  if (space == std::string::npos) throw std::runtime_error("the merge '" + both + "' is no pair");
  return {both.substr(0, space), both.substr(space + 1)};
}

}  // namespace

Tokenizer::Tokenizer(const std::string& path) {
  read_json(path, [&](const nlohmann::json& json) {
    const nlohmann::json& model = json.at("model");
    require_setting(model, "type", "BPE");
    require_setting(json, "normalizer", nullptr);
    require_setting(json.at("pre_tokenizer"), "type", "ByteLevel");
    require_setting(json.at("pre_tokenizer"), "add_prefix_space", false);
    require_setting(json.at("pre_tokenizer"), "use_regex", true);

    for (const nlohmann::json& token : json.value("added_tokens", nlohmann::json::array()))
      added_[token.at("content")] = token.at("id");
    added_.erase("");
    for (const auto& [text, token] : added_) bytes_[token] = text;
    for (const auto& [spelling, token] : model.at("vocab").items()) {
      if (!added_.contains(spelling)) tokens_[bytes_[token] = bytes_of(spelling)] = token;
    }
    const auto token_of = [&](const std::string& spelling) {
      const auto found = tokens_.find(bytes_of(spelling));
      if (found == tokens_.end()) throw std::runtime_error("'" + spelling + "' is no token");
      return found->second;
    };
    for (const auto& [spelling, byte] : bytes_by_spelling()) token_of(spelling);
    for (const nlohmann::json& merge : model.at("merges")) {
      const auto [first, second] = parts_of(merge);
      token_of(first + second);
      ranks_.emplace(std::pair{token_of(first), token_of(second)}, ranks_.size());
    }
  });
}

std::vector<std::int64_t> Tokenizer::encode(std::string_view text) const {
  std::vector<std::int64_t> tokens;
  while (!text.empty()) {
    // The first added token in the text, and the longest of those that start there.
    std::size_t end = text.size();
    const std::pair<const std::string, std::int64_t>* next = nullptr;
    for (const auto& added : added_) {
      if (const std::size_t at = text.find(added.first); at <= end) end = at, next = &added;
    }
    for (const std::string_view word : words_of(text.substr(0, end))) encode_word(word, tokens);
    if (next == nullptr) break;
    tokens.push_back(next->second);
    text.remove_prefix(end + next->first.size());
  }
  return tokens;
}

void Tokenizer::encode_word(std::string_view word, std::vector<std::int64_t>& tokens) const {
  std::vector<std::int64_t> parts;
  for (const char byte : word) parts.push_back(tokens_.at({byte}));
  while (true) {
    std::size_t best = 0, best_rank = ranks_.size();
    for (std::size_t i = 0; i + 1 < parts.size(); ++i) {
      const auto found = ranks_.find({parts[i], parts[i + 1]});
      if (found != ranks_.end() && found->second < best_rank) best = i, best_rank = found->second;
    }
    if (best_rank == ranks_.size()) break;
    parts[best] = tokens_.at(decode(parts[best]) + decode(parts[best + 1]));
    parts.erase(parts.begin() + static_cast<std::ptrdiff_t>(best) + 1);
  }
  tokens.insert(tokens.end(), parts.begin(), parts.end());
}

std::string Tokenizer::decode(std::int64_t token) const {
  const auto found = bytes_.find(token);
  return found != bytes_.end() ? found->second : "";
}

}  // namespace example
