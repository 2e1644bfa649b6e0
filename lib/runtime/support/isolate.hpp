#pragma once

#include <new>

#include "kiln/error.hpp"
#include "runtime/support/floating_point.hpp"
#include "runtime/support/stack.hpp"

namespace kiln::detail::runtime {

/// Runs passes, a compiler or the start of a driver, whatever state the calling thread is in: with
/// the default floating-point environment, which threads that they start inherit, and on a stack
/// that is large enough.
template <class Function>
auto isolated(Function&& function) {
  const DefaultFloats floats;
  try {
    return with_stack(compiler_stack_bytes, function);
  } catch (const std::bad_alloc&) {
    throw OutOfMemory("the host has no memory left for Kiln's own work");
  }
}

}  // namespace kiln::detail::runtime
