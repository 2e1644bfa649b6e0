#include "passes/optimize.hpp"

#include <array>

#include "passes/simplify/algebra.hpp"
#include "passes/simplify/complex.hpp"
#include "passes/simplify/cse.hpp"
#include "passes/simplify/dead_code.hpp"
#include "passes/simplify/empties.hpp"
#include "passes/simplify/fold.hpp"
#include "passes/simplify/networks.hpp"
#include "passes/simplify/transposes.hpp"
#include "passes/simplify/updates.hpp"
#include "passes/simplify/views.hpp"
#include "passes/verify/graphs.hpp"
#include "passes/verify/verify.hpp"

namespace kiln::detail::passes {

std::span<const GraphPass> graph_passes() {
  static constexpr std::array passes{
      GraphPass{"complex", lower_complex, true, verify_complex_lowered},
      GraphPass{"empties", remove_empties, true, verify_empties_removed},
      GraphPass{"fold", fold_constants, false, verify_constants_folded},
      GraphPass{"algebra", simplify_algebra, false},
      GraphPass{"transposes", cancel_transposes, false},
      GraphPass{"views", simplify_views, false, verify_views_merged},
      GraphPass{"cse", merge_common_nodes, false, verify_no_common_nodes},
      GraphPass{"updates", bypass_updates, false},
      GraphPass{"dead-code", remove_dead_code, true, verify_no_dead_code},
      GraphPass{"networks", choose_sorting_networks, false},
  };
  return passes;
}

ir::Graph run_pass(const GraphPass& pass, const ir::Graph& graph) {
  ir::Graph result = pass.run(graph);
  verify_after(pass.name, [&] {
    verify_rewrite(graph, result);
    if (pass.postcondition != nullptr) pass.postcondition(result);
  });
  return result;
}

void verify_optimized(const ir::Graph& graph) {
  verify_complex_lowered(graph);
  verify_empties_removed(graph);
}

ir::Graph optimize(const ir::Graph& graph, bool fuse, const PassObserver& observer) {
  ir::Graph result = graph;
  for (const GraphPass& pass : graph_passes()) {
    if (!fuse && !pass.required) continue;
    result = run_pass(pass, result);
    if (!pass.required) verify_after(pass.name, [&] { verify_optimized(result); });
    if (observer) observer(pass.name, result);
  }
  return result;
}

}  // namespace kiln::detail::passes
