#include "passes/fuse/outputs.hpp"

#include <algorithm>
#include <map>

#include "ir/checked.hpp"
#include "ir/regions.hpp"
#include "ir/typing/infer.hpp"
#include "passes/fuse/input_bytes.hpp"

namespace kiln::detail::passes {
namespace {

namespace op = ir::op;
using ir::NodeId;
using ir::Trait;

/// A value is small beside this many times its bytes of traffic.
constexpr std::int64_t small_ratio = 8;
/// With this many rows, a device is kept busy even if each row is summed serially.
constexpr std::int64_t many_rows = 4096;
/// So many optional outputs, alike and built on each other, are the states of a loop.
constexpr int many_states = 3;

/// Whether the order in which elements are combined can show in the result.
bool depends_on_order(ir::Combiner combiner, DType dtype) {
  using enum ir::Combiner;
  if (combiner == custom) return true;
  return (is_float(dtype) || is_complex(dtype)) &&
         (combiner == sum || combiner == prod || combiner == deviation || combiner == recurrence);
}

bool calls_user(const ir::Graph& graph) {
  return std::ranges::any_of(graph.nodes, [](const ir::Node& node) {
    return node.is<op::External>() ||
           std::ranges::any_of(ir::subgraphs_of(node.operation),
                               [](const ir::Graph* subgraph) { return calls_user(*subgraph); });
  });
}

class OutputChooser {
 public:
  OutputChooser(const ir::Graph& graph, std::span<const Usage> usage)
      : graph_(graph), usage_(usage), fates_(graph.size()), live_(graph.size()) {
    for (NodeId id = 0; id < graph.size(); ++id) {
      const ir::Node& node = graph[id];
      node.is<op::Input>() ? inputs_.add_input(node.type.bytes(), usage[id].dead_input)
                           : inputs_.add_operation(node.operands);
      fates_[id].stored = usage[id].required && !node.is<op::Input>();
      if (usage[id].required) traffic_ = ir::saturating_add(traffic_, node.type.bytes());
      referenced_.push_back(usage[id].optional);
      succeeds_.push_back(std::ranges::any_of(node.operands, [&](NodeId operand) {
        if (usage[operand].required || usage[operand].optional) return false;
        return usage[operand].superseded || succeeds_[operand];
      }));
    }
    traffic_ = ir::saturating_add(traffic_, inputs_.total());
    credit_ = inputs_.total_dead();
  }

  Outputs choose() && {
    // Readers come before their operands, so that storing a value spares all that is below it.
    for (NodeId id = graph_.size(); id-- > 0;) decide(id);
    mark_costly();
    mark_wasteful();
    return {std::move(fates_), donated()};
  }

 private:
  void decide(NodeId id) {
    const ir::Node& node = graph_[id];
    Fate& fate = fates_[id];
    if (fate.stored || node.is<op::Input>() || !(live_[id] || referenced_[id])) return;
    const bool is_view = ir::is_view(node.operation);
    const bool has_work = referenced_[id] && !is_view && !node.operands.empty();
    fate.stored = (has_work && usage_[id].recomputed) || must_store(id) ||
                  (has_work && !fate.in_order && is_worth_storing(id));
    if (fate.stored) return;
    for (const NodeId operand : node.operands) live_[operand] = true;
    // A reference to a view is a reference to what it shows.
    if (referenced_[id] && is_view) referenced_[node.operands[0]] = true;
    fate.left_pending = has_work;
  }

  /// For a value that may be asked for again: whether it must not be computed twice. One tensor
  /// must not show two values, so a reduction or a scan that is not stored has its order fixed.
  bool must_store(NodeId id) {
    const ir::Node& node = graph_[id];
    const bool large = node.type.bytes() > inputs_.below(id);
    if (const auto* reduce = node.as<op::Reduce>()) {
      if (reduce->in_order) return false;
      if (!large || node.type.count() < many_rows) return true;
      fates_[id].in_order = depends_on_order(reduce->combiner, node.type.dtype);
      return false;
    }
    if (const auto* scan = node.as<op::Scan>()) {
      if (scan->in_order || !depends_on_order(scan->combiner, node.type.dtype)) return false;
      const std::int64_t length = std::max<std::int64_t>(node.type.shape[scan->axis], 1);
      fates_[id].in_order = (large || node.type.bytes() > traffic_ / small_ratio) &&
                            node.type.count() / length >= many_rows;
      return !fates_[id].in_order;
    }
    // These are written to memory in any case.
    return node.is<op::Scatter>() || ir::has_trait(node.operation, Trait::opaque | Trait::product);
  }

  bool is_worth_storing(NodeId id) {
    const std::int64_t bytes = graph_[id].type.bytes();
    if (bytes <= inputs_.below(id) / small_ratio) return true;
    if (bytes <= std::min(inputs_.dead_below(id), credit_)) {
      credit_ -= bytes;
      return true;
    }
    return succeeds_[id] && !usage_[id].broadcast_expanded;
  }

