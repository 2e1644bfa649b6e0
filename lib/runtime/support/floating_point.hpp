#pragma once

#include <cfenv>
#include <cstdint>

// The caller may round in another direction, flush subnormals or trap on exceptions, and may read
// the exception flags afterwards. Kiln's results are those of the default environment, so every
// entry point that computes with floats installs that, and puts the caller's back when it returns.

namespace kiln::detail::runtime {

/// The default floating-point environment, until the scope ends. Then the one before it is back,
/// with its flags as they were. Only the outermost scope of a thread does anything.
class DefaultFloats {
 public:
  DefaultFloats() noexcept;
  DefaultFloats(const DefaultFloats&) = delete;
  DefaultFloats& operator=(const DefaultFloats&) = delete;
  ~DefaultFloats();

 private:
  friend class CallersFloats;
  void enter() noexcept;
  void leave() noexcept;

  bool outermost_;
#ifdef __x86_64__
  std::uint32_t sse_;
  std::uint16_t x87_control_, x87_status_;
#else
  std::fenv_t saved_;
#endif
};

/// Lifts `DefaultFloats` while a user's function runs. That sees the environment of its own
/// program, and what it changes there stays changed.
class CallersFloats {
 public:
  CallersFloats() noexcept;
  CallersFloats(const CallersFloats&) = delete;
  CallersFloats& operator=(const CallersFloats&) = delete;
  ~CallersFloats();

 private:
  DefaultFloats* lifted_;
};

}  // namespace kiln::detail::runtime
