#include "runtime/gradient/backward.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "ir/support.hpp"
#include "kiln/custom_op.hpp"
#include "kiln/detail/promotion.hpp"
#include "kiln/options.hpp"
#include "passes/gradient/gradient.hpp"
#include "runtime/graph/laziness.hpp"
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

/// A backward graph of more nodes is evaluated in pieces, as a long loop of the user's is.
constexpr std::size_t max_uncut = 2048;
constexpr std::size_t piece_size = 100;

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

void encode(Tape& tape, std::vector<std::uint64_t>& words) {
  for (const Tape::Item& item : tape.items()) {
    words.push_back(static_cast<std::uint64_t>(item.kind) | std::uint64_t{item.operand_count} << 8);
    if (item.value) ir::encode(type_of(item.value), words);
    if (item.kind == Kind::operation) ir::encode(item.value.get()->operation, words);
    for (const NodeId operand : tape.operands(item)) words.push_back(operand);
  }
}

ir::Graph to_graph(Tape& tape) {
  ir::Graph graph;
  const std::span<const Tape::Item> items = tape.items();
  for (const Tape::Item& item : items) {
    const NodeId id = graph.size();
    const ir::Type& type = type_of(item.value ? item.value : items[id + 1].value);
    const std::vector operands(tape.operands(item).begin(), tape.operands(item).end());
    switch (item.kind) {
      case Kind::constant: graph.add(op::Input{id}, type); break;
      case Kind::operation: graph.add(item.value.get()->operation, type, operands); break;
      case Kind::rule: graph.add(op::External{.results = {type}}, type, operands); break;
      case Kind::result: graph.add(op::Result{0}, type, {id - 1}); break;
    }
    if (auto* call = std::get_if<op::External>(&graph.nodes[id].operation)) call->index = id;
  }
  return graph;
}

void find_steps(Backward& backward, std::size_t forward_size) {
  backward.uses.resize(backward.graph.size());
  for (const NodeId output : backward.graph.outputs) ++backward.uses[output];
  for (NodeId id = backward.graph.size(); id-- > forward_size;) {
    // A rule is always called: it may be a collective, which other processes wait for.
    const auto* call = backward.graph[id].as<op::ExternalGradient>();
    const bool is_rule =
        call != nullptr && backward.graph[call->index].as<op::External>()->serial == 0;
    if (backward.uses[id] == 0 && !is_rule) continue;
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
  encode(tape, key);

  auto& cache = immortal<BackwardCache>();
  const std::uint64_t code = hash(key);
  const auto matches = [&](const auto& backward) { return backward && backward->key == key; };
  if (auto found = cache.find(code).value_or(nullptr); matches(found)) return found;

  ir::Graph forward = to_graph(tape);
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

/// Records the steps of a backward graph. It lets go of each value at its last use, so that what
/// is evaluated on the way stores and keeps no more than it must.
class Replay {
 public:
  Replay(const Backward& backward, Tape::Lease tape)
      : backward_(backward), uses_(backward.uses), values_(uses_.size()) {
    const std::span<Tape::Item> items = tape->items();
    for (NodeId id = 0; id < items.size(); ++id) {
      if (items[id].kind == Kind::rule) rules_.emplace(id, std::move(items[id].rule));
      if (items[id].kind == Kind::operation && items[id].value.get()->definition) {
        definitions_.emplace(id, items[id].value.get()->definition);
      }
      if (uses_[id] == 0) continue;
      values_[id] = std::move(items[id].value);
      if (cutting_ && items[id].kind != Kind::constant && values_[id].get()->is_stored()) {
        forward_cuts_.insert(id);
      }
    }
  }

  Handles run() {
    for (const NodeId id : backward_.steps) {
      const ir::Node& node = backward_.graph[id];
      const auto* result = node.as<op::Result>();
      if (result != nullptr && calls_.contains(node.operands[0])) {
        values_[id] = std::move(calls_[node.operands[0]][result->index]);
      } else if (const auto* external = node.as<op::ExternalGradient>()) {
        calls_[id] = call(*external, node.operands);
      } else {
        values_[id] = record(node.operation, node.type, take(node.operands));
        if (cutting_) add_to_piece(id);
      }
    }
    return std::move(take(backward_.graph.outputs));
  }

 private:
  /// Pieces share kernels if they end where the forward pass was cut, or at one place of its loop.
  bool ends_piece(NodeId id) const {
    const auto was_cut = [&](NodeId operand) { return forward_cuts_.contains(operand); };
    if (piece_.size() < piece_size) return false;
    if (std::ranges::any_of(backward_.graph[id].operands, was_cut)) return true;
    const std::uint32_t site = values_[id].get()->site;
    return piece_.size() >= (site_.value_or(site) == site ? 2 : 3) * piece_size;
  }

  void add_to_piece(NodeId id) {
    const PendingNode& node = *values_[id].get();
    const bool worth_storing = node.placement == Placement::fixed && !node.is_inflated() &&
                               !ir::is_view(node.operation) && !ir::is_tuple(node.operation);
    if (!worth_storing) return;
    piece_.push_back(id);
    if (!ends_piece(id)) return;
    site_ = node.site;
    Handles needed_later;
    for (const NodeId member : std::exchange(piece_, {})) {
      if (values_[member]) needed_later.push_back(values_[member]);
    }
    try {
      runtime::evaluate(needed_later);
    } catch (const std::exception&) {
      cutting_ = false;  // the values stay pending, and a read reports it
    }
  }

  Handles& take(const std::vector<NodeId>& ids) {
    taken_.clear();
    for (const NodeId id : ids) {
      taken_.push_back(values_[id]);
      if (--uses_[id] == 0) values_[id] = {};
    }
    return taken_;
  }

  Handles call(const op::ExternalGradient& external, const std::vector<NodeId>& operands) {
    const Handles values = std::move(take(operands));
    if (definitions_.contains(external.index)) {
      return call_users_gradient(external, *definitions_[external.index], values);
    }
    return {std::exchange(rules_.at(external.index), nullptr)(values[2], values[0], values[1])};
  }

  const Backward& backward_;
  std::vector<std::uint32_t> uses_;
  Handles values_, taken_;
  std::map<NodeId, GradientRule> rules_;
  std::map<NodeId, std::shared_ptr<const CustomOpDefinition>> definitions_;
  std::map<NodeId, Handles> calls_;
  bool cutting_ = backward_.steps.size() > max_uncut;
  std::set<NodeId> forward_cuts_;
  std::vector<NodeId> piece_;
  std::optional<std::uint32_t> site_;
};

}  // namespace

Handles record_backward(Tape::Lease tape, const Handle& loss, std::span<const NodeId> arguments) {
  const NodeId output = tape->position_of(loss);
  tape->stop();
  const std::shared_ptr<const Backward> backward = find_backward(*tape, output, arguments);
  const DeviceScope scope(device_of(loss));
  Replay replay(*backward, std::move(tape));
  Handles gradients = replay.run();
  limit_together(gradients);
  return gradients;
}

}  // namespace kiln::detail::runtime
