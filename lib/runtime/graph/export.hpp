#pragma once

#include <cstdint>
#include <span>
#include <utility>

#include "ir/graph.hpp"

namespace kiln::detail::runtime {

/// Writes pending nodes into a graph, for an evaluation or for a tape. What is bound afresh at each
/// use of that graph (inputs, scalars and linear maps) is numbered here, each
/// kind in the order of its nodes, so whoever binds them need only walk the nodes again.
class Exporter {
 public:
  void add_input(const ir::Type& type, bool aligned = true) {
    graph_.add(ir::op::Input{inputs_++, aligned}, type);
  }

  void add(ir::Operation operation, const ir::Type& type, std::span<const ir::NodeId> operands) {
    if (auto* scalar = std::get_if<ir::op::Scalar>(&operation)) scalar->index = scalars_++;
    if (auto* series = std::get_if<ir::op::Series>(&operation)) series->index = scalars_++;
    if (auto* call = std::get_if<ir::op::LinearCall>(&operation)) call->index = linear_calls_++;
    graph_.add(std::move(operation), type, {operands.begin(), operands.end()});
  }

  [[nodiscard]] ir::Graph finish() && { return std::move(graph_); }

 private:
  ir::Graph graph_;
  std::uint32_t inputs_ = 0, scalars_ = 0, linear_calls_ = 0;
};

}  // namespace kiln::detail::runtime
