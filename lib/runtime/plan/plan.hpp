#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "ir/graph.hpp"
#include "ir/kernel/program.hpp"
#include "kiln/device.hpp"
#include "passes/compile.hpp"
#include "runtime/device/backend.hpp"
#include "runtime/device/memory.hpp"
#include "runtime/graph/definitions.hpp"

namespace kiln::detail::runtime {

/// Memory that a run allocates. Logical buffers whose lives do not overlap may share one.
using PhysicalBufferId = std::uint32_t;

/// The addresses of a step's operands, the bits of its parameters, and the address of its
/// definition or the size of its copy.
using Arguments = std::span<const std::uint64_t>;

/// Queues a step's work. If it throws, it has overwritten none of the step's inputs.
using Action = std::function<void(Arguments)>;

/// A program made ready for one device: its kernels loaded, and the life of each buffer laid out.
/// It names no address but those of its tables and holds nothing of the user's, and any number of
/// threads may run it at once.
struct Plan {
  /// A size in bytes, as `ir::LogicalBuffer` has it.
  struct Size {
    std::int64_t bytes = 0;
    std::vector<ir::DynamicExtent> extents;
  };

  /// What a step that begins, leaves or ends a loop does in place of an action. Its buffers are the
  /// step's operands, in the order of `ir::buffers_of`.
  using Control = std::variant<ir::LoopBegin, ir::LoopExit, ir::LoopEnd>;

  /// Makes a loop's only step for several trips with one call, given their arguments in order.
  struct Batch {
    std::int64_t trips = 1;
    Action action;
  };

  /// A step that packs an input which the plan never writes, into a buffer that has no other use.
  struct Packing {
    PhysicalBufferId source = 0, copy = 0;
    Digest layout;  ///< of its kernel and that kernel's numbers
  };

  struct Step {
    std::vector<PhysicalBufferId> allocate;  ///< before the step
    std::vector<PhysicalBufferId> zero;      ///< likewise
    std::vector<PhysicalBufferId> operands;
    std::vector<PhysicalBufferId> release;  ///< after it, or after the loop that it ends

    Action action;  ///< may be empty
    std::vector<std::variant<ir::Literal, ir::ScalarArgument>> parameters;
    std::optional<std::uint32_t> definition;  ///< the index of the one whose host function it calls
    bool copies = false;         ///< its last argument is the size of its smaller operand
    double bytes_moved = 0;      ///< as estimated
    std::vector<Batch> batches;  ///< longest first
    std::optional<Packing> packing;

    std::optional<Control> control;
    std::size_t loop_end = 0;  ///< for one that begins a loop, the step that ends it
  };

  DeviceState* device = nullptr;
  bool fell_back = false;  ///< to the CPU, from the device that was asked for

  /// The size of each physical buffer. The first are the graph's inputs, in order.
  std::vector<Size> buffers;
  std::vector<Step> steps;
  std::vector<PhysicalBufferId> outputs;
  std::vector<ir::IndexCheck> checks;  ///< with physical buffers for logical ones
  /// The first step that overwrites an input. Nothing is allocated once it has begun.
  std::size_t first_overwrite = SIZE_MAX;
  std::vector<PhysicalBufferId> overwritten;  ///< those inputs
  /// The buffers with constant contents, which every run shares.
  std::vector<std::pair<PhysicalBufferId, BufferRef>> tables;
};

/// A graph's program, and the device that will run it.
struct PlacedProgram {
  ir::Program program;
  DeviceState* device = nullptr;
};

/// Runs the compiler for a device or, if that cannot run the result, for the CPU.
PlacedProgram compile_for(DeviceState& device, const ir::Graph& graph,
                          const passes::CompileOptions& options, bool fallback);

/// Logs that the CPU stands in for a device, or throws `DeviceError` if that is not allowed.
void fall_back(const DeviceState& device, std::string_view shortcoming, bool allowed);

/// Whether the device has the element types that a program computes in.
bool can_run(const ir::Program& program, const DeviceState& device);

/// Loads a program's kernels and lays out its buffers.
Plan plan_of(const PlacedProgram& placed, std::size_t inputs, const Definitions& definitions,
             bool fallback);

/// The same from a graph. The definitions are read, and not kept.
Plan make_plan(DeviceState& device, const ir::Graph& graph, const Definitions& definitions,
               const passes::CompileOptions& options, bool fallback);

}  // namespace kiln::detail::runtime
