#pragma once

#include <span>
#include <vector>

#include "ir/graph.hpp"
#include "ir/interpret/host_tensor.hpp"

// The meaning of the graph IR, written as plainly as possible. It shares no code with the passes,
// so that tests can compare the two.

namespace kiln::detail::ir {

/// The outputs of a valid graph, given its inputs by number. Throws `IndexError` for a checked
/// index out of range, and `ValueError` for an `External` or for inputs of the wrong type.
std::vector<HostTensor> interpret(const Graph& graph, std::span<const HostTensor> inputs);

/// The results of one node, other than an `Input` or a `Result`: several if it is a tuple.
std::vector<HostTensor> interpret(const Node& node, std::span<const HostTensor* const> operands);

}  // namespace kiln::detail::ir
