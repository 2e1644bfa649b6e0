#include "ir/verify/verify.hpp"

#include "ir/support.hpp"
#include "ir/text/print.hpp"
#include "ir/typing/faults.hpp"

namespace kiln::detail::ir {

void verify(const Graph& graph) {
  // The compiler gets a graph without outputs when values that are all stored are explained.
  const std::optional<Fault> fault = find_fault(graph, /*needs_output=*/false);
  if (!fault) return;
  if (fault->node == graph.size()) fail("invalid graph: {}", fault->message);
  fail("invalid graph: {}\n  {}", fault->message, NodePrinter(graph).line(fault->node, 2));
}

}  // namespace kiln::detail::ir
