#include "passes/lower/lanes.hpp"

#include <algorithm>

#include "passes/lower/functions.hpp"
#include "passes/lower/transpose.hpp"

namespace kiln::detail::passes {

Values reduce_lanes(kernel::Builder& b, const Monoid& monoid, Values state, int lanes) {
  for (int half = lanes / 2; half > 0; half /= 2) {
    Values upper = state;
    for (Value& part : state) part = slice_lanes(b, part, 0, half);
    for (Value& part : upper) part = slice_lanes(b, part, half, half);
    state = monoid.merge(state, upper);
  }
  return state;
}

// Hillis and Steele's scan.
Scanned scan_lanes(kernel::Builder& b, const Monoid& monoid, Values state, int lanes) {
  const Value place = b.lane_ids({DType::i32, lanes});
  const auto has = [&](int distance) { return b.at_most(b.like(place, distance), place); };
  const auto from_before = [&](Values parts, int distance) {
    std::vector<int> pattern(lanes);
    for (int i = 0; i < lanes; ++i) pattern[i] = std::max(0, i - distance);
    for (Value& part : parts) part = b.lanes(part) > 1 ? b.permute(part, part, pattern) : part;
    return parts;
  };
  for (int distance = 1; distance < lanes; distance *= 2)
    state = select_all(b, has(distance), monoid.merge(from_before(state, distance), state), state);

  Scanned result{select_all(b, has(1), from_before(state, 1), monoid.identity()), state};
  for (Value& part : result.total) part = b.permute(part, part, std::vector(lanes, lanes - 1));
  return result;
}

}  // namespace kiln::detail::passes
