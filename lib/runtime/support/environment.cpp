#include "runtime/support/environment.hpp"

#include <strings.h>

#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <string>

#include "ir/support.hpp"

namespace kiln::detail::runtime {
namespace {

std::optional<std::int64_t> parse_count(std::string_view text) {
  std::int64_t value = 0;
  const char* last = text.data() + text.size();
  const auto [end, error] = std::from_chars(text.data(), last, value);
  if (error != std::errc() || end != last || value < 0) return std::nullopt;
  return value;
}

/// `KILN_DEBUG` is a level, or a flag for the first one.
std::optional<std::int64_t> debug_level() {
  if (const std::optional<bool> flag = flag_variable("KILN_DEBUG")) return *flag ? 1 : 0;
  return parse_count(variable("KILN_DEBUG"));
}

void require_understood(const char* name, bool understood, std::string_view expected) {
  if (understood || variable(name).empty()) return;
  fail<ValueError>("{} is '{}', but must be {}", name, variable(name), expected);
}

}  // namespace

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::optional<std::int64_t> bytes_variable(const char* name) {
  const std::optional<std::int64_t> bytes = parse_count(variable(name));
  require_understood(name, bytes.has_value(), "a whole number of bytes");
  return bytes;
}

std::optional<bool> flag_variable(const char* name) noexcept {
  const char* text = std::getenv(name);
  const auto is = [&](const char* word) { return text != nullptr && strcasecmp(text, word) == 0; };
  if (is("1") || is("on") || is("true") || is("yes")) return true;
  if (is("0") || is("off") || is("false") || is("no")) return false;
  return std::nullopt;
}

void check_environment() {
  for (const char* name : {"KILN_FUSE", "KILN_LIBRARIES", "KILN_NCCL", "KILN_PERF_MAP"})
    require_understood(name, flag_variable(name).has_value(),
                       "1 or 0 (or on, off, true, false, yes or no)");
  for (const char* name : {"KILN_CACHE_LIMIT", "KILN_MEMORY_LIMIT"}) bytes_variable(name);
  require_understood("KILN_DEBUG", debug_level().has_value(), "a level from 0 to 4");
}

bool logs(Verbosity level) {
  static const std::int64_t wanted = debug_level().value_or(0);
  return static_cast<std::int64_t>(level) <= wanted;
}

void write_log(std::string_view message) {
  // One write, so that the lines of several threads do not mix.
  const std::string line = fmt::format("kiln: {}\n", message);
  std::fwrite(line.data(), 1, line.size(), stderr);
}

}  // namespace kiln::detail::runtime
