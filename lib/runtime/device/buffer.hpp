#pragma once

#include <atomic>
#include <boost/smart_ptr/intrusive_ptr.hpp>
#include <cstdint>
#include <functional>
#include <utility>

#include "kiln/device.hpp"
#include "runtime/device/backend.hpp"

namespace kiln::detail::runtime {

/// Memory on one device: from its pool, or borrowed from the application.
struct Buffer {
  DeviceState* device = nullptr;
  Address address = 0;
  std::int64_t bytes = 0;
  std::int64_t capacity = 0;      ///< as allocated; 0 if borrowed
  std::function<void()> release;  ///< if borrowed: runs once the device has finished with it
  std::atomic<std::uint32_t> references = 1;
  std::atomic<bool> was_packed = false;  ///< whether `PackedCopies` may know of it
  Buffer* next_idle = nullptr;

  [[nodiscard]] bool is_borrowed() const { return capacity == 0; }
  [[nodiscard]] bool has_one_owner() const { return references.load() == 1; }
  /// Both must be from one pool.
  void swap_memory(Buffer& other) noexcept {
    std::swap(address, other.address);
    std::swap(bytes, other.bytes);
    std::swap(capacity, other.capacity);
  }
};

inline void intrusive_ptr_add_ref(Buffer* buffer) noexcept { ++buffer->references; }
void intrusive_ptr_release(Buffer* buffer) noexcept;

using BufferRef = boost::intrusive_ptr<Buffer>;

}  // namespace kiln::detail::runtime
