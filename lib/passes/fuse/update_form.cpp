// An update of w of its target's n bytes is made in one of three ways:
//
//   in place                     if the dependence test allows, which moves nothing extra;
//   values stored, then copied   in two kernels, which moves 2w extra;
//   whole                        in one kernel that also writes what is unchanged: 2(n - w).
//
// The second is what is left when the fuser keeps the values apart. The third wins over it where
// the window is over half of the target. It is also how a target that is being computed anyway
// takes an update for nothing, which makes an interior and its edges one kernel.

#include "passes/fuse/update_form.hpp"

#include <algorithm>

#include "passes/fuse/in_place.hpp"
#include "passes/nest/nodes.hpp"

namespace kiln::detail::passes {
namespace {

/// Enough for two layers on each face of a cube. More are a loop that fills a tensor piece by
/// piece, where each would cost every element a test.
constexpr int max_whole_updates = 16;

}  // namespace

bool may_write_whole(const ir::Graph& graph, const std::vector<ir::NodeId>& members,
                     const std::vector<ir::NodeId>& outputs) {
  const bool stores_updates =
      std::ranges::any_of(outputs, [&](ir::NodeId id) { return is_update(graph[id]); });
  int updates = 0;
  for (const ir::NodeId id : members) {
    const ir::Node& node = graph[id];
    if (!assigns_window(node)) continue;
    const bool is_computed =
        std::ranges::binary_search(members, storage_of(graph, node.operands[0]));
    // The bound of a dynamic extent does not say how large a window is.
    const Shape& window = graph[node.operands[1]].type.shape;
    const bool is_large = ir::element_count(window) > node.type.count() / 2 &&
                          std::ranges::equal(window, node.type.shape, [&](auto part, auto whole) {
                            return part == whole || graph.dynamic(part) == nullptr;
                          });
    if (is_complex(node.type.dtype) || (stores_updates && !is_computed && !is_large)) return false;
    ++updates;
  }
  return updates > 0 && updates <= max_whole_updates;
}

std::vector<BufferId> updates_needing_copies(const ir::Graph& graph, const Nest& nest,
                                             const IsSpent& is_spent) {
  std::vector<BufferId> found;
  for (BufferId id = 0; id < nest.buffers.size(); ++id) {
    const std::optional<ir::NodeId> target = nest.buffers[id].target;
    if (target && !(is_spent(*target) && can_overwrite(graph, nest, id, *target)))
      found.push_back(id);
  }
  return found;
}

Built build_kernel(const ir::Graph& graph, Group group, const IsSpent& is_spent) {
  Built in_part = build_nest(graph, group);
  if (!may_write_whole(graph, group.members, group.outputs)) return in_part;
  if (in_part.nest && updates_needing_copies(graph, *in_part.nest, is_spent).empty())
    return in_part;
  group.whole_updates = true;
  Built whole = build_nest(graph, group);
  return whole.nest || !in_part.nest ? std::move(whole) : std::move(in_part);
}

}  // namespace kiln::detail::passes
