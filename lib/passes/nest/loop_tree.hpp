#pragma once

#include <cstddef>
#include <vector>

#include "passes/nest/nest.hpp"

namespace kiln::detail::passes {

/// The body of a row, or of a sweep: the terms that change with its variable, and nothing that
/// could be computed outside it.
struct Scope {
  /// Sweeps that need nothing from each other, then the terms that they make possible.
  struct Phase {
    std::vector<Scope> sweeps;
    std::vector<TermId> terms;
  };

  ir::Var var = no_var;  ///< none for the row
  std::vector<Phase> phases;
  std::vector<TermId> folds;        ///< the reductions that each step feeds
  std::vector<std::size_t> stores;  ///< positions in `Nest::stores`
  std::vector<TermId> kept;         ///< terms that it saves for a later sweep of the row
  std::vector<TermId> recalled;     ///< terms that an earlier sweep saved

  /// Calls `function` on each of its own terms, or on each sweep directly inside it, in order.
  template <class F>
  void for_each_term(F function) const {
    for (const Phase& phase : phases) {
      for (const TermId id : phase.terms) function(id);
    }
  }
  template <class F>
  void for_each_sweep(F function) const {
    for (const Phase& phase : phases) {
      for (const Scope& sweep : phase.sweeps) function(sweep);
    }
  }
};

/// Puts each term in the outermost loop that can hold it, and reductions that do not depend on each
/// other in one sweep. With `keep`, a row's sweeps hand dear terms on instead of recomputing them.
Scope build_loop_tree(const Nest& nest, bool keep = false);

/// What a term costs to compute from its inputs, in additions.
int cost_of(const Term& term);

}  // namespace kiln::detail::passes
