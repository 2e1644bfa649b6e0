// A chain of products on a CPU. The lanes are rows, so both products are a few vectors times single
// elements of the other factor, which is read where it lies:
//
//   for each block of the axis:
//     for a few steps j:    table[j] = f(sum over k of left[k] * right[j, k])
//     table = exp(table - maximum), if it is a softmax
//     for a few columns d:  totals[d] = totals[d] * scale + sum over j of table[j] * values[j, d]
//
// The statement is inside the loop over the columns. Its first trip computes them all.

#include <cmath>

#include "passes/lower/functions.hpp"
#include "passes/lower/product_masks.hpp"

namespace kiln::detail::passes {
namespace {

class CoreProduct {
 public:
  explicit CoreProduct(const ProductSite& site)
      : site_(site),
        context_(site.context),
        b_(site.b),
        product_(site.product),
        form_(product_.form),
        sum_(form_.sums[0]),
        lanes_(site.rows[0].lanes),
        together_(context_.target.vector_registers / 4),
        table_(product_.panels.at(sum_.left).buffer),
        totals_(product_.totals.value()),
        zero_(context_.number(0)) {}

  void write() {
    // These outlive the trip, in lines of their own after the totals.
    const Value after =
        context_.number(site_.nest.buffers[totals_].count / site_.row_tile.size() - 2);
    const Value column = site_.columns[0].tile_start;
    b_.if_then(b_.equal(column, zero_), [&] {
      compute_totals();
      if (!softmax_) return;
      store(totals_, after, 0, get_all(b_, softmax_->peaks));
      store(totals_, after, 1, get_all(b_, softmax_->totals));
    });
    const std::size_t width = site_.columns.size();
    for (std::size_t at = 0; at < site_.points.size(); ++at) {
      const std::size_t row = at / width;
      Values& parts = site_.points[at].values[sum_.term];
      if (softmax_) parts = {load(totals_, after, 0)[row], load(totals_, after, 1)[row]};
      parts.push_back(load(totals_, column, static_cast<int>(at % width))[row]);
    }
  }

 private:
  /// An array is lines of a value for each row.
  [[nodiscard]] Value start_of(Value line) const {
    return b_.mul(site_.emitter.indexing.widened(line),
                  site_.emitter.indexing.widened(context_.number(site_.row_tile.size())));
  }

  [[nodiscard]] Values load(BufferId buffer, Value line, int further) const {
    Values values;
    for (const Coordinate& row : site_.rows) {
      values.push_back(b_.load({context_.array(buffer, true)}, start_of(line),
                               (further * site_.row_tile.size()) + row.at.offset, lanes_));
    }
    return values;
  }

  void store(BufferId buffer, Value line, int further, const Values& values) const {
    for (std::size_t row = 0; row < values.size(); ++row) {
      b_.store({context_.array(buffer, true)}, start_of(line),
               (further * site_.row_tile.size()) + site_.rows[row].at.offset,
               b_.splat(values[row], lanes_));
    }
  }

  void for_range(Value limit, int step, const std::function<void(Value)>& body) const {
    b_.for_range(zero_, limit, context_.number(step), body);
  }

  /// Neighbours along an axis. Those past its end repeat its last element, and so need no masks.
  [[nodiscard]] Coordinates neighbours(ir::Var axis, Value first, int count) const {
    const bool fits = context_.ends_on_multiple(axis, count);
    Coordinates all;
    for (int i = 0; i < count; ++i) {
      const Value last = b_.sub(context_.end_of(axis), context_.number(1));
      all.push_back(
          {axis,
           fits ? Affine{first, count, i}
                : Affine{b_.compute(ScalarOp::min, {b_.add(first, context_.number(i)), last}), 1}});
    }
    return all;
  }

  /// Adds lines of an array times elements of a factor to a tile of sums, column by column.
  Values multiply(BufferId lines, Value count, const std::function<Values(Value)>& elements_at,
                  Values sums) const {
    const Values variables = make_variables(b_, std::move(sums), lanes_);
    for_range(count, 1, [&](Value step) {
      const Values left = load(lines, step, 0);
      const Values right = elements_at(step);
      for (std::size_t i = 0; i < variables.size(); ++i) {
        b_.set(variables[i],
               b_.compute(ScalarOp::fma,
                          {left[i % left.size()], right[i / left.size()], b_.get(variables[i])}));
      }
    });
    return get_all(b_, variables);
  }

