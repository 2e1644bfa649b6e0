#include "passes/lower/grid.hpp"

#include "ir/support.hpp"

namespace kiln::detail::passes {
namespace {

/// A group may wait only for groups that have started, whatever order the device starts them in, so
/// such groups number themselves as they arrive.
Value group_number(Emitter& emitter) {
  Context& context = emitter.context;
  kernel::Builder& b = context.b;
  if (!context.loops.tickets) return b.group_id();
  const Value zero = b.integer(DType::i32, 0);
  const Value ticket = b.atomic(ScalarOp::add, context.array(*context.loops.tickets, true), zero,
                                b.like(zero, 1), b.equal(b.thread_id(), zero));
  return emitter.group.broadcast({ticket})[0];
}

}  // namespace

// The group's number is delinearised, fastest dimension first. Even a small count of trips is a
// parameter, since it follows from sizes that are not small.
Grid::Grid(Emitter& emitter, const Block& kernel) {
  Context& context = emitter.context;
  kernel::Builder& b = context.b;
  std::map<int, std::int64_t> counts;
  std::vector<int> reversed;
  for_each<For>(kernel, [&](const For& loop) {
    if (loop.backwards) reversed.push_back(loop.dimension);
    if (loop.kind == LoopKind::grid)
      counts[loop.dimension] = trips_of(loop, context.pool.extent(loop.axis));
  });

  Value rest = b.cast(group_number(emitter), context.index_type);
  for (const auto& [dimension, count] : counts) {
    if (count > INT32_MAX / groups_)
      fail<ValueError>("a kernel over {} rows is too large to launch", context.nest.row_count());
    groups_ *= count;
    Value& trip = trips_[dimension] = rest;
    if (dimension == counts.rbegin()->first) break;  // the slowest needs no division
    rest = context.divide(trip, count, false);
    trip = b.sub(trip, b.mul(rest, context.count(count)));
  }
  for (const int dimension : reversed)
    trips_[dimension] = b.sub(context.count(counts[dimension] - 1), trips_[dimension]);
}

}  // namespace kiln::detail::passes
