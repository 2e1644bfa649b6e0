#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "runtime/evaluate/turns.hpp"

namespace kiln::detail::runtime {

/// What one `For` needs to stand for some turns. The inputs of its body are the counter, the
/// states, the captures, a scalar for each of `scalars`, and one for each of `variables`.
struct LoopBody {
  std::shared_ptr<const ir::Graph> graph;  ///< null if there can be no such loop
  std::string_view refusal;                ///< why not

  std::vector<ir::NodeId> captures;      ///< entries of the snapshot
  std::vector<Timeline::Time> scalars;   ///< positions in a turn
  std::vector<std::uint32_t> variables;  ///< positions among a turn's numbers
};

/// Bodies are remembered, with the numbers that have ever changed in them, so that the next turns
/// of the same loop get the same body, and so the same plan.
LoopBody body_for(const Timeline& timeline, const Turns& turns, const DeviceState& device);

}  // namespace kiln::detail::runtime
