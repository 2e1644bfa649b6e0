#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include <algorithm>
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

/// An extent that is known only at run time. Types have its `bound` in its place: a prime that the
/// extent does not exceed and that divides no other extent of the graph, so that it also serves as
/// the extent's name. Tensors are dense, with no room left for the bound. A pass may move such an
/// axis, but must not cut it, pad it or merge it with another.
struct DynamicExtent {
  std::int64_t bound = 0;
  /// The number of the i64 scalar that gives it, which is at least 1. In a `Subgraph`, of the
  /// input.
  std::uint32_t index = 0;
};

/// A pure program on tensors. Every node comes after its operands, so a pass is a loop.
struct Graph {
  std::vector<Node> nodes;
  /// What the program gives. Any node but a tuple may be an output, and more than once.
  std::vector<NodeId> outputs;
  /// The names that users gave to values: any text.
  std::map<NodeId, std::string> labels;
  std::vector<DynamicExtent> extents;

  NodeId add(Operation operation, const Type& type, std::vector<NodeId> operands = {}) {
    nodes.push_back({std::move(operation), type, std::move(operands)});
    return size() - 1;
  }
  [[nodiscard]] NodeId size() const { return static_cast<NodeId>(nodes.size()); }
  [[nodiscard]] const Node& operator[](NodeId id) const { return nodes[id]; }
  /// The dynamic extent that has this bound, if there is one.
  [[nodiscard]] const DynamicExtent* dynamic(std::int64_t extent) const {
    for (const DynamicExtent& known : extents) {
      if (known.bound == extent) return &known;
    }
    return nullptr;
  }
  [[nodiscard]] bool has_dynamic_axis(const Shape& shape) const {
    return !extents.empty() && std::any_of(shape.begin(), shape.end(), [&](std::int64_t extent) {
      return dynamic(extent) != nullptr;
    });
  }
};

}  // namespace kiln::detail::ir
