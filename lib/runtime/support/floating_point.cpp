#include "runtime/support/floating_point.hpp"

#include <utility>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace kiln::detail::runtime {
namespace {

/// The scope that holds the caller's environment; null while that is the one in force.
constinit thread_local DefaultFloats* holder = nullptr;

}  // namespace

#ifdef __x86_64__

// `fegetenv` and `fesetenv` would add a fifth to a small evaluation, and these three registers add
// a fiftieth. The x87 unit matters although Kiln does
// not compute on it, because the C library takes the rounding direction from there.
namespace {

constexpr std::uint32_t flags = 0x3f;
constexpr std::uint32_t default_sse = 0x1f80;
constexpr std::uint16_t default_x87 = 0x37f;

std::uint16_t x87_control() {
  std::uint16_t word = 0;
  asm volatile("fnstcw %0" : "=m"(word));
  return word;
}

std::uint16_t x87_status() {
  std::uint16_t word = 0;
  asm volatile("fnstsw %0" : "=a"(word));
  return word;
}

/// No instruction writes the status word alone, and `fldcw` would fire a pending trap.
void set_x87(std::uint16_t control, std::uint16_t status) {
  std::fenv_t environment;
  asm volatile("fnstenv %0" : "=m"(environment));
  environment.__control_word = control;
  environment.__status_word = status;
  asm volatile("fldenv %0" : : "m"(environment));
}

}  // namespace

void DefaultFloats::enter() noexcept {
  sse_ = _mm_getcsr();
  x87_control_ = x87_control();
  x87_status_ = x87_status();
  if ((sse_ & ~flags) != default_sse) _mm_setcsr(default_sse | (sse_ & flags));
  if (x87_control_ != default_x87) set_x87(default_x87, x87_status_);
}

void DefaultFloats::leave() noexcept {
  _mm_setcsr(sse_);
  if (x87_control_ != default_x87 || x87_status() != x87_status_) {
    set_x87(x87_control_, x87_status_);
  }
}

#else

void DefaultFloats::enter() noexcept {
  std::fegetenv(&saved_);
  std::fesetenv(FE_DFL_ENV);
}

void DefaultFloats::leave() noexcept { std::fesetenv(&saved_); }

#endif

DefaultFloats::DefaultFloats() noexcept : outermost_(holder == nullptr) {
  if (!outermost_) return;
  holder = this;
  enter();
}

DefaultFloats::~DefaultFloats() {
  if (!outermost_) return;
  leave();
  holder = nullptr;
}

CallersFloats::CallersFloats() noexcept : lifted_(std::exchange(holder, nullptr)) {
  if (lifted_ != nullptr) lifted_->leave();
}

CallersFloats::~CallersFloats() {
  holder = lifted_;
  if (lifted_ != nullptr) lifted_->enter();
}

}  // namespace kiln::detail::runtime
