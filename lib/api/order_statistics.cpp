// The k-th least element of a long row, without sorting it: radix selection (Alabi and others,
// 2012). Each element has an unsigned key with the same order. The wanted key is found a digit at a
// time from the top, by counting the keys that lie below each value of the next digit. No element
// moves, so every shape is fixed, and each round is one read of the row.
//
// Few rows count by a histogram, which takes 11 bits in a round. Many rows would not have room on
// chip for theirs, and bisect: a round is one comparison and one sum, and the rounds fuse, so that
// the row stays on chip between them.

#include "api/order_statistics.hpp"

#include <algorithm>
#include <bit>

#include "api/arithmetic.hpp"
#include "api/index.hpp"
#include "api/reduce.hpp"
#include "api/views.hpp"
#include "kiln/create.hpp"
#include "kiln/sort.hpp"

namespace kiln::detail::ops {
namespace {

using ir::Combiner;

/// All the histograms together have at most 2^12 counters, which fit on any chip.
constexpr int counter_bits = 12;
constexpr int widest_digit = 11, narrowest_digit = 6;

/// Selection costs the same for each rank, whatever the length, and takes longer to compile. So
/// rows of a middling length are worth it only for a few ranks of many elements.
bool is_cheaper_to_sort(const Handle& rows, std::int64_t ranks) {
  const std::int64_t length = shape(rows)[1];
  if (length <= 64 || ranks > 16 || ranks == 0 || count(rows) == 0) return true;
  return length <= 1024 && (ranks > 2 || count(rows) < 1 << 18);
}

/// Unsigned integers in the order of the elements, in as many low bits as an element has.
Handle keys_of(const Handle& x) {
  const int bytes = size_of(dtype(x));
  const DType key = bytes == 8 ? DType::u64 : DType::u32;
  if (dtype(x) == DType::boolean || is_unsigned(dtype(x))) return cast(x, key);
  const std::uint64_t sign = std::uint64_t{1} << (8 * bytes - 1);
  const Handle bits = cast(bitcast(x, integer_type(false, bytes)), key);
  if (is_signed(dtype(x))) return bits ^ sign;
  return bits ^ select(bits < sign, constant(sign, key), sign | (sign - 1));
}

Handle along_rows(Combiner combiner, Handle x) {
  const Reduction reduce("quantile", x, -1, /*keep=*/true);
  return reduce(combiner, std::move(x));
}

/// Every tensor here has the shape [ranks, rows, elements or digits], or broadcasts to it.
class RadixSelection {
 public:
  RadixSelection(const Handle& rows, const Handle& ranks)
      : keys_(expand_dims(keys_of(rows), 0)),
        counter_(fits(shape(rows)[1], DType::i32) ? DType::i32 : DType::i64),
        rank_(with_trailing_ones(cast(ranks, counter_), 2)),
        found_(zeros(dtype(keys_), {1, shape(rows)[0], 1})),
        below_(zeros(counter_, shape(found_))) {
    const auto searches = static_cast<std::uint64_t>(count(ranks) * shape(rows)[0]);
    const int room =
        std::min(widest_digit, counter_bits - static_cast<int>(std::bit_width(searches - 1)));
    for (int shift = 8 * size_of(dtype(rows)); shift > 0;) {
      if (room < narrowest_digit) {
        find_bit(--shift);
      } else {
        const int bits = std::min(shift, room);
        shift -= bits;
        find_digit(shift, bits);
      }
    }
  }

  /// Positions in the rows. Going back to the elements gives the result a gradient.
  [[nodiscard]] OrderStatistics positions() const {
    // Differences wrap, so lesser keys come last.
    const Handle at = along_rows(Combiner::argmin, keys_ - found_);
    const Handle greater = along_rows(Combiner::argmin, keys_ - (found_ + 1));
    const Handle not_greater = along_rows(Combiner::sum, cast(keys_ <= found_, counter_));
    const Handle next_rank = map(Op::min, rank_ + 1, scalar(shape(keys_).back() - 1, counter_));
    return {squeeze(at, -1), squeeze(select(next_rank < not_greater, at, greater), -1)};
  }

 private:
  /// A key that differs from `found_` in a higher digit is out of range, and is dropped.
  void find_digit(int shift, int bits) {
    // The shift is an argument, so that the rounds share their kernels.
    const Handle place = scalar(shift, dtype(keys_));
    const Shape table = spliced(shape(found_), 2, 1, std::int64_t{1} << bits);
    const Handle digit = (keys_ - found_) >> place;
    Positions positions{
        shape(digit),
        {with_trailing_ones(iota(table[0]), 2), with_trailing_ones(iota(table[1]), 1), digit}};
    const Handle counts =
        scatter(zeros(counter_, table), std::move(positions), constant(1, counter_),
                {.mode = op::ScatterMode::add, .checked = false});
    const Handle below =
        below_ + record(op::Scan{.axis = 2, .exclusive = true}, runtime::type_of(counts), counts);
    const Handle candidates = found_ + (cast(iota(table[2]), dtype(keys_)) << place);
    const Handle reached = below <= rank_;
    found_ = along_rows(Combiner::max, select(reached, candidates, 0));
    below_ = along_rows(Combiner::max, select(reached, below, 0));
  }

  void find_bit(int shift) {
    const Handle candidate = found_ + scalar(std::uint64_t{1} << shift, dtype(keys_));
    const Handle below = along_rows(Combiner::sum, cast(keys_ < candidate, counter_));
    found_ = select(below <= rank_, candidate, found_);
  }

  Handle keys_;
  DType counter_;
  Handle rank_;
  Handle found_;  ///< the digits so far, followed by zeros
  Handle below_;  ///< the keys that are less than that
};

}  // namespace

OrderStatistics order_statistics(const Handle& rows, const Handle& ranks) {
  const DeviceScope scope(device_of(rows));
  const Shape result{count(ranks), shape(rows)[0]};
  const auto pick = [&](const Handle& from, const Handle& positions) {
    return gather(from, {result, {iota(result[1]), positions}}, /*checked=*/false);
  };
  if (is_cheaper_to_sort(rows, count(ranks))) {
    const Handle sorted = sort(rows, 1);
    const Handle rank = with_trailing_ones(ranks, 1);
    return {pick(sorted, rank), pick(sorted, rank + 1)};  // a gather clamps
  }
  const OrderStatistics positions = RadixSelection(rows, ranks).positions();
  return {pick(rows, positions.at), pick(rows, positions.next)};
}

}  // namespace kiln::detail::ops
