#include "runtime/support/stack.hpp"

#include <pthread.h>
#include <sys/mman.h>
#include <ucontext.h>

#include <cstdint>
#include <exception>
#include <memory>

#include "ir/support.hpp"
#include "runtime/support/lifetime.hpp"

// AddressSanitizer must be told of a change of stacks. These are null in a program without it.
extern "C" {
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
[[gnu::weak]] void __sanitizer_start_switch_fiber(void** fake, const void* low, std::size_t bytes);
[[gnu::weak]] void __sanitizer_finish_switch_fiber(void* fake, const void** low,
                                                   std::size_t* bytes);
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
}

namespace kiln::detail::runtime {
namespace {

struct Extent {
  const void* low = nullptr;
  std::size_t bytes = 0;
};

/// The stack that this thread is known to run on; empty until it is first asked for.
constinit thread_local std::optional<Extent> current;

[[gnu::noinline]] Extent stack_of_this_thread() noexcept {
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return {};
  void* low = nullptr;
  std::size_t bytes = 0;
  pthread_attr_getstack(&attributes, &low, &bytes);
  pthread_attr_destroy(&attributes);
  return {low, bytes};
}

/// As large as a thread's usual stack, above a guard. Only the pages that are used take memory.
class OwnStack {
 public:
  OwnStack()
      : mapping_(mmap(nullptr, guard + size, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0)) {
    if (mapping_ == MAP_FAILED) fail<OutOfMemory>("cannot allocate {} bytes for a stack", size);
    mprotect(mapping_, guard, PROT_NONE);
  }
  OwnStack(const OwnStack&) = delete;
  OwnStack& operator=(const OwnStack&) = delete;
  ~OwnStack() { munmap(mapping_, guard + size); }

  static constexpr std::size_t size = 8 << 20;
  [[nodiscard]] void* low() const { return static_cast<std::byte*>(mapping_) + guard; }

 private:
  static constexpr std::size_t guard = 64 << 10;
  void* mapping_;
};

struct SpareStack {
  std::unique_ptr<OwnStack> stack;
};

struct Visit {
  const std::function<void()>& function;
  std::exception_ptr failure;  // an exception cannot unwind from one stack to another
};

/// `makecontext` passes only integers.
constinit thread_local Visit* arriving = nullptr;

/// Its frame outlasts the sanitizer's record of this stack, and so must not be in that.
[[gnu::no_sanitize_address]] void arrive() noexcept {
  Visit& visit = *arriving;
  Extent home;
  if (__sanitizer_finish_switch_fiber != nullptr) {
    __sanitizer_finish_switch_fiber(nullptr, &home.low, &home.bytes);
  }
  try {
    visit.function();
  } catch (...) {
    visit.failure = std::current_exception();
  }
  if (__sanitizer_start_switch_fiber != nullptr) {
    __sanitizer_start_switch_fiber(nullptr, home.low, home.bytes);
  }
}

void run_on(const OwnStack& stack, Visit& visit) {
  ucontext_t here;
  ucontext_t there;
  getcontext(&there);
  there.uc_stack = {.ss_sp = stack.low(), .ss_size = OwnStack::size};
  there.uc_link = &here;
  makecontext(&there, arrive, 0);

  const std::optional<Extent> home = std::exchange(current, Extent{stack.low(), OwnStack::size});
  arriving = &visit;
  void* fake_stack = nullptr;
  if (__sanitizer_start_switch_fiber != nullptr) {
    __sanitizer_start_switch_fiber(&fake_stack, stack.low(), OwnStack::size);
  }
  swapcontext(&here, &there);
  if (__sanitizer_finish_switch_fiber != nullptr) {
    __sanitizer_finish_switch_fiber(fake_stack, nullptr, nullptr);
  }
  arriving = nullptr;
  current = home;
}

}  // namespace

std::size_t stack_left() noexcept {
  std::optional<Extent>& stack = current;
  if (!stack) stack = stack_of_this_thread();
  const std::uintptr_t left = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0)) -
                              reinterpret_cast<std::uintptr_t>(stack->low);
  return left <= stack->bytes ? left : 0;
}

void call_on_own_stack(const std::function<void()>& function) {
  // A thread keeps one stack. A call from deep inside that gets another.
  SpareStack* spare = PerThread<SpareStack>::get();
  auto stack =
      spare != nullptr && spare->stack ? std::move(spare->stack) : std::make_unique<OwnStack>();
  Visit visit{function};
  run_on(*stack, visit);
  if (spare != nullptr) spare->stack = std::move(stack);
  if (visit.failure) std::rethrow_exception(visit.failure);
}

}  // namespace kiln::detail::runtime
