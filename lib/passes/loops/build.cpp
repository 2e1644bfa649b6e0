// A nest is a list of terms with no order but that of their dependencies. This gives it one.
//
// Each term goes in the outermost loop that binds all its axes. A block is then a series of levels:
// reductions or scans that need nothing from each other, and the terms that they make possible.
// Reductions of one level over one axis share a loop. A term that two such loops need is computed
// in both, unless a schedule caches it.

#include "passes/loops/build.hpp"

#include <algorithm>
#include <iterator>
#include <numeric>
#include <ranges>

namespace kiln::detail::passes {
namespace {

/// What one loop of a reduction axis is for.
struct Purpose {
  ir::Var axis = no_var;  ///< none for the row itself
  std::vector<TermId> reductions;
  std::vector<std::size_t> stores;
};

struct Level {
  std::vector<Purpose> loops;
  std::vector<TermId> scans, terms;

  Purpose& loop_over(ir::Var axis) {
    const auto found = std::ranges::find(loops, axis, &Purpose::axis);
    return found != loops.end() ? *found : loops.emplace_back(Purpose{axis});
  }
};

class LoopBuilder {
 public:
  explicit LoopBuilder(const Nest& nest) : nest_(nest) {}

  Block build(const std::vector<ir::Var>& rows, std::vector<std::size_t> stores) {
    Block block = body_for({.stores = std::move(stores)}, nest_.row_vars());
    for (const ir::Var axis : std::views::reverse(rows)) block = loop(axis, std::move(block));
    return block;
  }

 private:
  static Block loop(ir::Var axis, Block body) {
    Block block;
    block.emplace_back(For{.axis = axis, .tail = Tail::peel, .body = std::move(body)});
    return block;
  }

  /// The terms that a loop's purpose needs, and that change with its axis.
  [[nodiscard]] std::vector<bool> needed_by(const Purpose& purpose) const {
    std::vector<bool> needed(nest_.size());
    const auto need = [&](const std::vector<TermId>& terms) {
      for (const TermId id : terms) needed[id] = true;
    };
    for (const TermId id : purpose.reductions) need(nest_.inputs(id));
    for (const std::size_t store : purpose.stores) need(nest_.inputs(nest_.stores[store]));
    for (TermId id = nest_.size(); id-- > 0;) {
      if (purpose.axis != no_var && (nest_.vars(id) & ir::bit(purpose.axis)) == 0)
        needed[id] = false;
      if (needed[id]) need(nest_.inputs(id));
    }
    return needed;
  }

  Block body_for(const Purpose& purpose, ir::VarSet bound) {
    std::vector<Level> levels;
    std::vector<std::size_t> level_of(nest_.size());
    const auto level = [&](std::size_t number) -> Level& {
      levels.resize(std::max(levels.size(), number + 1));
      return levels[number];
    };
    const auto latest = [&](const std::vector<TermId>& terms) {
      std::size_t number = 0;
      for (const TermId id : terms) number = std::max(number, level_of[id]);
      return number;
    };

    const std::vector<bool> needed = needed_by(purpose);
    for (TermId id = 0; id < nest_.size(); ++id) {
      if (!needed[id]) continue;
      const Term& term = nest_[id];
      level_of[id] = latest(nest_.inputs(id));
      if ((nest_.vars(id) & ~bound) != 0) continue;  // it belongs to a loop inside this one
      if (term.kind == Term::Kind::reduce) {
        level(++level_of[id]).loop_over(term.var).reductions.push_back(id);
      } else if (term.kind == Term::Kind::scan && term.var != no_var) {
        level(++level_of[id]).scans.push_back(id);
      } else {
        level(level_of[id]).terms.push_back(id);
      }
    }
    Write write;
    for (const std::size_t position : purpose.stores) {
      const Store& store = nest_.stores[position];
      auto& home = store.axis == purpose.axis
                       ? write.stores
                       : level(latest(nest_.inputs(store)) + 1).loop_over(store.axis).stores;
      home.push_back(position);
    }

    Block block;
    for (Level& each : levels) {
      for (const Purpose& inner : each.loops) block.emplace_back(reduction(inner, bound));
      if (!each.scans.empty()) block.emplace_back(Prefix{std::move(each.scans)});
      if (!each.terms.empty()) block.emplace_back(Let{std::move(each.terms)});
    }
    if (!write.stores.empty()) block.emplace_back(std::move(write));
    if (!purpose.reductions.empty()) block.emplace_back(Accumulate{purpose.reductions});
    return block;
  }

  Reduction reduction(const Purpose& purpose, ir::VarSet bound) {
    Block body = body_for(purpose, bound | ir::bit(purpose.axis));
    Reduction result{.axis = purpose.axis};
    for (const TermId id : purpose.reductions) result.accumulators.push_back({id});
    for (const Statement& statement : body) {
      if (const auto* scans = statement.as<Prefix>()) {
        for (const TermId id : scans->terms) result.accumulators.push_back({id});
      }
    }
    result.body = loop(purpose.axis, std::move(body));
    return result;
  }

  const Nest& nest_;
};

}  // namespace

LoopNest build_loops(Nest nest) {
  LoopNest loops{std::make_shared<const Nest>(std::move(nest))};
  std::vector<std::size_t> stores(loops.nest->stores.size());
  std::iota(stores.begin(), stores.end(), 0);
  loops.kernels.push_back(build_loops(*loops.nest, loops.nest->rows, std::move(stores)));
  return loops;
}

Block build_loops(const Nest& nest, const std::vector<ir::Var>& rows,
                  std::vector<std::size_t> stores) {
  return LoopBuilder(nest).build(rows, std::move(stores));
}

}  // namespace kiln::detail::passes
