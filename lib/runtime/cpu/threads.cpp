// This file is built without the check by which clang's UndefinedBehaviorSanitizer looks for a
// signature in front of a function: nothing is mapped in front of generated code.

#include "runtime/cpu/threads.hpp"

#include <omp.h>
#include <pthread.h>

#include <algorithm>
#include <array>
#include <atomic>

#include "runtime/cpu/thread_pool.hpp"
#include "runtime/support/environment.hpp"
#include "runtime/support/resources.hpp"
#include "runtime/support/stack.hpp"

namespace kiln::detail::runtime::cpu {
namespace {

/// A fork and join takes up to 2 us, and far more once the threads have gone to sleep.
constexpr double min_parallel_ns = 12'000;
/// Long kernels are dealt out in pieces, so that one slow core does not hold up the rest.
constexpr double min_piece_ns = 100'000;
constexpr double max_pieces_per_thread = 16;

struct Slot {
  std::atomic<bool> taken = false;
  ThreadPool* pool = nullptr;
};

/// A pool for each caller that has workers at one time. Most programs use only the first.
constinit std::array<Slot, 16> slots;
/// The threads that are at work on loops, callers included.
constinit std::atomic<int> busy_threads = 0;

// A forked child has none of the workers, and starts its own.
[[maybe_unused]] const int fork_handler = pthread_atfork(nullptr, nullptr, [] {
  for (Slot& slot : slots) {
    slot.taken = false;
    slot.pool = nullptr;
  }
  busy_threads = 0;
});

/// A caller's share of the cores. Callers that come at once get what the earlier ones have left,
/// and at least their own thread.
class Share {
 public:
  explicit Share(int wanted) {
    const int all = std::max(wanted, usable_cores());
    int busy = busy_threads.load(std::memory_order_relaxed);
    do {
      threads_ = std::clamp(all - busy, 1, wanted);
    } while (!busy_threads.compare_exchange_weak(busy, busy + threads_));
    for (Slot& slot : slots) {
      if (threads_ > 1 && slot_ == nullptr && !slot.taken.exchange(true)) slot_ = &slot;
    }
  }
  Share(const Share&) = delete;
  Share& operator=(const Share&) = delete;
  ~Share() {
    if (slot_ != nullptr) slot_->taken.store(false, std::memory_order_release);
    busy_threads -= threads_;
  }

  void run(std::int64_t pieces, const ThreadPool::Body& body) const {
    if (slot_ != nullptr && slot_->pool == nullptr) slot_->pool = new (std::nothrow) ThreadPool;
    if (slot_ != nullptr && slot_->pool != nullptr) {
      slot_->pool->run(pieces, threads_, body);
    } else {
      for (std::int64_t piece = 0; piece < pieces; ++piece) body(piece);
    }
  }

 private:
  int threads_ = 1;
  Slot* slot_ = nullptr;
};

/// Calls `run` on ranges of groups that make up all of them.
template <class Run>
void share_out(std::int64_t groups, double work_ns, const Run& run) {
  const int threads = groups > 1 && work_ns >= min_parallel_ns ? wanted_threads() : 1;
  if (threads == 1) {
    with_stack(kernel_stack_bytes, [&] { run(0, static_cast<std::int32_t>(groups)); });
    return;
  }
  const auto each = static_cast<std::int64_t>(
      std::clamp(work_ns / threads / min_piece_ns, 1.0, max_pieces_per_thread));
  const std::int64_t pieces = std::min(groups, each * threads);
  const auto run_piece = [=](std::int64_t piece) {
    run(static_cast<std::int32_t>(groups * piece / pieces),
        static_cast<std::int32_t>(groups * (piece + 1) / pieces));
  };
  parallel_for(pieces, std::cref(run_piece));
}

}  // namespace

int wanted_threads() {
  static const int most = variable("OMP_NUM_THREADS").empty()
                              ? quotas().cores.value_or(ThreadPool::max_threads)
                              : ThreadPool::max_threads;
  if (omp_get_active_level() >= omp_get_max_active_levels()) return 1;
  return std::min({omp_get_max_threads(), omp_get_thread_limit(), most, ThreadPool::max_threads});
}

void parallel_for(std::int64_t pieces, const std::function<void(std::int64_t)>& body) {
  const Share share(static_cast<int>(std::clamp<std::int64_t>(pieces, 1, wanted_threads())));
  with_stack(kernel_stack_bytes, [&] { share.run(pieces, body); });
}

void run_groups(Entry entry, const std::uint64_t* arguments, std::int64_t groups, double work_ns) {
  share_out(groups, work_ns,
            [=](std::int32_t first, std::int32_t last) { entry(arguments, first, last); });
}

void run_batch(Entry entry, std::span<const std::uint64_t> rows, std::size_t row_length,
               std::int64_t groups, double work_ns) {
  share_out(groups, work_ns, [=](std::int32_t first, std::int32_t last) {
    auto end = static_cast<std::int32_t>(groups);
    for (std::size_t at = rows.size(); end > first; at -= row_length) {
      const auto start = static_cast<std::int32_t>(rows[at - 1]);
      if (start < last)
        entry(&rows[at - row_length], std::max(first, start) - start, std::min(last, end) - start);
      end = start;
    }
  });
}

}  // namespace kiln::detail::runtime::cpu
