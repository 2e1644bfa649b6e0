#pragma once

#include <map>

#include "passes/lower/emitter.hpp"

namespace kiln::detail::passes {

/// A kernel is launched on a line of groups. This gives each group its trip of every grid loop.
class Grid {
 public:
  Grid(Emitter& emitter, const Block& kernel);

  [[nodiscard]] std::int64_t groups() const { return groups_; }
  [[nodiscard]] Value trip(const For& loop) const { return trips_.at(loop.dimension); }

 private:
  std::int64_t groups_ = 1;
  std::map<int, Value> trips_;
};

}  // namespace kiln::detail::passes
