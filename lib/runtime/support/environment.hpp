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

/// A variable that turns something on or off: 1, on, true or yes; 0, off, false or no; in any case.
/// Gives nothing if it is not set, or holds anything else, which `check_environment` reports.
std::optional<bool> flag_variable(const char* name) noexcept;

/// Throws a `ValueError` for the first of Kiln's flags and numbers that cannot be understood. Some
/// are read where nothing may be thrown, so this is called whenever a device is looked up.
void check_environment();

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
