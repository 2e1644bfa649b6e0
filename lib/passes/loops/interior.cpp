// Loop partitioning, as Halide does it for `likely`. A constant padding, a concatenation and an
// update each test the position of every element, mask the loads under them, and compute both sides
// of a choice. Most tiles lie far from any edge, where every test has its usual value:
//
//   y[i] = i == 0 ? f(1) : f(i)   becomes   if (the tile holds i == 0) as before, else y[i] = f(i)
//
// Likewise a roll or a mirrored padding is a plain shift there.
//
// This finds those values and what they make unnecessary. Lowering writes both branches, and the
// cost model weighs each by its share of the tiles.

#include "passes/loops/interior.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <numeric>
#include <optional>
#include <tuple>
#include "ir/checked.hpp"
#include "ir/support.hpp"

namespace kiln::detail::passes {
namespace {

using Kind = Term::Kind;

using AtomKind = ir::Atom::Kind;

/// A test is left to run time unless one of its values is this rare, among elements and among
/// tiles.
constexpr double rare = 1.0 / 8, rare_among_tiles = 1.0 / 3;
constexpr double max_edge_share = 0.5;

/// By variable, the neighbouring elements that take a branch together.
using Spans = std::map<ir::Var, double>;

ir::Sum plus(const ir::Sum& a, std::int64_t scale, const ir::Sum& b) {
  std::map<ir::AtomId, std::int64_t> terms(a.terms.begin(), a.terms.end());
  for (const auto& [id, coefficient] : b.terms) terms[id] += scale * coefficient;
  std::erase_if(terms, [](const auto& term) { return term.second == 0; });
  return {{terms.begin(), terms.end()}, a.constant + (scale * b.constant)};
}

/// Makes x of d * (x / d) + x % d.
ir::Sum with_digits_joined(const ir::IndexPool& pool, ir::Sum sum) {
  for (const auto& [low, coefficient] : sum.terms) {
    const ir::Atom& remainder = pool.atom(low);
    if (remainder.kind != AtomKind::mod) continue;
    for (const auto& [high, scale] : sum.terms) {
      const ir::Atom& quotient = pool.atom(high);
      if (quotient.kind != AtomKind::div || quotient.a != remainder.a ||
          quotient.divisor != remainder.divisor ||
          scale != ir::saturating_mul(coefficient, remainder.divisor)) {
        continue;
      }
      const ir::Sum rest = plus(sum, -1, {{{low, coefficient}, {high, scale}}});
      return plus(rest, coefficient, pool.sum(remainder.a));
    }
  }
  return sum;
}

/// Whether it is an edge or a wrap of pixels whose channels are interleaved along one of these
/// axes.
bool bends_pixels(const ir::IndexPool& pool, const ir::Atom& atom, ir::VarSet axes) {
  if (atom.kind != AtomKind::max && atom.kind != AtomKind::mod) return false;
  const auto [low, high] = pool.range(atom.a);
  if (atom.kind == AtomKind::mod && high - low > atom.divisor) return false;
  const auto is_quotient = [&](ir::AtomId id) { return pool.atom(id).kind == AtomKind::div; };
  return std::has_single_bit(atom.vars) && (atom.vars & axes) != 0 &&
         (std::ranges::any_of(pool.atoms_in(atom.a), is_quotient) ||
          std::ranges::any_of(pool.atoms_in(atom.b), is_quotient));
}

class ConditionFinder {
 public:
  ConditionFinder(const Nest& nest, const Spans& spans, ir::VarSet lanes, Interior& interior)
      : nest_(nest), pool_(nest.indices), spans_(spans), lanes_(lanes), interior_(interior) {}

  void find(const Block& body) {
    std::vector<TermId> terms;
    for_each<Let>(body, [&](const Let& let) {
      terms.insert(terms.end(), let.terms.begin(), let.terms.end());
    });
    const bool reduces = std::ranges::any_of(body, [](const auto& it) { return it.body(); });
    for (const TermId id : terms) add_bends(nest_[id].index);
    for (const TermId id : terms) {
      if (nest_[id].kind != Kind::within || !nest_.inputs(id).empty()) continue;
      if (reduces && !moves_with_tile(nest_.vars(id))) continue;
      const ir::Sum position = straightened(pool_, pool_.sum(nest_[id].index), interior_.bends);
      if (const auto usual = add_condition(position, nest_[id].imm)) interior_.tests[id] = *usual;
    }
    for (const auto& [position, share] : edges_)
      interior_.edge_share += share.unusual + (2 * share.straddle);  // there is an edge at each end
  }

