#include "runtime/graph/import.hpp"

#include "ir/support.hpp"
#include "ir/text/syntax.hpp"
#include "kiln/inspect.hpp"
#include "runtime/graph/pending.hpp"

namespace kiln::detail::runtime {
namespace {

Handle checked_input(std::uint32_t number, const ir::Type& type, std::span<const Handle> inputs) {
  if (number >= inputs.size() || !inputs[number]) {
    fail<ValueError>("input {} is missing; it must be {}", number, to_string(type));
  }
  if (type_of(inputs[number]) != type) {
    fail<ValueError>("input {} is {}, but must be {}", number, to_string(type_of(inputs[number])),
                     to_string(type));
  }
  return inputs[number];
}

}  // namespace

std::vector<Handle> import_graph(const ir::Graph& graph, std::span<const Handle> inputs) {
  std::vector<Handle> values;
  values.reserve(graph.size());
  const auto values_of = [&](const std::vector<ir::NodeId>& ids) {
    std::vector<Handle> handles;
    handles.reserve(ids.size());
    for (const ir::NodeId id : ids) handles.push_back(values[id]);
    return handles;
  };
  for (const ir::Node& node : graph.nodes) {
    if (const auto* external = node.as<ir::op::External>()) {
      fail<ValueError>("the external operation {} has no definition outside its own program",
                       ir::text::quoted(external->name));
    }
    const auto* input = node.as<ir::op::Input>();
    std::vector<Handle> operands = values_of(node.operands);
    values.push_back(input != nullptr ? checked_input(input->index, node.type, inputs)
                                      : record(node.operation, node.type, operands));
  }
  for (const auto& [id, label] : graph.labels) set_label(values[id], label);
  return values_of(graph.outputs);
}

}  // namespace kiln::detail::runtime
