#pragma once

#include <atomic>
#include <cstdint>
#include <vector>

#include "kiln/detail/handle.hpp"
#include "kiln/device.hpp"
#include "runtime/support/lock.hpp"

namespace kiln::detail::runtime {

/// The pending tensors of one device that may be keeping much memory alive. It holds no references:
/// a node leaves when it dies.
class WatchList {
 public:
  /// Puts a node on the list of its device.
  static void add(PendingNode& node);
  /// Says whether it was there.
  static bool remove(PendingNode& node) noexcept;

  /// A device's nodes, oldest first. They are off the list, and the review puts back those that
  /// should stay. There is one review at a time, since a second would find the list empty.
  class Review {
   public:
    explicit Review(const DeviceState& device);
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

 private:
  explicit WatchList(const DeviceState& device) : device_(&device) {}
  static WatchList& of(const DeviceState& device);
  void unlink(PendingNode& node) noexcept;

  const DeviceState* device_;
  std::atomic<WatchList*> next_ = nullptr;  // that of another device
  ShortLock lock_;
  PendingNode* newest_ = nullptr;
  std::size_t size_ = 0;
  std::atomic<std::uint32_t> reviewer_ = 0;  // its fork generation, plus one
};

}  // namespace kiln::detail::runtime
