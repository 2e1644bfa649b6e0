#pragma once

#include <atomic>
#include <cstdint>
#include <vector>

#include "kiln/detail/handle.hpp"
#include "runtime/support/lock.hpp"

namespace kiln::detail::runtime {

/// The pending tensors of one device that may be keeping much memory alive. It holds no references:
/// a node leaves when it dies.
class WatchList {
 public:
  void add(PendingNode& node) noexcept;
  /// Says whether it was there.
  bool remove(PendingNode& node) noexcept;

  /// The list's nodes, oldest first. They are off the list, and the review puts back those that
  /// should stay. There is one review at a time, since a second would find the list empty.
  class Review {
   public:
    explicit Review(WatchList& list);
    Review(const Review&) = delete;
    Review& operator=(const Review&) = delete;
    ~Review();

    /// False if another thread's review is under way.
    [[nodiscard]] bool began() const { return list_ != nullptr; }
    [[nodiscard]] const std::vector<Handle>& nodes() const { return nodes_; }

   private:
    WatchList* list_ = nullptr;
    std::vector<Handle> nodes_;
  };

  /// The least memory in use since the list was last looked through.
  std::atomic<std::int64_t> low_water = 0;

 private:
  void unlink(PendingNode& node) noexcept;

  ShortLock lock_;
  PendingNode* newest_ = nullptr;
  std::size_t size_ = 0;
  std::atomic<std::uint32_t> reviewer_ = 0;  // its fork generation, plus one
};

}  // namespace kiln::detail::runtime
