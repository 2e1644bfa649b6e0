#include "runtime/transform/calls.hpp"

#include <algorithm>
#include <utility>

#include "ir/regions.hpp"
#include "passes/gradient/annotations.hpp"
#include "runtime/evaluate/cutter.hpp"
#include "runtime/graph/node.hpp"
#include "runtime/graph/pending.hpp"
#include "runtime/transform/trace.hpp"

namespace kiln::detail::runtime {
namespace {

namespace op = ir::op;

/// Calls `visit` on every node inside an operation's subgraphs, however deep.
template <class Visit>
void for_each_inside(const ir::Operation& operation, const Visit& visit) {
  for (const ir::Graph* subgraph : ir::subgraphs_of(operation)) {
    for (const ir::Node& node : subgraph->nodes) {
      visit(node);
      for_each_inside(node.operation, visit);
    }
  }
}

/// The definitions that an operation calls, in an order that follows from the operation alone. One
/// that is not `known` belongs to a result that nothing reads.
Definitions called_by(const ir::Operation& operation, const Definitions& known) {
  Definitions called;
  if (known.empty()) return called;
  for_each_inside(operation, [&](const ir::Node& node) {
    const auto* external = node.as<op::External>();
    if (external == nullptr) return;
    const std::size_t at = position_of(known, external->serial);
    if (at < known.size()) add_definitions({&known[at], 1}, called);
  });
  return called;
}

bool calls_users_gradient(const ir::Operation& operation) {
  bool found = false;
  for_each_inside(operation,
                  [&](const ir::Node& node) { found |= node.is<op::ExternalGradient>(); });
  return found;
}

/// A user's gradient is C++, which has to run to say what it computes. So functions that hold one
/// are traced again. What the user's code captures is added to the operands, of which the functions
/// take those from `first` on. Gives the definitions that they now need.
Definitions trace_again(std::initializer_list<ir::Subgraph*> functions, Handles& operands,
                        std::size_t first, const Closures& closures) {
  Trace trace{std::span(operands).subspan(first)};
  const Handles inputs(trace.parameters().begin(), trace.parameters().end());
  std::vector<Handles> outputs;
  for (const ir::Subgraph* function : functions) {
    if (function->graph) outputs.push_back(record_inline(function->graph, inputs, closures));
  }
  const std::vector<Trace::Function> closed = trace.close(outputs);
  auto next = closed.begin();
  for (ir::Subgraph* function : functions) {
    if (function->graph) function->graph = *next++;
  }
  operands.insert(operands.end(), trace.captures().begin(), trace.captures().end());
  return trace.definitions();
}

Handles results_of(const Handle& tuple, const std::vector<ir::Type>& types) {
  Handles results;
  for (std::uint32_t i = 0; i < types.size(); ++i) {
    Handle operand = tuple;
    results.push_back(record(op::Result{i}, types[i], {&operand, 1}));
  }
  return results;
}

/// A node that holds `operation`, and that tapes take for `meaning` of the operands.
Handle restated_tuple(ir::Operation operation, const ir::Operation& meaning, Handles operands,
                      const Definitions& known) {
  Definitions called = called_by(operation, known);
  Handle tuple = make_node(std::move(operation), ir::listed_results(meaning)->front(), operands);
  tuple.get()->definitions = std::move(called);
  Tape::restate(tuple, tuple.get()->operands.handles(), {meaning});
  return tuple;
}

}  // namespace

Handles record_loop(op::For loop, Handles operands, const Closures& closures) {
  const Definitions known = calls_users_gradient(loop)
                                ? trace_again({&loop.body, &loop.until}, operands, 1, closures)
                                : closures.definitions;
  return results_of(
      restated_tuple(passes::erase_annotations(loop), loop, std::move(operands), known),
      loop.results);
}

Handles record_checkpoint(op::Checkpoint checkpoint, Handles operands, const Closures& closures) {
  const Closures known{calls_users_gradient(checkpoint)
                           ? trace_again({&checkpoint.body}, operands, 0, closures)
                           : closures.definitions};
  const Handle tuple = restated_tuple(checkpoint, checkpoint, operands, known.definitions);
  if (is_traced(tuple)) return results_of(tuple, checkpoint.results);

  for (Handle& operand : operands) operand = Tape::unfollowed(std::move(operand));
  Handles results = record_inline(checkpoint.body.graph, std::move(operands), known);
  evaluate_ahead(results, "it is the result of a checkpoint");
  for (std::uint32_t i = 0; i < results.size() && Tape::is_followed(tuple); ++i) {
    results[i] = alias(std::move(results[i]));
    Tape::restate(results[i], {&tuple, 1}, {op::Result{i}});
  }
  return results;
}

}  // namespace kiln::detail::runtime
