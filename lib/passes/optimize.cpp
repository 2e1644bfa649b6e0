#include "passes/optimize.hpp"

#include <array>

#include "passes/simplify/algebra.hpp"
#include "passes/simplify/complex.hpp"
#include "passes/simplify/cse.hpp"
#include "passes/simplify/dead_code.hpp"
#include "passes/simplify/empties.hpp"
#include "passes/simplify/fold.hpp"
#include "passes/simplify/views.hpp"

namespace kiln::detail::passes {

std::span<const GraphPass> graph_passes() {
  static constexpr std::array passes{
      GraphPass{"complex", lower_complex, true},      GraphPass{"empties", remove_empties, true},
      GraphPass{"fold", fold_constants, false},       GraphPass{"algebra", simplify_algebra, false},
      GraphPass{"views", simplify_views, false},      GraphPass{"cse", merge_common_nodes, false},
      GraphPass{"dead-code", remove_dead_code, true},
  };
  return passes;
}

ir::Graph optimize(const ir::Graph& graph, bool fuse, const PassObserver& observer) {
  ir::Graph result = graph;
  for (const GraphPass& pass : graph_passes()) {
    if (!fuse && !pass.required) continue;
    result = pass.run(result);
    if (observer) observer(pass.name, result);
  }
  return result;
}

}  // namespace kiln::detail::passes
