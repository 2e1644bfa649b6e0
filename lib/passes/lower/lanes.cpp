#include "passes/lower/lanes.hpp"

#include <algorithm>
#include <functional>

#include "passes/lower/functions.hpp"
#include "passes/lower/transpose.hpp"

namespace kiln::detail::passes {

// Each step merges the halves of every row. Two vectors' halves fill one vector, so rows share the
// steps, and each row's states meet in the same order as they would alone.
std::vector<Values> reduce_lanes(kernel::Builder& b, const Monoid& monoid, std::vector<Values> rows,
                                 int lanes) {
  if (lanes == 1) return rows;  // the lanes of its values, if they have any, are other rows
  const std::size_t count = rows.size();
  for (int half = lanes / 2; half > 0; half /= 2) {
    const int wanted = rows.size() > 1 ? lanes : lanes / 2;
    const auto halves = [&](const Values& first, const Values& second, int offset) {
      std::vector<int> pattern(wanted);
      for (int i = 0; i < wanted; ++i) pattern[i] = (i / half * 2 * half) + offset + (i % half);
      Values parts = first;
      for (std::size_t i = 0; i < parts.size(); ++i) {
        if (first[i] == second[i] && b.lanes(first[i]) == 1) continue;
        parts[i] = b.permute(b.splat(first[i], lanes), b.splat(second[i], lanes), pattern);
      }
      return parts;
    };
    std::vector<Values> merged;
    for (std::size_t i = 0; i < rows.size(); i += 2) {
      const Values& next = rows[std::min(i + 1, rows.size() - 1)];
      merged.push_back(monoid.merge(halves(rows[i], next, 0), halves(rows[i], next, half)));
    }
    rows = std::move(merged);
    lanes = wanted;
  }
  std::vector<Values> totals(count, rows.front());
  for (std::size_t row = 0; row < count; ++row) {
    for (Value& part : totals[row]) part = slice_lanes(b, part, static_cast<int>(row), 1);
  }
  return totals;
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
