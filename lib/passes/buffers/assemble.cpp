// Fusion leaves an ordered list of clusters, and the runtime needs steps on numbered buffers. Each
// cluster becomes a call, if its operation is opaque, and otherwise the launches of its nest.
// Before those are generated, each output tries to take the buffer of an input that no later
// cluster reads. Updates choose first, since one that cannot have its target's buffer needs a copy
// of the whole target.

#include "passes/buffers/assemble.hpp"

#include <algorithm>

#include "ir/interpret/interpret.hpp"
#include "ir/support.hpp"
#include "ir/typing/infer.hpp"
#include "passes/buffers/assignment.hpp"
#include "passes/buffers/reuse_kernels.hpp"
#include "passes/fourier/kernel/write.hpp"
#include "passes/fuse/batches.hpp"
#include "passes/fuse/in_place.hpp"
#include "passes/fuse/update_form.hpp"
#include "passes/generalize/dynamic_axes.hpp"
#include "passes/generate/batch.hpp"
#include "passes/linalg/emit.hpp"
#include "passes/nest/nodes.hpp"
#include "passes/schedule/pipelines.hpp"
#include "passes/schedule/search.hpp"
#include "passes/stages/split.hpp"

namespace kiln::detail::passes {
namespace {

using ir::NodeId;

void place_update(const ir::Graph& graph, const Nest& nest, BufferId id,
                  BufferAssignment& assignment) {
  const NodeId update = nest.buffers[id].node;
  const NodeId target = nest.buffers[id].target.value();
  if (assignment.is_spent(target) && can_overwrite(graph, nest, id, target)) {
    assignment.hand_over(target, update);
  } else {
    assignment.add_step(ir::Copy{assignment.of(target), assignment.of(update)});
  }
}

void place_output(const ir::Graph& graph, const Cluster& cluster, const Nest& nest, BufferId id,
                  BufferAssignment& assignment) {
  const Buffer& output = nest.buffers[id];
  // The copy ahead of an update is made before the kernel runs, so its source is free by then too.
  const auto spent = std::ranges::find_if(cluster.inputs, [&](NodeId input) {
    return assignment.is_spent(input) &&
           graph[input].type.count() == graph[output.node].type.count() &&
           graph[input].type.bytes() == graph[output.node].type.bytes() &&
           can_overwrite(graph, nest, id, input);
  });
  if (spent != cluster.inputs.end()) assignment.hand_over(*spent, output.node);
}

ir::LogicalBufferId logical_buffer_for(const Buffer& buffer, BufferAssignment& assignment) {
  switch (buffer.role) {
    case Buffer::Role::report: return assignment.report(buffer.node, buffer.axis);
    case Buffer::Role::scratch: return assignment.temporary(buffer.bytes(), buffer.zeroed);
    case Buffer::Role::table: return assignment.table(buffer.contents);
    default: return assignment.of(buffer.node);
  }
}

void add_launches(GeneratedKernels lowered, BufferAssignment& assignment) {
  std::map<BufferId, ir::LogicalBufferId> placed;
  for (ir::Launch& launch : lowered.launches) {
    for (ir::LogicalBufferId& id : launch.buffers) {
      const auto [known, added] = placed.try_emplace(id, 0);
      if (added) known->second = logical_buffer_for(lowered.buffers[id], assignment);
      id = known->second;
    }
    assignment.add_step(std::move(launch));
  }
}

PlacedNest add_kernels(const ir::Graph& graph, const Fusion& fusion, const Cluster& cluster,
                       const ir::Target& target, const ScheduleOptions& options, bool keeps_nest,
                       BufferAssignment& assignment) {
  const auto is_spent = [&](NodeId node) { return assignment.is_spent(node); };
  const Group group{.members = cluster.members,
                    .outputs = cluster.outputs,
                    .stored = &fusion.stored,
                    .notes_positions = keeps_nest};
  Built built = build_kernel(graph, group, is_spent);
  if (built.refusal == Reason::dynamic_axis) throw NeedsExactExtents();
  if (!built.nest)
    fail("a kernel that was planned cannot be built: {}", text_of(built.refusal).cause);
  if (!built.nest->transforms.empty()) {
    add_launches(fourier::write_kernel(std::move(*built.nest), target), assignment);
    return {};
  }
  if (built.alternative) choose_form(built, target);
  for (const bool updates : {true, false}) {
    for (BufferId id = 0; id < built.nest->buffers.size(); ++id) {
      const Buffer& buffer = built.nest->buffers[id];
      if (buffer.role != Buffer::Role::output || buffer.target.has_value() != updates) continue;
      updates ? place_update(graph, *built.nest, id, assignment)
              : place_output(graph, cluster, *built.nest, id, assignment);
    }
  }

  PlacedNest placed{keeps_nest ? *built.nest : Nest()};
  GeneratedKernels lowered =
      generate_or_reuse(graph, group, std::move(*built.nest), target, options);
  placed.nanoseconds = lowered.nanoseconds;
  const auto* view = graph[cluster.outputs[0]].as<ir::op::Strided>();
  lowered.launches.front().packs =
      view != nullptr && view->packed && target.is_host() && lowered.launches.size() == 1;
  add_launches(std::move(lowered), assignment);
  for (const Buffer& buffer : placed.nest.buffers)
    placed.buffers.push_back(logical_buffer_for(buffer, assignment));
  return placed;
}

/// Groups read their halos from the tiles of others, so no result takes the buffer of an input.
PlacedNest add_pipeline(const ir::Graph& graph, const Fusion& fusion, const Cluster& cluster,
                        const ir::Target& target, const ScheduleOptions& options,
                        BufferAssignment& assignment) {
  const Pipeline pipeline =
      pipeline_of(graph, {cluster.members, cluster.outputs, &fusion.stored}).value();
  GeneratedKernels lowered = generate_kernels(rank_tilings(pipeline, target), target, options);
  PlacedNest placed{.nanoseconds = lowered.nanoseconds};
  add_launches(std::move(lowered), assignment);
  return placed;
}

/// No two instances read one tensor, so each may overwrite its own as it would alone.
void add_batch(const ir::Graph& graph, const Fusion& fusion, const Cluster& batch,
               const ir::Target& target, const ScheduleOptions& options,
               BufferAssignment& assignment) {
  std::vector<Instance> instances;
  Nest nest;
  for (const Cluster& cluster : batch.instances) {
    nest = instance_nest(graph, cluster, fusion.stored, batch.instance_bound).value();
    Instance instance{graph[cluster.outputs[0]].type.count(), {}, scalars_of(nest)};
    for (BufferId id = 0; id < nest.buffers.size(); ++id) {
      if (nest.buffers[id].role == Buffer::Role::output)
        place_output(graph, cluster, nest, id, assignment);
      instance.buffers.push_back(logical_buffer_for(nest.buffers[id], assignment));
    }
    instances.push_back(std::move(instance));
  }
  for (ir::Launch& launch :
       generate_batch(std::move(nest), instances, target, options.prints_loops))
    assignment.add_step(std::move(launch));
}

/// The operation with a buffer for each operand and result, even one that nothing reads.
ir::Call call_for(const ir::Graph& graph, const Cluster& cluster, BufferAssignment& assignment) {
  const ir::Node& node = graph[cluster.members[0]];
  ir::Call call{node.operation};
  for (const NodeId operand : node.operands) {
    call.operand_types.push_back(graph[operand].type);
    call.operands.push_back(assignment.of(operand));
  }
  for (std::uint32_t i = 0; i < ir::result_count(node); ++i) {
    call.result_types.push_back(ir::result_type(graph, node, i));
    std::optional<NodeId> first;
    for (const NodeId output : cluster.outputs) {
      if (graph[output].as<ir::op::Result>()->index != i) continue;
      if (first) assignment.share(*first, output);
      first = output;
    }
    call.results.push_back(first ? assignment.of(*first)
                                 : assignment.temporary(call.result_types[i].bytes()));
  }
  return call;
}

void add_tables(const ir::Graph& graph, const Cluster& cluster, BufferAssignment& assignment) {
  const std::vector<ir::HostTensor> parts = ir::interpret(graph[cluster.members[0]], {});
  for (const NodeId output : cluster.outputs)
    assignment.give_table(parts[graph[output].as<ir::op::Result>()->index].bytes, output);
}

/// Matrices that no library takes get a kernel in place of their call.
void add_call(ir::Call call, const ir::Target& target, BufferAssignment& assignment) {
  const auto* function = std::get_if<ir::op::LinalgCall>(&call.operation);
  if (function == nullptr || function->provider != ir::op::LinalgProvider::generated) {
    assignment.add_step(std::move(call));
    return;
  }
  const auto temporary = [&](std::int64_t bytes) { return assignment.temporary(bytes); };
  assignment.add_step(linalg::launch_for(call, target, temporary));
}

}  // namespace

Assembly assemble(const ir::Graph& graph, const Fusion& fusion, const ir::Target& target,
                  const std::vector<bool>& donated, const ScheduleOptions& options,
                  const LoopCompiler& loops, bool keeps_nests) {
  std::vector<PlacedNest> nests;
  BufferAssignment assignment(graph, fusion, donated);
  for (const Cluster& cluster : fusion.clusters) {
    if (graph[cluster.members[0]].is<ir::op::For>()) {
      add_loop(graph, cluster, loops, assignment);
    } else if (graph[cluster.members[0]].is<ir::op::DynamicReshape>()) {
      const ir::Call call = call_for(graph, cluster, assignment);
      assignment.add_step(ir::Copy{call.operands[0], call.results[0], /*reshapes=*/true});
    } else if (graph[cluster.members[0]].is<ir::op::Twiddles>()) {
      add_tables(graph, cluster, assignment);
    } else if (is_opaque(graph[cluster.members[0]])) {
      add_call(call_for(graph, cluster, assignment), target, assignment);
    } else if (!cluster.instances.empty()) {
      add_batch(graph, fusion, cluster, target, options, assignment);
    } else if (cluster.is_staged) {
      nests.push_back(add_pipeline(graph, fusion, cluster, target, options, assignment));
    } else {
      nests.push_back(
          add_kernels(graph, fusion, cluster, target, options, keeps_nests, assignment));
    }
    assignment.done_with(cluster);
  }
  return {std::move(assignment).finish(), std::move(nests)};
}

}  // namespace kiln::detail::passes