 private:
  /// The share of the tiles in which one expression, give or take a constant, is near an edge.
  struct EdgeShare {
    double unusual = 0;   ///< where a test of it has its rare value
    double straddle = 0;  ///< what one tile spans
  };

  /// Whether it changes with a tile's number and with the place in that tile. What changes with one
  /// row axis alone is left to that axis's loop, which deals with its wraps and edges.
  [[nodiscard]] bool moves_with_tile(ir::VarSet vars) const {
    ir::VarSet tiled = 0;
    for (const auto& [var, span] : spans_) tiled |= ir::bit(var);
    return (vars & tiled) != 0 && (vars & nest_.tile_counters) != 0;
  }

  /// Conditions are tested before the body has computed anything.
  [[nodiscard]] bool needs_data(const ir::Atom& atom) const {
    return atom.kind == AtomKind::data || pool_.has_data(atom.a) || pool_.has_data(atom.b);
  }

  [[nodiscard]] ir::Range range_of(const ir::Sum& sum) const {
    ir::Range range{sum.constant, sum.constant};
    for (const auto& [id, coefficient] : sum.terms) {
      const auto [low, high] = pool_.atom(id).range;
      range.low += std::min(coefficient * low, coefficient * high);
      range.high += std::max(coefficient * low, coefficient * high);
    }
    return range;
  }

  void add_bends(ir::Index index) {
    for (const ir::AtomId id : pool_.atoms_in(index)) {
      const ir::Atom& atom = pool_.atom(id);
      if (interior_.bends.contains(id)) continue;
      if (!moves_with_tile(atom.vars) && !bends_pixels(pool_, atom, lanes_)) continue;
      const ir::Sum a = straightened(pool_, pool_.sum(atom.a), interior_.bends);
      if (atom.kind == AtomKind::mod) {
        const ir::Range range = range_of(a);
        const std::int64_t wraps = floor_div(std::midpoint(range.low, range.high), atom.divisor);
        const ir::Sum inside{a.terms, a.constant - (wraps * atom.divisor)};
        if (add_condition(inside, atom.divisor, true)) interior_.bends[id] = inside;
      } else if (atom.kind == AtomKind::max) {
        const ir::Sum b = straightened(pool_, pool_.sum(atom.b), interior_.bends);
        const ir::Range lead = range_of(plus(a, -1, b));
        const auto& [greater, less] = lead.low + lead.high >= 0 ? std::tie(a, b) : std::tie(b, a);
        if (add_condition(plus(greater, -1, less), std::max(lead.high, -lead.low) + 1, true))
          interior_.bends[id] = greater;
      }
    }
  }

  /// Gives whether the position is usually in [0, extent), unless both answers are common. Without
  /// its condition a bend costs a gather, so that is taken `at_any_rate`.
  std::optional<bool> add_condition(const ir::Sum& position, std::int64_t extent,
                                    bool at_any_rate = false) {
    const ir::Range range = range_of(position);
    const auto values = static_cast<double>(range.high - range.low) + 1;
    const auto inside = static_cast<double>(std::min(range.high, extent - 1) -
                                            std::max<std::int64_t>(range.low, 0) + 1);
    const bool is_within = at_any_rate || 2 * inside > values;
    ir::Sum rows_part;
    ir::Sum taps{{}, position.constant};
    ir::VarSet vars = 0;
    double straddle = 0;
    for (const auto& [id, coefficient] : position.terms) {
      const ir::Atom& atom = pool_.atom(id);
      const ir::VarSet rows = atom.vars & nest_.row_vars();
      if (needs_data(atom) || (rows != 0 && rows != atom.vars)) return std::nullopt;
      (rows != 0 ? rows_part : taps).terms.emplace_back(id, coefficient);
      vars |= atom.vars;
      for (const auto& [var, span] : spans_) {
        const auto slope = static_cast<double>(coefficient * pool_.slope(id, var).value_or(0));
        straddle += std::abs(slope) * (span - 1) / values;
      }
    }
    const double unusual = std::max(0.0, is_within ? values - inside : inside) / values;
    // Masks on a stage's accesses keep its rows from sharing them, so any interior is worth having.
    const bool is_wanted = at_any_rate || moves_with_tile(vars);
    if (!is_wanted && (unusual > rare || unusual + (2 * straddle) > rare_among_tiles))
      return std::nullopt;
    EdgeShare& edge = edges_[rows_part.terms];
    edge.unusual = is_wanted ? std::max(edge.unusual, unusual) : edge.unusual + unusual;
    edge.straddle = straddle;
    const auto [least, most] = range_of(taps);
    require(is_within ? Interior::Condition{rows_part, {-least, extent - 1 - most}}
                      : Interior::Condition{rows_part, {-most, extent - 1 - least}, false});
    return is_within;
  }

