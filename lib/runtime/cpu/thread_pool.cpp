#include "runtime/cpu/thread_pool.hpp"

#include <pthread.h>
#include <strings.h>

#include <algorithm>
#include <cfenv>
#include <csignal>
#include <thread>
#include <utility>

#include "runtime/support/environment.hpp"
#include "runtime/support/resources.hpp"
#include "runtime/support/stack.hpp"

namespace kiln::detail::runtime::cpu {
namespace {

using namespace std::chrono_literals;

/// Waking a thread takes tens of microseconds, so an idle worker first watches for the next loop.
constexpr auto usual_idle_spin = 2ms;
/// This often it offers its core to any thread that has a use for it.
constexpr auto spin_between_yields = 20us;
/// Pieces end this far apart on an idle machine, beside a share of their own length.
constexpr auto join_spin = 50us;

/// Spins until a condition holds, for at most so long, and says whether it does.
template <class Condition>
bool spin_for(std::chrono::nanoseconds limit, const Condition& condition) {
  constexpr int tries_between_clocks = 32;
  const auto deadline = std::chrono::steady_clock::now() + limit;
  do {
    for (int i = 0; i < tries_between_clocks; ++i) {
      if (condition()) return true;
#ifdef __x86_64__
      __builtin_ia32_pause();
#endif
    }
  } while (std::chrono::steady_clock::now() < deadline);
  return false;
}

void sleep_on(sem_t& semaphore) {
  while (sem_wait(&semaphore) != 0) {  // a signal has interrupted it
  }
}

/// Signals that are sent to the process are for its own threads. Faults and profiling stay.
sigset_t signals_of_the_program() {
  sigset_t signals;
  sigfillset(&signals);
  for (const int kept : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGPROF}) {
    sigdelset(&signals, kept);
  }
  return signals;
}

bool waits_passively() {
  return strcasecmp(std::string(variable("OMP_WAIT_POLICY")).c_str(), "passive") == 0;
}

}  // namespace

ThreadPool::ThreadPool() : idle_spin_(waits_passively() ? 0ms : usual_idle_spin) {
  for (Queue& queue : queues_) {
    sem_init(&queue.wake, 0, 0);
    queue.pool = this;
  }
}

void ThreadPool::run(std::int64_t pieces, int threads, const Body& body) {
  while (started_ < std::min(threads, most_)) {
    if (start_worker(queues_[started_])) {
      ++started_;
    } else {
      most_ = started_;
      log(Verbosity::events, "computing on {} threads: no more can be started", most_);
    }
  }
  threads = std::min(threads, started_);

  const Clock::time_point start = Clock::now();
  body_ = &body;
  threads_.store(threads, std::memory_order_relaxed);
  unfinished_.store(static_cast<std::uint32_t>(pieces), std::memory_order_relaxed);
  const auto first = [&](int thread) {
    return static_cast<std::uint32_t>(pieces * thread / threads);
  };
  for (int thread = 0; thread < threads; ++thread) {
    Queue& queue = queues_[thread];
    if (queue.range.exchange({first(thread), first(thread + 1)}) == asleep) sem_post(&queue.wake);
  }
  work(0);
  join(start);
  if (failed_.load(std::memory_order_relaxed)) {
    failed_ = false;
    std::rethrow_exception(std::exchange(failure_, nullptr));
  }
}

bool ThreadPool::start_worker(Queue& queue) {
  if (!has_room_for_a_thread()) return false;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  std::size_t usual_stack = 0;  // it follows `ulimit -s`
  pthread_attr_getstacksize(&attributes, &usual_stack);
  pthread_attr_setstacksize(&attributes, std::max(usual_stack, 2 * kernel_stack_bytes));

  const sigset_t blocked = signals_of_the_program();
  sigset_t callers;
  pthread_sigmask(SIG_BLOCK, &blocked, &callers);
  pthread_t thread{};
  const auto main = [](void* argument) -> void* {
    auto* own = static_cast<Queue*>(argument);
    own->pool->serve(static_cast<int>(own - own->pool->queues_.data()));
  };
  const bool started = pthread_create(&thread, &attributes, main, &queue) == 0;
  pthread_sigmask(SIG_SETMASK, &callers, nullptr);
  pthread_attr_destroy(&attributes);
  if (!started) return false;

  const cpu_set_t processors = allowed_processors();
  pthread_setaffinity_np(thread, sizeof processors, &processors);
  pthread_setname_np(thread, "kiln-worker");
  return true;
}

void ThreadPool::serve(int thread) {
  std::fesetenv(FE_DFL_ENV);
  Queue& queue = queues_[thread];
  const auto has_pieces = [&] { return !queue.range.load(std::memory_order_relaxed).empty(); };
  for (;;) {
    const Clock::time_point deadline = Clock::now() + idle_spin_;
    while (Clock::now() < deadline && !spin_for(spin_between_yields, has_pieces)) {
      std::this_thread::yield();
    }
    Range seen = queue.range.load(std::memory_order_relaxed);
    if (seen.empty() && queue.range.compare_exchange_strong(seen, asleep)) sleep_on(queue.wake);
    work(thread);
  }
}

void ThreadPool::work(int thread) {
  drain(queues_[thread], false);
  const int threads = threads_.load(std::memory_order_relaxed);
  if (thread >= threads) return;  // it was woken for a loop that has ended
  for (int other = thread + 1; other < thread + threads; ++other) {
    drain(queues_[other < threads ? other : other - threads], true);
  }
}

void ThreadPool::drain(Queue& queue, bool steal) {
  std::uint32_t done = 0;
  for (Range seen = queue.range.load(std::memory_order_relaxed); !seen.empty();) {
    const Range rest = steal ? Range{seen.next, seen.end - 1} : Range{seen.next + 1, seen.end};
    if (!queue.range.compare_exchange_weak(seen, rest)) continue;
    try {
      (*body_)(steal ? rest.end : seen.next);
    } catch (...) {
      if (!failed_.exchange(true)) failure_ = std::current_exception();
    }
    ++done;
    seen = rest;
  }
  if (done > 0 && unfinished_.fetch_sub(done) == caller_sleeps + done) sem_post(&queues_[0].wake);
}

void ThreadPool::join(Clock::time_point start) {
  const auto is_done = [&] { return unfinished_.load(std::memory_order_acquire) == 0; };
  if (is_done()) return;
  if (spin_for(std::min(join_spin + ((Clock::now() - start) / 4), idle_spin_), is_done)) return;
  // A worker has lost its core in the middle of a piece, and may have this one.
  if (unfinished_.fetch_add(caller_sleeps) != 0) sleep_on(queues_[0].wake);
}

}  // namespace kiln::detail::runtime::cpu
