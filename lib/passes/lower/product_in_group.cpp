// A product on a GPU, as a software pipeline. Shared memory has slots for a few blocks of each
// factor, and one barrier separates the steps:
//
//   for each block:
//     wait for it;  start copying a later one to the slot of the one before
//     sums += left * right
//
// In a chain the left factor is first computed in registers, from products of its own. If it is a
// softmax, the sums so far are scaled down to each new maximum, as in FlashAttention (Dao, 2023).

#include <algorithm>
#include <cmath>
#include <list>

#include "passes/lower/functions.hpp"
#include "passes/lower/product_masks.hpp"
#include "passes/lower/product_panels.hpp"

namespace kiln::detail::passes {
namespace {

class GroupProduct {
 public:
  explicit GroupProduct(const ProductSite& site)
      : site_(site),
        context_(site.context),
        b_(site.b),
        product_(site.product),
        form_(product_.form),
        zero_(context_.number(0)),
        own_rows_(site.row_tile.coordinates(site.emitter, product_.major, zero_)),
        own_columns_(site.column_tile.coordinates(site.emitter, product_.minor, zero_)),
        peers_(site.emitter.group.along(0)) {
    const int strip = form_.unit_type ? 2 : 1;
    table_tile_.levels = {{LoopKind::unrolled, strip},
                          {LoopKind::thread, peers_.count},
                          {LoopKind::unrolled, product_.depth / strip / peers_.count}};
    for (std::size_t i = 0; i < form_.sums.size(); ++i)
      sums_.push_back(make_variables(b_, zeros(own_columns_.size()), 1));
    if (site.has_softmax()) softmax_.emplace(site);
  }

  void write() {
    const auto [first, limit] = unmasked_range(site_);
    limit_ = limit;
    for (const ProductForm::Sum& sum : form_.inner)
      PanelCopy(site_, sum.left, zero_, zero_, no_value).finish();
    const int ahead = product_.slots - 1;
    const Value depth = context_.number(product_.depth);
    if (ahead > 0) {
      b_.for_range(zero_, context_.number(ahead), context_.number(1),
                   [&, first = first](Value slot) {
                     finish(start_copies(b_.add(first, b_.mul(slot, depth)), slot));
                   });
    }

    const Value slots = b_.variable(zero_);
    const Value spare = b_.variable(context_.number(ahead));
    b_.for_range(first, limit, depth, [&](Value start) {
      const Value slot = b_.get(slots);
      if (ahead > 0) await(ahead - 1);
      b_.barrier();
      std::list<PanelCopy> copies = start_copies(
          b_.add(start, context_.number(std::int64_t{ahead} * product_.depth)), b_.get(spare));
      if (ahead == 0) {
        finish(std::exchange(copies, {}));
        await(0);
        b_.barrier();
      }
      form_.is_chain ? add_table(start, slot) : add_block(slot);
      finish(std::move(copies));
      b_.set(spare, slot);
      const Value is_last = b_.equal(slot, context_.number(ahead));
      b_.set(slots, b_.select(is_last, zero_, b_.add(slot, context_.number(1))));
    });
    await(0);
    give_results();
  }

 private:
  [[nodiscard]] Values zeros(std::size_t columns) const {
    return Values(own_rows_.size() * columns, site_.real(0));
  }

  void await(int unfinished) {
    if (context_.target.matrix_units) b_.await_copies(unfinished);
  }

  /// Of the factors that change from block to block.
  std::list<PanelCopy> start_copies(Value first, Value slot) {
    std::list<PanelCopy> copies;
    for (const auto& [factor, panel] : product_.panels) {
      const bool is_table = form_.is_chain && factor == form_.sums[0].left;
      if (!is_table && (panel.along == form_.axis || panel.across == form_.axis))
        copies.emplace_back(site_, factor, first, slot, b_.less(first, limit_));
    }
    if (context_.target.matrix_units) b_.commit_copies();
    return copies;
  }

  static void finish(std::list<PanelCopy> copies) {
    for (PanelCopy& copy : copies) copy.finish();
  }

  [[nodiscard]] Operand operand(TermId factor, Value slot, const Coordinates& own) const {
    return {&product_.panels.at(factor), slot, own};
  }

  void add_block(Value slot) {
    for (std::size_t i = 0; i < sums_.size(); ++i) {
      const auto [term, left, right] = form_.sums[i];
      set_all(b_, sums_[i],
              multiply(site_, operand(left, slot, own_rows_), operand(right, slot, own_columns_),
                       get_all(b_, sums_[i])));
    }
  }

  /// The table's elements in a block, before any rounding for matrix units.
  Values table_at(Value first, Value slot) {
    const Coordinates own = table_tile_.coordinates(site_.emitter, form_.axis, zero_);
    Coordinates steps = table_tile_.coordinates(site_.emitter, form_.axis, first);
    for (Coordinate& it : steps) {
      if (!site_.has_whole_blocks())
        it.valid = b_.less(site_.emitter.indexing.value(it.at), context_.end_of(form_.axis));
    }
    std::vector<Values> products;
    for (const auto [term, left, right] : form_.inner)
      products.push_back(multiply(site_, operand(left, zero_, own_rows_), operand(right, slot, own),
                                  zeros(own.size())));

    const Values table = make_variables(b_, zeros(own.size()), 1);
    const auto compute = [&](const std::vector<TermId>& known_to_hold, bool is_whole) {
      Patch patch(site_, site_.rows, steps);
      for (std::size_t i = 0; i < products.size(); ++i)
        patch.define(form_.inner[i].term, products[i]);
      for (const TermId id : known_to_hold) patch.define(id, {b_.integer(DType::boolean, 1)});
      const Values values = patch.compute(unrounded(form_.sums[0].left));
      for (std::size_t i = 0; i < values.size(); ++i) {
        const Value counts = is_whole ? no_value : steps[i % steps.size()].valid;
        b_.set(table[i], b_.select(counts, b_.cast(values[i], b_.type(table[i]).element),
                                   site_.real(softmax_ ? -INFINITY : 0)));
      }
    };
    // Most blocks are far from a mask's edge and from the end of the axis.
    auto [conditions, is_plain] = index_conditions(site_, first);
    if (!site_.has_whole_blocks())
      is_plain = b_.both(is_plain, b_.at_most(b_.add(first, context_.number(product_.depth)),
                                              context_.end_of(form_.axis)));
    b_.if_then(
        is_plain, [&, &conditions = conditions] { compute(conditions, true); },
        [&] { compute({}, false); });
    return get_all(b_, table);
  }

