#pragma once

#include <vector>

#include "ir/graph.hpp"
#include "ir/interpret/host_tensor.hpp"
#include "support/random/dice.hpp"

namespace kiln::test {

namespace ir = detail::ir;
using detail::DType;

/// A value of a real type: mostly a small one, sometimes an extreme or a special one.
ir::Literal random_literal(Dice& dice, DType dtype);

/// The data of an input. It follows from the number and the type alone, so that the text of a graph
/// is enough to repeat a test.
ir::HostTensor input_data(std::uint32_t number, const ir::Type& type);

/// The data of all a graph's inputs, by number.
std::vector<ir::HostTensor> input_data(const ir::Graph& graph);

}  // namespace kiln::test