  /// Element-wise work costs about as much to repeat as to read back, so it is never costly by
  /// itself. A reduction or a scan is, since reading one element of it may repeat it all. So are
  /// the kept states of a loop, each of which would need a kernel of another length.
  void mark_costly() {
    struct Pending {
      bool combines = false;    ///< there is a reduction or a scan in it
      int states = 0;           ///< the longest chain of optional outputs in it
      std::uint64_t shape = 0;  ///< a hash of its operations, down to the last optional outputs
    };
    std::vector<Pending> pending(graph_.size());
    std::map<std::uint64_t, int> alike;
    for (NodeId id = 0; id < graph_.size(); ++id) {
      const ir::Node& node = graph_[id];
      if (fates_[id].stored || node.operands.empty()) continue;
      const auto* map = node.as<op::Map>();
      Pending& it = pending[id];
      it.combines = ir::has_trait(node.operation, Trait::combines);
      it.shape = (node.operation.index() << 8) + (map != nullptr ? static_cast<int>(map->op) : 0);
      for (const NodeId operand : node.operands) {
        it.combines |= pending[operand].combines;
        it.states = std::max(it.states, pending[operand].states);
        it.shape =
            (it.shape * 0x9e3779b1) + (fates_[operand].left_pending ? 0 : pending[operand].shape);
      }
      if (!fates_[id].left_pending) continue;
      const bool is_state = std::min(++it.states, ++alike[it.shape]) >= many_states;
      fates_[id].costly = (it.combines || is_state) && !usage_[id].broadcast_expanded;
    }
  }

  /// Element-wise work is wasted if most of it is done, and reading it back would move no more. A
  /// product would store such an operand anyway, or compute it many times over.
  void mark_wasteful() {
    std::vector<std::int64_t> read(graph_.size());
    std::vector<bool> is_factor(graph_.size());
    for (NodeId id = graph_.size(); id-- > 0;) {
      const ir::Node& node = graph_[id];
      Fate& fate = fates_[id];
      fate.wasteful = fate.left_pending && read[id] > node.type.count() / 2 &&
                      node.type.bytes() <= inputs_.below(id);
      fate.costly |= fate.wasteful && is_factor[id];
      const bool is_view = ir::is_view(node.operation);
      for (const NodeId operand : node.operands) {
        const ir::Node& part = is_view || node.is<op::Gather>() ? node : graph_[operand];
        read[operand] = ir::saturating_add(read[operand], part.type.count());
        if (ir::is_product(node.operation) || (is_view && is_factor[id])) is_factor[operand] = true;
      }
    }
  }

  [[nodiscard]] std::vector<bool> donated() const {
    // A user's function may throw every time, and must not take other results' inputs with it.
    const bool may_throw = calls_user(graph_);
    std::vector<bool> donated;
    for (NodeId id = 0; id < graph_.size(); ++id) {
      const auto* input = graph_[id].as<op::Input>();
      if (input == nullptr) continue;
      donated.resize(std::max<std::size_t>(donated.size(), input->index + 1));
      donated[input->index] = usage_[id].donatable && !live_[id] && !may_throw;
    }
    return donated;
  }

  const ir::Graph& graph_;
  std::span<const Usage> usage_;
  std::vector<Fate> fates_;
  std::vector<bool> live_;        ///< a value that stays pending still needs it afterwards
  std::vector<bool> referenced_;  ///< externally, itself or through views
  /// It builds on a superseded value. That makes it a loop's variable, whose whole history would
  /// otherwise be computed again on every turn.
  std::vector<bool> succeeds_;
  InputBytes inputs_;
  std::int64_t traffic_ = 0;
  std::int64_t credit_ = 0;  ///< bytes of dead inputs that no stored value has been set against
};

}  // namespace

Outputs choose_outputs(ir::Graph& graph, std::span<const Usage> usage) {
  Outputs outputs = OutputChooser(graph, usage).choose();
  for (NodeId id = 0; id < usage.size(); ++id) {
    if (outputs.fates[id].in_order) keep_order(graph.nodes[id].operation);
    if (!outputs.fates[id].stored) continue;
    if (!ir::is_tuple(graph[id].operation)) {
      graph.outputs.push_back(id);
      continue;
    }
    for (std::uint32_t i = 0; i < ir::result_count(graph[id]); ++i)
      graph.outputs.push_back(graph.add(op::Result{i}, ir::result_type(graph, graph[id], i), {id}));
  }
  return outputs;
}

void keep_order(ir::Operation& operation) {
  if (auto* reduce = std::get_if<op::Reduce>(&operation)) reduce->in_order = true;
  if (auto* scan = std::get_if<op::Scan>(&operation)) scan->in_order = true;
}

}  // namespace kiln::detail::passes
