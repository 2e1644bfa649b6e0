#include "passes/verify/graphs.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "ir/liveness.hpp"
#include "ir/text/print.hpp"
#include "ir/verify/verify.hpp"
#include "passes/nest/nodes.hpp"
#include "passes/simplify/cse.hpp"
#include "passes/simplify/rewrite.hpp"
#include "passes/verify/verify.hpp"

namespace kiln::detail::passes {
namespace {

using namespace ir;

void ensure_live_nodes(const Graph& graph, std::string_view fault,
                       const std::function<bool(const Node&)>& holds) {
  const std::vector<bool> live = live_nodes(graph);
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (live[id] && !holds(graph[id])) fail("{}\n  {}", fault, NodePrinter(graph).line(id, 2));
  }
}

/// Whether an argument of the graph is a scalar, and its number.
std::optional<std::pair<bool, std::uint32_t>> argument_of(const Node& node) {
  if (const auto* input = node.as<op::Input>()) return std::pair{false, input->index};
  if (const auto* scalar = node.as<op::Scalar>()) return std::pair{true, scalar->index};
  return std::nullopt;
}

bool is_map(const Node& node, ScalarOp wanted) {
  const auto* map = node.as<op::Map>();
  return map != nullptr && map->op == wanted;
}

}  // namespace

void verify_rewrite(const Graph& before, const Graph& after) {
  verify(after);
  const auto type_in = [](const Graph& graph) { return [&](NodeId id) { return graph[id].type; }; };
  ensure(std::ranges::equal(before.outputs, after.outputs, {}, type_in(before), type_in(after)),
         "the outputs have changed in number or type");
  std::map<std::pair<bool, std::uint32_t>, Type> arguments;
  for (const Node& node : before.nodes) {
    if (const auto argument = argument_of(node)) arguments.emplace(*argument, node.type);
  }
  ensure_live_nodes(after, "an input or a scalar is new, or has changed", [&](const Node& node) {
    const auto argument = argument_of(node);
    return !argument || (arguments.contains(*argument) && arguments.at(*argument) == node.type);
  });
}

void verify_gradient(const Graph& forward, std::span<const NodeId> arguments,
                     const Graph& backward) {
  if (!arguments.empty()) verify(backward);
  const auto same = [](const Node& a, const Node& b) {
    return a.operation.index() == b.operation.index() && a.type == b.type &&
           a.operands == b.operands;
  };
  ensure(std::ranges::mismatch(forward.nodes, backward.nodes, same).in1 == forward.nodes.end(),
         "a node of the forward graph has changed");
  const auto type_of = [&](NodeId id) { return backward[id].type; };
  ensure(std::ranges::equal(arguments, backward.outputs, {}, type_of, type_of),
         "the gradients do not have the types of the arguments");
}

void verify_complex_lowered(const Graph& graph) {
  const auto is_complex_value = [&](NodeId id) { return is_complex(graph[id].type.dtype); };
  ensure_live_nodes(graph, "an operation on complex numbers is left", [&](const Node& node) {
    if (node.is<op::Broadcast>() && node.type.count() == 0) return true;
    if (is_map(node, ScalarOp::complex)) {
      return std::ranges::all_of(
          node.operands, [&](NodeId part) { return graph[part].type.shape == node.type.shape; });
    }
    // These take and give the parts of their elements, as memory does.
    const Node& source = node.is<op::Result>() ? graph[node.operands[0]] : node;
    if (source.is<op::Linalg>() || source.is<op::Fourier>()) return true;
    const bool meets_memory = node.is<op::Input>() || assigns_window(node) || is_opaque(node) ||
                              (node.is<op::Result>() && is_opaque(graph[node.operands[0]])) ||
                              is_map(node, ScalarOp::real) || is_map(node, ScalarOp::imag);
    return (meets_memory && !node.is<op::Sort>()) ||
           (!is_complex(node.type.dtype) && std::ranges::none_of(node.operands, is_complex_value));
  });
}

void verify_empties_removed(const Graph& graph) {
  const auto is_empty = [&](NodeId id) { return graph[id].type.count() == 0; };
  ensure_live_nodes(graph, "an empty tensor is computed or read", [&](const Node& node) {
    // A tuple carries the type of its first result, and its others may have elements.
    if (is_tuple(node.operation)) return is_opaque(node) || node.type.count() > 0;
    if (node.type.count() == 0)
      return node.is<op::Broadcast>() && graph[node.operands[0]].type.shape.empty();
    return node.is<op::Result>() || std::ranges::none_of(node.operands, is_empty);
  });
}

void verify_constants_folded(const Graph& graph) {
  ensure_live_nodes(graph, "a view of a constant is left", [&](const Node& node) {
    if (!is_view(node.operation) || node.operands.size() > 1 || node.is<op::DynamicSlice>())
      return true;
    return !constant_value(graph, node.operands[0]) ||
           (node.is<op::Broadcast>() && graph[node.operands[0]].is<op::Constant>());
  });
}

void verify_views_merged(const Graph& graph) {
  ensure_live_nodes(graph, "two views of one kind are left apart", [&](const Node& node) {
    if (!is_view(node.operation) || node.type.count() == 0) return true;
    const Node& inner = graph[node.operands[0]];
    if (inner.operation.index() != node.operation.index()) return true;
    if (const auto* roll = node.as<op::Roll>()) return roll->axis != inner.as<op::Roll>()->axis;
    return node.is<op::Strided>() || node.is<op::Pad>() || node.is<op::DynamicSlice>();
  });
}

void verify_no_common_nodes(const Graph& graph) {
  const NodeId distinct = merge_common_nodes(graph).size();
  ensure(distinct == graph.size(), "{} nodes repeat others", graph.size() - distinct);
}

void verify_no_dead_code(const Graph& graph) {
  const std::vector<bool> live = live_nodes(graph);
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (!live[id]) fail("no output needs this node\n  {}", NodePrinter(graph).line(id, 2));
  }
}

void verify_scatters_parallel(const Graph& graph, const Target& target) {
  if (!target.is_gpu()) return;
  ensure_live_nodes(graph, "a large scatter is left to one thread", [&](const Node& node) {
    const auto* scatter = node.as<op::Scatter>();
    if (scatter == nullptr || scatter->unique) return true;
    const bool rounds = scatter->mode == op::ScatterMode::add && is_float(node.type.dtype);
    const bool atomic = scatter->mode != op::ScatterMode::assign && size_of(node.type.dtype) >= 4 &&
                        !(rounds && scatter->deterministic);
    return atomic || element_count(domain_of(graph, node)) <= 100 + (node.type.count() / 1000);
  });
}

void verify_products_expanded(const Graph& graph) {
  ensure_live_nodes(graph, "a product is left",
                    [](const Node& node) { return !is_product(node.operation); });
}

}  // namespace kiln::detail::passes
