#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "runtime/device/backend.hpp"

namespace kiln::detail::runtime {

/// Host memory that a device copies to and from at full speed, in the order of its queue.
class PinnedBlock {
 public:
  static constexpr std::int64_t size = 2 << 20;

  virtual ~PinnedBlock() = default;

  virtual std::byte* data() = 0;
  /// Queue a copy between `host`, which is in this block, and a buffer from `offset` on.
  virtual void send(Address to, std::int64_t offset, const std::byte* host, std::int64_t bytes) = 0;
  virtual void receive(std::byte* host, Address from, std::int64_t offset, std::int64_t bytes) = 0;
  /// Waits for this block's copies.
  virtual void wait() = 0;
};

/// Transfers by way of two pinned blocks, so that the device copies one while the host copies the
/// other, and a small upload need not wait for the queue. Threads that transfer at the same time
/// have a pair each.
class Staging {
 public:
  explicit Staging(std::function<std::unique_ptr<PinnedBlock>()> allocate)
      : allocate_(std::move(allocate)) {}

  void upload(Address to, const void* from, std::int64_t bytes);
  void download(void* to, Address from, std::int64_t bytes);

 private:
  struct Pair {
    std::unique_ptr<PinnedBlock> front, back;
    std::int64_t used = 0;  ///< bytes of `front` that queued uploads may still read
  };

  Pair take();
  void give_back(Pair pair);

  std::function<std::unique_ptr<PinnedBlock>()> allocate_;
  std::mutex mutex_;
  std::vector<Pair> idle_;
};

}  // namespace kiln::detail::runtime
