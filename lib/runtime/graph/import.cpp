#include "runtime/graph/import.hpp"

#include <algorithm>
#include "ir/builder/composites.hpp"
#include "ir/regions.hpp"
#include "ir/support.hpp"
#include "ir/text/syntax.hpp"
#include "kiln/inspect.hpp"
#include "runtime/graph/pending.hpp"
#include "runtime/graph/tape.hpp"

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

void refuse_externals(const ir::Node& node) {
  if (const auto* external = node.as<ir::op::External>()) {
    fail<ValueError>("the external operation {} has no definition outside its own program",
                     ir::text::quoted(external->name));
  }
  for (const ir::Graph* subgraph : ir::subgraphs_of(node.operation))
    std::ranges::for_each(subgraph->nodes, refuse_externals);
}

}  // namespace

std::vector<Handle>& Importer::take(const std::vector<ir::NodeId>& ids) {
  taken_.clear();
  for (const ir::NodeId id : ids) {
    taken_.push_back(--uses_[id] == 0 ? std::exchange(values_[id], {}) : Handle(values_[id]));
  }
  return taken_;
}

void Importer::record(ir::NodeId id, const ir::Node& node) {
  std::vector<Handle>& operands = take(node.operands);
  if (const auto* function = node.as<ir::op::Composite>()) {
    if (function->kind == ir::CompositeKind::stop_gradient) {
      operands[1] = Tape::unfollowed(std::move(operands[1]));
    } else {
      Tape::note_composite(*function, operands);
    }
    values_[id] = std::move(operands[1]);
    operands.clear();
  } else {
    values_[id] = runtime::record(node.operation, node.type, operands);
  }
}

std::vector<Handle> import_graph(const ir::Graph& graph, std::span<const Handle> inputs) {
  std::vector<std::uint32_t> uses(graph.size());
  for (const ir::NodeId output : graph.outputs) ++uses[output];
  for (const ir::Node& node : graph.nodes) {
    for (const ir::NodeId operand : node.operands) ++uses[operand];
  }
  Importer values(std::move(uses));
  for (ir::NodeId id = 0; id < graph.size(); ++id) {
    const ir::Node& node = graph[id];
    refuse_externals(node);
    if (const auto* input = node.as<ir::op::Input>()) {
      values[id] = checked_input(input->index, node.type, inputs);
    } else {
      values.record(id, node);
    }
    if (const auto label = graph.labels.find(id); label != graph.labels.end()) {
      set_label(values[id], label->second);
    }
  }
  return std::move(values.take(graph.outputs));
}

}  // namespace kiln::detail::runtime
