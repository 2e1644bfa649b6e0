#include "passes/schedule/presets.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cstdlib>
#include <string>

namespace kiln::detail::passes {

bool prefers_inner_sweep(const Profile& profile) {
  constexpr std::int64_t long_enough = 64;
  return profile.inner.extent >= long_enough && !profile.in_order && !profile.has_scan &&
         profile.contiguous_bytes(profile.inner.var) > profile.strided_bytes(profile.inner.var);
}

int copies_within(int budget, int size, int most) {
  const int fit = std::max(1, budget / std::max(1, size));
  return static_cast<int>(std::bit_floor(static_cast<unsigned>(std::clamp(most, 1, fit))));
}

int power_of_two_for(std::int64_t value, int most) {
  return static_cast<int>(
      std::bit_ceil(static_cast<unsigned>(std::clamp<std::int64_t>(value, 1, most))));
}

int unroll_limit_for(const Profile& profile, int rows, int budget) {
  const auto copies = [](const Profile::Sweep& sweep, int limit) {
    return sweep.extent <= limit ? sweep.extent : 1;
  };
  for (const int limit : std::array{32, 16, 8, 4, 2}) {
    const std::int64_t step =
        profile.outer.size + (copies(profile.inner, limit) * profile.inner.size);
    if (rows * copies(profile.outer, limit) * step <= budget) return limit;
  }
  return 1;
}

int tuned(std::string_view name, int value) {
  static const std::string overrides = [] {
    const char* text = std::getenv("KILN_INTERNAL_TUNING");
    return text == nullptr ? std::string() : ',' + std::string(text);
  }();
  if (overrides.empty()) return value;
  const std::string key = ',' + std::string(name) + '=';
  if (const std::size_t at = overrides.find(key); at != std::string::npos) {
    std::from_chars(overrides.data() + at + key.size(), overrides.data() + overrides.size(), value);
  }
  return value;
}

}  // namespace kiln::detail::passes
