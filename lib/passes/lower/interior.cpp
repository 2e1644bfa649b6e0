// In the interior each test of a position is a constant. The kernel builder then folds the choices
// and masks that depend on it, and drops what only the edges need. To find the interior costs a few
// scalar comparisons for a tile: an index that is affine in the lanes and the unrolled copies need
// be tested only at its two ends.

#include "passes/lower/interior.hpp"

#include <algorithm>

namespace kiln::detail::passes {
namespace {

/// A condition, as limits on one value that some of the points share.
struct Comparison {
  Value at = no_value, low = no_value, high = no_value;
};

std::vector<Comparison> comparisons_for(Emitter& emitter, const Interior::Condition& test,
                                        std::vector<Point>& points) {
  std::map<Value, ir::Range> offsets;  // by base
  for (Point& point : points) {
    const Affine at = emitter.indexing.evaluate(test.position, point, true);
    const std::int64_t last = at.offset + (at.stride * (point.lanes() - 1));
    ir::Range& range = offsets.try_emplace(at.base, at.offset, at.offset).first->second;
    range = {std::min({range.low, at.offset, last}), std::max({range.high, at.offset, last})};
  }
  std::vector<Comparison> comparisons;
  for (const auto& [base, range] : offsets) {
    // The offsets join the limits, which leaves a loop two comparisons and no addition.
    const auto [first, last] = test.is_within ? range : ir::Range{range.high, range.low};
    comparisons.push_back({emitter.indexing.value({base}),
                           emitter.context.count(test.range.low - first),
                           emitter.context.count(test.range.high - last)});
  }
  return comparisons;
}

Value holds_throughout(Emitter& emitter, const Interior::Condition& test,
                       std::vector<Point>& points) {
  kernel::Builder& b = emitter.context.b;
  Value all = no_value;
  for (const auto [at, low, high] : comparisons_for(emitter, test, points)) {
    const Value holds = test.is_within
                            ? b.both(b.at_most(low, at), b.at_most(at, high))
                            : b.compute(ScalarOp::bit_or, {b.less(at, low), b.less(high, at)});
    all = b.both(all, b.lanes(holds) == 1 ? holds : b.negate(b.any(b.negate(holds))));
  }
  return all;
}

bool changes_with(const ir::IndexPool& pool, const Interior::Condition& test, ir::Var axis) {
  return std::ranges::any_of(test.position.terms, [&](const auto& term) {
    return (pool.atom(term.first).vars & ir::bit(axis)) != 0;
  });
}

Block without_tests(Block body, const Interior& interior) {
  for_each<Let>(body, [&](Let& let) {
    std::erase_if(let.terms, [&](TermId id) { return interior.tests.contains(id); });
  });
  return body;
}

}  // namespace

bool is_one_range(const ir::IndexPool& pool, const Interior& interior, ir::Var axis) {
  return std::ranges::all_of(interior.conditions, [&](const Interior::Condition& test) {
    return std::ranges::all_of(test.position.terms, [&](const auto& term) {
      const ir::Atom& atom = pool.atom(term.first);
      return (atom.vars & ir::bit(axis)) == 0 ||
             (test.is_within && atom.kind == ir::Atom::Kind::variable && term.second == 1);
    });
  });
}

std::pair<Value, Value> interior_range(Emitter& emitter, const Interior& interior, const For& loop,
                                       std::vector<Point>& first_tile, Value first, Value limit) {
  Context& context = emitter.context;
  kernel::Builder& b = context.b;
  const auto wide = [&](Value value) { return b.cast(value, DType::i64); };
  const Value step = b.integer(DType::i64, loop.step);
  Value begin = wide(first);
  Value end = wide(limit);
  for (const Interior::Condition& test : interior.conditions) {
    if (!changes_with(context.pool, test, loop.axis)) {
      end = b.select(holds_throughout(emitter, test, first_tile), end, wide(first));
      continue;
    }
    for (const auto [at, low, high] : comparisons_for(emitter, test, first_tile)) {
      begin = b.compute(ScalarOp::max, {begin, b.sub(wide(low), wide(at))});
      end = b.compute(ScalarOp::min, {end, b.add(b.sub(wide(high), wide(at)), step)});
    }
  }
  const auto round_down = [&](Value at) { return b.sub(at, b.remainder(at, loop.step)); };
  begin = round_down(b.add(begin, b.like(begin, loop.step - 1)));
  begin = b.compute(ScalarOp::min, {begin, wide(limit)});
  end = round_down(b.compute(ScalarOp::max, {end, begin}));
  return {b.cast(begin, context.index_type), b.cast(end, context.index_type)};
}

void write_partitioned(Emitter& emitter, const Interior& interior, const Block& body,
                       const Site& site, const BlockWriter& write_block) {
  Context& context = emitter.context;
  kernel::Builder& b = context.b;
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
  if (site.is_interior) return branch(*site.is_interior);

  // On a CPU only the last tile of a row is masked, and that is nearly always at an edge.
  const Coordinate& last = site.points->back().coordinate;
  if (context.target.simd && last.valid != no_value && !last.overlaps && interior.bends.empty())
    return write_block(body, site);

  Value is_inside = no_value;
  for (const Interior::Condition& condition : interior.conditions)
    is_inside = b.both(is_inside, holds_throughout(emitter, condition, *site.points));
  b.if_then(is_inside, [&] { branch(true); }, [&] { branch(false); });
}

}  // namespace kiln::detail::passes
