#include "runtime/transform/transformed.hpp"

#include <algorithm>
#include <utility>

#include "ir/builder/subgraphs.hpp"
#include "kiln/options.hpp"
#include "passes/batch/batch.hpp"
#include "passes/gradient/gradient.hpp"
#include "runtime/evaluate/cutter.hpp"
#include "runtime/graph/node.hpp"
#include "runtime/graph/pending.hpp"
#include "runtime/support/hash.hpp"
#include "runtime/support/isolate.hpp"
#include "runtime/support/lifetime.hpp"
#include "runtime/support/lru_cache.hpp"

namespace kiln::detail::runtime {
namespace {

using ir::NodeId;

/// A tape's graph, whose node numbers are its positions, then an input for each value that will be
/// given, and then what the pass added.
struct Cached {
  std::vector<std::uint64_t> key;
  Listing listing;
};

/// Weighed in nodes.
struct Cache : LruCache<std::shared_ptr<const Cached>> {
  Cache() : LruCache(1 << 17) {}
};

std::vector<ir::Type> types_of(std::span<const Handle> values) {
  std::vector<ir::Type> types;
  for (const Handle& value : values) types.push_back(type_of(value));
  return types;
}

Closures take_closures(Tape& tape) {
  Closures closures{tape.definitions(), {}};
  for (Tape::Restatement& call : tape.restatements()) {
    if (call.transpose) closures.transposes.push_back(std::move(call.transpose));
  }
  return closures;
}

}  // namespace

struct Transformed::Request {
  enum class Pass : std::uint8_t { gradient, reverse, forward, batch };

  Pass pass;
  std::vector<ir::Type> given;
  std::vector<NodeId> arguments = {}, outputs = {};
  bool contract = current_options().contract;

  [[nodiscard]] std::shared_ptr<const Cached> find(Tape& tape) const {
    std::vector<std::uint64_t> key{static_cast<std::uint64_t>(pass), contract, arguments.size(),
                                   outputs.size()};
    key.reserve(8 * tape.items().size());
    key.insert(key.end(), arguments.begin(), arguments.end());
    key.insert(key.end(), outputs.begin(), outputs.end());
    for (const ir::Type& type : given) ir::encode(type, key);
    tape.encode(key);

    auto& cache = immortal<Cache>();
    const std::uint64_t code = hash(key);
    const auto matches = [&](const auto& cached) { return cached && cached->key == key; };
    if (auto found = cache.find(code).value_or(nullptr); matches(found)) return found;
    auto graph =
        std::make_shared<const ir::Graph>(isolated([&] { return apply(tape.to_graph()); }));
    auto made = std::make_shared<const Cached>(Cached{key, Listing(graph, tape.items().size())});
    return cache.insert(code, std::move(made), graph->size(), matches);
  }

  [[nodiscard]] ir::Graph apply(ir::Graph graph) const {
    graph.outputs = outputs;
    if (pass == Pass::gradient) return passes::differentiate(std::move(graph), arguments, contract);
    std::vector<NodeId> inputs;
    for (const ir::formula::Value input : ir::formula::add_inputs(graph, given)) {
      inputs.push_back(input.id);
    }
    if (pass == Pass::batch) return passes::batch(std::move(graph), arguments, inputs);
    if (pass == Pass::reverse) {
      return passes::differentiate_reverse(std::move(graph), arguments, inputs, contract);
    }
    std::vector<passes::Direction> directions;
    for (std::size_t i = 0; i < inputs.size(); ++i) directions.push_back({arguments[i], inputs[i]});
    return passes::differentiate_forward(std::move(graph), directions, contract);
  }
};

Transformed Transformed::gradient(Tape::Lease tape, Values arguments, const Handle& loss) {
  return make(std::move(tape), arguments, {&loss, 1}, {Request::Pass::gradient, {}});
}

Transformed Transformed::reverse(Tape::Lease tape, Values arguments, Values outputs) {
  return make(std::move(tape), arguments, outputs, {Request::Pass::reverse, types_of(outputs)});
}

Transformed Transformed::forward(Tape::Lease tape, Values arguments, Values outputs) {
  return make(std::move(tape), arguments, outputs, {Request::Pass::forward, types_of(arguments)});
}

Transformed Transformed::batched(Tape::Lease tape, Values arguments, Values outputs,
                                 std::int64_t size) {
  std::vector<ir::Type> stacks = types_of(arguments);
  for (ir::Type& type : stacks) type.shape = ir::formula::with_leading(size, type.shape);
  return make(std::move(tape), arguments, outputs, {Request::Pass::batch, std::move(stacks)});
}

Transformed Transformed::make(Tape::Lease tape, Values arguments, Values outputs, Request request) {
  for (const Handle& x : arguments) request.arguments.push_back(tape->position_of(x));
  for (const Handle& y : outputs) request.outputs.push_back(tape->position_of(y));
  tape->stop();
  const std::shared_ptr<const Cached> cached = request.find(*tape);
  const Listing& listing = cached->listing;
  Replay replay({cached, &listing}, take_closures(*tape));
  const bool is_long = PieceCutter(listing.steps.size()).is_active();
  const std::span<Tape::Item> items = tape->items();
  for (NodeId id = 0; id < items.size(); ++id) {
    if (is_long && !items[id].is_input() && items[id].value.get()->is_stored()) replay.note_cut(id);
    replay.bind(id, std::move(items[id].value));
  }
  return {std::move(replay), static_cast<NodeId>(items.size()),
          outputs.empty() ? current_device() : device_of(outputs[0])};
}

Handles Transformed::operator()(Handles given) && {
  for (NodeId i = 0; i < given.size(); ++i) replay_.bind(first_given_ + i, std::move(given[i]));
  const DeviceScope scope(device_);
  Handles results = std::move(replay_).run();
  cut_together(results);
  return results;
}

}  // namespace kiln::detail::runtime
