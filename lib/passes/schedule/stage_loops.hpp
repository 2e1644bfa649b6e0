#pragma once

#include <vector>

#include "passes/schedule/tiler.hpp"
#include "passes/stages/tiling.hpp"

namespace kiln::detail::passes {

/// The threads of a group that runs a pipeline. Every stage has to make do with the same.
struct GroupShape {
  int across = 1, down = 1;
  [[nodiscard]] int size() const { return across * down; }
};

/// How one stage's loops are spread over those threads, or over the lanes of a CPU.
class StageLoops {
 public:
  /// `regions` has, for each of the stage's variables that is cut, about how much of it a tile has.
  StageLoops(const Profile& profile, std::map<ir::Var, std::int64_t> regions, GroupShape group,
             const ir::Target& target);

  [[nodiscard]] std::vector<Tiling::Row> rows() const;
  /// Applies the transforms, given the variable that each of those rows has become.
  void apply(std::span<const ir::Var> vars, Schedule& schedule) const;

 private:
  struct Row {
    std::vector<ir::Var> parts;
    std::int64_t extent = 1;
    Cuts cuts;
  };

  void group_rows(std::int64_t enough);
  void cut_for_gpu();
  void cut_for_cpu();
  void cut_reductions(const Block& block, int depth, Schedule& schedule) const;
  [[nodiscard]] int size() const;

  const Profile& profile_;
  std::map<ir::Var, std::int64_t> regions_;
  GroupShape group_;
  const ir::Target& target_;
  std::vector<Row> rows_;  ///< outermost first; the last is the minor one
  Cuts shared_reduction_;  ///< empty if each row's reductions are serial
};

}  // namespace kiln::detail::passes