  [[nodiscard]] TermId unrounded(TermId id) const {
    const Term& term = site_.nest[id];
    const bool rounds = is_half(term.dtype) && term.kind == Term::Kind::compute &&
                        term.op == ScalarOp::cast &&
                        site_.nest[term.operands[0]].dtype == DType::f32;
    return rounds ? term.operands[0] : id;
  }

  /// Combines each row's values in this thread.
  Values along_rows(ScalarOp op, const Values& table) {
    const std::size_t columns = table.size() / own_rows_.size();
    Values rows;
    for (std::size_t i = 0; i < table.size(); ++i) {
      if (i % columns == 0)
        rows.push_back(table[i]);
      else
        rows.back() = b_.compute(op, {rows.back(), table[i]});
    }
    return rows;
  }

  /// And then those of the threads that share the rows.
  Values across_threads(ScalarOp op, Values rows) {
    const auto identity = [&, count = rows.size()] {
      return Values(count, site_.real(op == ScalarOp::max ? -INFINITY : 0));
    };
    const auto combine = [&](Values left, const Values& right) {
      for (std::size_t i = 0; i < left.size(); ++i) left[i] = b_.compute(op, {left[i], right[i]});
      return left;
    };
    return site_.emitter.group.reduce({identity, combine, true}, std::move(rows), peers_);
  }

  void add_table(Value first, Value slot) {
    const auto [term, left, right] = form_.sums[0];
    Values table = table_at(first, slot);
    Values sums = get_all(b_, sums_[0]);
    if (softmax_) {
      const Values scales =
          softmax_->raise(across_threads(ScalarOp::max, along_rows(ScalarOp::max, table)));
      for (std::size_t i = 0; i < table.size(); ++i)
        table[i] = softmax_->weigh(i * scales.size() / table.size(), table[i]);
      for (std::size_t i = 0; i < sums.size(); ++i)
        sums[i] = b_.mul(sums[i], scales[i / own_columns_.size()]);
    }
    if (right == no_term) {
      const Values more = along_rows(ScalarOp::add, table);
      for (std::size_t i = 0; i < sums.size(); ++i) sums[i] = b_.add(sums[i], more[i]);
    } else if (form_.unit_type) {
      sums = multiply(site_, table, operand(right, slot, own_columns_), std::move(sums));
    } else {
      share_table(table);
      sums = multiply(site_, operand(left, zero_, own_rows_), operand(right, slot, own_columns_),
                      std::move(sums));
    }
    set_all(b_, sums_[0], sums);
  }

  void share_table(const Values& table) {
    const TileProduct::Panel& panel = product_.panels.at(form_.sums[0].left);
    const Coordinates own = table_tile_.coordinates(site_.emitter, form_.axis, zero_);
    const Value base =
        b_.add(b_.mul(own_rows_[0].at.base, context_.number(panel.pitch)), own[0].at.base);
    std::vector<Element> elements;
    for (const Coordinate& row : own_rows_) {
      for (const Coordinate& column : own)
        elements.push_back({{base, 1, (row.at.offset * panel.pitch) + column.at.offset},
                            no_value,
                            table[elements.size()]});
    }
    site_.emitter.memory.store(panel.buffer, elements, 1);
    b_.barrier();
  }

  void give_results() {
    const Values peaks = softmax_ ? get_all(b_, softmax_->peaks) : Values();
    const Values totals =
        softmax_ ? across_threads(ScalarOp::add, get_all(b_, softmax_->totals)) : Values();
    for (std::size_t i = 0; i < sums_.size(); ++i) {
      Values sums = get_all(b_, sums_[i]);
      if (!softmax_ && form_.sums[i].right == no_term)
        sums = across_threads(ScalarOp::add, std::move(sums));
      for (std::size_t at = 0; at < sums.size(); ++at) {
        const std::size_t row = at / own_columns_.size();
        site_.points[at].values[form_.sums[i].term] =
            softmax_ ? Values{peaks[row], totals[row], sums[at]} : Values{sums[at]};
      }
    }
  }

  const ProductSite& site_;
  Context& context_;
  kernel::Builder& b_;
  const TileProduct& product_;
  const ProductForm& form_;
  Value zero_, limit_ = no_value;
  Coordinates own_rows_, own_columns_;  ///< from the start of the tile
  Peers peers_;                         ///< the threads that have the same rows
  Tile table_tile_;                     ///< how they share a block of a table's columns
  std::vector<Values> sums_;            ///< variables
  std::optional<RunningSoftmax> softmax_;
};

}  // namespace

void write_in_group(const ProductSite& site) { GroupProduct(site).write(); }

}  // namespace kiln::detail::passes
