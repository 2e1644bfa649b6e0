// A library multiplies faster than generated code where its tiles are full, but it takes and gives
// whole tensors in memory. So neither is better in itself, and the choice cannot be made without
// fusion. Each product is cut out with its element-wise neighbours, and that small graph is fused
// and costed once with the product generated, and once for each way of handing it to a library.
// Libraries are asked only for calls that would win, since opening one is slow.

#include "passes/products/offload.hpp"

#include <algorithm>
#include <map>

#include "passes/buffers/assemble.hpp"
#include "passes/cost/library.hpp"
#include "passes/fuse/assess.hpp"
#include "passes/nest/nodes.hpp"
#include "passes/products/expand.hpp"
#include "passes/products/neighbourhood.hpp"
#include "passes/products/offers.hpp"
#include "passes/simplify/dead_code.hpp"
#include "passes/simplify/rewrite.hpp"

namespace kiln::detail::passes {
namespace {

using ir::NodeId;
using Calls = std::map<NodeId, ir::Node>;  // by the node that each replaces

/// With fewer multiplications, no library could save the time that it takes to open.
constexpr double least_multiplications = 1 << 21;

ir::Graph with_calls(const ir::Graph& graph, Calls calls) {
  std::vector<NodeId> moved;
  return remove_dead_code(rewrite(graph, [&](ir::Graph& out, const ir::Node& node) {
    const auto call = calls.find(static_cast<NodeId>(moved.size()));
    if (call == calls.end()) {
      moved.push_back(out.add(node.operation, node.type, node.operands));
    } else {
      for (NodeId& operand : call->second.operands) operand = moved[operand];
      const NodeId tuple = out.add(call->second.operation, node.type, call->second.operands);
      moved.push_back(out.add(ir::op::Result{0}, node.type, {tuple}));
    }
    return moved.back();
  }));
}

const ir::op::ProductOptions& options_of(const ir::Node& product) {
  const auto* conv = product.as<ir::op::Conv>();
  return conv != nullptr ? conv->options : product.as<ir::op::Matmul>()->options;
}

class Offloader {
 public:
  Offloader(const ir::Graph& graph, const ir::Target& target, const ProductLibraries& libraries,
            bool fuses, const ScheduleOptions& schedules)
      : graph_(graph),
        target_(target),
        libraries_(libraries),
        fuses_(fuses),
        schedules_(schedules),
        readers_(sole_readers(graph)) {}

  Calls choose_calls() && {
    for (NodeId id = 0; id < graph_.size(); ++id) {
      const ir::Node& node = graph_[id];
      if (ir::is_product(node.operation) && options_of(node).libraries && is_float(node.type.dtype))
        consider(id);
    }
    return std::move(calls_);
  }

 private:
  /// A product's neighbourhood as it would be compiled.
  struct Variant {
    ir::Graph graph;
    Fusion fusion;
    double ns = 0;
  };

  [[nodiscard]] Variant costed(ir::Graph graph) const {
    Variant variant{std::move(graph)};
    variant.fusion = fuse(variant.graph, target_, fuses_);
    for (const Cluster& cluster : variant.fusion.clusters) {
      if (const auto* call = variant.graph[cluster.members[0]].as<ir::op::LibraryCall>()) {
        variant.ns += estimate(*call->product, target_).nanoseconds();
        continue;
      }
      variant.ns +=
          assess(variant.graph, cluster, variant.fusion.stored, target_, Leeway::no_limits)
              .cost.value()
              .nanoseconds();
    }
    return variant;
  }

  [[nodiscard]] Variant costed(const Neighbourhood& near, const Offer& offer,
                               ir::op::LibraryCall call) const {
    ir::Node node{std::move(call), offer.call.result, offer.operands};
    for (NodeId& operand : node.operands) operand = near.local.at(operand);
    return costed(with_calls(near.graph, {{near.local.at(offer.replaced), node}}));
  }

  [[nodiscard]] bool call_is_faster(const Variant& generated, const Variant& called,
                                    const std::string& name) const {
    const auto contender = [&](const Variant& it, std::string schedule) {
      return Contender{assemble(it.graph, it.fusion, target_, {}).program, std::move(schedule),
                       it.ns};
    };
    std::vector all{contender(generated, "generated"), contender(called, name)};
    const bool is_swapped = called.ns < generated.ns;
    if (is_swapped) std::swap(all[0], all[1]);
    return schedules_.tuner(all) == (is_swapped ? 0 : 1);
  }

  void consider(NodeId product) {
    std::vector<Offer> offers = offers_for(graph_, readers_, product, fuses_);
    if (multiplications_in(offers.front().call) < least_multiplications) return;
    // A bias that is itself a product may have taken the sum already.
    std::erase_if(offers, [&](const Offer& offer) { return calls_.contains(offer.replaced); });

    const Neighbourhood near(graph_, readers_, product);
    const Variant generated = costed(expand_products(near.graph, target_));
    const bool asks_anyway = schedules_.tuner || options_of(graph_[product]).autotune;
    for (const Offer& offer : offers) {
      const ir::op::LibraryCall unnamed{
          {}, {offer.call.result}, std::make_shared<ir::ProductCall>(offer.call)};
      if (!asks_anyway && costed(near, offer, unnamed).ns >= generated.ns) continue;
      const std::optional<ir::op::LibraryCall> call = libraries_(offer.call);
      if (!call) continue;
      if (!schedules_.tuner || call_is_faster(generated, costed(near, offer, *call), call->name))
        calls_.emplace(offer.replaced, ir::Node{*call, offer.call.result, offer.operands});
      return;
    }
  }

  const ir::Graph& graph_;
  const ir::Target& target_;
  const ProductLibraries& libraries_;
  bool fuses_;
  const ScheduleOptions& schedules_;
  std::vector<std::optional<NodeId>> readers_;
  Calls calls_;
};

}  // namespace

ir::Graph offload_products(ir::Graph graph, const ir::Target& target,
                           const ProductLibraries& libraries, bool fuses,
                           const ScheduleOptions& schedules) {
  if (!libraries || std::ranges::none_of(graph.nodes, ir::is_product, &ir::Node::operation))
    return graph;
  return with_calls(graph, Offloader(graph, target, libraries, fuses, schedules).choose_calls());
}

}  // namespace kiln::detail::passes
