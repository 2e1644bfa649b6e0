#include "runtime/transform/trace.hpp"

#include <unordered_map>

#include "ir/liveness.hpp"
#include "ir/support.hpp"
#include "kiln/device.hpp"
#include "runtime/graph/node.hpp"
#include "runtime/graph/pending.hpp"

namespace kiln::detail::runtime {
namespace {

namespace op = ir::op;

/// Whether a function can make the value itself, which costs less than being given it.
bool needs_no_operand(const ir::Operation& operation) {
  return std::holds_alternative<op::Constant>(operation) ||
         std::holds_alternative<op::Iota>(operation);
}

}  // namespace

Trace::Trace(std::string_view name, const std::vector<DType>& types)
    : name_(name), of_elements_(true), tape_(Tape::start(Tape::Arguments::elements)) {
  for (const DType type : types) parameters_.push_back(tape_->parameter({type, {}}));
}

Trace::Trace(std::span<const Handle> like)
    : of_elements_(false), tape_(Tape::start(Tape::Arguments::tensors)) {
  for (const Handle& value : like) {
    const DeviceScope scope(device_of(value));
    parameters_.push_back(tape_->parameter(type_of(value)));
  }
}

std::vector<Trace::Function> Trace::close(const std::vector<std::vector<Handle>>& functions) {
  std::vector<ir::NodeId> all;
  for (const std::vector<Handle>& results : functions) {
    for (const Handle& result : results) all.push_back(tape_->position_of(result));
  }
  tape_->stop();
  definitions_ = tape_->definitions();
  ir::Graph history = tape_->to_graph();
  history.outputs = all;
  number_inputs(history);

  std::vector<Function> closed;
  auto first = all.begin();
  for (const std::vector<Handle>& results : functions) {
    history.outputs.assign(first, first + std::ssize(results));
    first += std::ssize(results);
    closed.push_back(function_of(history));
  }
  return closed;
}

/// Gives each parameter, and each capture that a result needs, its number among the inputs of a
/// function. A value of an enclosing lambda, as in a loop within a loop, is captured like any
/// other.
void Trace::number_inputs(ir::Graph& history) {
  const std::vector<bool> live = ir::live_nodes(history);
  std::unordered_map<const PendingNode*, std::uint32_t> numbers;
  for (ir::NodeId id = 0; id < history.size(); ++id) {
    const bool is_parameter = id < parameters_.size();
    if (!is_parameter && !live[id]) continue;
    ir::Node& node = history.nodes[id];
    const Handle& value = tape_->items()[id].value;
    if (!node.is<op::Input>()) {
      if (!of_elements_ || has_trait(node.operation, ir::Trait::in_region)) continue;
      fail<ValueError>("{}: a lambda's parameters allow element-wise operations only", name_);
    }
    if (!of_elements_ && needs_no_operand(value.get()->operation)) {
      node.operation = value.get()->operation;
      continue;
    }
    const auto [entry, is_new] = numbers.try_emplace(value.get(), numbers.size());
    if (is_new && !is_parameter) captures_.push_back(value);
    node.operation = op::Input{entry->second};
  }
}

/// All the inputs, and then what the outputs need.
Trace::Function Trace::function_of(const ir::Graph& history) const {
  auto function = std::make_shared<ir::Graph>();
  const auto inside = [&](const ir::Type& type) {
    return of_elements_ ? ir::Type{type.dtype, {}} : type;
  };
  for (const std::vector<Handle>* inputs : {&parameters_, &captures_}) {
    for (const Handle& input : *inputs) {
      function->add(op::Input{function->size()}, inside(type_of(input)));
    }
  }
  const std::vector<bool> live = ir::live_nodes(history);
  std::vector<ir::NodeId> moved(history.size());
  const auto renumbered = [&](std::vector<ir::NodeId> ids) {
    for (ir::NodeId& id : ids) id = moved[id];
    return ids;
  };
  for (ir::NodeId id = 0; id < history.size(); ++id) {
    if (!live[id]) continue;
    const ir::Node& node = history[id];
    const auto* input = node.as<op::Input>();
    moved[id] = input != nullptr
                    ? input->index
                    : function->add(node.operation, inside(node.type), renumbered(node.operands));
  }
  function->outputs = renumbered(history.outputs);
  return function;
}

}  // namespace kiln::detail::runtime
