#include "runtime/evaluate/loop_body.hpp"

#include <algorithm>
#include <utility>

#include <numeric>
#include "ir/support.hpp"
#include "passes/compile.hpp"
#include "passes/generalize/dynamic_axes.hpp"
#include "passes/generalize/generalize.hpp"
#include "passes/simplify/rewrite.hpp"
#include "runtime/device/device_state.hpp"
#include "runtime/support/hash.hpp"
#include "runtime/support/isolate.hpp"
#include "runtime/support/lifetime.hpp"
#include "runtime/support/lru_cache.hpp"

namespace kiln::detail::runtime {
namespace {

namespace op = ir::op;
using passes::Pattern;
using Time = Timeline::Time;

constexpr std::size_t most_versions = 16;

/// A body for some ranges of the extents. Its graph is null if they cannot be variables.
struct Version {
  Pattern pattern;
  std::shared_ptr<const ir::Graph> graph;
};

struct KnownLoop {
  std::vector<std::uint64_t> key;
  Pattern seen;
  std::vector<Version> versions;
};

/// Weighed in words of key for each version.
struct KnownLoops : LruCache<std::shared_ptr<const KnownLoop>> {
  KnownLoops() : LruCache(1 << 18) {}
};

class BodyBuilder {
 public:
  BodyBuilder(const Timeline& timeline, const Turns& turns, const DeviceState& device)
      : timeline_(timeline), turns_(turns), device_(device) {}

  LoopBody build() && {
    find_inputs();
    if (!body_.refusal.empty()) return std::move(body_);

    const Version version = find_version();
    body_.graph = version.graph;
    if (!body_.graph)
      body_.refusal = "its extents change, and an operation or a state needs them to be constants";
    for (const Pattern::Variable& variable : version.pattern.variables())
      body_.variables.push_back(variable.position);
    return std::move(body_);
  }

 private:
  [[nodiscard]] const PendingNode& node_at(Time position) const {
    return timeline_.node(turns_.first + position);
  }
  [[nodiscard]] std::span<const std::int64_t> numbers_of(Time turn) const {
    return timeline_.numbers(turns_.start_of(turn), turns_.start_of(turn + 1));
  }

  void find_inputs() {
    input_types_.push_back({DType::i64, {}});
    for (const Turns::State& state : turns_.states)
      input_types_.push_back(node_at(state.position).type);
    for (Time position = 0; position < turns_.period; ++position) {
      const ir::Operation& operation = node_at(position).operation;
      if (std::holds_alternative<op::Scalar>(operation)) body_.scalars.push_back(position);
      for (const Turns::Source& source : turns_.sources[position]) {
        if (source.distance > 0 || std::ranges::count(body_.captures, source.invariant) > 0)
          continue;
        if (std::holds_alternative<op::Result>(operation))
          body_.refusal = "it takes results from an operation that was made before it";
        body_.captures.push_back(source.invariant);
        input_types_.push_back(timeline_.entry_of(source.invariant).node->type);
      }
    }
    for (const Time position : body_.scalars) input_types_.push_back(node_at(position).type);
  }

  /// An operand's number: that of an input, or a position in the turn after all of those.
  [[nodiscard]] ir::NodeId operand_for(Time position, const Turns::Source& source) const {
    if (source.distance == 0) {
      return 1 + turns_.states.size() +
             (std::ranges::find(body_.captures, source.invariant) - body_.captures.begin());
    }
    const Time offset = position - source.distance;
    return offset < 0 ? 1 + turns_.state_at(offset) : input_types_.size() + offset;
  }

  [[nodiscard]] std::vector<std::uint64_t> key() const {
    const std::span structure = timeline_.structure(turns_.first, turns_.start_of(1));
    std::vector key(structure.begin(), structure.end());
    key.push_back(reinterpret_cast<std::uintptr_t>(&device_));
    for (const ir::Type& type : input_types_) ir::encode(type, key);
    for (const Turns::State& state : turns_.states) key.push_back(state.position);
    for (Time position = 0; position < turns_.period; ++position) {
      for (const Turns::Source& source : turns_.sources[position])
        key.push_back(operand_for(position, source));
    }
    return key;
  }

