#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <type_traits>
#include <utility>

// Kiln may be called on a thread or a fibre with a stack of a few pages. Its passes recurse, as do
// LLVM and the vendors' compilers, and generated kernels keep arrays on the stack. Such work moves
// to a stack that Kiln owns whenever the caller's has too little left. It stays on the same thread,
// so thread-local state, locks and exceptions behave as in a plain call.

namespace kiln::detail::runtime {

/// What a CPU kernel or a call of a vendor's library may need.
inline constexpr std::size_t kernel_stack_bytes = 1 << 20;
/// What passes, compilers and the start of a driver may need.
inline constexpr std::size_t compiler_stack_bytes = 6 << 20;

/// The bytes below the caller's frame; 0 on a stack of unknown size, such as a user's fibre.
std::size_t stack_left() noexcept;

/// Throws `OutOfMemory` if no stack can be mapped.
void call_on_own_stack(const std::function<void()>& function);

/// Calls a function where it has at least this much stack, which is at most a compiler's.
template <class Function>
auto with_stack(std::size_t bytes, Function&& function) {
  using Result = std::invoke_result_t<Function>;
  if (stack_left() >= bytes) return function();
  if constexpr (std::is_void_v<Result>) {
    call_on_own_stack(std::ref(function));
  } else {
    std::optional<Result> result;
    call_on_own_stack([&] { result.emplace(function()); });
    return Result(std::move(*result));
  }
}

}  // namespace kiln::detail::runtime
