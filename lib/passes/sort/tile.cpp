#include "passes/sort/tile.hpp"

#include <algorithm>
#include <bit>

#include "passes/lower/thread_group.hpp"

namespace kiln::detail::passes::sort {
namespace {

bool has_warps(const Plan& plan) { return plan.target.warp_size == lanes; }

}  // namespace

TileShape TileShape::largest(const Plan& plan) {
  const auto limit = static_cast<unsigned>(std::min(plan.target.max_group_size, 256));
  TileShape shape{.digit_bits = std::countr_zero(std::bit_floor(limit))};
  const int threads = shape.threads();
  // For each thread: the counters, and its part of the sums and starts that a round needs.
  const int tables = (has_warps(plan) ? 4 : 8) * (threads / lanes);
  const int sums = (3 * size_of(plan.problem.index)) + 2;
  const int room = (plan.target.shared_bytes / threads) - tables - sums;
  shape.items = std::clamp(room / plan.record_bytes(), 1, 16);
  return shape;
}

Value sum_before(SortBuilder& k, int threads, Value value) {
  const Monoid sum{[&] { return Values{k.like(value, 0)}; },
                   [&](const Values& a, const Values& b) { return Values{k.add(a[0], b[0])}; }};
  ThreadGroup group(k, {threads}, k.plan().target.warp_size);
  return group.scan(sum, {value}, group.along(0)).before[0];
}

TileSorter::TileSorter(SortBuilder& k, const TileShape& shape, Value valid)
    : k_(k),
      shape_(shape),
      valid_(valid),
      lane_bit_(k.compute(ScalarOp::shl, {k.integer(DType::u32, 1),
                                          k.cast(k.remainder(k.thread_id(), lanes), DType::u32)})),
      sorted_(k.records_on_chip(Space::shared, shape.size())) {
  const int entries = shape.threads() / lanes * shape.threads();
  counters_ = k.on_chip(Space::shared, DType::i32, entries);
  if (!has_warps(k.plan())) peers_ = k.on_chip(Space::shared, DType::u32, entries);
}

Value TileSorter::count_bits(Value mask) {
  return k_.cast(k_.compute(ScalarOp::popcount, {mask}), DType::i32);
}

Value TileSorter::counter_of(Value digit) {
  return k_.add(k_.times(k_.quotient(k_.thread_id(), lanes), shape_.threads()), digit);
}

Value TileSorter::place_by_match(Value digit) {
  const Value peers = k_.match(digit, shape_.digit_bits);
  const Value lower = count_bits(k_.compute(ScalarOp::bit_and, {peers, k_.plus(lane_bit_, -1)}));
  const Value leader =
      count_bits(k_.compute(ScalarOp::bit_and, {k_.negate(peers), k_.plus(peers, -1)}));
  const Value earlier = k_.atomic(ScalarOp::add, counters_, counter_of(digit), count_bits(peers),
                                  k_.equal(lower, k_.number(0)));
  return k_.add(k_.shuffle(earlier, leader), lower);
}

// The lowest lane takes the bits away again by a sum, so the next step need not wait for it.
Value TileSorter::place_by_atomics(Value digit) {
  const Value counter = counter_of(digit);
  k_.atomic(ScalarOp::add, peers_, counter, lane_bit_);
  k_.barrier();
  const Value peers = k_.load({peers_}, counter);
  const Value earlier = k_.load({counters_}, counter);
  k_.barrier();
  const Value lower = count_bits(k_.compute(ScalarOp::bit_and, {peers, k_.plus(lane_bit_, -1)}));
  const Value leads = k_.equal(lower, k_.number(0));
  k_.atomic(ScalarOp::add, peers_, counter, k_.compute(ScalarOp::neg, {peers}), leads);
  k_.store({counters_}, counter, 0, k_.add(earlier, count_bits(peers)), leads);
  return k_.add(earlier, lower);
}

Value TileSorter::count(const Records& from, Value first, Value shift) {
  const int radix = shape_.threads();
  const Value thread = k_.thread_id();
  const Value warp = k_.quotient(thread, lanes);
  const Value own = k_.add(k_.times(warp, lanes * shape_.items), k_.remainder(thread, lanes));
  const Value position = k_.add(first, k_.cast(own, k_.type(first).element));
  for (int i = 0; i < shape_.items; ++i) {
    const Value exists = k_.less(k_.number(i * lanes), k_.sub(valid_, own));
    items_.push_back({k_.read(from, position, i * lanes, exists), exists});
  }

  for (int w = 0; w < radix / lanes; ++w) {
    k_.store({counters_}, thread, w * radix, k_.number(0));
    if (!has_warps(k_.plan())) k_.store({peers_}, thread, w * radix, k_.integer(DType::u32, 0));
  }
  k_.barrier();

  for (Item& item : items_) {
    item.digit = k_.select(item.exists, k_.digit(item.record, shift, shape_.digit_bits),
                           k_.number(radix - 1));
    k_.atomic(ScalarOp::add, counters_, counter_of(item.digit), k_.number(1));
  }
  k_.barrier();

  counts_before_ = {k_.number(0)};
  for (int w = 0; w < radix / lanes; ++w) {
    counts_before_.push_back(
        k_.add(counts_before_.back(), k_.load({counters_}, thread, w * radix)));
  }
  return counts_before_.back();
}

Value TileSorter::arrange() {
  const Value start = sum_before(k_, shape_.threads(), counts_before_.back());
  for (int w = 0; w < shape_.threads() / lanes; ++w) {
    k_.store({counters_}, k_.thread_id(), w * shape_.threads(), k_.add(start, counts_before_[w]));
  }
  k_.barrier();
  for (const Item& item : items_) {
    const Value place =
        has_warps(k_.plan()) ? place_by_match(item.digit) : place_by_atomics(item.digit);
    k_.write(sorted_, place, item.record);
  }
  return start;
}

void TileSorter::for_positions(const std::function<void(Value position, Value exists)>& body) {
  for (int i = 0; i < shape_.items; ++i) {
    const Value position = k_.plus(k_.thread_id(), i * shape_.threads());
    body(position, k_.less(position, valid_));
  }
}

}  // namespace kiln::detail::passes::sort
