#pragma once

#include <cstdint>
#include <vector>

#include "passes/transforms/transforms.hpp"

namespace kiln::detail::passes {

/// What schedules are proposed from: the structure of a nest's plain loops, and how they walk
/// through memory.
struct Profile {
  struct Access {
    BufferId buffer = 0;
    ir::Index index{};
    bool is_store = false;
    int element_bytes = 0;
    double bytes = 0;   ///< the distinct bytes that it touches
    Axis axis;          ///< of the reduction that it is directly in, if any
    int reduction = 0;  ///< which of the row's reductions that one is in, from 1
  };
  /// The reductions at one depth.
  struct Depth {
    ir::Var var = no_var;  ///< the longest of their axes
    std::int64_t extent = 0;
    int size = 0;  ///< instructions for one step of them all, roughly
  };

  explicit Profile(const LoopNest& loops);

  /// The elements between those of an access as `var` grows by one; 0 if data decides.
  [[nodiscard]] std::int64_t stride(const Access& access, ir::Var var) const;
  /// The bytes of the accesses that step to a neighbouring element along `var`, and of those that
  /// jump.
  [[nodiscard]] double contiguous_bytes(ir::Var var) const;
  [[nodiscard]] double strided_bytes(ir::Var var) const;
  /// Whether most bytes that are contiguous along `var` come in aligned strips of that length.
  [[nodiscard]] bool is_aligned(ir::Var var, int strip) const;
  /// Whether a reduction loads something that is the same for every `var`.
  [[nodiscard]] bool shares_loads(ir::Var var) const;
  /// Whether much of the work along `minor` is the same for every `major`, as in an outer product.
  [[nodiscard]] bool repeats_work(ir::Var major, ir::Var minor) const;
  /// Whether accesses meet a wrap or an edge along `var`, where a tile must gather every lane.
  [[nodiscard]] bool bends_along(ir::Var var) const;
  /// The steps after which accesses along a reduction axis start a new row of a window, or 0.
  [[nodiscard]] std::int64_t window_width(ir::Var var) const;
  [[nodiscard]] const Depth& at_depth(int depth) const { return depth == 1 ? outer : inner; }

  const Nest* nest;
  std::vector<Access> accesses;
  std::vector<Axis> reduction_axes;
  Depth outer, inner;  ///< `inner` stands for every depth past the first
  std::int64_t rows = 1;
  int row_size = 0;    ///< instructions outside the reductions
  int reductions = 0;  ///< directly in the row
  int scans = 0;
  int streams = 0;  ///< large buffers that it reads
  double read_bytes = 0, written_bytes = 0;
  double operations = 0;
  int widest_access = 1;  ///< element bytes, among the large accesses
  int widest_value = 1;   ///< and among the values computed
  bool has_random = false, has_loop = false, has_long_region = false, has_gather = false;
  bool is_stencil = false;  ///< it reads one buffer at several positions
  bool in_order = false;    ///< a reduction must be serial
};

}  // namespace kiln::detail::passes
