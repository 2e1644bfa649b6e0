#pragma once

#include <optional>
#include <vector>

#include "passes/nest/nest.hpp"

namespace kiln::detail::passes {

/// A nest's one reduction, seen as matrix products. In a *chain*, the left factor is a table that
/// is computed from more products, or the weights of a softmax.
struct ProductForm {
  struct Sum {
    TermId term = no_term;
    /// Without their casts, where matrix units take them. A table may be summed with no right one.
    TermId left = no_term, right = no_term;
  };

  ir::Var axis = no_var;
  std::vector<Sum> sums;
  std::vector<Sum> inner;  ///< under the table. Their right factors change with `axis`
  bool is_chain = false;
  /// The rows that only the left factors change with, and those that only the right ones do.
  ir::VarSet left_rows = 0, right_rows = 0;
  std::optional<DType> unit_type;  ///< in which matrix units take the factors, if they do

  /// The same products, with their factors the other way round. It must not be a chain.
  [[nodiscard]] ProductForm mirrored() const;
};

/// None unless all the sums of the nest have that form, and agree on it.
std::optional<ProductForm> product_form(const Nest& nest, bool has_matrix_units);

/// Whether a reduction is `op::Reduce::of_softmax`.
bool is_softmax(const Term& term);

}  // namespace kiln::detail::passes
