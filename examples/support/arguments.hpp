#pragma once

#include <cstdint>
#include <exception>
#include <initializer_list>
#include <limits>
#include <string>
#include <variant>

namespace example {

/// A command-line option. The variable's value on entry is its default.
struct Option {
  std::string name;
  std::variant<std::int64_t*, double*, std::string*, bool*> variable;
  std::string help;
  double least = 1, most = std::numeric_limits<std::int32_t>::max();  ///< for a number
};

/// Reads the options, and `--device`, which becomes Kiln's default. Ends the program on `--help`
/// and on a mistake.
void parse_arguments(int argc, char** argv, const std::string& description,
                     std::initializer_list<Option> options);

/// Prints the error, and gives the status for `main` to return.
int report(const std::exception& error);

}  // namespace example
