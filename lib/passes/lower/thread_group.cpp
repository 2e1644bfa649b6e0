#include "passes/lower/thread_group.hpp"

#include <algorithm>
#include <functional>
#include <numeric>

#include "passes/lower/functions.hpp"

namespace kiln::detail::passes {
namespace {

/// States that a thread reads between two barriers.
constexpr int max_radix = 8;

}  // namespace

int threads_in(const std::vector<int>& shape) {
  return std::accumulate(shape.begin(), shape.end(), 1, std::multiplies());
}

ThreadGroup::ThreadGroup(kernel::Builder& b, std::vector<int> shape, int warp_size)
    : b_(b),
      shape_(std::move(shape)),
      size_(threads_in(shape_)),
      warp_size_(size_ % warp_size == 0 ? warp_size : 1) {}

Peers ThreadGroup::along(int dimension) const {
  return {threads_in({shape_.begin(), shape_.begin() + dimension}), shape_[dimension]};
}

Value ThreadGroup::rank(Peers peers) {
  const Value above = b_.quotient(b_.thread_id(), peers.stride);
  const bool is_slowest = peers.stride * peers.count == size_ && peers.count > 1;
  return is_slowest ? above : b_.remainder(above, peers.count);
}

int ThreadGroup::in_warp(Peers peers) const {
  if (warp_size_ % peers.stride != 0) return 1;
  return std::min(warp_size_ / peers.stride, peers.count);
}

Value ThreadGroup::lane() { return b_.remainder(b_.thread_id(), warp_size_); }

Values ThreadGroup::shuffle(Values state, Value lane) {
  for (Value& part : state) part = b_.shuffle(part, lane);
  return state;
}

Values ThreadGroup::shuffle_up(Values state, int lanes) {
  const Value source = b_.sub(lane(), b_.integer(DType::i32, lanes));
  return shuffle(std::move(state), b_.remainder(source, warp_size_));
}

// Gives the array that each part is now in. Parts that are one value share theirs.
std::vector<kernel::Access> ThreadGroup::write_scratch(const Values& state, Value place,
                                                       Value mask) {
  std::map<Value, kernel::Access> written;
  std::map<DType, std::size_t> used;
  std::vector<kernel::Access> arrays;
  for (const Value part : state) {
    if (!written.contains(part)) {
      const DType dtype = b_.type(part).element;
      const auto [array, added] = scratch_.try_emplace({used[dtype]++, dtype}, 0);
      if (added) array->second = b_.array({kernel::Space::shared, dtype, size_, true});
      written[part] = {array->second};
      b_.store(written[part], place, 0, part, mask);
    }
    arrays.push_back(written[part]);
  }
  b_.barrier();
  return arrays;
}

Values ThreadGroup::read_scratch(const std::vector<kernel::Access>& arrays, Value place,
                                 std::int64_t offset) {
  std::map<std::uint32_t, Value> read;
  Values state;
  for (const kernel::Access& access : arrays) {
    if (!read.contains(access.array)) read[access.array] = b_.load(access, place, offset);
    state.push_back(read[access.array]);
  }
  return state;
}

// Every peer reads the same states in the same order, so all get the same total.
Scanned ThreadGroup::scan_through_scratch(const Monoid& monoid, Values state, Peers peers) {
  Values before;
  const Value thread = b_.thread_id();
  while (peers.count > 1) {
    const int radix = std::min(peers.count, max_radix);
    const Value digit = rank({peers.stride, radix});
    const Value first = b_.sub(thread, b_.mul(digit, b_.like(digit, peers.stride)));
    const auto arrays = write_scratch(state, thread);
    Values total;
    Values earlier = monoid.identity();
    for (int peer = 0; peer < radix; ++peer) {
      if (peer > 0) earlier = select_all(b_, b_.equal(digit, b_.like(digit, peer)), total, earlier);
      total = monoid.merge(total, read_scratch(arrays, first, std::int64_t{peer} * peers.stride));
    }
    b_.barrier();
    before = monoid.merge(earlier, before);
    state = std::move(total);
    peers = {peers.stride * radix, peers.count / radix};
  }
  return {std::move(before), std::move(state)};
}

// Hillis and Steele's scan.
Values ThreadGroup::scan_inclusively(const Monoid& monoid, Values state, Peers peers) {
  const Value place = rank(peers);
  for (int distance = 1; distance < peers.count; distance *= 2) {
    state = select_all(b_, b_.at_most(b_.like(place, distance), place),
                       monoid.merge(shuffle_up(state, distance * peers.stride), state), state);
  }
  return state;
}

Scanned ThreadGroup::scan_in_warp(const Monoid& monoid, Values state, Peers peers) {
  if (peers.count == 1) return {{}, std::move(state)};
  const Value place = rank(peers);
  state = scan_inclusively(monoid, std::move(state), peers);
  const Value to_last = b_.like(place, std::int64_t{peers.count - 1} * peers.stride);
  return {select_all(b_, b_.less(b_.like(place, 0), place), shuffle_up(state, peers.stride),
                     monoid.identity()),
          shuffle(state, b_.compute(ScalarOp::bit_or, {lane(), to_last}))};
}

// Every warp reads the totals of all of them, one to a lane, and scans those.
Scanned ThreadGroup::scan_warps(const Monoid& monoid, const Values& total, Peers warps) {
  const Value own = rank(warps);
  const Value hop = b_.mul(b_.sub(rank({1, warps.count}), own), b_.like(own, warps.stride));
  Values totals = read_scratch(write_scratch(total, b_.thread_id()), b_.add(b_.thread_id(), hop));
  b_.barrier();
  totals = scan_inclusively(monoid, std::move(totals), {1, warps.count});
  const Value previous = b_.remainder(b_.sub(own, b_.like(own, 1)), warp_size_);
  return {
      select_all(b_, b_.less(b_.like(own, 0), own), shuffle(totals, previous), monoid.identity()),
      shuffle(totals, b_.like(own, warps.count - 1))};
}

Scanned ThreadGroup::scan(const Monoid& monoid, Values state, Peers peers) {
  const int near = in_warp(peers);
  Scanned inside = scan_in_warp(monoid, std::move(state), {peers.stride, near});
  const Peers warps{peers.stride * near, peers.count / near};
  const bool fit_a_warp = near == warp_size_ && warps.count > 4 && warps.count <= warp_size_;
  Scanned across = fit_a_warp ? scan_warps(monoid, inside.total, warps)
                              : scan_through_scratch(monoid, std::move(inside.total), warps);
  return {monoid.merge(across.before, inside.before), std::move(across.total)};
}

// A butterfly within each warp. Its partners merge in opposite orders, so unless that gives the
// same bits they then all take the first one's result.
Values ThreadGroup::reduce(const Monoid& monoid, Values state, Peers peers) {
  const int near = in_warp(peers);
  const auto lane_with = [&](ScalarOp op, int bits) {
    return b_.compute(op, {lane(), b_.integer(DType::i32, bits)});
  };
  for (int half = near / 2; half > 0; half /= 2)
    state = monoid.merge(state, shuffle(state, lane_with(ScalarOp::bit_xor, half * peers.stride)));
  if (near > 1 && !monoid.commutes)
    state = shuffle(state, lane_with(ScalarOp::bit_and, ~((near - 1) * peers.stride)));
  return scan_through_scratch(monoid, std::move(state), {peers.stride * near, peers.count / near})
      .total;
}

Values ThreadGroup::broadcast(Values state) {
  const Value zero = b_.integer(DType::i32, 0);
  state = read_scratch(write_scratch(state, zero, b_.equal(b_.thread_id(), zero)), zero);
  b_.barrier();
  return state;
}

}  // namespace kiln::detail::passes
