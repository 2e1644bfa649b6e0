// Loop-invariant code motion for a reduction. The copies, lanes and threads of the axis that it
// does not change with would all compute the same, so one copy does, and the lanes and threads are
// free to share its own axis. A serial loop computes it in its first trip and remembers it.

#include "passes/lower/invariant_reduction.hpp"

#include <algorithm>
#include <deque>

namespace kiln::detail::passes {
namespace {

/// What tells a point from the others, apart from one axis.
std::vector<std::int64_t> place_of(const Point& point, ir::Var ignored) {
  std::vector<std::int64_t> offsets;
  for (const Point* it = &point; it != nullptr; it = it->parent) {
    if (it->coordinate.var != ignored) offsets.push_back(it->coordinate.at.offset);
  }
  return offsets;
}

Point without_axis(Point point, ir::Var axis, std::deque<Point>& parents) {
  if (point.coordinate.var == axis) point.coordinate = {};
  if (point.parent != nullptr)
    point.parent = &parents.emplace_back(without_axis(*point.parent, axis, parents));
  return point;
}

}  // namespace

void write_invariant(Emitter& emitter, const Reduction& reduction, const Site& site,
                     const std::function<void(const Site&)>& write) {
  kernel::Builder& b = emitter.context.b;
  std::deque<Point> parents;
  std::vector<Point> distinct;
  std::map<std::vector<std::int64_t>, std::size_t> numbers;
  for (const Point& point : *site.points) {
    if (numbers.try_emplace(place_of(point, reduction.outside), distinct.size()).second)
      distinct.push_back(without_axis(point, reduction.outside, parents));
  }
  Site inner = site;
  inner.points = &distinct;

  const Value zero = emitter.context.number(0);
  const Value start = site.points->front().coordinate_of(reduction.outside).tile_start;
  if (b.is_constant(start, 0)) {
    write(inner);
  } else {
    const auto each_result = [&](const auto& function) {
      for (const Accumulator& it : reduction.accumulators) {
        const auto [memo, is_new] = emitter.memos.try_emplace(it.term);
        if (is_new)
          memo->second = b.array({kernel::Space::local, emitter.context.nest[it.term].dtype,
                                  std::ssize(distinct), true});
        for (std::int64_t i = 0; i < std::ssize(distinct); ++i)
          function(distinct[i].values[it.term], kernel::Access{memo->second}, i);
      }
    };
    b.if_then(b.equal(start, zero), [&] {
      write(inner);
      each_result([&](Values& sum, kernel::Access memo, std::int64_t i) {
        b.store(memo, zero, i, b.extract(sum[0], 0));
      });
    });
    each_result(
        [&](Values& sum, kernel::Access memo, std::int64_t i) { sum = {b.load(memo, zero, i)}; });
  }

  for (Point& point : *site.points) {
    for (const Accumulator& it : reduction.accumulators)
      point.values[it.term] = distinct[numbers[place_of(point, reduction.outside)]].tuple(it.term);
  }
}

}  // namespace kiln::detail::passes
