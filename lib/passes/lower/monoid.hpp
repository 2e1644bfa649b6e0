#pragma once

#include <functional>
#include <vector>

#include "ir/kernel/kernel.hpp"

namespace kiln::detail::passes {

using Values = std::vector<kernel::Value>;

/// An associative operation on states of one or more values, as it is written into a kernel.
struct Monoid {
  std::function<Values()> identity;
  std::function<Values(const Values& left, const Values& right)> combine;
  bool commutes = false;  ///< it gives the same bits with its operands swapped

  /// An empty state stands for the identity, and costs nothing.
  [[nodiscard]] Values merge(const Values& left, const Values& right) const {
    if (left.empty() || right.empty()) return left.empty() ? right : left;
    return combine(left, right);
  }
};

/// An exclusive scan over lanes or threads, as one of them sees it.
struct Scanned {
  Values before;   ///< the states of those before it, merged; may be empty
  Values total;    ///< those of all
  Values through;  ///< `before` with its own, which only a scan over lanes gives
};

}  // namespace kiln::detail::passes
