#pragma once

#include <cstdint>
#include <vector>

#include "passes/stages/tiling.hpp"

namespace kiln::detail::passes {

/// Where a group keeps the tensors that are on chip, and what each stage computes of them.
class TileStorage {
 public:
  /// What a stage computes along one cut, from the origin of the tile.
  struct Window {
    std::int64_t first = 0;
    std::int64_t length = 0;  ///< of its loop, which has the elements of all its parts
    std::int64_t lag = 0;     ///< how much further back it begins with each turn
    ir::Range needed;         ///< of it, in the first of the most turns
    ir::Range shrinking;      ///< what each turn takes from the two ends of that
  };
  /// A group's part of a tensor, in row-major order.
  struct Box {
    std::size_t array = 0;
    Shape extents;
    std::vector<std::int64_t> origins;  ///< by axis, from the origin of the tile
    /// Along a cut that slides, it holds only so many of the latest positions, in a ring.
    std::optional<std::size_t> folded_axis;
    Shape stored;            ///< the extents, with that one folded
    std::int64_t count = 0;  ///< of the elements from one box to the next
    /// A ring is that many boxes one after another. At turn t the tensor is in (slot + t) % slots.
    std::int64_t slot = 0, slots = 1;
  };
  struct Array {
    DType dtype = DType::f32;
    std::int64_t count = 0;
    std::size_t last_use = 0;  ///< the stage after which another tensor may have it
  };

  TileStorage(const Pipeline& pipeline, const Tiling& tiling);

  [[nodiscard]] const Window& window(std::size_t stage, std::size_t cut) const {
    return windows_[cut][stage];
  }
  [[nodiscard]] const Box& box(TensorId tensor) const { return boxes_[tensor]; }
  [[nodiscard]] const std::vector<Array>& arrays() const { return arrays_; }
  [[nodiscard]] std::int64_t bytes() const;
  /// False if a box would hold some element of a periodic axis twice.
  [[nodiscard]] bool is_valid() const { return is_valid_; }

 private:
  [[nodiscard]] std::vector<ir::Range> shrinkings(const Dimension& dimension,
                                                  const std::vector<ir::Range>& halos) const;
  void slide_windows();
  void find_windows(const Tiling::Cut& cut);
  void find_box(TensorId tensor);
  void align(TensorId tensor, Box& box) const;
  void allocate(TensorId tensor);

  const Pipeline& pipeline_;
  const Tiling& tiling_;
  std::vector<std::vector<Window>> windows_;     ///< by cut and stage
  std::vector<std::vector<ir::Range>> reaches_;  ///< likewise: their positions at the most step
  std::vector<Box> boxes_;
  std::vector<Array> arrays_;
  std::int64_t folded_extent_ = 0;
  bool is_valid_ = true;
};

}  // namespace kiln::detail::passes
