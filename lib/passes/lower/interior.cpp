// In the interior each test of a position is a constant. The kernel builder then folds the choices
// and masks that depend on it, and drops what only the edges need. To find the interior costs a few
// scalar comparisons for a tile: an index that is affine in the lanes and the unrolled copies need
// be tested only at its two ends.

#include "passes/lower/interior.hpp"

#include <algorithm>

namespace kiln::detail::passes {
namespace {

Value holds_throughout(Emitter& emitter, const Interior::Condition& test,
                       std::vector<Point>& points) {
  kernel::Builder& b = emitter.context.b;
  std::map<Value, ir::Range> offsets;  // by base
  for (Point& point : points) {
    const Affine at = emitter.indexing.evaluate(test.position, point, true);
    const std::int64_t last = at.offset + (at.stride * (point.lanes() - 1));
    ir::Range& range = offsets.try_emplace(at.base, at.offset, at.offset).first->second;
    range = {std::min({range.low, at.offset, last}), std::max({range.high, at.offset, last})};
  }
  Value all = no_value;
  for (const auto& [base, range] : offsets) {
    // The offsets join the bounds, which leaves a loop two comparisons and no addition.
    const auto [first, last] = test.is_within ? range : ir::Range{range.high, range.low};
    const Value at = emitter.indexing.value({base});
    const Value low = emitter.context.count(test.range.low - first);
    const Value high = emitter.context.count(test.range.high - last);
    const Value holds = test.is_within
                            ? b.both(b.at_most(low, at), b.at_most(at, high))
                            : b.compute(ScalarOp::bit_or, {b.less(at, low), b.less(high, at)});
    all = b.both(all, b.lanes(holds) == 1 ? holds : b.negate(b.any(b.negate(holds))));
  }
  return all;
}

Block without_tests(Block body, const Interior& interior) {
  for_each<Let>(body, [&](Let& let) {
    std::erase_if(let.terms, [&](TermId id) { return interior.tests.contains(id); });
  });
  return body;
}

}  // namespace

void write_partitioned(Emitter& emitter, const Interior& interior, const Block& body,
                       const Site& site, const BlockWriter& write_block) {
  Context& context = emitter.context;
  kernel::Builder& b = context.b;
  // On a CPU only the last tile of a row is masked, and that is nearly always at an edge.
  const Coordinate& last = site.points->back().coordinate;
  if (context.target.simd && last.valid != no_value && !last.overlaps && interior.bends.empty()) {
    write_block(body, site);
    return;
  }

  Value is_inside = no_value;
  for (const Interior::Condition& condition : interior.conditions)
    is_inside = b.both(is_inside, holds_throughout(emitter, condition, *site.points));

  // Each branch has points of its own, since they remember values that the other cannot use.
  const auto branch = [&](bool inside) {
    std::vector<Point> points = *site.points;
    Site inner = site;
    inner.points = &points;
    if (!inside) {
      write_block(body, inner);
      return;
    }
    for (Point& point : points) {
      for (const auto& [id, usual] : interior.tests)
        point.values[id] = {b.integer(DType::boolean, usual ? 1 : 0)};
    }
    emitter.indexing.straighten(&interior.bends);
    write_block(without_tests(body, interior), inner);
    emitter.indexing.straighten(nullptr);
  };
  b.if_then(is_inside, [&] { branch(true); }, [&] { branch(false); });
}

}  // namespace kiln::detail::passes
