#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "ir/graph.hpp"

namespace kiln::detail::ir {

/// The graph as a `.kir` file, which docs/ir.md describes. Parsing that and printing it again gives
/// the same bytes.
std::string print(const Graph& graph);

/// Prints single nodes as `print` does, for listings that group or annotate them.
class NodePrinter {
 public:
  /// Chooses every node's name, in linear time. The graph must outlive the printer.
  explicit NodePrinter(const Graph& graph);

  /// The node's name with its `%`: its label if it has one, quoted if need be.
  [[nodiscard]] const std::string& name(NodeId id) const { return names_[id]; }
  /// The node's definition, with no last newline. Only a node with regions takes several lines,
  /// and each but the first starts with `indent` spaces.
  [[nodiscard]] std::string line(NodeId id, int indent = 0) const;
  /// Every node's line, then the outputs', each after `indent` spaces.
  [[nodiscard]] std::string block(int indent) const;

 private:
  const Graph& graph_;
  std::vector<std::string> names_;
};

/// The shortest text that reads back as the same bits: `true`, `-3`, `0.1`, `-inf`.
std::string to_string(const Literal& literal);

}  // namespace kiln::detail::ir
