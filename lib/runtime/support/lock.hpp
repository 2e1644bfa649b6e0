#pragma once

#include <atomic>
#include <cstdint>

namespace kiln::detail::runtime {

/// Waits a little longer each time, for something that another thread holds.
class Backoff {
 public:
  void wait() noexcept;

 private:
  int rounds_ = 0;
};

/// A lock that is held for a few instructions, and never with another. `fork` takes them all, so
/// the child finds them free and their data whole; for that, one must never be destroyed.
class ShortLock {
 public:
  ShortLock();

  void lock() noexcept {
    for (Backoff backoff; held_.exchange(true, std::memory_order_acquire);) backoff.wait();
  }
  void unlock() noexcept { held_.store(false, std::memory_order_release); }

 private:
  static void before_fork();
  static void after_fork();

  std::atomic<bool> held_ = false;
  ShortLock* older_ = nullptr;
};

/// How many times `fork` separates this process from the one that loaded Kiln.
inline std::atomic<std::uint32_t> fork_generation = 0;

}  // namespace kiln::detail::runtime
