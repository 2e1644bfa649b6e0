#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "ir/graph.hpp"
#include "ir/kernel/kernel.hpp"

// What the compiler makes of a graph: steps that run in order on numbered buffers.

namespace kiln::detail::ir {

using LogicalBufferId = std::uint32_t;

/// A buffer as the compiler numbers it; the runtime decides which memory it gets. One that is not
/// an input is allocated, on a 64-byte boundary, before its first step.
struct LogicalBuffer {
  std::int64_t bytes = 0;
  std::optional<std::uint32_t> input;  ///< the graph's input that it holds
  bool overwritten = false;            ///< a donated input that a step writes
  bool zeroed = false;                 ///< must be filled with zeros on every run
  /// The dynamic extents whose bounds are factors of `bytes`. It needs only their real values.
  std::vector<DynamicExtent> extents;
  /// Makes it a table, which the plan fills once and keeps. No step writes or releases it.
  std::shared_ptr<const std::vector<std::byte>> contents;
};

/// The run-time value of the graph's scalar number `index`.
struct ScalarArgument {
  std::uint32_t index = 0;
};

/// Runs a kernel.
struct Launch {
  std::shared_ptr<const kernel::Kernel> kernel;
  std::int64_t groups = 1;               ///< from 1 to 2^31 - 1
  std::vector<LogicalBufferId> buffers;  ///< one for each global array
  std::vector<std::variant<Literal, ScalarArgument>> parameters;

  std::string schedule;   ///< in one line
  std::string loops;      ///< the transforms and the loop nest, where they were asked for
  double bytes = 0;       ///< an estimate of its memory traffic
  double operations = 0;  ///< and of its arithmetic, in additions
  /// Those at which its loops end. Its estimates are for their bounds.
  std::vector<DynamicExtent> extents;
  /// Of each instance of a batch. Their buffers follow each other, as do their parameters.
  std::vector<std::int64_t> first_groups;
  /// It only lays a product's factor out anew, and may be left out if such a copy is at hand.
  bool packs = false;
};

/// A batch as a launch for each instance. Any other launch is its only instance.
std::vector<Launch> instances_of(const Launch& launch);

/// Copies a whole buffer, ahead of an update of one that is still needed.
struct Copy {
  LogicalBufferId from = 0, to = 0;
  bool reshapes = false;  ///< the buffers have different dynamic extents, so either may be larger
};

/// Leaves an operation to the runtime, with contiguous operands and results.
struct Call {
  Operation operation;
  std::vector<Type> operand_types, result_types;
  std::vector<LogicalBufferId> operands, results;
};

/// Starts a loop, whose turns are the steps up to its `LoopEnd`.
struct LoopBegin {
  /// An i64: a scalar, or what a buffer holds.
  using Bound = std::variant<ScalarArgument, LogicalBufferId>;

  Bound first, last;
  std::uint32_t counter = 0;             ///< the number of the scalar that holds the turn's i
  std::vector<std::uint32_t> series;     ///< those of the scalars that change with each turn
  std::vector<LogicalBufferId> reports;  ///< of bad indices: zeroed here, and not at each turn

  /// The most turns that the steps make in one trip. The scalar after the counter then says how
  /// many they are to make, and `table` receives `stride` u64 values of each series, from that turn
  /// on.
  std::int64_t stride = 1;
  std::optional<LogicalBufferId> table;
};

/// Ends the innermost loop if the buffer holds true.
struct LoopExit {
  LogicalBufferId condition = 0;
};

/// Ends a trip. Pairs of buffers of one size exchange their memory, one pair after another, which
/// puts the new states where the next turn reads them.
struct LoopEnd {
  std::vector<std::pair<LogicalBufferId, LogicalBufferId>> swaps;
  std::vector<LogicalBufferId> live;  ///< what the next turn needs from before it
};

struct Step {
  std::variant<Launch, Copy, Call, LoopBegin, LoopExit, LoopEnd> action;
  /// The buffers that no later step uses and that are neither inputs, outputs nor checks.
  std::vector<LogicalBufferId> last_uses;
  /// The position, among the clusters that fusion made, of the one that this step works for.
  std::uint32_t cluster = 0;
};

/// What a step reads and writes, in the order of its arguments.
std::vector<LogicalBufferId> buffers_of(const Step& step);

/// Where a gather or scatter reports an index out of range: a zeroed i64 that receives the index.
struct IndexCheck {
  LogicalBufferId buffer = 0;
  std::string operation;  ///< "gather" or "scatter"
  std::int64_t axis = 0, extent = 0;
  bool is_unsigned = false;            ///< whether the index is
  std::vector<std::uint32_t> outputs;  ///< positions in `Program::outputs` that depend on it
};

struct Program {
  std::vector<LogicalBuffer> buffers;
  std::vector<Step> steps;
  /// The buffer of each of the graph's outputs. Outputs may share a buffer with each other or with
  /// an input, as a reshape does. An empty output has a buffer of no bytes, which no step uses.
  std::vector<LogicalBufferId> outputs;
  std::vector<IndexCheck> checks;
};

}  // namespace kiln::detail::ir
