#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "api/record.hpp"
#include "kiln/reduce.hpp"

namespace kiln::detail::ops {

/// The axes of one reduction, checked against its operand.
struct Reduction {
  Reduction(std::string_view operation, const Handle& x, const AxesOrAll& over, bool keep);

  /// Reduces a tensor of the operand's shape, in its own type.
  [[nodiscard]] Handle operator()(ir::Combiner combiner, Handle x) const;
  /// Throws `ShapeError` if there is no element to combine.
  void require_elements() const;

  std::string_view name;
  std::vector<std::int64_t> axes;  ///< ascending
  bool keepdims;
  Shape operand, result;
  Shape kept;               ///< the result's shape with the reduced axes as ones
  std::int64_t length = 1;  ///< the elements that make one result
};

/// A standard deviation. Like `abs`, it has a gradient of 0 at its kink, where the root's own slope
/// is infinite.
Handle root_of_variance(const Handle& variance);

}  // namespace kiln::detail::ops
