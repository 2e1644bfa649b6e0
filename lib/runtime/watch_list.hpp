#pragma once

#include <atomic>
#include <cstdint>
#include <vector>

#include "kiln/detail/handle.hpp"
#include "runtime/lock.hpp"

namespace kiln::detail::runtime {

/// The pending tensors of one device that may be keeping much memory alive. It holds no references:
/// a node leaves when it dies.
class WatchList {
 public:
  void add(PendingNode& node) noexcept;
  /// Says whether it was there.
  bool remove(PendingNode& node) noexcept;
  /// Empties the list, and gives its nodes, oldest first.
  std::vector<Handle> take();

  /// The least memory in use since the list was last looked through.
  std::atomic<std::int64_t> low_water = 0;

 private:
  void unlink(PendingNode& node) noexcept;

  ShortLock lock_;
  PendingNode* newest_ = nullptr;
  std::size_t size_ = 0;
};

}  // namespace kiln::detail::runtime
