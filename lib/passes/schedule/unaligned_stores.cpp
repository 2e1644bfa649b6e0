#include "passes/schedule/unaligned_stores.hpp"

#include <algorithm>

#include "passes/loops/sizes.hpp"
#include "passes/transforms/accesses.hpp"
#include "passes/transforms/combine_writes.hpp"

namespace kiln::detail::passes::cpu {
namespace {

/// Narrower elements have no masked stores before AVX-512, which the ends of a row need.
bool may_stream_rows(const Buffer& buffer, const ir::Target& target) {
  return target.simd && target.vector_bytes >= least_streamed_bytes && size_of(buffer.dtype) >= 4;
}

bool has_aligned_vectors(const LoopNest& loops, const Store& store) {
  const Nest& nest = *loops.nest;
  const int element = size_of(nest.buffers[store.buffer].dtype);
  bool found = false;
  for_each<For>(loops.kernels.back(), [&](const For& loop) {
    const auto bytes = static_cast<int>(loop.count) * element;
    const bool is_vector = loop.kind == LoopKind::lane && bytes >= least_streamed_bytes &&
                           nest.indices.slope(store.address, loop.axis) == 1;
    found |= loop.tail == Tail::align ||
             (is_vector &&
              transform::starts_aligned(nest, {store.buffer, store.address}, loop.axis, bytes));
  });
  return found;
}

}  // namespace

bool may_align_stores(const Tiler& tiler, const SchedulingContext& at) {
  const Nest& nest = *at.profile.nest;
  const Store& store = nest.stores.front();
  const int bytes = size_of(nest.buffers[store.buffer].dtype);
  for (TermId id = 0; id < nest.size(); ++id) {
    if (nest[id].kind == Term::Kind::within) return false;  // its loop would lose its interior
  }
  return may_stream_rows(nest.buffers[store.buffer], at.target) &&
         bytes == at.profile.widest_value && nest.stores.size() == 1 &&
         !tiler.loops().streamed.empty() && store.mask == no_term &&
         store.mode == ir::op::ScatterMode::assign && !nest.indices.has_data(store.address) &&
         nest.indices.slope(store.address, at.minor.var) == 1 &&
         !at.profile.bends_along(at.minor.var) && !at.profile.has_random;
}

bool has_long_unaligned_rows(const Tiler& tiler, const SchedulingContext& at) {
  constexpr std::int64_t least_bytes = 2048;
  const Nest& nest = *at.profile.nest;
  const Store& store = nest.stores.front();
  return may_align_stores(tiler, at) &&
         at.extent(at.minor) * at.profile.widest_value >= least_bytes &&
         !transform::starts_aligned(nest, {store.buffer, store.address}, at.minor.var,
                                    least_streamed_bytes);
}

Schedule with_write_buffers(const Tiler& tiler, const ir::Target& target) {
  // The buffers are on the stack, and each adds to the time to compile.
  constexpr std::int64_t most_trip_bytes = 32 << 10, most_results = 4;
  // The lines at the ends of a segment are read after all.
  constexpr std::int64_t least_segment_bytes = 1024;
  Schedule schedule = tiler.finish();
  const Nest& nest = *tiler.loops().nest;
  const std::int64_t results = std::ssize(schedule.loops.streamed);
  if (results == 0 || results > most_results) return schedule;
  for (std::size_t i = 0; i < nest.stores.size(); ++i) {
    const Store& store = nest.stores[i];
    const Buffer& buffer = nest.buffers[store.buffer];
    const transform::CombineWrites combine{i, most_trip_bytes / results, target.rates.line_bytes};
    // A result that overwrites an operand finds its lines in the cache.
    if (std::ranges::count(schedule.loops.streamed, store.buffer) > 0 && !buffer.target &&
        buffer.aligned && may_stream_rows(buffer, target) &&
        !has_aligned_vectors(schedule.loops, store) &&
        transform::combined_bytes(combine, schedule.loops) >= least_segment_bytes) {
      schedule.apply(combine);
    }
  }
  return schedule;
}

}  // namespace kiln::detail::passes::cpu
