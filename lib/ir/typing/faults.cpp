#include "ir/typing/faults.hpp"

#include <unordered_set>

#include "ir/regions.hpp"
#include "ir/typing/infer.hpp"
#include "ir/typing/rules.hpp"

namespace kiln::detail::ir {
namespace {

using typing::require;

class Verifier {
 public:
  Verifier(const Graph& graph, int depth, bool needs_output = true)
      : graph_(graph), depth_(depth), needs_output_(needs_output) {}

  std::optional<Fault> run() {
    NodeId id = 0;
    try {
      for (; id < graph_.size(); ++id) check_node(id);
      check_outputs();
    } catch (const ValueError& error) {
      const std::string_view what = id < graph_.size() ? name_of(graph_[id].operation) : "output";
      return Fault{id, fmt::format("{}: {}", what, error.what())};
    }
    return std::nullopt;
  }

 private:
  void check_node(NodeId id) {
    const Node& node = graph_[id];
    for (const NodeId operand : node.operands) {
      require(operand < id, "uses node {}, which does not come before it", operand);
    }
    for (const Region* region : regions_of(node.operation)) {
      require(depth_ < max_region_depth, "regions nest more than {} deep", max_region_depth);
      if (const auto fault = Verifier(**region, depth_ + 1).run()) {
        fail<ValueError>("in its region, {}", fault->message);
      }
    }
    for (const Graph* subgraph : subgraphs_of(node.operation)) {
      require(depth_ < max_region_depth, "loops nest more than {} deep", max_region_depth);
      if (const auto fault = Verifier(*subgraph, depth_ + 1).run()) {
        fail<ValueError>("in its body, {}", fault->message);
      }
    }
    infer_type(graph_, node.operation, node.operands, node.type);
    // Whether a buffer may be overwritten is decided from the users of its one node.
    if (const auto* input = node.as<op::Input>(); input != nullptr && depth_ == 0) {
      require(inputs_.insert(input->index).second, "number {} is already taken", input->index);
    }
    if (const auto* scalar = node.as<op::Scalar>()) {
      require(scalars_.insert(scalar->index).second, "number {} is already taken", scalar->index);
    }
  }

  void check_outputs() const {
    require(!graph_.outputs.empty() || !needs_output_, "there must be at least one");
    for (const NodeId output : graph_.outputs) {
      require(output < graph_.size(), "there is no node {}", output);
      require(!is_tuple(graph_[output].operation),
              "a tuple cannot be an output; take its values with `result`");
    }
    require(graph_.labels.empty() || graph_.labels.rbegin()->first < graph_.size(),
            "a label names a node that does not exist");
  }

  const Graph& graph_;
  int depth_;
  bool needs_output_;
  std::unordered_set<std::uint32_t> inputs_, scalars_;
};

}  // namespace

std::optional<Fault> find_fault(const Graph& graph, bool needs_output) {
  return Verifier(graph, 0, needs_output).run();
}

}  // namespace kiln::detail::ir
