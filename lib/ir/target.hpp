#pragma once

#include <cstdint>

namespace kiln::detail::ir {

enum class Language : std::uint8_t { llvm, cuda, opencl };

/// All that passes and code generators know of a device. Nothing in it may depend on the number of
/// CPU threads in use, since the order of a sum follows from it.
struct Target {
  Language language = Language::llvm;
  int vector_bytes = 32;      ///< a SIMD register on the CPU; the widest access on a GPU
  int vector_registers = 16;  ///< on the CPU
  int warp_size = 1;          ///< threads that can shuffle; 1 if there are no shuffles
  int max_group_size = 1;
  int shared_bytes = 0;                 ///< for one group
  int argument_bytes = 4096;            ///< counting 8 for each argument
  int processors = 16;                  ///< multiprocessors; for the CPU a nominal number of cores
  std::int64_t cache_bytes = 16 << 20;  ///< the last level
  bool forward_progress = false;        ///< a group may wait for one that started before it
  bool wide_atomics = true;             ///< 64-bit atomics exist

  // Rough figures for the whole device, which weigh one fusion against another.
  double bytes_per_ns = 100;
  double operations_per_ns = 500;
  double launch_ns = 1000;

  [[nodiscard]] bool is_cpu() const { return language == Language::llvm; }
  bool operator==(const Target&) const = default;
};

/// Typical devices, for tests and for looking at code where the device is absent. Back ends start
/// from these and fill in what the device reports.
constexpr Target cpu_target(int vector_bytes) {
  return {.vector_bytes = vector_bytes, .vector_registers = vector_bytes == 64 ? 32 : 16};
}

constexpr Target cuda_target() {
  return {.language = Language::cuda,
          .vector_bytes = 16,
          .warp_size = 32,
          .max_group_size = 1024,
          .shared_bytes = 48 << 10,
          .processors = 132,
          .cache_bytes = 50 << 20,
          .forward_progress = true,
          .bytes_per_ns = 3000,
          .operations_per_ns = 25000,
          .launch_ns = 4000};
}

constexpr Target opencl_target() {
  Target target = cuda_target();
  target.language = Language::opencl;
  target.warp_size = 1;
  target.max_group_size = 256;
  target.shared_bytes = 32 << 10;
  target.argument_bytes = 1024;
  target.forward_progress = false;
  return target;
}

}  // namespace kiln::detail::ir
