#include "runtime/device/memory.hpp"

#include <algorithm>
#include <bit>
#include <memory>
#include <mutex>
#include <utility>

#include "ir/support.hpp"
#include "runtime/device/device_state.hpp"
#include "runtime/support/counters.hpp"
#include "runtime/support/environment.hpp"
#include "runtime/support/floating_point.hpp"
#include "runtime/support/resources.hpp"

namespace kiln::detail::runtime {
namespace {

constexpr std::int64_t granule = 64;
constexpr std::int64_t no_limit = std::int64_t{1} << 60;
/// Idle memory that is kept whatever the program's working set.
constexpr std::int64_t idle_allowance = 32 << 20;

struct SizeClass {
  std::size_t index;
  std::int64_t capacity;
};

/// Eight classes to each doubling waste at most an eighth, and let similar sizes share buffers.
SizeClass size_class(std::int64_t bytes) {
  const auto last = static_cast<std::uint64_t>(std::max<std::int64_t>(bytes - 1, 0) / granule);
  const int shift = std::max(static_cast<int>(std::bit_width(last)) - 4, 0);
  const std::uint64_t leading = last >> shift;
  return {leading + (8 * static_cast<std::size_t>(shift)),
          static_cast<std::int64_t>((leading + 1) << shift) * granule};
}

void give_back(std::unique_ptr<Buffer> borrowed) noexcept {
  if (!borrowed->release) return;
  borrowed->device->drain();
  const CallersFloats floats;
  borrowed->release();
}

}  // namespace

void intrusive_ptr_release(Buffer* buffer) noexcept {
  if (!buffer->has_one_owner() && --buffer->references != 0) return;
  if (buffer->is_borrowed()) {
    give_back(std::unique_ptr<Buffer>(buffer));
  } else {
    buffer->device->pool.recycle(buffer);
  }
}

BufferRef borrow_buffer(DeviceState& device, Address address, std::int64_t bytes) {
  return {new Buffer{&device, address, bytes}, false};
}

Pool::Pool(DeviceState& device)
    : device_(device),
      limit_(std::min(bytes_variable("KILN_MEMORY_LIMIT").value_or(no_limit), no_limit)) {
  counters.add(live_);
  // The system does not refuse a process that passes its quota, but kills it.
  if (device.is_host()) limit_ = std::min(limit(), quotas().memory_bytes.value_or(no_limit));
}

[[gnu::flatten]] BufferRef Pool::allocate(std::int64_t bytes) {
  Buffer* buffer = bytes <= limit() ? take_idle(bytes) : nullptr;
  if (buffer == nullptr) buffer = create(bytes);
  buffer->references.store(1, std::memory_order_relaxed);
  counters.raise_peak();
  return {buffer, false};
}

BufferRef Pool::allocate_table(std::int64_t bytes) {
  BufferRef table = allocate(bytes);
  uncount(*table);
  return table;
}

void Pool::offer_packed(Buffer& source, const Digest& layout, const BufferRef& copy) {
  const std::int64_t room = std::min(limit(), device_.info.memory_bytes) / 4;
  if (packed_copies_.offer(source, layout, copy, room)) uncount(*copy);
}

void Pool::uncount(Buffer& buffer) {
  const std::scoped_lock guard(lock_);
  add_in_use(0, -std::exchange(buffer.bytes, 0));
}

void Pool::recycle(Buffer* buffer) noexcept {
  packed_copies_.forget(*buffer);
  const auto [index, capacity] = size_class(buffer->capacity);
  {
    const std::scoped_lock guard(lock_);
    add_in_use(-buffer->capacity, -buffer->bytes);
    if (capacity == buffer->capacity) {
      buffer->next_idle = std::exchange(idle_[index], buffer);
      return;
    }
  }
  destroy(buffer);
}

void Pool::trim() noexcept {
  packed_copies_.clear();
  free_idle();
}

void Pool::free_idle() noexcept {
  decltype(idle_) lists{};
  {
    const std::scoped_lock guard(lock_);
    lists.swap(idle_);
  }
  for (Buffer* buffer : lists) {
    while (buffer != nullptr) destroy(std::exchange(buffer, buffer->next_idle));
  }
}

Buffer* Pool::take_idle(std::int64_t bytes) {
  Buffer*& list = idle_[size_class(bytes).index];
  const std::scoped_lock guard(lock_);
  if (list == nullptr) return nullptr;
  list->bytes = bytes;
  add_in_use(list->capacity, bytes);
  return std::exchange(list, list->next_idle);
}

[[gnu::noinline]] Buffer* Pool::create(std::int64_t bytes) {
  // Sizes that keep changing would otherwise leave a buffer behind in every class.
  if (reserved_ - in_use_ > idle_allowance + (3 * most_in_use_)) free_idle();
  if (bytes <= limit()) {
    const std::int64_t capacity = size_class(bytes).capacity;
    if (Buffer* buffer = try_create(bytes, capacity)) return buffer;
    trim();
    if (Buffer* buffer = try_create(bytes, capacity)) return buffer;
    const std::int64_t exact = round_up(std::max(bytes, granule), granule);
    if (Buffer* buffer = exact < capacity ? try_create(bytes, exact) : nullptr) return buffer;
  }
  refuse(bytes);
}

void Pool::refuse(std::int64_t bytes) const {
  if (bytes > device_.info.largest_buffer && bytes <= limit()) {
    fail<OutOfMemory>(
        "cannot allocate {} bytes on {}: its limit for one buffer, CL_DEVICE_MAX_MEM_ALLOC_SIZE, "
        "is "
        "{}; split the tensor",
        bytes, device_.info.id, device_.info.largest_buffer);
  }
  const bool limited = limit() < device_.info.memory_bytes;
  fail<OutOfMemory>("cannot allocate {} bytes on {}: {} are in use, and {} is {}", bytes,
                    device_.info.id, bytes_in_use(), limited ? "KILN_MEMORY_LIMIT" : "its memory",
                    limited ? limit() : device_.info.memory_bytes);
}

Buffer* Pool::try_create(std::int64_t bytes, std::int64_t capacity) {
  auto buffer = std::make_unique<Buffer>();
  buffer->device = &device_;
  buffer->bytes = bytes;
  buffer->capacity = capacity;
  try {
    if ((reserved_ += capacity) <= limit()) buffer->address = device_.driver().allocate(capacity);
  } catch (...) {
    reserved_ -= capacity;
    throw;
  }
  if (buffer->address == 0) {
    reserved_ -= capacity;
    return nullptr;
  }
  ++counters.device_allocations;
  const std::scoped_lock guard(lock_);
  add_in_use(capacity, bytes);
  return buffer.release();
}

void Pool::destroy(Buffer* buffer) noexcept {
  const std::unique_ptr<Buffer> owner(buffer);
  if (device_.is_usable()) device_.driver().free(buffer->address, buffer->capacity);
  reserved_ -= buffer->capacity;
}

inline void Pool::add_in_use(std::int64_t capacity, std::int64_t bytes) {
  live_.bytes.store(live_.bytes + bytes, std::memory_order_relaxed);
  const std::int64_t total = in_use_ + capacity;
  in_use_.store(total, std::memory_order_relaxed);
  if (total > most_in_use_) most_in_use_.store(total, std::memory_order_relaxed);
}

}  // namespace kiln::detail::runtime
