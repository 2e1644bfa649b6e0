#pragma once

#include <semaphore.h>

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <exception>
#include <functional>

namespace kiln::detail::runtime::cpu {

/// Workers that help one caller at a time with a loop, by work stealing.
///
/// Each thread is dealt the same range of pieces every time, whose data may still be in its cache,
/// and then steals from the ends of the others' ranges. The caller does so too, and waits only for
/// pieces that have been begun. A worker that is asleep, or has lost its core to another process,
/// therefore holds nothing up, as it would at OpenMP's barrier. oneTBB has that virtue too, but a
/// child that is forked after its first loop never gets a worker.
///
/// A pool is never destroyed, since its workers run until the process ends.
class ThreadPool {
 public:
  static constexpr int max_threads = 512;
  using Body = std::function<void(std::int64_t)>;

  ThreadPool();
  ~ThreadPool() = delete;

  /// Calls `body` for each piece below 2^31, on this thread and up to `threads - 1` workers. The
  /// first exception is thrown here, once all pieces have ended.
  void run(std::int64_t pieces, int threads, const Body& body);

 private:
  using Clock = std::chrono::steady_clock;

  /// The pieces [next, end). Whoever takes one knows that its loop cannot have ended.
  struct Range {
    std::uint32_t next = 0, end = 0;
    [[nodiscard]] bool empty() const { return next >= end; }
    bool operator==(const Range&) const = default;
  };
  /// What a worker leaves in its empty queue before it sleeps.
  static constexpr Range asleep{1, 0};

  /// Two cache lines, which processors fetch as a pair.
  struct alignas(128) Queue {
    std::atomic<Range> range;
    sem_t wake;
    ThreadPool* pool = nullptr;
  };

  bool start_worker(Queue& queue);
  [[noreturn]] void serve(int thread);
  void work(int thread);
  void drain(Queue& queue, bool steal);
  void join(Clock::time_point start);

  std::array<Queue, max_threads> queues_;  // the first is the caller's

  // Only the caller writes these, and not while a piece is left.
  alignas(128) const Body* body_ = nullptr;
  std::atomic<int> threads_ = 1;
  int started_ = 1;
  int most_ = max_threads;  // lowered when a thread cannot be started
  Clock::duration idle_spin_;

  /// The pieces that have not ended, plus `caller_sleeps` if it does.
  alignas(128) std::atomic<std::uint32_t> unfinished_ = 0;
  static constexpr std::uint32_t caller_sleeps = 1U << 31;
  std::atomic<bool> failed_ = false;
  std::exception_ptr failure_;
};

}  // namespace kiln::detail::runtime::cpu
