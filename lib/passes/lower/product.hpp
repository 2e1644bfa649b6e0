#pragma once

#include <deque>
#include <vector>

#include "passes/lower/terms.hpp"
#include "passes/lower/tile.hpp"

// The lowering of a `TileProduct`. Its values are in row-major order throughout: a thread's copies
// of the rows, and for each its copies of the columns.

namespace kiln::detail::passes {

using Coordinates = std::vector<Coordinate>;

/// Where a product stands in its kernel.
struct ProductSite {
  ProductSite(Emitter& emitter, TermWriter& terms, const TileProduct& product, const Block& kernel,
              std::vector<Point>& points);

  /// Whether the blocks of the summed axis are all whole. The kernel then serves only such extents.
  [[nodiscard]] bool has_whole_blocks() const;
  [[nodiscard]] bool has_softmax() const { return is_softmax(nest[product.form.sums[0].term]); }
  /// A number in the type of the sums.
  [[nodiscard]] Value real(double value) const;

  Emitter& emitter;
  Context& context;
  kernel::Builder& b;
  const Nest& nest;
  TermWriter& terms;
  const TileProduct& product;
  std::vector<Point>& points;
  Tile row_tile, column_tile;
  Coordinates rows, columns;  ///< of the points
  Coordinates batch;          ///< the other variables, which they all share
};

/// Points other than the site's own, at which a product computes the terms under it.
class Patch {
 public:
  /// A point for each of `inner` within each of `outer`.
  Patch(const ProductSite& site, const Coordinates& outer, const Coordinates& inner);
  Patch(const Patch&) = delete;
  Patch& operator=(const Patch&) = delete;

  /// Gives a term its values, or one for all, so that it is not computed.
  void define(TermId id, const Values& values);
  /// Makes the loads under a term that wait for nothing else.
  void start_loads(TermId root);
  Values compute(TermId root);
  [[nodiscard]] std::vector<Point>& points() { return points_; }

 private:
  [[nodiscard]] std::vector<TermId> unknown_under(TermId root) const;

  const ProductSite& site_;
  std::deque<Point> batch_;
  std::vector<Point> outer_, points_;
};

/// The running maxima of a softmax's rows, and their sums of exp(x - maximum).
class RunningSoftmax {
 public:
  explicit RunningSoftmax(const ProductSite& site);

  /// Takes the maxima of a new block. Gives what each row's earlier sums must be multiplied by.
  Values raise(const Values& maxima);
  /// The weight of an element of that block, which also joins its row's total.
  Value weigh(std::size_t row, Value x);

  Values peaks, totals;  ///< variables

 private:
  [[nodiscard]] Value exponential(Value x) const;

  const ProductSite& site_;
  Values shifts_;
};

void write_in_group(const ProductSite& site);
void write_on_core(const ProductSite& site);

}  // namespace kiln::detail::passes
