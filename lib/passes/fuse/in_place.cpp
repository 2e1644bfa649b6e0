// Writing a result over an input saves its memory, and saves an update the copy of its target. It
// is safe if no thread can read an element that has been overwritten. The test compares index
// expressions in the nest's plain loops, before any schedule is chosen, so the fuser can ask it
// too.

#include "passes/fuse/in_place.hpp"

#include <algorithm>

#include "passes/loops/build.hpp"
#include "passes/nest/nodes.hpp"
#include "passes/schedule/profile.hpp"

namespace kiln::detail::passes {

// Each element must be read only by the thread that writes it, and not in a later reduction.
// Where reductions nest, threads share those of one depth, and all of them read in the others.
bool can_overwrite(const Nest& nest, BufferId output, ir::NodeId input) {
  const LoopNest loops = build_loops(nest);
  const Profile profile(loops);
  if (profile.rows == 1 && profile.reductions == 0) return true;
  const auto write = std::ranges::find(profile.accesses, output, &Profile::Access::buffer);
  const bool collides = std::ranges::find(nest.stores, output, &Store::buffer)->collides;
  return std::ranges::all_of(profile.accesses, [&](const Profile::Access& read) {
    const Buffer& buffer = nest.buffers[read.buffer];
    if (buffer.role != Buffer::Role::input || buffer.node != input) return true;
    return read.index == write->index && read.element_bytes == write->element_bytes && !collides &&
           read.reduction <= write->reduction &&
           (write->reduction > 0 || profile.reductions == 0) &&
           read.axis.depth == write->axis.depth && profile.inner.var == no_var;
  });
}

double bytes_copied_for_updates(const ir::Graph& graph, const Nest& nest) {
  double bytes = 0;
  for (BufferId id = 0; id < nest.buffers.size(); ++id) {
    const Buffer& buffer = nest.buffers[id];
    if (buffer.role != Buffer::Role::output || !is_update(graph[buffer.node])) continue;
    if (!can_overwrite(nest, id, storage_of(graph, graph[buffer.node].operands[0]))) {
      bytes += 2 * static_cast<double>(buffer.bytes());
    }
  }
  return bytes;
}

}  // namespace kiln::detail::passes
