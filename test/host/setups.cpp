#include "host/setups.hpp"

#include <dlfcn.h>
#include <fmt/core.h>
#include <omp.h>
#include <pthread.h>
#include <sched.h>
#include <ucontext.h>

#include <thread>
#include <vector>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace kiln::test {
namespace {

constexpr std::size_t small_stack = 128 << 10;
int pretended_processors = 0;

unsigned sse_state() {
#ifdef __x86_64__
  return _mm_getcsr();
#else
  return 0;
#endif
}

}  // namespace

void in_openmp_region(const Body& body) {
#pragma omp parallel num_threads(2)
  if (omp_get_thread_num() == omp_get_num_threads() - 1) body();
}

void on_small_stack(const Body& body) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, small_stack);
  const auto main = [](void* function) -> void* {
    (*static_cast<const Body*>(function))();
    return nullptr;
  };
  pthread_t thread{};
  if (pthread_create(&thread, &attributes, main, const_cast<Body*>(&body)) != 0) std::abort();
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
}

void on_fibre(const Body& body) {
  static const Body* waiting = nullptr;
  waiting = &body;
  std::vector<char> stack(small_stack);
  ucontext_t here, there;
  getcontext(&there);
  there.uc_stack = {.ss_sp = stack.data(), .ss_size = stack.size()};
  there.uc_link = &here;
  makecontext(&there, [] { (*waiting)(); }, 0);
  swapcontext(&here, &there);
  waiting = nullptr;
}

void on_busy_machine(const Body& body) {
  std::vector<std::jthread> others(omp_get_num_procs());
  for (std::jthread& other : others) {
    other = std::jthread([](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
      }
    });
  }
  body();
}

void with_odd_floats(int rounding, int traps, const Body& body) {
  struct Restore {
    Restore() { std::fegetenv(&usual); }
    ~Restore() { std::fesetenv(&usual); }
    std::fenv_t usual{};
  } const restore;
  std::feclearexcept(FE_ALL_EXCEPT);
  std::fesetround(rounding);
  feenableexcept(traps);
#ifdef __x86_64__
  _mm_setcsr(_mm_getcsr() | 0x8040);  // FTZ and DAZ
#endif
  body();
}

std::string float_modes() {
  return fmt::format("rounding {:x}, traps {:x}, SSE {:x}", std::fegetround(), fegetexcept(),
                     sse_state() >> 6);
}

std::string float_state() {
  return fmt::format("{}, flags {:x}", float_modes(), std::fetestexcept(FE_ALL_EXCEPT));
}

void pretend_processors(int count) {
  pretended_processors = count;
  omp_set_num_threads(count);
}

}  // namespace kiln::test

// This takes the place of the C library's in the test program.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
[[gnu::no_sanitize_thread]] int sched_getaffinity(pid_t process, std::size_t bytes,
                                                  cpu_set_t* set) noexcept {
  auto* real = reinterpret_cast<decltype(sched_getaffinity)*>(dlsym(RTLD_NEXT, __func__));
  const int status = real(process, bytes, set);
  for (int i = 0; CPU_COUNT_S(bytes, set) < kiln::test::pretended_processors; ++i) {
    CPU_SET_S(i, bytes, set);
  }
  return status;
}
