#include "runtime/gradient/backward.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "ir/support.hpp"
#include "kiln/custom_op.hpp"
#include "kiln/detail/promotion.hpp"
#include "kiln/options.hpp"
#include "passes/gradient/gradient.hpp"
#include "runtime/evaluate/cutter.hpp"
#include "runtime/graph/import.hpp"
#include "runtime/graph/node.hpp"
#include "runtime/graph/pending.hpp"
#include "runtime/support/hash.hpp"
#include "runtime/support/isolate.hpp"
#include "runtime/support/lifetime.hpp"
#include "runtime/support/lru_cache.hpp"

namespace kiln::detail::runtime {
namespace {

namespace op = ir::op;
using ir::NodeId;
using Handles = std::vector<Handle>;
using Kind = Tape::Kind;

/// A tape's graph, whose node numbers are its positions, followed by that of its gradients.
struct Backward {
  std::vector<std::uint64_t> key;
  ir::Graph graph;
  std::vector<NodeId> steps;        ///< the new nodes that are needed
  std::vector<std::uint32_t> uses;  ///< of each node, by those and by the outputs
};

/// Weighed in nodes.
struct BackwardCache : LruCache<std::shared_ptr<const Backward>> {
  BackwardCache() : LruCache(1 << 17) {}
};

void find_steps(Backward& backward, std::size_t forward_size) {
  backward.uses.resize(backward.graph.size());
  for (const NodeId output : backward.graph.outputs) ++backward.uses[output];
  for (NodeId id = backward.graph.size(); id-- > forward_size;) {
    // A linear call is always made: it may be a collective, which other processes wait for.
    if (backward.uses[id] == 0 && !backward.graph[id].is<op::LinearCall>()) continue;
    backward.steps.push_back(id);
    for (const NodeId operand : backward.graph[id].operands) ++backward.uses[operand];
  }
  std::ranges::reverse(backward.steps);
}

std::shared_ptr<const Backward> find_backward(Tape& tape, NodeId loss,
                                              std::span<const NodeId> arguments) {
  const bool contract = current_options().contract;
  std::vector<std::uint64_t> key{contract, loss, arguments.size()};
  key.reserve(8 * tape.items().size());
  key.insert(key.end(), arguments.begin(), arguments.end());
  tape.encode(key);

  auto& cache = immortal<BackwardCache>();
  const std::uint64_t code = hash(key);
  const auto matches = [&](const auto& backward) { return backward && backward->key == key; };
  if (auto found = cache.find(code).value_or(nullptr); matches(found)) return found;

  ir::Graph forward = tape.to_graph();
  forward.outputs = {loss};
  auto backward = std::make_shared<Backward>();
  backward->key = key;
  backward->graph =
      isolated([&] { return passes::differentiate(std::move(forward), arguments, contract); });
  find_steps(*backward, tape.items().size());
  const std::size_t weight = backward->graph.size();
  return cache.insert(code, std::move(backward), weight, matches);
}

/// Calls the gradient function of a `custom_op` on (results, their gradients, operands).
Handles call_users_gradient(const op::ExternalGradient& call, const CustomOpDefinition& definition,
                            const Handles& values) {
  if (!definition.gradient) fail<ValueError>("grad: the custom_op '{}' has no gradient", call.name);
  std::vector<AnyTensor> tensors;
  for (const Handle& value : values) {
    tensors.push_back(Access::make<AnyTensor>(type_of(value).dtype, value));
  }
  const std::span<const AnyTensor> all = tensors;
  const std::size_t operands = call.results.size();
  const std::size_t results = (all.size() - operands) / 2;
  Handles gradients;
  for (const AnyTensor& gradient :
       definition.gradient(all.last(operands), all.first(results), all.subspan(results, results))) {
    gradients.push_back(Access::peek(gradient));
  }
  if (gradients.size() != operands) {
    fail<ValueError>("grad: the custom_op '{}' has {} operands, but gives {} gradients", call.name,
                     operands, gradients.size());
  }
  for (std::size_t i = 0; i < operands; ++i) {
    const ir::Type& wanted = call.results[i];
    const ir::Type& given = type_of(gradients[i]);
    if (given == wanted || kind_of(wanted.dtype) < 2) continue;
    const std::string message =
        fmt::format("grad: operand {} of the custom_op '{}' is {}, but its gradient is {}", i,
                    call.name, to_string(wanted), to_string(given));
    if (given.dtype == wanted.dtype) throw ShapeError(message);
    throw ValueError(message);
  }
  return gradients;
}

/// Records the steps of a backward graph, on the values and the closures of one tape.
class Replay {
 public:
  Replay(const Backward& backward, Tape::Lease tape) : backward_(backward), values_(backward.uses) {
    const std::span<Tape::Item> items = tape->items();
    for (NodeId id = 0; id < items.size(); ++id) {
      const PendingNode& node = *items[id].value.get();
      const bool is_own = items[id].kind != Kind::capture;
      if (is_own && node.definition) definitions_.push_back(node.definition);
      if (backward.uses[id] == 0) continue;
      values_[id] = std::move(items[id].value);
      if (cutter_.is_active() && is_own && node.is_stored()) forward_cuts_.insert(id);
    }
    for (Tape::Restatement& call : tape->restatements()) {
      if (call.transpose) transposes_.push_back(std::move(call.transpose));
    }
  }

  Handles run() {
    for (const NodeId id : backward_.steps) {
      const ir::Node& node = backward_.graph[id];
      const auto* result = node.as<op::Result>();
      if (result != nullptr && calls_.contains(node.operands[0])) {
        values_[id] = std::move(calls_[node.operands[0]][result->index]);
      } else if (const auto* call = node.as<op::ExternalGradient>()) {
        calls_[id] = call_users_gradient(*call, *definitions_[call->index], take(node.operands));
      } else if (const auto* linear = node.as<op::LinearCall>()) {
        values_[id] = transposes_[linear->index](take(node.operands)[0]);
      } else {
        values_.record(id, node);
        if (cutter_.is_active()) add_to_piece(id);
      }
    }
    return take(backward_.graph.outputs);
  }

 private:
  void add_to_piece(NodeId id) {
    piece_.push_back(id);
    const auto was_cut = [&](NodeId operand) { return forward_cuts_.contains(operand); };
    if (!cutter_.ends_piece(values_[id],
                            std::ranges::any_of(backward_.graph[id].operands, was_cut)))
      return;
    Handles needed;
    for (const NodeId member : std::exchange(piece_, {})) {
      if (values_[member]) needed.push_back(values_[member]);
    }
    cutter_.cut(std::move(needed));
  }

  Handles take(const std::vector<NodeId>& ids) { return std::move(values_.take(ids)); }

  const Backward& backward_;
  Importer values_;
  std::vector<std::shared_ptr<const CustomOpDefinition>> definitions_;
  std::vector<Tape::LinearMap> transposes_;
  std::map<NodeId, Handles> calls_;  // what each `ExternalGradient` gave
  PieceCutter cutter_{backward_.steps.size()};
  std::set<NodeId> forward_cuts_;
  std::vector<NodeId> piece_;
};

}  // namespace

Handles record_backward(Tape::Lease tape, const Handle& loss, std::span<const NodeId> arguments) {
  const NodeId output = tape->position_of(loss);
  tape->stop();
  const std::shared_ptr<const Backward> backward = find_backward(*tape, output, arguments);
  const DeviceScope scope(device_of(loss));
  Replay replay(*backward, std::move(tape));
  Handles gradients = replay.run();
  cut_together(gradients);
  return gradients;
}

}  // namespace kiln::detail::runtime
