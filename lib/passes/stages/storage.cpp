// Each stage computes its tile and halo, rounded up to whole vectors or whole groups of threads.
// The elements that this adds are computed from margins that nobody has written, and nobody needs
// them, but they spare every access on chip a mask. A tensor's box holds all that any stage
// touches, and tensors whose lives do not overlap share an array.

#include "passes/stages/storage.hpp"

#include <algorithm>

#include "ir/support.hpp"
#include "passes/stages/sliding.hpp"

namespace kiln::detail::passes {
namespace {

constexpr std::size_t whole_kernel = SIZE_MAX;
/// Shorter rows are a point's channels, which stay dense so that a loop can run across them.
constexpr std::int64_t shortest_padded_row = 16;
/// A ring of rows is often whole pages. A core would then mistake a load from one box for a load of
/// what it has just stored in the next.
constexpr std::int64_t stagger_bytes = 576;

bool stores_to(const Pipeline::Stage& stage, TensorId tensor) {
  return std::ranges::any_of(stage.nest.stores,
                             [&](const Store& it) { return stage.tensors[it.buffer] == tensor; });
}

}  // namespace

TileStorage::TileStorage(const Pipeline& pipeline, const Tiling& tiling)
    : pipeline_(pipeline), tiling_(tiling), boxes_(pipeline.tensors.size()) {
  for (const Tiling::Cut& cut : tiling.cuts) find_windows(cut);
  if (tiling.band > 0) slide_windows();
  // Tensors are numbered as the stages first meet them, so they are allocated in that order.
  for (TensorId id = 0; id < pipeline.tensors.size(); ++id) {
    if (!pipeline.tensors[id].on_chip || pipeline.ring_of(id).front() != id) continue;
    find_box(id);
    allocate(id);
  }
}

// A later turn has less of a halo to leave. Threads would only wait for each other in place of the
// work that this spares them.
std::vector<ir::Range> TileStorage::shrinkings(const Dimension& dimension,
                                               const std::vector<ir::Range>& halos) const {
  if (tiling_.has_threads || tiling_.turns == 1 || dimension.is_independent())
    return std::vector<ir::Range>(halos.size());
  std::vector<ir::Range> least(halos.size(), {INT64_MAX, INT64_MAX});
  for (std::int64_t turn = 1; turn < tiling_.turns; ++turn) {
    const std::vector<ir::Range> later = dimension.halos(pipeline_, tiling_.turns - turn);
    for (std::size_t stage = 0; stage < halos.size(); ++stage) {
      auto& [low, high] = least[stage];
      low = std::min(low, (later[stage].low - halos[stage].low) / turn);
      high = std::min(high, (halos[stage].high - later[stage].high) / turn);
      if (pipeline_.stages[stage].phase != Pipeline::Phase::turn) low = high = 0;
    }
  }
  return least;
}

// All the stages' loops have one range, in which equal places are computed in the same band.
void TileStorage::slide_windows() {
  const Lags lags = lags_along(tiling_.cuts[0].dimension, pipeline_, tiling_.turns, tiling_.band);
  folded_extent_ = lags.ring;
  std::vector<Window>& windows = windows_[0];
  ir::Range all{INT64_MAX, INT64_MIN};
  for (std::size_t stage = 0; stage < windows.size(); ++stage) {
    Window& window = windows[stage];
    if (pipeline_.stages[stage].phase == Pipeline::Phase::turn) window.lag = lags.per_turn;
    const std::int64_t gain = std::max<std::int64_t>(0, window.lag - window.shrinking.high);
    all = {std::min(all.low, window.needed.low + lags.of_stage[stage]),
           std::max(all.high,
                    window.needed.high + lags.of_stage[stage] + ((tiling_.turns - 1) * gain))};
  }
  for (std::size_t stage = 0; stage < windows.size(); ++stage) {
    Window& window = windows[stage];
    window.first = all.low - lags.of_stage[stage];
    window.length = round_up(all.high + 1 - all.low, tiling_.band);
    reaches_[0][stage] = {window.first - ((tiling_.turns - 1) * window.lag),
                          window.first + window.length - 1};
  }
}

void TileStorage::find_windows(const Tiling::Cut& cut) {
  const std::vector<ir::Range> halos = cut.dimension.halos(pipeline_, tiling_.turns);
  const std::vector<ir::Range> shrinking = shrinkings(cut.dimension, halos);
  windows_.emplace_back();
  reaches_.emplace_back();
  for (std::size_t stage = 0; stage < halos.size(); ++stage) {
    const Tiling::Row& row = *std::ranges::find(tiling_.rows[stage], cut.dimension.walks[stage].var,
                                                [](const Tiling::Row& it) { return it.parts[0]; });
    std::int64_t inner = 1;
    for (const ir::Var part : std::span(row.parts).subspan(1))
      inner *= pipeline_.stages[stage].nest.indices.extent(part);
    const auto [low, high] = halos[stage];
    const auto length = [&, low = low, high = high](std::int64_t step) {
      return round_up((step + high - low) * inner, row.multiple);
    };
    windows_.back().push_back(
        {low, length(cut.step), 0, {low, cut.step - 1 + high}, shrinking[stage]});
    reaches_.back().push_back({low, low + ceil_div(length(cut.most_step), inner) - 1});
  }
}

void TileStorage::find_box(TensorId tensor) {
  const Pipeline::Tensor& whole = pipeline_.tensors[tensor];
  const std::vector<TensorId> ring = pipeline_.ring_of(tensor);
  Box& box = boxes_[tensor];
  box.extents = whole.shape.value_or(Shape(whole.buffer.count));
  box.origins.resize(box.extents.size());
  for (std::size_t i = 0; i < tiling_.cuts.size(); ++i) {
    const Dimension& dimension = tiling_.cuts[i].dimension;
    ir::Range written{INT64_MAX, INT64_MIN};
    for (std::size_t stage = 0; stage < pipeline_.stages.size(); ++stage) {
      const auto stores = [&](TensorId it) { return stores_to(pipeline_.stages[stage], it); };
      if (std::ranges::none_of(ring, stores)) continue;
      written = {std::min(written.low, reaches_[i][stage].low),
                 std::max(written.high, reaches_[i][stage].high)};
    }
    for (const Dimension::Read& read : dimension.reads) {
      if (std::ranges::count(ring, read.tensor) == 0) continue;
      written = {std::min(written.low, reaches_[i][read.stage].low + read.offsets.low),
                 std::max(written.high, reaches_[i][read.stage].high + read.offsets.high)};
    }
    const std::size_t axis = dimension.axes[tensor].value();
    box.origins[axis] = written.low;
    box.extents[axis] = written.high - written.low + 1;
  }
  if (!tiling_.cuts.empty()) align(tensor, box);
  box.stored = box.extents;
  if (tiling_.band > 0) {
    box.folded_axis = tiling_.cuts[0].dimension.axes[tensor];
    box.stored[box.folded_axis.value()] = folded_extent_;
  }
  box.count = ir::element_count(box.stored) +
              (tiling_.band > 0 ? stagger_bytes / size_of(whole.buffer.dtype) : 0);
  for (const Tiling::Cut& cut : tiling_.cuts) {
    is_valid_ &= !cut.dimension.is_periodic ||
                 box.extents[cut.dimension.axes[tensor].value()] <= cut.dimension.extent;
  }
}

void TileStorage::align(TensorId tensor, Box& box) const {
  const std::size_t last = box.extents.size() - 1;
  const std::size_t cut = tiling_.cuts.size() - 1;
  const std::int64_t lanes = tiling_.alignment / size_of(pipeline_.tensors[tensor].buffer.dtype);
  if (tiling_.cuts[cut].dimension.axes[tensor] != last) {
    if (box.extents[last] < shortest_padded_row) return;
    // Threads that each walk a row would meet in one bank of shared memory if its length were even.
    box.extents[last] = lanes <= 1 ? box.extents[last] | 1 : round_up(box.extents[last], lanes);
    return;
  }
  if (lanes <= 1) return;
  std::int64_t first = 0;  // of the last stage that writes it, whose vectors are to be aligned
  for (std::size_t stage = 0; stage < pipeline_.stages.size(); ++stage) {
    for (const TensorId member : pipeline_.ring_of(tensor)) {
      if (stores_to(pipeline_.stages[stage], member)) first = windows_[cut][stage].first;
    }
  }
  const std::int64_t padding = floor_mod(box.origins[last] - first, lanes);
  box.origins[last] -= padding;
  box.extents[last] = round_up(box.extents[last] + padding, lanes);
}

void TileStorage::allocate(TensorId tensor) {
  const Pipeline::Tensor& whole = pipeline_.tensors[tensor];
  const std::vector<TensorId> ring = pipeline_.ring_of(tensor);
  std::size_t first_use = whole_kernel;
  std::size_t last_use = 0;
  for (std::size_t stage = 0; stage < pipeline_.stages.size(); ++stage) {
    if (std::ranges::count(pipeline_.stages[stage].tensors, tensor) == 0) continue;
    first_use = std::min(first_use, stage);
    last_use = stage;
  }
  if (whole.live_in || ring.size() > 1 || tiling_.band > 0 || (whole.live_out && pipeline_.loop)) {
    first_use = 0;
    last_use = whole_kernel;
  }

  auto array = std::ranges::find_if(arrays_, [&](const Array& it) {
    return it.dtype == whole.buffer.dtype && it.last_use < first_use;
  });
  if (array == arrays_.end()) array = arrays_.insert(array, {whole.buffer.dtype});
  Box box = boxes_[tensor];
  box.array = array - arrays_.begin();
  box.slots = std::ssize(ring);
  array->count = std::max(array->count, box.slots * box.count);
  array->last_use = last_use;
  for (box.slot = 0; box.slot < box.slots; ++box.slot) boxes_[ring[box.slot]] = box;
}

std::int64_t TileStorage::bytes() const {
  std::int64_t total = 0;
  for (const Array& array : arrays_) total += round_up(array.count * size_of(array.dtype), 64);
  return total;
}

}  // namespace kiln::detail::passes
