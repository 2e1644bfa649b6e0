#pragma once

#include <optional>
#include <vector>

#include "passes/buffers/compilation.hpp"
#include "passes/generate/generate.hpp"

namespace kiln::detail::passes {

/// One kernel that makes several turns of a loop.
struct LoopKernel {
  /// What one of its buffers holds.
  struct Argument {
    Buffer::Role role = Buffer::Role::input;
    /// The buffer of the body's own program. None for the table of the series.
    std::optional<ir::LogicalBufferId> buffer;
  };

  ir::Launch launch;  ///< whose `buffers` are positions among the arguments
  std::vector<Argument> arguments;
  std::int64_t turns = 1;
  /// Whether it may write each state where it reads it. If not, the two must be different memory.
  bool is_in_place = false;
};

/// The body of a loop, compiled as a program of its own. Its first input is the counter, and the
/// next are the states.
struct CompiledBody {
  const Compilation& compiled;
  std::uint32_t counter = 0;
  std::vector<std::uint32_t> series;
};

/// The best such kernel, if there is one that is faster than launching the body's for each turn.
std::optional<LoopKernel> loop_kernel_for(const CompiledBody& body, const ir::Target& target,
                                          const ScheduleOptions& options);

}  // namespace kiln::detail::passes
