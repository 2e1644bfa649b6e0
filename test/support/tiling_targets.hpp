#pragma once

#include <vector>

#include "ir/target.hpp"

namespace kiln::test {

/// Every kind of target, but with slow memory and little room on chip. Stages and time tiles then
/// pay on tensors that the kernel interpreter can afford, and those have several tiles.
inline std::vector<detail::ir::Target> targets_that_tile() {
  using namespace detail::ir;
  std::vector targets{cpu_target(32), cuda_target(), opencl_target(), opencl_cpu_target()};
  for (Target& target : targets) {
    target.tile_bytes = 24 << 10;
    target.processors = 2;
    target.rates.bytes_per_ns = target.rates.processor_bytes_per_ns = 1e-3;
  }
  return targets;
}

}  // namespace kiln::test
