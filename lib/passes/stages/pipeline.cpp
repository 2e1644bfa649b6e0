#include "passes/stages/pipeline.hpp"

#include <algorithm>

namespace kiln::detail::passes {
namespace {

Pipeline::Stage copy_stage(const Pipeline& pipeline, TensorId from, TensorId to,
                           Pipeline::Phase phase) {
  const Pipeline::Tensor& source = pipeline.tensors[from];
  const Shape shape = source.shape.value_or(Shape(source.buffer.count));
  Nest nest;
  nest.buffers = {source.buffer, pipeline.tensors[to].buffer};
  Position at;
  for (const std::int64_t extent : shape)
    at.push_back(nest.indices.variable(nest.rows.emplace_back(nest.indices.add_variable(extent))));
  const ir::Index address = nest.indices.flatten(at, shape);
  const TermId value =
      nest.add({.kind = Term::Kind::load, .dtype = source.buffer.dtype, .index = address});
  nest.stores.push_back({.buffer = 1, .address = address, .value = value});
  nest.positions = {{{0, address}, at}, {{1, address}, at}};
  return {std::move(nest), {from, to}, phase};
}

}  // namespace

TensorId Pipeline::add_tensor(const Buffer& buffer, std::optional<Shape> shape) {
  tensors.push_back({buffer, shape});
  tensors.back().buffer.target.reset();
  return static_cast<TensorId>(tensors.size() - 1);
}

bool Pipeline::is_written(TensorId tensor) const {
  return tensors[tensor].on_chip || std::ranges::any_of(stages, [&](const Stage& stage) {
           return std::ranges::count(stage.nest.stores, tensor,
                                     [&](const Store& it) { return stage.tensors[it.buffer]; }) > 0;
         });
}

std::vector<TensorId> Pipeline::ring_of(TensorId tensor) const {
  if (!loop) return {tensor};
  const auto ring = std::ranges::find_if(
      loop->rings, [&](const auto& it) { return std::ranges::count(it, tensor) > 0; });
  return ring != loop->rings.end() ? *ring : std::vector{tensor};
}

void Pipeline::put_on_chip(TensorId tensor) {
  const Tensor old = tensors[tensor];
  const auto in_memory = [&](Buffer::Role role) {
    Buffer buffer = old.buffer;
    buffer.role = role;
    return add_tensor(buffer, old.shape);
  };
  if (old.live_out)
    stages.push_back(copy_stage(*this, tensor, in_memory(Buffer::Role::output), Phase::after));
  if (old.live_in) {
    Stage copy = copy_stage(*this, in_memory(Buffer::Role::input), tensor, Phase::before);
    stages.insert(stages.begin(), std::move(copy));
  }
  tensors[tensor].on_chip = true;
  tensors[tensor].buffer.role = Buffer::Role::scratch;
}

bool can_be_stage(const Nest& nest) {
  for (TermId id = 0; id < nest.size(); ++id) {
    if (nest[id].kind == Term::Kind::scan) return false;
  }
  return std::ranges::all_of(nest.stores, [](const Store& store) {
    return !store.collides && store.mode == ir::op::ScatterMode::assign;
  });
}

const Position* position_of(const Pipeline& pipeline, const Pipeline::Stage& stage, BufferId buffer,
                            ir::Index address) {
  const auto found = stage.nest.positions.find({buffer, address});
  const bool is_known = found != stage.nest.positions.end() && found->second &&
                        pipeline.tensors[stage.tensors[buffer]].shape;
  return is_known ? &*found->second : nullptr;
}

std::vector<StageAccess> accesses_of(const Pipeline& pipeline, const Pipeline::Stage& stage) {
  std::vector<StageAccess> accesses;
  const auto add = [&](BufferId buffer, ir::Index address, TermId load) {
    accesses.push_back(
        {stage.tensors[buffer], position_of(pipeline, stage, buffer, address), load});
  };
  for (const Store& store : stage.nest.stores) add(store.buffer, store.address, no_term);
  for (TermId id = 0; id < stage.nest.size(); ++id) {
    const Term& term = stage.nest[id];
    if (term.kind == Term::Kind::load) add(term.buffer, term.index, id);
  }
  return accesses;
}

}  // namespace kiln::detail::passes
