#include "passes/lower/tiles.hpp"

#include <bit>
#include <numeric>

namespace kiln::detail::passes {
namespace {

class TileWriter {
 public:
  TileWriter(Context& context, Indexing& indexing, const Span& span, const TileBody& body)
      : context_(context),
        b_(context.b),
        indexing_(indexing),
        span_(span),
        body_(body),
        extent_(context.pool.extent(span.var)) {}

  void write() {
    if (!span_.loops) {
      guarded_tile(span_.first);
    } else if (span_.one_loop || (overlaps() && span_.tiling.lanes == 1)) {
      loop(span_.first, span_.limit, span_.tiling, [&](Value origin) { guarded_tile(origin); });
    } else {
      whole_tiles_then_rest();
    }
  }

 private:
  [[nodiscard]] bool divides(std::int64_t count) const {
    return span_.exact || Context::known_factor(extent_) % count == 0;
  }

  /// Where one tile of vectors is the whole extent, it has at least this power of two.
  [[nodiscard]] std::int64_t surely_valid() const {
    const bool whole = !span_.loops && span_.tiling.lanes > 1 && extent_ <= span_.tiling.tile();
    return whole ? static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(extent_)))
                 : 0;
  }

  [[nodiscard]] bool overlaps() const {
    return span_.overlaps && !divides(span_.tiling.tile()) && extent_ > span_.tiling.tile();
  }

  void loop(Value first, Value limit, const Tiling& tiling,
            const std::function<void(Value)>& body) {
    b_.for_range(first, limit, context_.number(tiling.tile()), body);
  }

  [[nodiscard]] std::vector<Coordinate> coordinates_at(Value origin, const Tiling& tiling) {
    const int stripe = tiling.stripe_threads();
    Affine start{origin, tiling.tile(), 0, tiling.lanes > 1 ? 1 : 0};
    if (tiling.threads > 1) {
      Value position = span_.thread;
      if (stripe < tiling.threads) {
        const Value before = b_.mul(b_.quotient(position, stripe),
                                    context_.number(std::int64_t{stripe} * tiling.unroll));
        position = b_.add(before, b_.remainder(position, stripe));
      }
      start = {b_.add(origin, b_.mul(position, context_.number(tiling.run))), tiling.run};
    } else if (b_.is_constant(origin, 0)) {
      start = {.stride = start.stride};
    }

    std::vector<Coordinate> coordinates;
    for (int copy = 0; copy < tiling.copies(); ++copy) {
      const int along_run = copy % tiling.run;
      Affine at = start;
      at.offset = std::int64_t{((copy - along_run) * stripe) + along_run} * tiling.lanes;
      coordinates.push_back({span_.var, at, no_value, tiling.lanes});
    }
    return coordinates;
  }

  void tile(Value origin, const Tiling& tiling, bool masked, bool linear = false) {
    std::vector<Coordinate> coordinates = coordinates_at(origin, tiling);
    for (std::size_t copy = 0; copy < coordinates.size(); ++copy) {
      Coordinate& coordinate = coordinates[copy];
      coordinate.linear_tile = linear ? tiling.tile() : 0;
      if (!masked || coordinate.at.offset + tiling.lanes <= surely_valid()) continue;
      const bool whole_runs = copy % tiling.run > 0 && tiling.lanes == 1 && divides(tiling.run);
      coordinate.valid = whole_runs
                             ? coordinates[copy - 1].valid
                             : b_.less(indexing_.value(coordinate.at, tiling.lanes), span_.limit);
    }
    body_(coordinates, tiling);
  }

  void overlapping_tile(Value origin) {
    const Tiling& tiling = span_.tiling;
    const Value last = b_.sub(span_.limit, context_.number(tiling.tile()));
    std::vector<Coordinate> coordinates =
        coordinates_at(b_.compute(ScalarOp::min, {origin, last}), tiling);
    for (Coordinate& coordinate : coordinates) {
      coordinate.at.multiple = std::gcd(coordinate.at.multiple, Context::known_factor(extent_));
      coordinate.valid = b_.at_most(origin, indexing_.value(coordinate.at, tiling.lanes));
      coordinate.overlaps = true;
    }
    body_(coordinates, tiling);
  }

  /// A tile may hold barriers if threads share a sweep, and OpenCL must have none inside an `if`.
  [[nodiscard]] bool may_branch() const {
    return context_.target.language != ir::Language::opencl || context_.schedule.sweep.threads == 1;
  }

  /// Masks cost a GPU little, but they must cover whole runs for those to be vectors.
  void guarded_tile(Value origin) {
    const Tiling& tiling = span_.tiling;
    const bool exact = divides(tiling.tile());
    if (overlaps()) {
      overlapping_tile(origin);
      return;
    }
    if (exact || divides(tiling.run) || !span_.in_vectors || extent_ < tiling.tile() ||
        !may_branch()) {
      tile(origin, tiling, !exact);
      return;
    }
    const Value whole = b_.at_most(b_.add(origin, context_.number(tiling.tile())), span_.limit);
    b_.if_then(whole, [&] { tile(origin, tiling, false); }, [&] { tile(origin, tiling, true); });
  }

  /// With no unrolling, so that the edge adds little code.
  void single_vectors(Value first, Value limit) {
    Tiling single{.lanes = span_.tiling.lanes,
                  .threads = span_.tiling.threads,
                  .stripe = span_.tiling.stripe};
    if (span_.in_vectors && single.threads > 1 && divides(span_.tiling.run))
      single.run = span_.tiling.run;
    loop(first, limit, single,
         [&](Value origin) { tile(origin, single, !divides(single.tile())); });
  }

  void whole_tiles_then_rest() {
    const Tiling& tiling = span_.tiling;
    if (extent_ < tiling.tile()) {
      single_vectors(span_.first, span_.limit);
      return;
    }
    const Value step = context_.number(tiling.tile());
    if (tiling.lanes > 1 &&
        indexing_.linear_guard(span_.var, span_.first, tiling.tile()) != no_value) {
      loop(span_.first, span_.limit, tiling, [&](Value origin) {
        const Value end = b_.add(origin, step);
        const Value plain = b_.both(b_.at_most(end, span_.limit),
                                    indexing_.linear_guard(span_.var, origin, tiling.tile()));
        b_.if_then(
            plain, [&] { tile(origin, tiling, false, true); },
            [&] { single_vectors(origin, b_.compute(ScalarOp::min, {end, span_.limit})); });
      });
      return;
    }
    const bool exact = divides(tiling.tile());
    const Value end =
        exact ? span_.limit : b_.sub(span_.limit, b_.remainder(span_.limit, tiling.tile()));
    loop(span_.first, end, tiling, [&](Value origin) { tile(origin, tiling, false); });
    if (overlaps()) {
      b_.if_then(b_.less(end, span_.limit), [&] { overlapping_tile(end); });
    } else if (!exact) {
      single_vectors(end, span_.limit);
    }
  }

  Context& context_;
  kernel::Builder& b_;
  Indexing& indexing_;
  const Span& span_;
  const TileBody& body_;
  std::int64_t extent_;
};

}  // namespace

void for_each_tile(Context& context, Indexing& indexing, const Span& span, const TileBody& body) {
  TileWriter(context, indexing, span, body).write();
}

}  // namespace kiln::detail::passes
