#pragma once

#include <cstdint>
#include <cstdlib>
#include <ranges>
#include <string>

namespace kiln::test {

/// So many seeds from 1, unless `KILN_RANDOM_SEED` and `KILN_RANDOM_COUNT` say otherwise.
inline auto seeds_from_environment(std::uint64_t usual_count) {
  const auto number_in = [](const char* variable, std::uint64_t usual) -> std::uint64_t {
    const char* text = std::getenv(variable);
    return text != nullptr ? std::stoull(text) : usual;
  };
  const std::uint64_t first = number_in("KILN_RANDOM_SEED", 1);
  return std::views::iota(first, first + number_in("KILN_RANDOM_COUNT", usual_count));
}

}  // namespace kiln::test
