// A short row is sorted by a fixed network of comparators: Batcher's merge exchange (Knuth, volume
// 3, algorithm 5.2.2M). The kernel builder drops those that lead to no wanted result.
//
// A network is not stable. For positions it therefore breaks ties by them. For values that shows
// only in the signs of zeros and the bits of NaNs, so a row that has a -0 or a NaN takes a slow,
// stable path: odd-even transposition, as a loop.

#include "passes/lower/sorting_network.hpp"

#include <algorithm>
#include <bit>
#include <tuple>

#include "kiln/detail/element.hpp"
#include "passes/lower/functions.hpp"

namespace kiln::detail::passes {
namespace {

/// Calls `order(i, j)`, with i < j, for each comparator in turn.
template <class Order>
void merge_exchange(std::size_t count, const Order& order) {
  const std::size_t top = std::bit_ceil(count) / 2;
  for (std::size_t p = top; p > 0; p /= 2) {
    for (std::size_t q = top, r = 0, d = p; d > 0; d = q - p, q /= 2, r = p) {
      for (std::size_t i = 0; i + d < count; ++i) {
        if ((i & p) == r) order(i, i + d);
      }
    }
  }
}

class RowSorter {
 public:
  RowSorter(kernel::Builder& b, const Values& elements, bool descending)
      : b_(b), elements_(elements), descending_(descending), dtype_(b.type(elements[0]).element) {}

  Values positions() {
    Values keys;
    Values places;
    for (const Value element : elements_) {
      keys.push_back(key_of(element));
      places.push_back(b_.integer(b_.type(keys[0]).element, std::ssize(places)));
    }
    merge_exchange(keys.size(), [&](std::size_t i, std::size_t j) {
      const Value wins_tie = b_.both(b_.equal(keys[i], keys[j]), b_.less(places[j], places[i]));
      const Value swaps = either(b_.less(keys[j], keys[i]), wins_tie);
      exchange(swaps, keys[i], keys[j]);
      exchange(swaps, places[i], places[j]);
    });
    for (Value& place : places) place = b_.cast(place, DType::i64);
    return places;
  }

  Values values(std::uint64_t wanted, bool simd) {
    Values sorted = values_without_ties(simd);
    if (!is_float(dtype_)) return sorted;

    const Value negative_zero =
        b_.constant({bits_type(), ir::Literal::floating(dtype_, -0.0).bits});
    Value has_ties = b_.integer(DType::boolean, 0);
    int lanes = 1;
    for (const Value x : elements_) {
      has_ties = either(has_ties, either(b_.compute(ScalarOp::ne, {x, x}),
                                         b_.equal(b_.bitcast(x, bits_type()), negative_zero)));
      lanes = std::max(lanes, b_.lanes(x));
    }
    const auto chosen = [&](const Values& all) {
      Values some;
      for (std::size_t i = 0; i < all.size(); ++i) {
        if ((wanted >> i & 1U) != 0) some.push_back(all[i]);
      }
      return some;
    };
    const Values results = make_variables(b_, chosen(sorted), lanes);
    b_.if_then(b_.any(has_ties), [&] { set_all(b_, results, chosen(stable_values(lanes))); });
    for (std::size_t i = 0, next = 0; i < sorted.size(); ++i) {
      if ((wanted >> i & 1U) != 0) sorted[i] = b_.get(results[next++]);
    }
    return sorted;
  }

 private:
  [[nodiscard]] DType bits_type() const { return integer_type(true, size_of(dtype_)); }
  Value either(Value a, Value b) { return b_.compute(ScalarOp::bit_or, {a, b}); }

  void exchange(Value swaps, Value& a, Value& b) {
    std::tie(a, b) = std::pair(b_.select(swaps, b, a), b_.select(swaps, a, b));
  }

  /// An integer that ascends in the order of the sort, and is equal for elements that tie.
  Value key_of(Value x) {
    Value key = size_of(dtype_) < 4 && !is_float(dtype_) ? b_.cast(x, DType::i32) : x;
    if (is_float(dtype_)) {
      const Value bits = b_.bitcast(x, bits_type());
      const Value magnitude =
          b_.compute(ScalarOp::bit_and, {bits, b_.constant(ir::Literal::highest(bits_type()))});
      const auto infinite = static_cast<std::int64_t>(ir::Literal::highest(dtype_).bits);
      const Value number = b_.select(b_.less(bits, b_.like(bits, 0)),
                                     b_.compute(ScalarOp::neg, {magnitude}), magnitude);
      key = b_.select(b_.less(b_.like(bits, infinite), magnitude), b_.like(bits, infinite + 1),
                      number);
    }
    return descending_ ? b_.compute(ScalarOp::bit_not, {key}) : key;
  }

  /// Right wherever elements that tie have the same bits.
  Values values_without_ties(bool simd) {
    Values x = elements_;
    for (Value& element : x) element = b_.cast(element, is_half(dtype_) ? DType::f32 : dtype_);
    merge_exchange(x.size(), [&](std::size_t i, std::size_t j) {
      const Value first = x[i];
      const Value second = x[j];
      const bool chooses = is_float(dtype_) && (simd || dtype_ == DType::f64);
      x[i] = chooses ? b_.select(b_.less(first, second), first, second)
                     : b_.compute(ScalarOp::min, {first, second});
      x[j] = chooses ? b_.select(b_.less(first, second), second, first)
                     : b_.compute(ScalarOp::max, {first, second});
    });
    for (Value& element : x) element = b_.cast(element, dtype_);
    if (descending_) std::ranges::reverse(x);
    return x;
  }

  /// Only neighbours are exchanged, and only if they are out of order.
  Values stable_values(int lanes) {
    const Values variables = make_variables(b_, elements_, lanes);
    const Value zero = b_.integer(DType::i32, 0);
    b_.for_range(zero, b_.like(zero, std::ssize(elements_)), b_.like(zero, 2),
                 [&](Value /*round*/) {
                   Values x = get_all(b_, variables);
                   for (const std::size_t first : {0, 1}) {
                     for (std::size_t i = first; i + 1 < x.size(); i += 2) {
                       const auto [low, high] =
                           descending_ ? std::pair(x[i + 1], x[i]) : std::pair(x[i], x[i + 1]);
                       const Value nan_is_early =
                           b_.both(b_.compute(ScalarOp::ne, {low, low}), b_.equal(high, high));
                       exchange(either(b_.less(high, low), nan_is_early), x[i], x[i + 1]);
                     }
                   }
                   set_all(b_, variables, x);
                 });
    return get_all(b_, variables);
  }

  kernel::Builder& b_;
  const Values& elements_;
  bool descending_;
  DType dtype_;
};

}  // namespace

Values emit_sort(kernel::Builder& b, const Values& elements, bool descending, std::uint64_t wanted,
                 bool simd) {
  RowSorter sorter(b, elements, descending);
  const std::size_t count = elements.size();
  const bool wants_values = wanted % (std::uint64_t{1} << count) != 0;
  Values parts = wants_values ? sorter.values(wanted, simd) : elements;
  const Values places = wanted >> count != 0 ? sorter.positions() : elements;
  parts.insert(parts.end(), places.begin(), places.end());
  return parts;
}

}  // namespace kiln::detail::passes
