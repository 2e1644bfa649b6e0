#include "passes/buffers/reuse_kernels.hpp"

#include <utility>

#include "passes/fuse/memo.hpp"

namespace kiln::detail::passes {
namespace {

GeneratedKernels renumbered(GeneratedKernels kernels, const Signature& from, const Signature& to) {
  for (Buffer& buffer : kernels.buffers) {
    if (buffer.role == Buffer::Role::scratch || buffer.role == Buffer::Role::table) continue;
    buffer.node = to.node_for(from, buffer.node);
    if (buffer.target) buffer.target = to.node_for(from, *buffer.target);
  }
  for (ir::Launch& launch : kernels.launches) {
    for (auto& parameter : launch.parameters) {
      if (auto* scalar = std::get_if<ir::ScalarArgument>(&parameter))
        scalar->index = to.scalar_for(from, scalar->index);
    }
    for (ir::DynamicExtent& extent : launch.extents)
      extent.index = to.scalar_for(from, extent.index);
  }
  return kernels;
}

}  // namespace

GeneratedKernels generate_or_reuse(const ir::Graph& graph, const Group& group, Nest nest,
                                   const ir::Target& target, const ScheduleOptions& options) {
  // Timings do not repeat, and printed loops name their nodes.
  if (options.tuner || options.prints_loops)
    return generate_kernels(std::move(nest), target, options);
  Signature signature(graph, group);
  // Whether an update is written whole also depends on who else reads its target.
  for (const Buffer& buffer : nest.buffers) signature.words.push_back(buffer.target ? 1 : 0);
  Memo<GeneratedKernels>& memo = Memo<GeneratedKernels>::of_process();
  if (const auto known = memo.find(signature, target))
    return renumbered(known->value, known->signature, signature);

  GeneratedKernels kernels = generate_kernels(std::move(nest), target, options);
  std::size_t bytes = 0;
  for (const ir::Launch& launch : kernels.launches)
    bytes += launch.kernel->code.size() * sizeof(kernel::Instruction);
  memo.add({std::move(signature), target, kernels}, bytes);
  return kernels;
}

}  // namespace kiln::detail::passes
