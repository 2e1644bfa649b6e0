// A loop that updates its state in place can leave it in memory, and a CPU's caches then do the
// rest. A GPU has two reasons to copy it on chip. What a kernel stores to memory takes a
// microsecond to come back, which is most of a small turn. And threads that each walk a row of
// their own read across memory, whereas a copy of their rows is coalesced.

#include "passes/stages/placement.hpp"

#include <algorithm>

#include "passes/stages/bounds.hpp"

namespace kiln::detail::passes {
namespace {

constexpr std::int64_t small_tensor_bytes = 32 << 10;

template <class Predicate>
Pipeline with_on_chip(const Pipeline& pipeline, const Predicate& is_chosen) {
  Pipeline result = pipeline;
  for (TensorId id = 0; id < pipeline.tensors.size(); ++id) {
    const Pipeline::Tensor& tensor = pipeline.tensors[id];
    if (tensor.on_chip || tensor.buffer.role == Buffer::Role::report) continue;
    // Two buffers cannot trade places inside a kernel.
    if (pipeline.ring_of(id).size() > 1 || is_chosen(id)) result.put_on_chip(id);
  }
  return result;
}

}  // namespace

std::vector<Pipeline> placements_of(const Pipeline& pipeline, const ir::Target& target) {
  if (!pipeline.is_in_place) return {pipeline};
  std::vector placements{with_on_chip(pipeline, [](TensorId /*id*/) { return false; })};
  if (!target.is_gpu()) return placements;

  const auto is_small = [&](TensorId id) {
    return pipeline.is_written(id) && pipeline.tensors[id].buffer.bytes() <= small_tensor_bytes;
  };
  placements.push_back(with_on_chip(pipeline, is_small));
  if (std::ranges::equal(placements[0].tensors, placements[1].tensors, {},
                         &Pipeline::Tensor::on_chip, &Pipeline::Tensor::on_chip)) {
    placements.pop_back();
  }

  const std::size_t dimensions = find_dimensions(placements[0]).size();
  if (dimensions == 0) return placements;
  const auto is_like_a_state = [&](TensorId id) {
    return std::ranges::any_of(pipeline.tensors, [&](const Pipeline::Tensor& state) {
      return state.live_out && state.shape && state.shape == pipeline.tensors[id].shape;
    });
  };
  Pipeline copied = with_on_chip(
      pipeline, [&](TensorId id) { return pipeline.is_written(id) || is_like_a_state(id); });
  if (find_dimensions(copied).size() != dimensions)
    copied = with_on_chip(pipeline, [&](TensorId id) { return pipeline.is_written(id); });
  placements.push_back(std::move(copied));
  return placements;
}

}  // namespace kiln::detail::passes
