#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "ir/operation.hpp"

namespace kiln::detail::ir {

/// A node's position in its graph.
using NodeId = std::uint32_t;

struct Node {
  Operation operation;
  Type type;
  std::vector<NodeId> operands;

  /// The operation, if it is an `Op`.
  template <class Op>
  [[nodiscard]] const Op* as() const {
    return std::get_if<Op>(&operation);
  }
  template <class Op>
  [[nodiscard]] bool is() const {
    return std::holds_alternative<Op>(operation);
  }
};

/// A pure program on tensors. Every node comes after its operands, so a pass is a loop.
struct Graph {
  std::vector<Node> nodes;
  /// What the program gives. Any node but a tuple may be an output, and more than once.
  std::vector<NodeId> outputs;
  /// The names that users gave to values: any text.
  std::map<NodeId, std::string> labels;

  NodeId add(Operation operation, const Type& type, std::vector<NodeId> operands = {}) {
    nodes.push_back({std::move(operation), type, std::move(operands)});
    return size() - 1;
  }
  [[nodiscard]] NodeId size() const { return static_cast<NodeId>(nodes.size()); }
  [[nodiscard]] const Node& operator[](NodeId id) const { return nodes[id]; }
};

}  // namespace kiln::detail::ir
