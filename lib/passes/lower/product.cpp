#include "passes/lower/product.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "passes/lower/functions.hpp"

namespace kiln::detail::passes {

ProductSite::ProductSite(Emitter& emitter, TermWriter& terms, const TileProduct& product,
                         const Block& kernel, std::vector<Point>& points)
    : emitter(emitter),
      context(emitter.context),
      b(context.b),
      nest(context.nest),
      terms(terms),
      product(product),
      points(points),
      row_tile(Tile::in(kernel, product.major, context.target)),
      column_tile(Tile::in(kernel, product.minor, context.target)) {
  const auto width = static_cast<std::size_t>(column_tile.copies());
  for (std::size_t i = 0; i < points.size(); ++i) {
    if (i % width == 0) rows.push_back(points[i].coordinate_of(product.major));
    if (i < width) columns.push_back(points[i].coordinate_of(product.minor));
  }
  for (const Point* point = points.data(); point != nullptr; point = point->parent) {
    const ir::Var var = point->coordinate.var;
    if (var != no_var && var != product.major && var != product.minor)
      batch.push_back(point->coordinate);
  }
}

bool ProductSite::has_whole_blocks() const {
  const ir::Var axis = product.form.axis;
  return nest.indices.extent(axis) % product.depth == 0 && !nest.limits.contains(axis);
}

Value ProductSite::real(double value) const {
  return b.constant(ir::Literal::floating(nest[product.form.sums[0].term].dtype, value));
}

Patch::Patch(const ProductSite& site, const Coordinates& outer, const Coordinates& inner)
    : site_(site), batch_(1) {
  for (const Coordinate& it : site.batch) batch_.push_back({&batch_.back(), it});
  for (const Coordinate& it : outer) outer_.push_back({&batch_.back(), it});
  points_ = points_within(outer_, inner);
}

void Patch::define(TermId id, const Values& values) {
  for (std::size_t i = 0; i < points_.size(); ++i)
    points_[i].values[id] = {values[i % values.size()]};
}

std::vector<TermId> Patch::unknown_under(TermId root) const {
  std::vector<bool> needed(root + 1);
  needed[root] = true;
  std::vector<TermId> terms;
  for (TermId id = root + 1; id-- > 0;) {
    if (!needed[id] || points_[0].has(id)) continue;
    terms.push_back(id);
    for (const TermId input : site_.nest.inputs(id)) needed[input] = true;
  }
  std::ranges::reverse(terms);
  return terms;
}

void Patch::start_loads(TermId root) {
  Let loads{unknown_under(root)};
  std::erase_if(loads.terms, [&](TermId id) {
    return site_.nest[id].kind != Term::Kind::load || !site_.nest.inputs(id).empty();
  });
  site_.terms.write(loads, {&points_});
}

Values Patch::compute(TermId root) {
  site_.terms.write(Let{unknown_under(root)}, {&points_});
  Values values;
  for (const Point& point : points_) values.push_back(point.value(root));
  return values;
}

RunningSoftmax::RunningSoftmax(const ProductSite& site) : site_(site) {
  const int lanes = site.rows[0].lanes;
  peaks = make_variables(site.b, Values(site.rows.size(), site.real(-INFINITY)), lanes);
  totals = make_variables(site.b, Values(site.rows.size(), site.real(0)), lanes);
}

// Weights that are about to be rounded to 16 bits need no better exponential than the hardware's.
Value RunningSoftmax::exponential(Value x) const {
  kernel::Builder& b = site_.b;
  const ProductForm& form = site_.product.form;
  if (form.unit_type && form.sums[0].right != no_term)
    return b.rough_exp2(b.mul(x, site_.real(std::numbers::log2e)));
  return emit_operation(b, ScalarOp::exp, b.type(x).element, {x});
}

Values RunningSoftmax::raise(const Values& maxima) {
  kernel::Builder& b = site_.b;
  Values scales;
  shifts_.clear();
  for (std::size_t row = 0; row < peaks.size(); ++row) {
    const Value before = b.get(peaks[row]);
    const Value peak = b.compute(ScalarOp::max, {before, maxima[row]});
    // A row may begin with nothing but masked elements.
    shifts_.push_back(b.select(b.equal(peak, site_.real(-INFINITY)), site_.real(0), peak));
    scales.push_back(exponential(b.sub(before, shifts_.back())));
    b.set(peaks[row], peak);
    b.set(totals[row], b.mul(b.get(totals[row]), scales.back()));
  }
  return scales;
}

Value RunningSoftmax::weigh(std::size_t row, Value x) {
  kernel::Builder& b = site_.b;
  const Value weight = exponential(b.sub(x, shifts_[row]));
  b.set(totals[row], b.add(b.get(totals[row]), weight));
  return weight;
}

}  // namespace kiln::detail::passes
