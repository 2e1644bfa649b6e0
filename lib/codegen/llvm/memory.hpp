#pragma once

#include <cstdint>
#include <optional>

#include "codegen/llvm/builder/value.hpp"

namespace kiln::detail::codegen::cpu {

/// The memory that one instruction of the kernel IR touches.
struct Place {
  LLVMValueRef array = nullptr;
  Type type;
  Val index;
  std::int64_t offset = 0;
  std::optional<Val> mask;
  kernel::Access access;
};

/// How an element is held in memory: a bool as a byte.
constexpr DType stored_type(DType dtype) { return dtype == DType::boolean ? DType::u8 : dtype; }

Val load(const Place& place);
void store(const Place& place, Val value);
/// Gives the old value.
Val atomic_update(const Place& place, ScalarOp op, Val value);
void prefetch(const Place& place);

/// Orders streaming stores, which bypass the usual rules, before whatever follows the kernel.
void fence_streaming_stores(Builder& builder);

}  // namespace kiln::detail::codegen::cpu
