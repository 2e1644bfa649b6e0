#include "runtime/evaluate/evaluate.hpp"

#include <unistd.h>

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "runtime/device/device_state.hpp"
#include "runtime/evaluate/buffers.hpp"
#include "runtime/evaluate/cutter.hpp"
#include "runtime/evaluate/evaluator.hpp"
#include "runtime/support/floating_point.hpp"
#include "runtime/support/lifetime.hpp"
#include "runtime/transfer/transfer.hpp"

namespace kiln::detail::runtime {
namespace {

struct ThreadState {
  ~ThreadState() {
    // This comes before every exit handler, even those that a driver registered lately.
    if (::gettid() == ::getpid()) drain_devices();
  }
  std::unique_ptr<Evaluator> idle;
};

/// Lends this thread's evaluator. A user's function that is called from an evaluation, and
/// evaluates, gets a new one, as do destructors that run after the thread's own.
class Lease {
 public:
  Lease()
      : evaluator_(thread_ != nullptr && thread_->idle ? std::move(thread_->idle)
                                                       : std::make_unique<Evaluator>()) {}
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  ~Lease() {
    if (thread_ != nullptr) thread_->idle = std::move(evaluator_);
  }

  Evaluator* operator->() const { return evaluator_.get(); }

 private:
  ThreadState* thread_ = PerThread<ThreadState>::get();
  std::unique_ptr<Evaluator> evaluator_;
};

Batches evaluate_on(std::span<const Handle> roots, DeviceState& device) {
  const DefaultFloats floats;
  return with_room(device, [&] { return Lease()->evaluate(roots, device); });
}

bool is_stored(const Handle& value) { return value.get()->is_stored(); }

/// Adds the values as one batch for each device.
void add_batches(std::span<const Handle> values, Batches& batches) {
  const auto first = static_cast<std::ptrdiff_t>(batches.size());
  for (const Handle& value : values) {
    if (is_stored(value)) continue;
    const auto batch = std::find_if(batches.begin() + first, batches.end(), [&](const auto& other) {
      return other[0].get()->device == value.get()->device;
    });
    (batch != batches.end() ? *batch : batches.emplace_back()).push_back(value);
  }
}

/// Evaluates the batches in order, each after what it turns out to need. They are let go of as they
/// are done, since a value that is held cannot give its buffer to the next.
[[gnu::noinline]] void evaluate_in_order(Batches needed) {
  Batches stack;
  while (true) {
    for (; !needed.empty(); needed.pop_back()) add_batches(needed.back(), stack);
    if (stack.empty()) return;
    needed = evaluate_on(stack.back(), *stack.back()[0].get()->device);
    if (needed.empty()) stack.pop_back();
  }
}

bool is_in_long_loop(const Handle& value) {
  return value.get()->loop.due.load(std::memory_order_relaxed) != 0 && !is_stored(value);
}

void evaluate_pending(std::span<const Handle> values) {
  DeviceState& device = *values[0].get()->device;
  bool has_long_loop = false;
  bool are_apart = false;
  for (const Handle& value : values) {
    has_long_loop |= is_in_long_loop(value);
    are_apart |= value.get()->device != &device;
  }
  if (has_long_loop) run_loops(values, {.in_long_loop = true});
  if (are_apart) {
    evaluate_in_order({{values.begin(), values.end()}});
    return;
  }
  for (Batches needed = evaluate_on(values, device); !needed.empty();
       needed = evaluate_on(values, device)) {
    evaluate_in_order(std::move(needed));
  }
}

}  // namespace

[[gnu::noinline]] Rolled run_loops(std::span<const Handle> values, RollOptions options) {
  Rolled rolled = Lease()->roll(values, *values[0].get()->device, options);
  evaluate_in_order(std::exchange(rolled.work, {}));
  return rolled;
}

[[gnu::flatten]] void evaluate(std::span<const Handle> values) {
  if (!std::ranges::all_of(values, is_stored)) evaluate_pending(values);
  for (const Handle& value : values) {
    if (const auto& unfinished = value.get()->storage.unfinished) unfinished->finish();
  }
}

Handle from_host(const ir::Type& type, const void* data) {
  DeviceState& device = state_of(current_device());
  BufferRef buffer = allocate(device, type.bytes());
  if (buffer->bytes > 0) upload(device, buffer->address, data, buffer->bytes);
  return from_storage(type, device, {std::move(buffer)});
}

void read(const Handle& value, void* data) {
  const Buffer& buffer = checked_buffer(value);
  const std::int64_t bytes = value.get()->bytes();
  if (bytes > 0) download(*buffer.device, data, buffer.address, bytes);
}

}  // namespace kiln::detail::runtime
