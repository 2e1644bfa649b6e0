#pragma once

#include "ir/builder/value.hpp"
#include "ir/target.hpp"

namespace kiln::detail::passes {

/// The products of two tensors' elements, summed over some loops.
struct SumOfProducts {
  /// A loop, and its step through the row-major elements of each factor.
  struct Loop {
    std::int64_t extent = 1, in_a = 0, in_b = 0;
  };

  ir::formula::Value a, b;
  std::vector<Loop> kept, summed;
  std::size_t columns = 0;  ///< the kept loop, of `b` alone, that is best for SIMD lanes
  /// Lanes or threads are to lie along those, whatever the order of the result.
  bool needs_dense_columns = false;
  bool rough = false;  ///< as for `op::Reduce`
};

/// Adds the views, the product and the sum. The result has the kept loops' elements, in order.
ir::formula::Value add_sum_of_products(SumOfProducts work, const ir::Target& target);

/// So few rows meet a factor that is larger than a CPU's cache about as fast as a copy would.
inline constexpr std::int64_t most_rows_unpacked = 16;

/// The columns of a CPU's register tile, and so of a packed panel.
std::int64_t panel_width(DType dtype, const ir::Target& target);

}  // namespace kiln::detail::passes
