#pragma once

#include <cstdint>
#include <unordered_map>
#include <vector>

#include "runtime/device/buffer.hpp"
#include "runtime/support/hash.hpp"
#include "runtime/support/lock.hpp"

namespace kiln::detail::runtime {

/// A product packs its factor into the order in which its kernel reads it. These are such copies of
/// buffers that have not changed since, so that weights are packed once and not in every call.
class PackedCopies {
 public:
  /// Null unless there is a copy in that layout.
  BufferRef find(const Buffer& source, const Digest& layout);
  /// Most factors are used once, so it keeps a copy only when it is offered a second time, and only
  /// while all of them fit the room. Gives whether it has.
  bool offer(Buffer& source, const Digest& layout, const BufferRef& copy, std::int64_t room);

  /// Must be called before a buffer is written or reused.
  void forget(Buffer& source) noexcept {
    if (source.was_packed.load(std::memory_order_relaxed)) erase(source);
  }
  void clear() noexcept;

 private:
  struct Entry {
    Digest layout;
    BufferRef copy;  ///< null after the first offer
  };

  void erase(Buffer& source) noexcept;

  ShortLock lock_;
  std::unordered_map<const Buffer*, std::vector<Entry>> entries_;
  std::int64_t bytes_ = 0;
};

}  // namespace kiln::detail::runtime