  [[nodiscard]] Values column_of(const Values& tile, int column) const {
    const auto first = tile.begin() + (column * std::ssize(site_.rows));
    return {first, first + std::ssize(site_.rows)};
  }

  void compute_totals() {
    for (const ProductForm::Sum& sum : form_.inner) {
      const ir::Var along = site_.nest[sum.term].var;
      for_range(context_.end_of(along), 1, [&](Value step) {
        store(product_.panels.at(sum.left).buffer, step, 0,
              Patch(site_, neighbours(along, step, 1), site_.rows).compute(sum.left));
      });
    }
    const Value lines = context_.number(site_.nest.buffers[totals_].count / site_.row_tile.size());
    for_range(lines, 1, [&](Value line) {
      store(totals_, line, 0, Values(site_.rows.size(), site_.real(0)));
    });
    if (site_.has_softmax()) softmax_.emplace(site_);

    const auto [first, limit] = unmasked_range(site_);
    const Value depth = context_.number(product_.depth);
    b_.for_range(first, limit, depth, [&, limit = limit](Value start) {
      const Value count = b_.sub(context_.end_of(start, depth, limit), start);
      const Values maxima =
          make_variables(b_, Values(site_.rows.size(), site_.real(-INFINITY)), lanes_);
      for_range(count, together_, [&](Value step) { fill_table(start, step, maxima); });
      const Values scales = softmax_ ? softmax_->raise(get_all(b_, maxima)) : Values();
      if (softmax_) for_range(count, 1, [&](Value step) { weigh(step); });
      if (!softmax_ || sum_.right != no_term) add_table(start, count, scales);
    });
  }

  void fill_table(Value first, Value step, const Values& maxima) {
    const Coordinates steps = neighbours(form_.axis, b_.add(first, step), together_);
    Patch patch(site_, steps, site_.rows);
    for (const ProductForm::Sum& sum : form_.inner) {
      const ir::Var along = site_.nest[sum.term].var;
      const auto elements_at = [&](Value k) {
        return Patch(site_, neighbours(along, k, 1), steps).compute(sum.right);
      };
      patch.define(sum.term, multiply(product_.panels.at(sum.left).buffer, context_.end_of(along),
                                      elements_at, Values(patch.points().size(), site_.real(0))));
    }
    const Values table = patch.compute(sum_.left);
    for (int i = 0; i < together_; ++i) store(table_, step, i, column_of(table, i));
    for (std::size_t i = 0; i < table.size() && softmax_; ++i) {
      const Value maximum = maxima[i % maxima.size()];
      b_.set(maximum, b_.compute(ScalarOp::max, {b_.get(maximum), table[i]}));
    }
  }

  void weigh(Value step) {
    Values line = load(table_, step, 0);
    for (std::size_t row = 0; row < line.size(); ++row) line[row] = softmax_->weigh(row, line[row]);
    store(table_, step, 0, line);
  }

  void add_table(Value first, Value count, const Values& scales) {
    const int width = static_cast<int>(site_.columns.size());
    for_range(context_.end_of(product_.minor), width, [&](Value column) {
      const Coordinates columns = neighbours(product_.minor, column, width);
      const auto elements_at = [&](Value step) {
        if (sum_.right == no_term) return Values{site_.real(1)};
        return Patch(site_, neighbours(form_.axis, b_.add(first, step), 1), columns)
            .compute(sum_.right);
      };
      // A block is summed by itself, which keeps the rounding error of a long row small.
      const Values more =
          multiply(table_, count, elements_at, Values(width * site_.rows.size(), site_.real(0)));
      for (int i = 0; i < width; ++i) {
        Values line = load(totals_, column, i);
        const Values own = column_of(more, i);
        for (std::size_t row = 0; row < line.size(); ++row)
          line[row] = softmax_ ? b_.compute(ScalarOp::fma, {line[row], scales[row], own[row]})
                               : b_.add(line[row], own[row]);
        store(totals_, column, i, line);
      }
    });
  }

  const ProductSite& site_;
  Context& context_;
  kernel::Builder& b_;
  const TileProduct& product_;
  const ProductForm& form_;
  ProductForm::Sum sum_;
  int lanes_;
  int together_;  ///< the steps of a table that are computed at a time
  BufferId table_, totals_;
  Value zero_;
  std::optional<RunningSoftmax> softmax_;
};

}  // namespace

void write_on_core(const ProductSite& site) { CoreProduct(site).write(); }

}  // namespace kiln::detail::passes
