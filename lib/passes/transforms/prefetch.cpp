// Only the first reduction of a row reads from memory, which then idles while the others compute.
// The second one therefore asks for a later row, at its own pace.

#include "passes/transforms/find.hpp"

namespace kiln::detail::passes::transform {

void apply(const PrefetchRow& prefetch, LoopNest& loops) {
  const Nest& nest = *loops.nest;
  const std::vector<Reduction*> reductions = row_reductions(loops.kernels.front());
  const ir::Var axis = reductions.front()->axis;
  if (reductions.size() < 2 || reductions[1]->axis != axis) return;

  Block& second = inside_loops(reductions[1]->body);
  for (const Statement& statement : inside_loops(reductions.front()->body)) {
    if (statement.as<Let>() == nullptr) continue;
    for (const TermId id : statement.as<Let>()->terms) {
      const bool is_plain = nest[id].kind == Term::Kind::load && nest.inputs(id).empty() &&
                            nest.indices.slope(nest[id].index, axis) == 1;
      const std::int64_t row = nest.indices.slope(nest[id].index, nest.rows.back()).value_or(0);
      if (is_plain && row != 0)
        second.insert(second.begin(), Prefetch{id, row * prefetch.rows_ahead});
    }
  }
}

}  // namespace kiln::detail::passes::transform
