#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "passes/transforms/transforms.hpp"

namespace kiln::detail::passes {

/// A list of transforms, with the tree that they make of a nest's plain loops.
struct Schedule {
  LoopNest loops;
  std::vector<Transform> transforms;
  std::string_view label;  ///< names the generator, for people and profilers

  void apply(Transform transform);
};

/// In one line.
std::string summarize(const Schedule& schedule);

/// The transforms, and then the tree.
std::string print(const Schedule& schedule);

}  // namespace kiln::detail::passes
