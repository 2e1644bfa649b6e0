#pragma once

#include <cstdint>

#include "kiln/detail/dtype.hpp"

namespace kiln::detail::ir {

enum class Language : std::uint8_t { llvm, cuda, opencl };

/// What every device allows a kernel's arguments at most, counting 8 bytes for each.
inline constexpr int max_argument_bytes = 4096;

/// How fast a device is, for the cost model. Rates are for all its processors together.
struct Rates {
  double bytes_per_ns = 0;            ///< to and from memory
  double processor_bytes_per_ns = 0;  ///< the most of that which one processor can draw
  double gathered_bytes_per_ns = 0;   ///< in single lines, which faster memory does not speed up
  double operations_per_ns = 0;       ///< 32-bit additions, in every lane
  double accesses_per_ns = 0;         ///< lines that loads and stores touch in the first cache
  double library_flops_per_ns = 0;    ///< of a large `float` product in a vendor's library

  double launch_ns = 0, library_call_ns = 0;
  double launch_in_loop_ns = 0;            ///< where one plan makes many, without a wait
  double operation_ns = 0;                 ///< until the next operation can use a result
  double cached_load_ns = 0, load_ns = 0;  ///< a thread's wait, where nothing prefetches
  double barrier_ns = 0;
  double compile_ns = 0;  ///< for each instruction of a kernel

  int line_bytes = 64;  ///< the least that memory moves
  /// A prefetcher follows this many streams, and each new one first costs as much as these bytes.
  int streams = 0, stream_start_bytes = 0;
  /// How many times arithmetic counts where it is traded for bytes. A CPU's rates are those of 16
  /// cores, but two draw half of that bandwidth with an eighth of the arithmetic.
  double arithmetic_weight = 1;

  bool operator==(const Rates&) const = default;
};

/// All that passes and code generators know of a device. Nothing in it may depend on the number of
/// CPU threads in use, since the order of a sum follows from it.
struct Target {
  Language language = Language::llvm;

  bool simd = true;           ///< kernels compute on vectors, and do not only load and store them
  int vector_bytes = 32;      ///< a SIMD register, or else the widest access
  int vector_registers = 16;  ///< of a CPU core
  int warp_size = 1;          ///< threads that can shuffle; 1 if there are no shuffles
  int max_group_size = 1;
  int shared_bytes = 0;  ///< for one group
  /// What a group may keep on chip between stages: on CUDA, all the shared memory that a kernel can
  /// ask for, and on a CPU a part of its stack that stays in the second cache.
  int tile_bytes = 384 << 10;
  int argument_bytes = max_argument_bytes;
  bool argument_tables = true;    ///< a kernel may read the addresses of its buffers from memory
  bool forward_progress = false;  ///< a group may wait for one that started before it
  bool matrix_units = false;      ///< it has `mma` and what goes with that, `copy_async` too
  bool wide_atomics = true;       ///< 64-bit atomics exist
  bool vector_atomics = false;    ///< four neighbouring floats of a buffer may be added to as one
  /// PoCL miscompiles a barrier inside a branch, even one that the whole group takes.
  bool barriers_in_branches = true;

  int processors = 16;       ///< multiprocessors; for the CPU a nominal number of cores
  int resident_threads = 1;  ///< that one processor switches between to hide latency
  int registers = 0;         ///< 32-bit ones that those threads share
  std::int64_t first_cache_bytes = 32 << 10;  ///< of a CPU's core
  std::int64_t near_cache_bytes = 512 << 10;  ///< a processor's own
  std::int64_t cache_bytes = 16 << 20;        ///< the last level
  Rates rates;

  /// Whether kernels run in the calling process, on its memory.
  [[nodiscard]] bool is_host() const { return language == Language::llvm; }
  /// Whether one atomic can add four elements of this type.
  [[nodiscard]] bool adds_vectors_of(DType dtype) const {
    return vector_atomics && dtype == DType::f32;
  }
  /// Whether it is kept busy by many threads, and not by one with wide vectors on each core.
  [[nodiscard]] bool is_gpu() const { return resident_threads > 1; }
  bool operator==(const Target&) const = default;
};

// Typical devices, for tests and for looking at code where the device is absent. Back ends start
// from these and fill in what the device reports.
Target cpu_target(int vector_bytes);
Target cuda_target(int architecture = 90);
Target opencl_target();
Target opencl_cpu_target();

}  // namespace kiln::detail::ir
