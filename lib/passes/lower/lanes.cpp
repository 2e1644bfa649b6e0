#include "passes/lower/lanes.hpp"

#include <algorithm>
#include <functional>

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

// Sklansky's scan: the upper half of each block takes in the last lane of its lower half. Its first
// steps stay within 16 bytes, where a CPU moves lanes fastest.
Scanned scan_lanes(kernel::Builder& b, const Monoid& monoid, Values state, int lanes) {
  const Value place = b.lane_ids({DType::i32, lanes});
  const auto has_any = [&](int bits) {
    return b.less(b.like(place, 0), b.compute(ScalarOp::bit_and, {place, b.like(place, bits)}));
  };
  const auto moved = [&](Values parts, const std::function<int(int)>& source) {
    std::vector<int> pattern(lanes);
    for (int i = 0; i < lanes; ++i) pattern[i] = source(i);
    for (Value& part : parts) part = b.lanes(part) > 1 ? b.permute(part, part, pattern) : part;
    return parts;
  };
  for (int half = 1; half < lanes; half *= 2) {
    const Values lower = moved(state, [&](int i) { return i - (i % (2 * half)) + half - 1; });
    state = select_all(b, has_any(half), monoid.merge(lower, state), state);
  }

  const Values before = moved(state, [](int i) { return std::max(0, i - 1); });
  Scanned result{select_all(b, has_any(lanes - 1), before, monoid.identity()), state, state};
  for (Value& part : result.total) part = b.permute(part, part, std::vector(lanes, lanes - 1));
  return result;
}

}  // namespace kiln::detail::passes
