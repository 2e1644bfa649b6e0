#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "kiln/device.hpp"
#include "runtime/transform/replay.hpp"

namespace kiln::detail::runtime {

/// What a pass has made of the function on a tape, which each way of making one ends. It reads the
/// tape's own nodes, so nothing that is stored already is computed again. The pass runs once for
/// each structure of tape.
class Transformed {
 public:
  using Values = std::span<const Handle>;

  /// From nothing to the arguments' gradients of the sum of `loss`.
  static Transformed gradient(Tape::Lease tape, Values arguments, const Handle& loss);
  /// From the cotangents of the outputs to those of the arguments.
  static Transformed reverse(Tape::Lease tape, Values arguments, Values outputs);
  /// From the tangents of the arguments to those of the outputs.
  static Transformed forward(Tape::Lease tape, Values arguments, Values outputs);
  /// From stacks of `size` arguments to stacks of outputs. The arguments are placeholders.
  static Transformed batched(Tape::Lease tape, Values arguments, Values outputs, std::int64_t size);

  /// Records it on values of the right types. The second form frees the tape's values as it goes.
  [[nodiscard]] Handles operator()(Handles given) const& {
    return Transformed(*this)(std::move(given));
  }
  [[nodiscard]] Handles operator()(Handles given) &&;

 private:
  struct Request;

  static Transformed make(Tape::Lease tape, Values arguments, Values outputs, Request request);
  Transformed(Replay replay, ir::NodeId first_given, Device device)
      : replay_(std::move(replay)), first_given_(first_given), device_(device) {}

  Replay replay_;
  ir::NodeId first_given_;
  Device device_;
};

}  // namespace kiln::detail::runtime
