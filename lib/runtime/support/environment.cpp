#include "runtime/support/environment.hpp"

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

}  // namespace

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::optional<std::int64_t> bytes_variable(const char* name) {
  const std::string_view text = variable(name);
  const std::optional<std::int64_t> bytes = parse_count(text);
  if (!bytes && !text.empty()) {
    fail<ValueError>("{} is '{}', but must be a whole number of bytes", name, text);
  }
  return bytes;
}

bool logs(Verbosity level) {
  static const std::int64_t wanted = parse_count(variable("KILN_DEBUG")).value_or(0);
  return static_cast<std::int64_t>(level) <= wanted;
}

void write_log(std::string_view message) {
  // One write, so that the lines of several threads do not mix.
  const std::string line = fmt::format("kiln: {}\n", message);
  std::fwrite(line.data(), 1, line.size(), stderr);
}

}  // namespace kiln::detail::runtime
