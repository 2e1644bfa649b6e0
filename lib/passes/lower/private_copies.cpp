// Atomics on a few addresses in main memory take turns, so a histogram that is written that way
// runs at the speed of one cache line. With privatisation, each group combines its values in a copy
// of the target, and makes one atomic for each element that it changed. A GPU's copy is in shared
// memory. A CPU's is on the stack and needs no atomics, so all but the update itself is vectorised.

#include "passes/lower/private_copies.hpp"

#include <algorithm>

#include "passes/loops/private_copies.hpp"

namespace kiln::detail::passes {
namespace {

using ir::op::ScatterMode;

/// A CPU's update waits for the last one at its address. Neighbouring lanes take different
/// replicas, so that a run of equal addresses is several chains.
constexpr std::int64_t most_replicas = 4;

ir::Literal identity_of(ScatterMode mode, DType dtype) {
  if (mode == ScatterMode::add) return ir::Literal::integer(dtype, 0);
  return mode == ScatterMode::min ? ir::Literal::highest(dtype) : ir::Literal::lowest(dtype);
}

}  // namespace

ScalarOp operation_of(ScatterMode mode) {
  if (mode == ScatterMode::add) return ScalarOp::add;
  return mode == ScatterMode::min ? ScalarOp::min : ScalarOp::max;
}

PrivateCopies::PrivateCopies(Context& context, Indexing& indexing, int threads, int lanes)
    : context_(context), b_(context.b), indexing_(indexing), threads_(threads) {
  const std::vector<BufferId>& buffers = context.loops.privatized;
  for (const BufferId id : buffers) {
    const Buffer& buffer = context.nest.buffers[id];
    const ScatterMode mode = std::ranges::find(context.nest.stores, id, &Store::buffer)->mode;
    const std::int64_t size = private_copy_size(buffer.count);
    const std::int64_t room =
        private_copy_room(context.target) / std::ssize(buffers) / size_of(buffer.dtype);
    const std::int64_t replicas =
        lanes > 1 ? std::clamp<std::int64_t>(room / size, 1, most_replicas) : 1;
    const std::int64_t count = (replicas * size) + (lanes > 1 ? lanes : 0);
    const auto space = threads > 1 ? kernel::Space::shared : kernel::Space::local;
    const Copy& copy = copies_[id] = {b_.array({space, buffer.dtype, count, true}), size,
                                      static_cast<int>(replicas), operation_of(mode),
                                      identity_of(mode, buffer.dtype)};
    for_each_element(context.number(count),
                     [&](Value i) { b_.store({copy.array}, i, 0, b_.constant(copy.identity)); });
  }
  if (!copies_.empty() && threads > 1) b_.barrier();
}

void PrivateCopies::for_each_element(Value count, const std::function<void(Value)>& body) {
  const Value first =
      threads_ > 1 ? b_.cast(b_.thread_id(), context_.index_type) : context_.number(0);
  b_.for_range(first, count, context_.number(threads_), body);
}

void PrivateCopies::combine(BufferId buffer, const Element& element, int lanes) {
  const Copy& copy = copies_.at(buffer);
  if (threads_ > 1) {
    b_.atomic(copy.op, copy.array, indexing_.value(element.address), element.value, element.mask);
  } else {
    const Value wanted = element.mask != no_value ? b_.any(element.mask) : no_value;
    b_.if_then(wanted, [&] { combine_lanes(copy, element, lanes); });
  }
}

// A lane that is masked off updates a spare element of its own, since a branch would be
// mispredicted.
void PrivateCopies::combine_lanes(const Copy& copy, const Element& element, int lanes) {
  Value address = indexing_.value(element.address, lanes);
  if (lanes > 1) {
    const Value ids = b_.lane_ids({context_.index_type, lanes});
    const Value replica = b_.mul(b_.remainder(ids, copy.replicas), context_.number(copy.size));
    const Value spare = b_.add(ids, context_.number(copy.replicas * copy.size));
    address = b_.select(element.mask, b_.add(address, replica), spare);
  }
  const auto lane_of = [&](Value value, int lane) {
    return b_.lanes(value) > 1 ? b_.extract(value, lane) : value;
  };
  for (int lane = 0; lane < lanes; ++lane) {
    const Value at = lane_of(address, lane);
    const Value old = b_.load({copy.array}, at);
    b_.store({copy.array}, at, 0, b_.compute(copy.op, {old, lane_of(element.value, lane)}));
  }
}

void PrivateCopies::merge() {
  if (!copies_.empty() && threads_ > 1) b_.barrier();
  for (const auto& entry : copies_) {
    const BufferId id = entry.first;
    const Copy& copy = entry.second;
    for_each_element(context_.size(context_.nest.buffers[id].count), [&](Value i) {
      Value total = b_.load({copy.array}, i);
      for (int replica = 1; replica < copy.replicas; ++replica)
        total = b_.compute(copy.op, {total, b_.load({copy.array}, i, replica * copy.size)});
      const Value changed = b_.compute(ScalarOp::ne, {total, b_.constant(copy.identity)});
      b_.atomic(copy.op, context_.array(id, true), i, total, changed);
    });
  }
}

}  // namespace kiln::detail::passes
