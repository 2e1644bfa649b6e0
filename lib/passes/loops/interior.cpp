// Loop partitioning, as Halide does it for `likely`. A constant padding, a concatenation and an
// update each test the position of every element, mask the loads under them, and compute both sides
// of a choice. Most tiles lie far from any edge, where every test has its usual value:
//
//   y[i] = i == 0 ? f(1) : f(i)   becomes   if (the tile holds i == 0) as before, else y[i] = f(i)
//
// This finds those values and what they make unnecessary. Lowering writes both branches, and the
// cost model weighs each by its share of the tiles.

#include "passes/loops/interior.hpp"

#include <algorithm>
#include <cstdlib>
#include <optional>

namespace kiln::detail::passes {
namespace {

using Kind = Term::Kind;

/// A test is left to run time unless one of its values is this rare.
constexpr double rare = 1.0 / 8;
constexpr double max_edge_share = 0.5;

/// By variable, the neighbouring elements that take a branch together.
std::map<ir::Var, double> spans_of(const Block& kernel, const ir::Target& target) {
  std::map<ir::Var, double> spans;
  for_each<For>(kernel, [&](const For& loop) {
    if (!loop.is_lockstep()) return;
    const std::int64_t together = loop.kind == LoopKind::thread
                                      ? std::min<std::int64_t>(loop.count, target.warp_size)
                                      : loop.count;
    spans.try_emplace(loop.axis, 1).first->second *= static_cast<double>(together);
  });
  return spans;
}

/// The share of the tiles in which one expression, give or take a constant, is near an edge.
struct EdgeShare {
  double unusual = 0;   ///< where a test of it has its rare value
  double straddle = 0;  ///< what one tile spans
};

void find_tests(const Nest& nest, const std::map<ir::Var, double>& spans, Interior& interior) {
  const ir::IndexPool& pool = nest.indices;
  std::map<std::vector<std::pair<ir::AtomId, std::int64_t>>, EdgeShare> edges;
  for (TermId id = 0; id < nest.size(); ++id) {
    const Term& term = nest[id];
    if (term.kind != Kind::within || !nest.inputs(id).empty()) continue;
    const ir::Range range = pool.range(term.index);
    const auto values = static_cast<double>(range.high - range.low) + 1;
    const auto inside = static_cast<double>(std::min(range.high, term.imm - 1) -
                                            std::max<std::int64_t>(range.low, 0) + 1);
    const double unusual = std::min(inside, values - inside) / values;
    if (unusual > rare) continue;
    interior.tests[id] = 2 * inside > values;

    EdgeShare& edge = edges[pool.sum(term.index).terms];
    edge.unusual += std::max(unusual, 0.0);
    edge.straddle = 0;
    for (const auto& [var, span] : spans) {
      const auto slope = static_cast<double>(std::abs(pool.slope(term.index, var).value_or(0)));
      edge.straddle += slope * (span - 1) / values;
    }
  }
  // An axis has an edge at each end.
  for (const auto& [terms, edge] : edges) interior.edge_share += edge.unusual + (2 * edge.straddle);
}

/// By term, the value that it has in the interior if the tests decide it.
std::vector<std::optional<bool>> decided_terms(const Nest& nest, const Interior& interior) {
  std::vector<std::optional<bool>> known(nest.size());
  for (const auto& [id, usual] : interior.tests) known[id] = usual;
  for (TermId id = 0; id < nest.size(); ++id) {
    const Term& term = nest[id];
    if (term.kind != Kind::compute || term.op != ScalarOp::bit_and) continue;
    const std::optional<bool> a = known[term.operands[0]];
    const std::optional<bool> b = known[term.operands[1]];
    if (a == false || b == false || (a && b)) known[id] = a == true && b == true;
  }
  return known;
}

void find_edge_terms(const Nest& nest, Interior& interior) {
  const std::vector<std::optional<bool>> known = decided_terms(nest, interior);
  std::vector<bool> needed(nest.size());
  for (const Store& store : nest.stores) {
    for (const TermId input : nest.inputs(store)) needed[input] = true;
  }
  interior.at_edges.assign(nest.size(), true);
  for (TermId id = nest.size(); id-- > 0;) {
    const Term& term = nest[id];
    if (interior.tests.contains(id)) interior.at_edges[id] = false;  // they choose the branch
    if (!needed[id] || known[id]) continue;
    const bool selects = term.kind == Kind::compute && term.op == ScalarOp::select;
    if (const std::optional<bool> choice = selects ? known[term.operands[0]] : std::nullopt) {
      needed[term.operands[*choice ? 1 : 2]] = true;
      continue;
    }
    interior.at_edges[id] = false;
    for (const TermId input : nest.inputs(id)) needed[input] = true;
  }
}

}  // namespace

Interior find_interior(const Nest& nest, const Block& kernel, const ir::Target& target) {
  bool has_tests = false;
  for (TermId id = 0; id < nest.size(); ++id) has_tests |= nest[id].kind == Kind::within;
  if (!has_tests) return {};
  // Threads must not take different branches around anything that they do together.
  const auto is_element_wise = [](const Statement& it) { return it.as<Let>() || it.as<Write>(); };
  if (!std::ranges::all_of(inside_loops(kernel), is_element_wise)) return {};

  Interior interior;
  find_tests(nest, spans_of(kernel, target), interior);
  if (interior.tests.empty() || interior.edge_share > max_edge_share) return {};
  find_edge_terms(nest, interior);
  return interior;
}

}  // namespace kiln::detail::passes
