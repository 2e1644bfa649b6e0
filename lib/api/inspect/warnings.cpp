// A kernel can be the best that the compiler may make, and still be slow for a reason that only its
// program can remove. This builds a cluster's nest again and looks for three such reasons: a copy
// ahead of an update, arithmetic that is done many times over, and loads that use little of the
// lines that they fetch.

#include "api/inspect/warnings.hpp"

#include <algorithm>
#include <map>
#include <optional>

#include "passes/fuse/update_form.hpp"
#include "passes/nest/terms.hpp"
#include "passes/schedule/search.hpp"

namespace kiln::detail::inspect {
namespace {

using ir::NodeId;

/// Repeated work and wasted traffic are worth a line from this factor and these amounts on.
constexpr double least_factor = 4, least_operations = 1e6, least_bytes = 1e6;

class Inspector {
 public:
  Inspector(const passes::Compilation& compiled, std::size_t kernel,
            const std::vector<bool>& donated, const ir::NodePrinter& printer)
      : graph_(compiled.graph),
        clusters_(compiled.fusion.clusters),
        kernel_(kernel),
        donated_(donated),
        printer_(printer) {}

  std::vector<Warning> warnings;

  /// What needs a value after this kernel, in words. None if the kernel may overwrite it.
  [[nodiscard]] std::optional<std::string> keeper_of(NodeId value) const {
    const auto is_value = [&](NodeId id) { return passes::storage_of(graph_, id) == value; };
    for (std::size_t later = kernel_ + 1; later < clusters_.size(); ++later) {
      if (!std::ranges::binary_search(clusters_[later].inputs, value)) continue;
      for (const NodeId id : passes::nodes_in(graph_, clusters_[later])) {
        if (std::ranges::any_of(graph_[id].operands, is_value))
          return fmt::format("{} in kernel {} reads its old value", printer_.name(id), later);
      }
    }
    if (std::ranges::any_of(graph_.outputs, is_value))
      return "its old value is a result too, or a variable still holds it";
    const auto* input = graph_[value].as<ir::op::Input>();
    if (input == nullptr ||
        (input->index < donated_.size() && donated_[input->index] && input->aligned)) {
      return std::nullopt;
    }
    return "its old value is borrowed memory, or is held by another variable, slice or expression";
  }

  void find_copies(const passes::Nest& nest, const passes::IsSpent& is_spent) {
    for (const passes::BufferId id : passes::updates_needing_copies(graph_, nest, is_spent)) {
      const NodeId target = nest.buffers[id].target.value();
      const std::optional<std::string> keeper = keeper_of(target);
      const std::string& update = printer_.name(nest.buffers[id].node);
      warnings.push_back(
          {"copy", target,
           fmt::format("all of {} is copied ahead of {}: {}", printer_.name(target), update,
                       keeper.value_or("the update reads elements that it overwrites")),
           keeper ? "kl::eval what reads the old value before the assignment, or let it end first"
                  : "kl::eval the values that are assigned"});
    }
  }

  // Terms do not say which node they are of, so those of one scalar operation are counted together.
  void find_repeated_work(const passes::Nest& nest) {
    std::map<ScalarOp, double> done;
    double operations = 0;
    for (passes::TermId id = 0; id < nest.size(); ++id) {
      const auto points = static_cast<double>(nest.points(nest.vars(id)));
      operations += points * passes::cost_of(nest[id]);
      if (nest[id].kind == passes::Term::Kind::compute) done[nest[id].op] += points;
    }
    std::map<ScalarOp, double> asked;
    std::map<ScalarOp, NodeId> first;
    for (const NodeId id : clusters_[kernel_].members) {
      const auto* map = graph_[id].as<ir::op::Map>();
      if (map == nullptr) continue;
      asked[map->op] += static_cast<double>(graph_[id].type.count());
      first.try_emplace(map->op, id);
    }
    for (const auto& [op, elements] : asked) {
      const double excess = (done[op] - elements) * ir::info(op).cost;
      if (done[op] < least_factor * elements || excess < std::max(least_operations, operations / 4))
        continue;
      warnings.push_back({"repeated_work", first[op],
                          fmt::format("each element of {} is computed about {:.0f} times",
                                      printer_.name(first[op]), done[op] / elements),
                          "kl::eval it, and compare the times"});
    }
  }

  // Gathers are left out, since only the data can say how far apart their elements are.
  void find_wasted_traffic(const passes::Nest& nest, const passes::Estimate& cost, double line) {
    std::map<passes::BufferId, double> used;
    for (passes::TermId id = 0; id < nest.size(); ++id) {
      const passes::Term& term = nest[id];
      if (term.kind != passes::Term::Kind::load) continue;
      used[term.buffer] += passes::is_gather(nest, id)
                               ? static_cast<double>(nest.buffers[term.buffer].bytes())
                               : passes::bytes_touched(nest, term.buffer, term.index);
    }
    for (const auto& [id, bytes] : used) {
      const passes::Buffer& buffer = nest.buffers[id];
      const auto read = cost.reads.find(buffer.node);
      if (buffer.role != passes::Buffer::Role::input || read == cost.reads.end()) continue;
      // The estimate also counts, as bytes, the time that short streams lose.
      const double fetched = std::min({read->second, static_cast<double>(buffer.bytes()),
                                       bytes * line / size_of(buffer.dtype)});
      if (fetched < std::max(least_bytes, least_factor * bytes) || read->second < cost.bytes() / 2)
        continue;
      warnings.push_back(
          {"strided_read", buffer.node,
           fmt::format("{} is read across memory: about {:.0f} bytes are fetched for each one used",
                       printer_.name(buffer.node), fetched / bytes),
           "keep the elements that are read together next to each other, along the last axis"});
    }
  }

 private:
  const ir::Graph& graph_;
  const std::vector<passes::Cluster>& clusters_;
  std::size_t kernel_;
  const std::vector<bool>& donated_;
  const ir::NodePrinter& printer_;
};

}  // namespace

std::vector<Warning> warnings_of(const passes::Compilation& compiled, std::size_t kernel,
                                 const ir::Target& target, const std::vector<bool>& donated,
                                 const ir::NodePrinter& printer) {
  const passes::Cluster& cluster = compiled.fusion.clusters[kernel];
  if (cluster.is_staged || !cluster.instances.empty() ||
      passes::is_opaque(compiled.graph[cluster.members[0]]))
    return {};
  Inspector inspector(compiled, kernel, donated, printer);
  const passes::IsSpent is_spent = [&](NodeId id) { return !inspector.keeper_of(id); };
  passes::Built built = passes::build_kernel(
      compiled.graph, {cluster.members, cluster.outputs, &compiled.fusion.stored}, is_spent);
  if (!built.nest || !built.nest->transforms.empty()) return {};
  const passes::Estimate cost = passes::choose_form(built, target);
  inspector.find_copies(built.nest.value(), is_spent);
  inspector.find_repeated_work(built.nest.value());
  inspector.find_wasted_traffic(built.nest.value(), cost, target.rates.line_bytes);
  return std::move(inspector.warnings);
}

}  // namespace kiln::detail::inspect
