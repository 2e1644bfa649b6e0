#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "kiln/detail/handle.hpp"
#include "kiln/device.hpp"
#include "kiln/error.hpp"
#include "runtime/evaluate/cut_places.hpp"

// A pending graph cannot grow for ever, nor keep unlimited memory alive. The cutter decides when
// work starts that nobody has asked for, and at which values. `assigned` and `created` call it for
// every new tensor. What else an evaluation stores is the compiler's choice (passes/fuse/outputs).

namespace kiln::detail::runtime {

/// Says that a `Tensor` now holds this value, and has released its old one. This is where work is
/// started when too much is pending.
void assigned(const Handle& value);

/// Cuts a sequence of operations that Kiln records itself, as in a backward pass. No `Tensor` is
/// assigned in it, so it is measured in operations.
class PieceCutter {
 public:
  explicit PieceCutter(std::size_t operations);

  /// Whether the sequence is long enough to be cut, and no cut has failed.
  [[nodiscard]] bool is_active() const { return active_; }
  /// Counts a value that was just recorded, and says whether a piece ends with it. Pieces share
  /// kernels best if they end at a value that `reads_a_cut` of the forward pass.
  [[nodiscard]] bool ends_piece(const Handle& value, bool reads_a_cut);
  /// Evaluates those of the piece's values that are still needed, as far as they are worth storing.
  void cut(std::vector<Handle> needed);

 private:
  bool active_;
  std::uint64_t length_ = 0;
  CutSites sites_;
};

/// Evaluates values that nobody has asked for yet. Says whether it could: a failure is left for a
/// read to report.
bool evaluate_ahead(std::span<const Handle> values, std::string_view reason);

/// Evaluates new values together if any is over a limit. One by one, each would compute again
/// what they share.
void cut_together(std::span<const Handle> values);

/// Runs the pending work that frees memory on a device, and says whether there was any.
bool make_room(DeviceState& device);

/// Calls a function, and again for as long as it runs out of memory and room can be made.
template <class Function>
auto with_room(DeviceState& device, Function function) {
  // Even if this thread finds nothing to run, another may just have run it: hence the last try.
  for (bool last = false;; last = !make_room(device)) {
    try {
      return function();
    } catch (const OutOfMemory&) {
      if (last) throw;
    }
  }
}

}  // namespace kiln::detail::runtime
