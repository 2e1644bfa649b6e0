#include "api/trace.hpp"

#include <atomic>
#include <unordered_set>

namespace kiln::detail::ops {
namespace {

/// Whether it is computed inside the region. Another trace's parameter, as in a loop within a
/// loop, is captured like any value.
bool is_inside(const Handle& value) {
  return runtime::is_traced(value) &&
         !std::holds_alternative<op::Parameter>(runtime::operation_of(value));
}

bool is_elementwise(const ir::Operation& operation) {
  return std::holds_alternative<op::Map>(operation) ||
         std::holds_alternative<op::Loop>(operation) ||
         std::holds_alternative<op::Result>(operation);
}

}  // namespace

Trace::Trace(std::string_view name, const std::vector<DType>& types) : name_(name) {
  static std::atomic<std::uint64_t> traces = 0;
  const std::uint64_t trace = ++traces;
  for (const DType type : types) {
    const auto index = static_cast<std::uint32_t>(parameters_.size());
    parameters_.push_back(record(op::Parameter{trace, index}, {type, {}}));
    inputs_.emplace(parameters_.back().get(), index);
  }
}

std::vector<Handle> Trace::walk(const std::vector<Handle>& results) {
  struct Visit {
    const Handle* value;
    bool operands_done;
  };
  std::vector<Visit> stack;
  const auto push = [&](std::span<const Handle> values) {
    for (std::size_t i = values.size(); i-- > 0;) stack.push_back({&values[i], false});
  };
  std::vector<Handle> operations;
  std::unordered_set<const PendingNode*> seen;
  push(results);
  while (!stack.empty()) {
    const auto [value, operands_done] = stack.back();
    stack.pop_back();
    if (operands_done) {
      operations.push_back(*value);
    } else if (!is_inside(*value)) {
      const auto index = static_cast<ir::NodeId>(inputs_.size());
      if (inputs_.emplace(value->get(), index).second) captures_.push_back(*value);
    } else if (seen.insert(value->get()).second) {
      if (!is_elementwise(runtime::operation_of(*value))) require_whole(name_, *value);
      stack.push_back({value, true});
      push(runtime::operands_of(*value));
    }
  }
  return operations;
}

ir::Region Trace::build(const std::vector<Handle>& operations,
                        const std::vector<Handle>& results) const {
  auto graph = std::make_shared<ir::Graph>();
  for (const std::vector<Handle>* inputs : {&parameters_, &captures_}) {
    for (const Handle& input : *inputs) graph->add(op::Input{graph->size()}, {dtype(input), {}});
  }
  std::unordered_map<const PendingNode*, ir::NodeId> ids = inputs_;
  const auto ids_of = [&](std::span<const Handle> values) {
    std::vector<ir::NodeId> found;
    for (const Handle& value : values) found.push_back(ids.at(value.get()));
    return found;
  };
  for (const Handle& value : operations) {
    ids.emplace(value.get(), graph->add(runtime::operation_of(value), {dtype(value), {}},
                                        ids_of(runtime::operands_of(value))));
  }
  graph->outputs = ids_of(results);
  return graph;
}

std::vector<ir::Region> Trace::close(const std::vector<std::vector<Handle>>& functions) {
  std::vector<std::vector<Handle>> operations;
  for (const std::vector<Handle>& results : functions) operations.push_back(walk(results));
  std::vector<ir::Region> regions;
  for (std::size_t i = 0; i < functions.size(); ++i) {
    regions.push_back(build(operations[i], functions[i]));
  }
  return regions;
}

}  // namespace kiln::detail::ops
