#pragma once

#include <vector>

#include "ir/target.hpp"
#include "passes/loops/loops.hpp"

namespace kiln::detail::passes {

/// Of a GPU, whether or not kernels can shuffle between them.
inline constexpr int threads_in_step = 32;

/// The loops around a statement, with the trips that they make at the present sizes.
class LoopStack {
 public:
  struct Level {
    const For* loop;
    double trips;  ///< on average, and with a tail as the part of a trip that it costs
    double range;  ///< the elements that one trip covers
  };

  LoopStack(const LoopNest& loops, const ir::Target& target) : loops_(loops), target_(target) {}

  void push(const For& loop);
  void pop() { levels_.pop_back(); }
  /// Drops the loops of an axis. Gives the levels as they were, for `restore`.
  std::vector<Level> leave(ir::Var axis);
  void restore(std::vector<Level> levels) { levels_ = std::move(levels); }
  /// Outermost first.
  [[nodiscard]] const std::vector<Level>& levels() const { return levels_; }

  /// How often one thread gets here.
  [[nodiscard]] double visits() const { return visits(~ir::VarSet{0}); }
  /// The same for what changes only with these axes, and so leaves the innermost other loops.
  [[nodiscard]] double visits(ir::VarSet vars) const;
  /// The unrolled copies that differ in these axes. The others are one instruction.
  [[nodiscard]] double copies(ir::VarSet vars) const;
  /// The trips of the loops of that kind along an axis.
  [[nodiscard]] double trips(LoopKind kind, ir::Var axis) const;
  /// Null unless the statement computes on vectors.
  [[nodiscard]] const For* simd_loop() const;

 private:
  [[nodiscard]] bool is_copied(const For& loop) const;
  [[nodiscard]] double peeled_trips(const For& loop, double range) const;

  const LoopNest& loops_;
  const ir::Target& target_;
  std::vector<Level> levels_;
};

}  // namespace kiln::detail::passes
