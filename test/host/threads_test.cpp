#include "runtime/cpu/threads.hpp"

#include <omp.h>
#include <pthread.h>

#include <csignal>
#include <latch>
#include <set>
#include <thread>

#include "runtime/cpu/thread_pool.hpp"
#include "runtime/fixtures.hpp"
#include "runtime/support/resources.hpp"

namespace kiln::test {
namespace {

using detail::runtime::cpu::ThreadPool;

ThreadPool& pool() {
  static ThreadPool& instance = *new ThreadPool;
  return instance;
}

/// The thread of each piece of a loop whose pieces all wait for each other.
std::vector<pthread_t> meet(int threads) {
  std::vector<pthread_t> takers(threads);
  std::latch all_begun(threads);
  pool().run(threads, threads, [&](std::int64_t piece) {
    takers[piece] = pthread_self();
    all_begun.arrive_and_wait();
  });
  return takers;
}

TEST(HostThreads, RunEachPieceOnce) {
  for (int loop = 0; loop < 3000; ++loop) {
    std::vector<int> runs(1 + (loop % 37));
    pool().run(std::ssize(runs), 1 + (loop % 5), [&](std::int64_t piece) { ++runs[piece]; });
    ASSERT_EQ(runs, std::vector(runs.size(), 1));
  }
}

TEST(HostThreads, AllTakePart) {
  const std::vector first = meet(4);
  EXPECT_THAT(first, testing::Contains(pthread_self()));
  EXPECT_EQ(std::set(first.begin(), first.end()).size(), 4);
}

TEST(HostThreads, PassOnAnException) {
  const auto fails = [](std::int64_t piece) {
    if (piece == 7) throw ValueError("seven");
  };
  EXPECT_THROW(pool().run(8, 3, fails), ValueError);
  EXPECT_NO_THROW(pool().run(7, 3, fails));
}

TEST(HostThreads, DoNotWaitForAWorkerThatHasNoCore) {
  static std::atomic<bool> is_held = false;
  std::vector workers = meet(2);
  std::erase(workers, pthread_self());
  const auto usual = std::signal(SIGPROF, [](int) {
    for (is_held = true; is_held;) sched_yield();
  });
  pthread_kill(workers[0], SIGPROF);
  while (!is_held) std::this_thread::yield();
  std::vector<pthread_t> takers(10);
  pool().run(10, 2, [&](std::int64_t piece) { takers[piece] = pthread_self(); });
  EXPECT_THAT(takers, Each(pthread_self()));
  is_held = false;
  std::signal(SIGPROF, usual);
}

TEST(HostThreads, LeaveTheProgramsSignalsAloneAndUseAllItsProcessors) {
  const pthread_t caller = pthread_self();
  const cpu_set_t allowed = detail::runtime::allowed_processors();
  std::latch both(2);
  pool().run(2, 2, [&](std::int64_t) {
    both.arrive_and_wait();
    if (pthread_self() == caller) return;
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
    EXPECT_TRUE(sigismember(&blocked, SIGINT));
    cpu_set_t own;
    sched_getaffinity(0, sizeof own, &own);
    EXPECT_TRUE(CPU_EQUAL(&own, &allowed));
  });
  EXPECT_EQ(CPU_COUNT(&allowed), omp_get_num_procs());
}

TEST(HostThreads, AreSharedAmongCallers) {
  namespace runtime = detail::runtime;
  constexpr int callers = 6;
  std::atomic<int> at_work = 0;
  const int most = std::max(runtime::cpu::wanted_threads(), runtime::usable_cores()) + callers - 1;
  std::vector<std::jthread> started(callers);
  for (std::jthread& caller : started) {
    caller = std::jthread([&] {
      runtime::cpu::parallel_for(64, [&](std::int64_t) {
        EXPECT_LE(++at_work, most);
        std::this_thread::sleep_for(std::chrono::microseconds(200));
        --at_work;
      });
    });
  }
}

}  // namespace
}  // namespace kiln::test
