// Each kind of machine's numbers. The rates are effective ones, fitted to the times of the
// schedules that `kiln-candidates` runs, and not those of a data sheet.

#include "ir/target.hpp"

namespace kiln::detail::ir {

Target cpu_target(int vector_bytes) {
  return {.vector_bytes = vector_bytes,
          .vector_registers = vector_bytes == 64 ? 32 : 16,
          .rates = {.bytes_per_ns = 100,
                    .processor_bytes_per_ns = 25,
                    .gathered_bytes_per_ns = 100,
                    .operations_per_ns = 25.0 * vector_bytes,
                    .accesses_per_ns = 80,
                    .library_flops_per_ns = 35.0 * vector_bytes,
                    .launch_ns = 1000,
                    .library_call_ns = 10000,
                    .launch_in_loop_ns = 50,
                    .operation_ns = 1,
                    .compile_ns = 60e3,
                    .streams = 16,
                    .stream_start_bytes = 256,
                    .arithmetic_weight = 3}};
}

// An H100, less the instructions that an older architecture lacks.
Target cuda_target(int architecture) {
  return {.language = Language::cuda,
          .simd = false,
          .vector_bytes = 16,
          .warp_size = 32,
          .max_group_size = 1024,
          .shared_bytes = 48 << 10,
          .tile_bytes = 227 << 10,
          .forward_progress = true,
          .matrix_units = architecture >= 80,
          .vector_atomics = architecture >= 90,
          .processors = 132,
          .resident_threads = 2048,
          .registers = 1 << 16,
          .near_cache_bytes = 256 << 10,
          .cache_bytes = 50 << 20,
          .rates = {.bytes_per_ns = 3000,
                    .processor_bytes_per_ns = 60,
                    .gathered_bytes_per_ns = 3000,
                    .operations_per_ns = 25000,
                    .accesses_per_ns = 230,
                    .library_flops_per_ns = 48000,
                    .launch_ns = 4000,
                    .library_call_ns = 9000,
                    .launch_in_loop_ns = 2000,
                    .operation_ns = 1.2,
                    .cached_load_ns = 40,
                    .load_ns = 650,
                    .barrier_ns = 30,
                    .compile_ns = 100e3,
                    .line_bytes = 32}};
}

// The same GPU behind OpenCL 1.2, which has no warps and promises no forward progress.
Target opencl_target() {
  Target target = cuda_target();
  target.language = Language::opencl;
  target.warp_size = 1;
  target.max_group_size = 256;
  target.shared_bytes = target.tile_bytes = 32 << 10;
  target.rates.launch_in_loop_ns = target.rates.launch_ns;
  target.argument_bytes = 1024;
  target.argument_tables = false;
  target.forward_progress = target.matrix_units = target.vector_atomics = false;
  target.barriers_in_branches = false;
  return target;
}

// A CPU behind OpenCL. It runs a group's threads one after another, so a group has just one, and
// the driver's compiler makes vectors of what is unrolled.
Target opencl_cpu_target() {
  Target target = cpu_target(16);
  target.language = Language::opencl;
  target.simd = false;
  target.argument_bytes = 1024;
  target.argument_tables = false;
  target.barriers_in_branches = false;
  target.rates.launch_ns = target.rates.launch_in_loop_ns = 20000;
  return target;
}

}  // namespace kiln::detail::ir
