#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

namespace kiln::detail::runtime {

/// An environment variable's value; empty if it is not set.
std::string_view variable(const char* name);

/// A variable that holds a number of bytes. Throws `ValueError` if it holds anything else.
std::optional<std::int64_t> bytes_variable(const char* name);

/// The values of `KILN_DEBUG`. Each includes those before it.
enum class Verbosity : std::uint8_t { silent, events, plans, graphs, sources };

bool logs(Verbosity level);
void write_log(std::string_view message);

/// Writes to standard error if `KILN_DEBUG` asks for that much.
template <class... Args>
void log(Verbosity level, fmt::format_string<Args...> format, Args&&... args) {
  if (logs(level)) write_log(fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace kiln::detail::runtime
