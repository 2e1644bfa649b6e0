#include "passes/nest/terms.hpp"

#include <algorithm>
#include <array>

#include <bit>
#include <iterator>
#include <set>
#include "passes/nest/states.hpp"

namespace kiln::detail::passes {
namespace {

int region_cost(const ir::Region& region) {
  int cost = 0;
  if (!region) return cost;
  for (const ir::Node& node : region->nodes) {
    if (const auto* map = node.as<ir::op::Map>()) cost += ir::info(map->op).cost;
  }
  return cost;
}

}  // namespace

int cost_of(const Term& term) {
  using Kind = Term::Kind;
  constexpr int typical_trips = 32;
  switch (term.kind) {
    case Kind::constant:
    case Kind::scalar:
    case Kind::result: return 0;
    case Kind::compute: return ir::info(term.op).cost * (term.dtype == DType::f64 ? 2 : 1);
    case Kind::load: return 2;
    case Kind::philox: return 30;
    case Kind::sort: {  // about n log2(n) comparators of two operations
      const std::size_t length = term.operands.size();
      return static_cast<int>(2 * length * std::bit_width(length));
    }
    case Kind::reduce: {
      const auto& op = *term.node->as<ir::op::Reduce>();
      return (op.combiner >= ir::Combiner::argmin ? 5 : 1) + region_cost(op.region);
    }
    case Kind::scan: return 3 + region_cost(term.node->as<ir::op::Scan>()->region);
    case Kind::loop: {
      const auto& op = *term.node->as<ir::op::Loop>();
      return typical_trips * (2 + region_cost(op.condition) + region_cost(op.body));
    }
    case Kind::linalg: return static_cast<int>(problem_of(term).operations());
    default: return 1;
  }
}

int code_size_of(const Term& term) {
  if (term.kind == Term::Kind::linalg) return static_cast<int>(problem_of(term).code_size());
  constexpr int largest_inlined = 30;  // more expensive operations are calls or loops
  return term.kind == Term::Kind::sort ? cost_of(term) : std::min(cost_of(term), largest_inlined);
}

linalg::Problem problem_of(const Term& term) {
  return linalg::Problem::of(*term.node->as<ir::op::Linalg>(), term.imm, term.operands.size());
}

bool is_in_order(const Term& term) {
  const auto* reduce = term.node->as<ir::op::Reduce>();
  return reduce != nullptr ? reduce->in_order : term.node->as<ir::op::Scan>()->in_order;
}

bool has_region(const Term& term) { return combiner_of(term) == ir::Combiner::custom; }

std::string_view combiner_name(const Term& term) {
  static constexpr std::array names{"sum",    "prod", "min",        "max",   "argmin",
                                    "argmax", "var",  "recurrence", "custom"};
  return names[static_cast<std::size_t>(combiner_of(term))];
}

bool is_gather(const Nest& nest, TermId id) {
  const auto varies = [&](TermId input) { return input != nest[id].mask && nest.vars(input) != 0; };
  return nest[id].kind == Term::Kind::load && std::ranges::any_of(nest.inputs(id), varies);
}

std::vector<TermId> terms_under(const Nest& nest, std::vector<TermId> roots) {
  std::set<TermId> found;
  while (!roots.empty()) {
    const TermId id = roots.back();
    roots.pop_back();
    if (found.insert(id).second) std::ranges::copy(nest.inputs(id), std::back_inserter(roots));
  }
  return {found.begin(), found.end()};
}

bool lies_along(const Nest& nest, TermId root, ir::Var axis, ir::Var other) {
  double lead = 0;
  for (const TermId id : terms_under(nest, {root})) {
    const Term& term = nest[id];
    if (term.kind != Term::Kind::load) continue;
    const auto steps = [&](ir::Var var) {
      return nest.indices.slope(term.index, var) == 1 ? 1 : 0;
    };
    lead += (steps(axis) - steps(other)) * bytes_touched(nest, term.buffer, term.index);
  }
  return lead >= 0;
}

double bytes_touched(const Nest& nest, BufferId buffer, ir::Index index) {
  const Buffer& it = nest.buffers[buffer];
  return static_cast<double>(std::min(it.count, nest.points(nest.indices.vars(index)))) *
         size_of(it.dtype);
}

}  // namespace kiln::detail::passes
