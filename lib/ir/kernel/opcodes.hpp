#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "ir/kernel/kernel.hpp"

// Facts about instructions that every reader of a kernel needs.

namespace kiln::detail::kernel {

std::string_view name_of(Opcode opcode);

/// `f32`, or `f32x8` for a vector.
std::string to_string(Type type);

constexpr int size_of(Type type) { return detail::size_of(type.element) * type.lanes; }

constexpr bool is_access(Opcode opcode) {
  using enum Opcode;
  return (opcode >= load && opcode <= prefetch) || opcode == load_matrices || opcode == copy_async;
}

constexpr bool opens_block(Opcode opcode) {
  using enum Opcode;
  return opcode == for_begin || opcode == loop_begin || opcode == if_begin || opcode == else_begin;
}

constexpr bool closes_block(Opcode opcode) {
  return opcode == Opcode::end || opcode == Opcode::else_begin;
}

/// Whether other instructions may name this one.
constexpr bool has_result(Opcode opcode) {
  using enum Opcode;
  if (opcode >= loop_begin && opcode <= barrier) return false;
  if (opcode >= copy_async && opcode <= await_copies) return false;
  return opcode != store && opcode != prefetch && opcode != set;
}

/// The number of the kernel's global arrays, which are its first arguments.
std::size_t global_array_count(const Kernel& kernel);

/// The bytes of its shared arrays, each rounded up to a multiple of 16.
std::int64_t shared_bytes(const Kernel& kernel);

}  // namespace kiln::detail::kernel
