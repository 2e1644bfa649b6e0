#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "kiln/device.hpp"
#include "runtime/device/backend.hpp"
#include "runtime/device/buffer.hpp"
#include "runtime/device/packed_copies.hpp"
#include "runtime/support/counters.hpp"
#include "runtime/support/lock.hpp"

namespace kiln::detail::runtime {

/// Wraps memory that Kiln never writes.
BufferRef borrow_buffer(DeviceState& device, Address address, std::int64_t bytes);

/// One device's memory. A buffer is reused as soon as it is released, even with work on it still
/// queued: its next user is behind that work on the device's one queue.
class Pool {
 public:
  explicit Pool(DeviceState& device);

  /// Throws `OutOfMemory` if there is no room even without the idle buffers.
  BufferRef allocate(std::int64_t bytes);
  /// The same for a constant that a plan keeps, which is not among the `live_bytes` of `Stats`.
  BufferRef allocate_table(std::int64_t bytes);
  /// Throws `OutOfMemory` for a request of this size.
  [[noreturn]] void refuse(std::int64_t bytes) const;
  void recycle(Buffer* buffer) noexcept;
  /// Frees the idle buffers and the packed copies.
  void trim() noexcept;

  [[nodiscard]] PackedCopies& packed_copies() { return packed_copies_; }
  /// Offers a copy to those. One that they keep is not among the `live_bytes` either.
  void offer_packed(Buffer& source, const Digest& layout, const BufferRef& copy);

  [[nodiscard]] std::int64_t bytes_in_use() const { return in_use_.load(); }
  /// The most that it may hold, idle buffers included.
  [[nodiscard]] std::int64_t limit() const { return limit_.load(); }
  void set_limit(std::int64_t bytes) { limit_ = bytes; }

 private:
  void free_idle() noexcept;
  void uncount(Buffer& buffer);
  Buffer* take_idle(std::int64_t bytes);
  Buffer* create(std::int64_t bytes);
  Buffer* try_create(std::int64_t bytes, std::int64_t capacity);
  void destroy(Buffer* buffer) noexcept;
  void add_in_use(std::int64_t capacity, std::int64_t bytes);

  DeviceState& device_;
  std::atomic<std::int64_t> limit_;
  std::atomic<std::int64_t> reserved_ = 0;
  PackedCopies packed_copies_;

  ShortLock lock_;  // over writes to all that follows
  Counters::Share live_;
  std::atomic<std::int64_t> in_use_ = 0;
  std::atomic<std::int64_t> most_in_use_ = 0;
  std::array<Buffer*, 512> idle_{};  // a list for each size class
};

}  // namespace kiln::detail::runtime
