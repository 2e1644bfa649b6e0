// Sorts for groups whose threads share memory. The length of a row decides: the shortest are
// ranked, a thread to an element; one that fits a tile stays in shared memory for all its rounds;
// and a longer one goes through global memory in each round (long_rows.hpp).

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "ir/support.hpp"
#include "passes/sort/long_rows.hpp"

namespace kiln::detail::passes::sort {
namespace {

/// A thread for each element, whose place is the number of those in its row that precede it.
void rank_rows(Plan& plan, int threads) {
  const SortProblem& problem = plan.problem;
  const std::int64_t per_group = threads / problem.length;
  SortBuilder k(plan, threads);
  const Value length = k.cast(k.length(), DType::i32);
  const Value share = k.size(per_group);
  const auto [own_row, position] = k.divide(k.thread_id(), length);
  const Value row = k.add(k.mul(k.wide(k.group_id()), share), k.wide(own_row));
  const Value exists = k.both(k.less(k.wide(own_row), share), k.less(row, k.size(problem.rows)));

  const Record record = k.read(k.source({}, row), position, 0, exists);
  const std::uint32_t keys = k.on_chip(Space::shared, k.key_type(), threads);
  k.store({keys}, k.thread_id(), 0, k.key(record));
  k.barrier();
  const Value first = k.sub(k.thread_id(), position);
  const Value rank = k.variable(k.number(0));
  k.for_range(first, k.least(k.add(first, length), k.number(threads)), k.number(1), [&](Value j) {
    const Value before = k.precedes(k.load({keys}, j), j, k.key(record), k.thread_id());
    k.set(rank, k.add(k.get(rank), k.cast(before, DType::i32)));
  });
  k.write(k.sink({}, row), k.get(rank), record, exists);
  k.launch("rank", ceil_div(problem.rows, per_group), "sort: each element counts those before it",
           2 * plan.record_bytes(), 6.0 * static_cast<double>(problem.length));
}

/// A group for each row, which stays in shared memory from round to round.
void radix_sort_rows(Plan& plan, const TileShape& shape) {
  SortBuilder k(plan, shape.threads());
  const Value row = k.wide(k.group_id());
  const Records from = k.source({}, row);
  const Records to = k.sink({}, row);
  TileSorter tile(k, shape, k.cast(k.length(), DType::i32));
  tile.for_positions([&](Value position, Value exists) {
    k.write(tile.sorted(), position, k.read(from, position, 0, exists));
  });
  k.barrier();
  k.for_range(k.number(0), k.number(plan.key_bits()), k.number(shape.digit_bits), [&](Value shift) {
    tile.count(tile.sorted(), k.number(0), shift);
    tile.arrange();
    k.barrier();
  });
  tile.for_positions([&](Value position, Value exists) {
    k.write(to, position, k.read(tile.sorted(), position), exists);
  });
  k.launch("rows", plan.problem.rows,
           fmt::format("sort: radix rounds over a row of up to {} in shared memory", shape.size()),
           2 * plan.record_bytes(), 10.0 * plan.key_bits());
}

}  // namespace

void plan_cooperative(Plan& plan) {
  const SortProblem& problem = plan.problem;
  TileShape shape = TileShape::largest(plan);
  if (problem.length <= std::min(longest_ranked_row, shape.threads())) {
    return rank_rows(plan, shape.threads());
  }
  if (problem.length <= shape.size()) {
    const auto needed = static_cast<unsigned>(ceil_div(problem.length, shape.threads()));
    shape.items = std::min(shape.items, static_cast<int>(std::bit_ceil(needed)));
    return radix_sort_rows(plan, shape);
  }
  // Full tiles of a small problem would leave most of the device idle.
  if (problem.count() < (1 << 19)) shape.items = std::min(shape.items, 4);
  if (plan.target.forward_progress) return radix_sort_onesweep(plan, shape);
  radix_sort_in_phases(plan, shape);
}

}  // namespace kiln::detail::passes::sort
