// On a GPU, the butterflies of a tile are numbered, and the threads take them in turn. The numbers
// may run along the rows or across them, and differently in each pass, since shared memory lies
// between the passes. So both loads and stores are coalesced, also where a kernel transposes.

#include <algorithm>
#include <bit>

#include "ir/support.hpp"
#include "passes/fourier/kernel/mapping.hpp"

namespace kiln::detail::passes::fourier {
namespace {

class ThreadMapping final : public Mapping {
 public:
  ThreadMapping(const KernelPlan& plan, Context& context, Indexing& indexing, Value tile)
      : plan_(plan),
        context_(context),
        b_(context.b),
        indexing_(indexing),
        first_row_(b_.mul(tile, number(plan.rows))),
        thread_(b_.cast(b_.thread_id(), context.index_type)) {}

  void for_butterflies(std::int64_t length, const Pass& pass, bool across,
                       const Butterflies& body) override {
    const std::int64_t each = length / pass.radix;
    std::vector<Butterfly> all;
    for (std::int64_t first = 0; first < each * plan_.rows; first += plan_.threads) {
      const Item item = item_at(b_.add(thread_, number(first)), each, across,
                                first + plan_.threads > each * plan_.rows);
      const Value k = pass.done == each ? item.position : b_.remainder(item.position, pass.done);
      const Value block = pass.done == each ? number(0) : b_.quotient(item.position, pass.done);
      const Value output = b_.add(b_.mul(block, number(pass.done * pass.radix)), k);
      const Affine input = each == 1 ? Affine{} : Affine{item.position, 1};
      all.push_back({item.row, input, {k, 1}, each == 1 ? input : Affine{output, 1}, item.exists});
    }
    body(all);
  }

  void for_elements(std::int64_t length, bool across, const Elements& body) override {
    b_.for_range(thread_, number(length * plan_.rows), number(plan_.threads), [&](Value counter) {
      const Item item = item_at(counter, length, across, false);
      body(item.row, {{item.position, 1}});
    });
  }

  Affine in_slot(const Row& row, const Affine& element, std::int64_t part) override {
    const std::int64_t periods = std::max<std::int64_t>(element.offset, 0) / bank_period;
    const Value rest = indexing_.value({element.base, 1, element.offset - (periods * bank_period)});
    // The rest may be negative, and a shift rounds it down.
    const Value shift = number(std::countr_zero(std::uint64_t{bank_period}));
    const Value padded = b_.add(rest, b_.compute(ScalarOp::shr, {rest, shift}));
    const Value pair = b_.add(b_.mul(row.in_tile, number(plan_.pitch)), padded);
    return {b_.mul(pair, number(2)), 2, (2 * periods * (bank_period + 1)) + part};
  }

 private:
  struct Item {
    Row row;
    Value position = no_value, exists = no_value;
  };

  Value number(std::int64_t value) { return context_.number(value); }

  /// Work past the end of the tile or of the rows repeats the last, so that loads need no masks.
  Item item_at(Value counter, std::int64_t each, bool across, bool may_overhang) {
    Item item;
    if (may_overhang) {
      item.exists = b_.less(counter, number(each * plan_.rows));
      counter = b_.compute(ScalarOp::min, {counter, number((each * plan_.rows) - 1)});
    }
    if (plan_.rows == 1) {
      item.row.in_tile = number(0);
      item.position = counter;
    } else {
      item.row.in_tile = across ? b_.remainder(counter, plan_.rows) : b_.quotient(counter, each);
      item.position = across ? b_.quotient(counter, plan_.rows) : b_.remainder(counter, each);
    }
    Value row = b_.add(first_row_, item.row.in_tile);
    item.row.is_own = item.exists;
    if (plan_.rows > 1) {
      const Value last = b_.sub(context_.end_of(plan_.minor), number(1));
      item.row.is_own = b_.both(item.exists, b_.at_most(row, last));
      row = b_.compute(ScalarOp::min, {row, last});
    }
    item.row.minor = {row, 1};
    return item;
  }

  const KernelPlan& plan_;
  Context& context_;
  kernel::Builder& b_;
  Indexing& indexing_;
  Value first_row_, thread_;
};

}  // namespace

std::unique_ptr<Mapping> map_to_threads(const KernelPlan& plan, Context& context,
                                        Indexing& indexing, Value tile) {
  return std::make_unique<ThreadMapping>(plan, context, indexing, tile);
}

}  // namespace kiln::detail::passes::fourier