  [[nodiscard]] Version find_version() const {
    KnownLoop loop{key(), Pattern(numbers_of(0))};
    const std::uint64_t code = hash(loop.key);
    const auto known = immortal<KnownLoops>().find(code).value_or(nullptr);
    if (known && known->key == loop.key) loop = *known;

    std::vector largest(numbers_of(0).begin(), numbers_of(0).end());
    bool has_widened = false;
    for (Time turn = 0; turn < turns_.count; ++turn) {
      const std::span numbers = numbers_of(turn);
      has_widened |= loop.seen.widen(numbers);
      for (std::size_t i = 0; i < numbers.size(); ++i)
        largest[i] = std::max(largest[i], numbers[i]);
    }
    if (has_widened) loop.versions.clear();
    for (const Version& version : loop.versions) {
      if (version.pattern.admits(largest)) return version;
    }

    std::vector<std::int64_t> constants;
    for (const ir::Type& type : input_types_)
      constants.insert(constants.end(), type.shape.begin(), type.shape.end());
    std::erase(constants, 0);
    Version version{loop.seen};
    version.pattern.choose_ranges(largest, constants);
    version.graph = isolated([&] { return function_for(version.pattern); });
    if (loop.versions.size() == most_versions) loop.versions.erase(loop.versions.begin());
    loop.versions.push_back(version);
    const std::size_t weight = loop.key.size() * loop.versions.size();
    immortal<KnownLoops>().insert(code, std::make_shared<const KnownLoop>(std::move(loop)), weight,
                                  [](const auto& /*old*/) { return false; });
    return version;
  }

  /// The first turn, as a function of the inputs.
  [[nodiscard]] ir::Graph exact_turn() const {
    ir::Graph graph;
    for (const ir::Type& type : input_types_) graph.add(op::Input{graph.size()}, type);
    std::vector<ir::NodeId> ids(graph.size());
    std::iota(ids.begin(), ids.end(), 0);
    auto next_scalar = static_cast<ir::NodeId>(input_types_.size() - body_.scalars.size());
    for (Time position = 0; position < turns_.period; ++position) {
      const PendingNode& node = node_at(position);
      std::vector<ir::NodeId> operands;
      for (const Turns::Source& source : turns_.sources[position])
        operands.push_back(ids[operand_for(position, source)]);
      ids.push_back(std::holds_alternative<op::Scalar>(node.operation)
                        ? next_scalar++
                        : graph.add(node.operation, node.type, std::move(operands)));
    }
    for (const Turns::State& state : turns_.states) {
      const Time offset = state.position - ((state.lag - 1) * turns_.period);
      graph.outputs.push_back(offset < 0 ? 1 + turns_.state_at(offset)
                                         : ids[input_types_.size() + offset]);
    }
    return graph;
  }

  /// The graph cannot be changed back once it is rolled, so the compiler is asked beforehand.
  [[nodiscard]] bool compiles(const ir::Graph& graph) const {
    try {
      if (!graph.extents.empty()) passes::compile(graph, device_.info.target);
      return true;
    } catch (const passes::NeedsExactExtents&) {
      return false;
    }
  }

  [[nodiscard]] std::shared_ptr<const ir::Graph> function_for(const Pattern& pattern) const {
    const auto inputs = static_cast<std::uint32_t>(input_types_.size());
    const std::optional<ir::Graph> general = passes::generalize(exact_turn(), pattern, inputs);
    if (!general) return nullptr;
    for (std::size_t i = 0; i < general->outputs.size(); ++i) {
      if ((*general)[general->outputs[i]].type != input_types_[1 + i]) return nullptr;
    }
    if (!compiles(*general)) return nullptr;
    ir::Graph body = passes::rewrite(*general, [&](ir::Graph& /*out*/, ir::Node& node) {
      if (const auto* scalar = node.as<op::Scalar>())
        node.operation = op::Input{inputs + scalar->index};
      return std::optional<ir::NodeId>();
    });
    for (ir::DynamicExtent& extent : body.extents) extent.index += inputs;
    return std::make_shared<const ir::Graph>(std::move(body));
  }

  const Timeline& timeline_;
  const Turns& turns_;
  const DeviceState& device_;
  std::vector<ir::Type> input_types_;  // all but those of the variables
  LoopBody body_;
};

}  // namespace

LoopBody body_for(const Timeline& timeline, const Turns& turns, const DeviceState& device) {
  return BodyBuilder(timeline, turns, device).build();
}

}  // namespace kiln::detail::runtime
