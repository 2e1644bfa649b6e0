#include "runtime/support/lock.hpp"

#include <pthread.h>

#include <algorithm>
#include <chrono>
#include <thread>

namespace kiln::detail::runtime {
namespace {

std::atomic<ShortLock*> newest_lock = nullptr;
thread_local ShortLock* newest_taken_for_fork = nullptr;

}  // namespace

void Backoff::wait() noexcept {
  constexpr int yields = 16;
  constexpr int longest_sleep_us = 500;
  rounds_ = std::min(rounds_ + 1, longest_sleep_us);
  if (rounds_ <= yields) {
    std::this_thread::yield();
  } else {
    std::this_thread::sleep_for(std::chrono::microseconds(rounds_));
  }
}

ShortLock::ShortLock() : older_(newest_lock.load()) {
  while (!newest_lock.compare_exchange_weak(older_, this)) {
  }
  if (older_ != nullptr) return;
  pthread_atfork(before_fork, after_fork, [] {
    ++fork_generation;
    after_fork();
  });
}

void ShortLock::before_fork() {
  newest_taken_for_fork = newest_lock.load();
  for (ShortLock* lock = newest_taken_for_fork; lock != nullptr; lock = lock->older_) lock->lock();
}

void ShortLock::after_fork() {
  for (ShortLock* lock = newest_taken_for_fork; lock != nullptr; lock = lock->older_) {
    lock->unlock();
  }
}

}  // namespace kiln::detail::runtime
