#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include "runtime/support/isolate.hpp"

// A GPU driver's threads and device files do not survive `fork`, so that a call in the child may
// never return. These keep every such call from being made.

namespace kiln::detail::runtime {

/// Remembers the process in which a driver was started.
class ForkGuard {
 public:
  explicit ForkGuard(const char* backend);

  [[nodiscard]] bool forked() const;
  /// Throws a `DeviceError` in a child of that process.
  void check() const;

 private:
  const char* backend_;
  unsigned generation_;
};

/// A `T` that is made on first use, by one thread, and again later if that throws.
template <class T>
class Lazy {
 public:
  template <class... Args>
  const std::shared_ptr<T>& get(const ForkGuard& guard, const Args&... args) {
    guard.check();  // first, since a thread that was lost in the fork may hold the lock
    if (!started()) {
      const std::lock_guard lock(mutex_);
      if (!value_) value_ = isolated([&] { return std::make_shared<T>(args...); });
      started_.store(true, std::memory_order_release);
    }
    return value_;
  }

  [[nodiscard]] bool started() const { return started_.load(std::memory_order_acquire); }

 private:
  std::atomic<bool> started_ = false;
  std::mutex mutex_;
  std::shared_ptr<T> value_;
};

}  // namespace kiln::detail::runtime
