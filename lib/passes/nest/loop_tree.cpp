#include "passes/nest/loop_tree.hpp"

#include <algorithm>

#include "ir/scalar_ops.hpp"

namespace kiln::detail::passes {
namespace {

using Kind = Term::Kind;

/// A term is saved if recomputing it would cost more than the store and the load.
constexpr int worth_keeping = 4;
constexpr std::size_t max_kept = 4;

int region_cost(const ir::Region& region) {
  int cost = 0;
  if (!region) return cost;
  for (const ir::Node& node : region->nodes) {
    if (const auto* map = node.as<ir::op::Map>()) cost += ir::info(map->op).cost;
  }
  return cost;
}

class TreeBuilder {
 public:
  TreeBuilder(const Nest& nest, bool keep) : nest_(nest), keep_(keep) {}

  Scope row() {
    Scope scope;
    std::vector<TermId> roots;
    for (const Store& store : nest_.stores) {
      std::ranges::copy(nest_.inputs(store), std::back_inserter(roots));
    }
    fill(scope, roots, nest_.row_vars(), nullptr);
    return scope;
  }

 private:
  [[nodiscard]] bool changes_in(const Scope& scope, TermId id) const {
    return scope.var == no_var || (nest_.vars(id) & ir::bit(scope.var)) != 0;
  }

  /// Marks what the roots need inside the scope, and recalls what `row` has computed before.
  std::vector<bool> reach(Scope& scope, const std::vector<TermId>& roots, Scope* row) {
    std::vector<bool> needed(nest_.size());
    for (const TermId root : roots) needed[root] = true;
    for (TermId id = nest_.size(); id-- > 0;) {
      if (!needed[id]) continue;
      if (!changes_in(scope, id) || (row != nullptr && recall(scope, id, *row))) {
        needed[id] = false;
        continue;
      }
      for (const TermId input : nest_.inputs(id)) needed[input] = true;
    }
    return needed;
  }

  /// The cost of a term with all that it needs in this sweep, counted no further than matters.
  [[nodiscard]] int cone_cost(const Scope& scope, TermId id, int depth = 0) const {
    if (!changes_in(scope, id)) return 0;
    int cost = std::max(1, cost_of(nest_[id]));
    for (const TermId input : nest_.inputs(id)) {
      if (cost + depth < worth_keeping) cost += cone_cost(scope, input, depth + 1);
    }
    return cost;
  }

  bool recall(Scope& scope, TermId id, Scope& row) {
    const Kind kind = nest_[id].kind;
    if (kind != Kind::compute && kind != Kind::result) return false;
    if (cone_cost(scope, id) < worth_keeping) return false;
    for (Scope::Phase& phase : row.phases) {
      for (Scope& earlier : phase.sweeps) {
        if (&earlier == &scope || earlier.var != scope.var) continue;
        bool computed = false;
        earlier.for_each_term([&](TermId term) { computed = computed || term == id; });
        if (!computed) continue;
        if (std::ranges::find(earlier.kept, id) == earlier.kept.end()) {
          if (kept_ == max_kept) return false;
          ++kept_;
          earlier.kept.push_back(id);
        }
        scope.recalled.push_back(id);
        return true;
      }
    }
    return false;
  }

  static Scope::Phase& phase_at(Scope& scope, std::size_t phase) {
    if (scope.phases.size() <= phase) scope.phases.resize(phase + 1);
    return scope.phases[phase];
  }

  static Scope& sweep_at(Scope& scope, std::size_t phase, ir::Var var) {
    std::vector<Scope>& sweeps = phase_at(scope, phase).sweeps;
    const auto found = std::ranges::find(sweeps, var, &Scope::var);
    return found != sweeps.end() ? *found : sweeps.emplace_back(Scope{var});
  }

  void fill(Scope& scope, const std::vector<TermId>& roots, ir::VarSet bound, Scope* row) {
    const std::vector<bool> needed = reach(scope, roots, row);
    std::vector<std::size_t> phases(nest_.size());
    const auto latest = [&](const std::vector<TermId>& terms) {
      std::size_t phase = 0;
      for (const TermId id : terms) phase = std::max(phase, phases[id]);
      return phase;
    };
    for (TermId id = 0; id < nest_.size(); ++id) {
      if (!needed[id]) continue;
      phases[id] = latest(nest_.inputs(id));
      if ((nest_.vars(id) & ~bound) != 0) continue;  // it belongs to an inner sweep
      if (nest_[id].kind == Kind::fold) {
        sweep_at(scope, ++phases[id], nest_[id].var).folds.push_back(id);
      } else {
        phase_at(scope, phases[id]).terms.push_back(id);
      }
    }
    const bool is_row = scope.var == no_var;
    for (std::size_t i = 0; is_row && i < nest_.stores.size(); ++i) {
      const Store& store = nest_.stores[i];
      Scope& home = store.sweep == no_var
                        ? scope
                        : sweep_at(scope, latest(nest_.inputs(store)) + 1, store.sweep);
      home.stores.push_back(i);
    }
    for (Scope::Phase& phase : scope.phases) {
      for (Scope& sweep : phase.sweeps) {
        fill(sweep, roots_of(sweep), bound | ir::bit(sweep.var),
             is_row && keep_ ? &scope : nullptr);
      }
    }
  }

  [[nodiscard]] std::vector<TermId> roots_of(const Scope& sweep) const {
    std::vector<TermId> roots;
    for (const TermId fold : sweep.folds) {
      std::ranges::copy(nest_.inputs(fold), std::back_inserter(roots));
    }
    for (const std::size_t store : sweep.stores) {
      std::ranges::copy(nest_.inputs(nest_.stores[store]), std::back_inserter(roots));
    }
    return roots;
  }

  const Nest& nest_;
  bool keep_;
  std::size_t kept_ = 0;
};

}  // namespace

Scope build_loop_tree(const Nest& nest, bool keep) { return TreeBuilder(nest, keep).row(); }

int cost_of(const Term& term) {
  constexpr int typical_trips = 32;
  switch (term.kind) {
    case Kind::constant:
    case Kind::scalar:
    case Kind::result: return 0;
    case Kind::compute: return ir::info(term.op).cost * (term.dtype == DType::f64 ? 2 : 1);
    case Kind::load: return 2;
    case Kind::philox: return 30;
    case Kind::fold: {
      const auto& op = *term.node->as<ir::op::Reduce>();
      return (op.combiner >= ir::Combiner::argmin ? 5 : 1) + region_cost(op.region);
    }
    case Kind::scan: return 3 + region_cost(term.node->as<ir::op::Scan>()->region);
    case Kind::loop: {
      const auto& op = *term.node->as<ir::op::Loop>();
      return typical_trips * (2 + region_cost(op.condition) + region_cost(op.body));
    }
    default: return 1;
  }
}

}  // namespace kiln::detail::passes
