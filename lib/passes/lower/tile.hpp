#pragma once

#include <vector>

#include "passes/lower/emitter.hpp"

namespace kiln::detail::passes {

/// The lockstep loops of one axis. Lowering takes them in one step: threads and lanes become
/// arithmetic on the position, and unrolled loops become copies of the statements inside.
struct Tile {
  struct Level {
    LoopKind kind = LoopKind::unrolled;
    int count = 1;
    int dimension = 0;
  };

  /// The tile of an axis in a block. It has no levels if the axis has no lockstep loop there.
  static Tile in(const Block& block, ir::Var axis, const ir::Target& target);
  /// The tile that begins with this loop.
  static Tile from(const For& loop, const ir::Target& target);

  [[nodiscard]] int count(LoopKind kind) const;
  [[nodiscard]] int lanes() const { return count(LoopKind::lane); }
  [[nodiscard]] int threads() const { return count(LoopKind::thread); }
  [[nodiscard]] int copies() const { return count(LoopKind::unrolled); }
  [[nodiscard]] std::int64_t size() const { return std::int64_t{lanes()} * threads() * copies(); }
  /// How many neighbouring elements are copies in one thread.
  [[nodiscard]] int strip() const;
  /// All its threads. Their dimensions must follow each other.
  [[nodiscard]] Peers peers(const ThreadGroup& group) const;

  /// The same threads and lanes with no unrolling, apart from the strip if `keeps_strip`.
  [[nodiscard]] Tile rolled(bool keeps_strip) const;

  /// The position of each copy in the tile that starts at `origin`, in ascending order.
  [[nodiscard]] std::vector<Coordinate> coordinates(Emitter& emitter, ir::Var axis,
                                                    Value origin) const;

  /// Innermost first. Where kernels compute on single values, lanes are unrolled copies.
  std::vector<Level> levels;
  bool is_vector = false;       ///< the strip is meant to be one access
  const Block* body = nullptr;  ///< what is inside its loops
};

}  // namespace kiln::detail::passes
