// A loop inside one kernel. Its body becomes a pipeline in one of two ways:
//
//   from its graph    with every state on chip and every update whole. Tiles may then overlap,
//   which
//                     is what lets a stencil take several steps for each pass over memory.
//   from its kernels  with the buffers that they were given, and so with updates in place. That
//                     suits any body, but tiles cannot overlap: it is a recurrence along an axis
//                     that is not cut, or a small state that one group has alone.
//
// In both, a tensor's `node` is the buffer of the body's program that holds it in memory.

#include "passes/buffers/loop_kernel.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "passes/nest/view_index.hpp"
#include "passes/schedule/pipelines.hpp"
#include "passes/stages/split.hpp"

namespace kiln::detail::passes {
namespace {

using ir::LogicalBufferId;

/// A loop's kernel takes longer to compile than its body's, so it must gain clearly.
constexpr double least_speedup = 1.15;

/// The buffer of one of the body's inputs, if any step uses it.
std::optional<LogicalBufferId> buffer_of_input(const ir::Program& program, std::uint32_t input) {
  const auto found = std::ranges::find(program.buffers, input, &ir::LogicalBuffer::input);
  if (found == program.buffers.end()) return std::nullopt;
  return static_cast<LogicalBufferId>(found - program.buffers.begin());
}

/// `sources` says which tensor each state takes at the end of a turn. The rings that do that, if no
/// tensor is taken twice. Each chain ends in a new value, whose memory goes to the oldest state.
std::optional<std::vector<std::vector<TensorId>>> rings_for(std::map<TensorId, TensorId> sources) {
  std::set<TensorId> taken;
  for (const auto& [state, source] : sources) {
    if (!taken.insert(source).second) return std::nullopt;
  }
  std::vector<std::vector<TensorId>> rings;
  while (!sources.empty()) {
    auto link = std::ranges::find_if(sources, [&](auto it) { return !taken.contains(it.first); });
    if (link == sources.end()) link = sources.begin();
    std::vector<TensorId>& ring = rings.emplace_back(1, link->first);
    for (; link != sources.end(); link = sources.find(ring.back())) {
      const TensorId source = sources.extract(link).mapped();
      if (source == ring.front()) break;
      ring.push_back(source);
    }
  }
  return rings;
}

/// Whether the stage that computes `next` may store it over `old`.
bool can_replace(const Pipeline& pipeline, TensorId old, TensorId next) {
  if (pipeline.tensors[old].shape != pipeline.tensors[next].shape) return false;
  const Position* written = nullptr;
  for (const Pipeline::Stage& stage : pipeline.stages) {
    const bool is_later = written != nullptr;
    for (const StageAccess& access : accesses_of(pipeline, stage)) {
      if (access.tensor == next && access.load == no_term) {
        if (written != nullptr || access.position == nullptr) return false;
        written = access.position;
      }
      if (access.tensor != old || written == nullptr) continue;
      if (is_later || access.position == nullptr || *access.position != *written) return false;
    }
  }
  return written != nullptr;
}

class BodyPipelines {
 public:
  explicit BodyPipelines(const CompiledBody& body)
      : body_(body), graph_(body.compiled.graph), program_(body.compiled.program) {
    for (std::uint32_t state = 0; state < graph_.outputs.size(); ++state) {
      if (const auto buffer = buffer_of_input(program_, 1 + state)) states_[state] = *buffer;
    }
  }

  [[nodiscard]] std::optional<Pipeline> from_graph() const {
    Group all{.stored = &body_.compiled.fusion.stored};
    for (const Cluster& cluster : body_.compiled.fusion.clusters)
      all.members.insert(all.members.end(), cluster.members.begin(), cluster.members.end());
    for (const ir::NodeId output : graph_.outputs) {
      if (!graph_[storage_of(graph_, output)].is<ir::op::Input>())
        all.outputs.push_back(storage_of(graph_, output));
    }
    for (auto* nodes : {&all.members, &all.outputs}) {
      const std::set<ir::NodeId> once(nodes->begin(), nodes->end());
      nodes->assign(once.begin(), once.end());
    }
    std::optional<Pipeline> pipeline = split_into_stages(graph_, all);
    if (!pipeline) return std::nullopt;

    std::map<TensorId, TensorId> sources;
    for (ir::NodeId id = 0; id < graph_.size(); ++id) {
      const auto* input = graph_[id].as<ir::op::Input>();
      if (input == nullptr || !states_.contains(input->index - 1)) continue;
      const auto state = tensor_of(*pipeline, id);
      const auto source =
          tensor_of(*pipeline, storage_of(graph_, graph_.outputs[input->index - 1]));
      if (!state || !source) return std::nullopt;
      sources[*state] = *source;
    }
    if (!add_loop(*pipeline, sources)) return std::nullopt;
    for (std::vector<TensorId>& ring : pipeline->loop->rings) {
      if (sources.contains(ring.back()) || !can_replace(*pipeline, ring.front(), ring.back()))
        continue;
      for (Pipeline::Stage& stage : pipeline->stages)
        std::ranges::replace(stage.tensors, ring.back(), ring.front());
      ring.pop_back();
    }

    const std::size_t count = pipeline->tensors.size();
    for (TensorId id = 0; id < count; ++id) {
      Buffer& buffer = pipeline->tensors[id].buffer;
      if (const auto* input = graph_[buffer.node].as<ir::op::Input>())
        buffer.node = buffer_of_input(program_, input->index).value();
      if (sources.contains(id) || pipeline->is_written(id)) pipeline->put_on_chip(id);
    }
    return pipeline;
  }

