#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "ir/kernel/kernel.hpp"
#include "ir/literal.hpp"

// The meaning of the kernel IR, with every rule checked that a device would break in silence. It
// runs GPU schedules where there is no GPU.

namespace kiln::detail::kernel {

/// Memory that remembers which of its bytes have been written.
struct Memory {
  static Memory uninitialised(std::int64_t size);
  static Memory holding(std::vector<std::byte> bytes);

  std::vector<std::byte> bytes;
  std::vector<bool> defined;
  int misalignment = 0;  ///< its address modulo 64
};

struct InterpretOptions {
  int warp_size = 32;
  std::uint64_t seed = 0;   ///< of the order in which groups start, and they and their warps run
  int resident_groups = 4;  ///< how many have started and not finished, at most
};

/// Runs a valid kernel, given the memory of each global array. Throws an `InternalError` that shows
/// the thread and its instruction for an access that is out of bounds or misaligned, a read of what
/// was never written, a race, a barrier or a warp operation that not every thread reaches, a loop
/// counter that overflows, and a wait that nothing can end.
void interpret(const Kernel& kernel, std::int64_t groups, std::span<Memory* const> memories,
               std::span<const ir::Literal> parameters, const InterpretOptions& options = {});

}  // namespace kiln::detail::kernel
