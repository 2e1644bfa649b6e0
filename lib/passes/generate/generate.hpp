#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "ir/kernel/program.hpp"
#include "ir/target.hpp"

namespace kiln::detail::passes {

class Nest;
struct Buffer;
struct Candidate;

/// One schedule of a nest as a program of its own, which can be timed on inputs of zeros.
struct Contender {
  ir::Program program;
  std::string schedule;
  double estimated_ns = 0;
  bool surely_ends = true;  ///< it has no loop that waits for a condition of the user's
};

struct ScheduleOptions {
  /// If set, it is given the cost model's `contenders` best schedules, and says which to take.
  std::function<std::size_t(std::span<const Contender>)> tuner;
  std::size_t contenders = 4;
  bool prints_loops = false;  ///< fills in `Launch::loops`
};

/// The kernels of one nest. A launch names its buffers by their positions in `buffers`.
struct GeneratedKernels {
  std::vector<Buffer> buffers;
  std::vector<ir::Launch> launches;
  double nanoseconds = 0;  ///< without their launches
};

/// Schedules a nest, and lowers it to kernel IR.
GeneratedKernels generate_kernels(Nest nest, const ir::Target& target,
                                  const ScheduleOptions& options);

/// The same for schedules that have been ranked already.
GeneratedKernels generate_kernels(const std::vector<Candidate>& ranked, const ir::Target& target,
                                  const ScheduleOptions& options);

}  // namespace kiln::detail::passes