  [[nodiscard]] std::optional<Pipeline> from_kernels() const {
    Pipeline pipeline{.is_in_place = true};
    for (const PlacedNest& placed : body_.compiled.nests) {
      if (placed.nest.stores.empty() || !can_be_stage(placed.nest)) return std::nullopt;
      Pipeline::Stage stage{placed.nest};
      for (BufferId id = 0; id < placed.buffers.size(); ++id) {
        const auto tensor = tensor_for(pipeline, placed.nest.buffers[id], placed.buffers[id]);
        if (!tensor) return std::nullopt;
        stage.tensors.push_back(*tensor);
      }
      pipeline.stages.push_back(std::move(stage));
    }
    for (TensorId id = 0; id < pipeline.tensors.size(); ++id) {
      if (pipeline.is_written(id)) pipeline.tensors[id].buffer.role = Buffer::Role::output;
    }

    std::map<TensorId, TensorId> sources;
    for (const auto& [state, buffer] : states_) {
      const auto own = tensor_of(pipeline, buffer);
      const auto source = tensor_of(pipeline, program_.outputs[state]);
      if (!own || !source ||
          pipeline.tensors[*own].buffer.dtype != pipeline.tensors[*source].buffer.dtype)
        return std::nullopt;
      sources[*own] = *source;
    }
    return add_loop(pipeline, sources) ? std::optional(std::move(pipeline)) : std::nullopt;
  }

 private:
  /// None if the buffer holds elements of two types.
  std::optional<TensorId> tensor_for(Pipeline& pipeline, Buffer buffer, LogicalBufferId id) const {
    const ir::Type& type = graph_[buffer.node].type;
    std::optional<Shape> shape;
    if (!graph_.has_dynamic_axis(type.shape) && !is_complex(type.dtype))
      shape = without_unit_axes(type.shape);
    buffer.node = id;
    const std::optional<TensorId> known = tensor_of(pipeline, id);
    if (!known) {
      const TensorId added = pipeline.add_tensor(buffer, shape);
      pipeline.tensors[added].live_in = program_.buffers[id].input.has_value();
      return added;
    }
    Pipeline::Tensor& tensor = pipeline.tensors[*known];
    if (tensor.shape != shape) tensor.shape.reset();
    return tensor.buffer.dtype == buffer.dtype ? known : std::nullopt;
  }

  /// Fails unless every state takes a value of its own that is computed, or is another state.
  bool add_loop(Pipeline& pipeline, const std::map<TensorId, TensorId>& sources) const {
    auto rings = rings_for(sources);
    if (!rings || sources.size() != graph_.outputs.size()) return false;
    for (const auto& [state, source] : sources) {
      if (!sources.contains(source) && !pipeline.is_written(source)) return false;
      pipeline.tensors[state].live_in = pipeline.tensors[state].live_out = true;
    }
    pipeline.loop = {body_.counter, body_.series, std::move(*rings)};
    return true;
  }

  const CompiledBody& body_;
  const ir::Graph& graph_;
  const ir::Program& program_;
  std::map<std::uint32_t, LogicalBufferId> states_;  ///< those that the body reads
};

bool needs_halos(const Candidate& tiled) {
  const Tiling& tiling = std::get<transform::ComputeAt>(tiled.schedule.transforms[0]).tiling;
  return std::ranges::any_of(tiling.cuts,
                             [](const auto& it) { return !it.dimension.is_independent(); });
}

}  // namespace

std::optional<LoopKernel> loop_kernel_for(const CompiledBody& body, const ir::Target& target,
                                          const ScheduleOptions& options) {
  const Compilation& compiled = body.compiled;
  if (compiled.nests.size() != compiled.fusion.clusters.size() || compiled.nests.empty())
    return std::nullopt;
  double best_ns = 0;
  bool copies = false;
  for (const PlacedNest& placed : compiled.nests) best_ns += placed.nanoseconds;
  for (const ir::Step& step : compiled.program.steps) {
    best_ns += target.rates.launch_in_loop_ns;
    copies |= !std::holds_alternative<ir::Launch>(step.action);
  }
  best_ns /= least_speedup;

  const BodyPipelines pipelines(body);
  std::vector<Candidate> best;
  for (const auto& pipeline :
       {pipelines.from_graph(), copies ? std::nullopt : pipelines.from_kernels()}) {
    std::vector<Candidate> ranked =
        pipeline ? rank_tilings(*pipeline, target) : std::vector<Candidate>();
    if (ranked.empty() || nanoseconds_for_a_turn(ranked[0], target) >= best_ns) continue;
    best_ns = nanoseconds_for_a_turn(ranked[0], target);
    best = std::move(ranked);
  }
  if (best.empty()) return std::nullopt;

  GeneratedKernels generated = generate_kernels(best, target, options);
  LoopKernel kernel{
      std::move(generated.launches.front()), {}, turns_of(best[0]), !needs_halos(best[0])};
  for (const Buffer& buffer : generated.buffers) {
    const bool is_own = buffer.role == Buffer::Role::series || buffer.role == Buffer::Role::scratch;
    kernel.arguments.push_back({buffer.role, is_own ? std::nullopt : std::optional(buffer.node)});
  }
  return kernel;
}

}  // namespace kiln::detail::passes