  /// The conditions on one position are one range, as far as they are about the ends of its axis.
  void require(Interior::Condition condition) {
    const ir::Range all = range_of(condition.position);
    const std::int64_t near = (all.high - all.low) / 16;
    if (!condition.is_within && condition.range.low <= all.low + near) {
      condition = {condition.position, {condition.range.high + 1, all.high}};
    } else if (!condition.is_within && condition.range.high >= all.high - near) {
      condition = {condition.position, {all.low, condition.range.low - 1}};
    }
    for (auto& [position, range, is_within] : interior_.conditions) {
      if (!is_within || !condition.is_within || position != condition.position) continue;
      range = {std::max(range.low, condition.range.low),
               std::min(range.high, condition.range.high)};
      return;
    }
    interior_.conditions.push_back(std::move(condition));
  }

  const Nest& nest_;
  const ir::IndexPool& pool_;
  const Spans& spans_;
  ir::VarSet lanes_;  ///< the axes that are in SIMD lanes
  Interior& interior_;
  std::map<std::vector<std::pair<ir::AtomId, std::int64_t>>, EdgeShare> edges_;
};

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

void find_edge_terms(const Nest& nest, const Block& body, Interior& interior) {
  const std::vector<std::optional<bool>> known = decided_terms(nest, interior);
  std::vector<bool> needed(nest.size());
  for_each<Write>(body, [&](const Write& write) {
    for (const std::size_t store : write.stores) {
      for (const TermId input : nest.inputs(nest.stores[store])) needed[input] = true;
    }
  });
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

/// Threads must not take different branches around anything that they do together.
bool may_branch_around(const Block& body) {
  return std::ranges::all_of(body, [](const Statement& it) {
    const For* loop = it.as<For>();
    const Reduction* reduction = it.as<Reduction>();
    if (loop != nullptr && loop->kind == LoopKind::thread) return false;
    if (loop != nullptr || reduction != nullptr) return may_branch_around(*it.body());
    return it.as<Let>() || it.as<Write>() || it.as<Accumulate>() || it.as<Prefetch>();
  });
}

void visit_bodies(const Nest& nest, const Block& block, const ir::Target& target,
                  const Spans& spans, std::map<const Block*, Interior>& found) {
  if (std::ranges::any_of(block, [](const Statement& it) { return it.as<For>(); })) {
    for (const Statement& statement : block) {
      const For* loop = statement.as<For>();
      if (loop == nullptr) continue;
      Spans inner = spans;
      const std::int64_t together = loop->kind == LoopKind::thread
                                        ? std::min<std::int64_t>(loop->count, target.warp_size)
                                        : loop->count;
      if (loop->kind != LoopKind::grid) inner.try_emplace(loop->axis, 1);
      if (loop->is_lockstep()) inner[loop->axis] *= static_cast<double>(together);
      visit_bodies(nest, loop->body, target, inner, found);
    }
    return;
  }
  if (!may_branch_around(block)) return;
  Interior interior;
  ir::VarSet lanes = 0;
  for (const auto& [var, span] : spans) lanes |= target.simd && span > 1 ? ir::bit(var) : 0;
  ConditionFinder(nest, spans, lanes, interior).find(block);
  if (interior.conditions.empty()) return;
  if (interior.edge_share > max_edge_share && interior.bends.empty()) return;
  interior.edge_share = std::min(interior.edge_share, 1.0);
  find_edge_terms(nest, block, interior);
  found.emplace(&block, std::move(interior));
}

}  // namespace

std::map<const Block*, Interior> find_interiors(const Nest& nest, const Block& kernel,
                                                const ir::Target& target) {
  bool has_edges = nest.tile_counters != 0;
  for (TermId id = 0; id < nest.size(); ++id) {
    has_edges |= nest[id].kind == Kind::within;
    for (const ir::AtomId atom : nest.indices.atoms_in(nest[id].index))
      has_edges |=
          target.simd && bends_pixels(nest.indices, nest.indices.atom(atom), nest.row_vars());
  }
  std::map<const Block*, Interior> found;
  if (has_edges) visit_bodies(nest, kernel, target, {}, found);
  return found;
}

ir::Sum straightened(const ir::IndexPool& pool, const ir::Sum& sum,
                     const std::map<ir::AtomId, ir::Sum>& bends) {
  ir::Sum result = sum;
  for (const auto& [id, coefficient] : sum.terms) {
    const auto bend = bends.find(id);
    if (bend != bends.end())
      result = plus(plus(result, -coefficient, {{{id, 1}}}), coefficient, bend->second);
  }
  return result == sum ? result : with_digits_joined(pool, std::move(result));
}

}  // namespace kiln::detail::passes
