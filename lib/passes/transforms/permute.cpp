// A reduction over several axes of a tensor has one variable, which counts in row-major order. If
// the tensor is a transposed view, that order jumps through memory:
//
//   for k < 12: sum += x[4 (k % 3) + k / 3]      becomes      for k < 12: sum += x[k]
//
// Substituting a permutation of its digits for the variable lets the index pool undo the view.

#include "ir/support.hpp"
#include "passes/loops/build.hpp"
#include "passes/nest/states.hpp"
#include "passes/nest/terms.hpp"
#include "passes/transforms/transforms.hpp"

namespace kiln::detail::passes::transform {

void apply(const Permute& permute, LoopNest& loops) {
  ir::IndexPool pool = loops.nest->indices;
  ir::Index rest = pool.variable(permute.axis);
  std::vector<ir::Index> digits(permute.shape.size());
  for (std::size_t i = digits.size(); i-- > 0;) {
    const std::size_t axis = permute.permutation[i];
    digits[axis] = pool.mod(rest, permute.shape[axis]);
    rest = pool.div(rest, permute.shape[axis]);
  }
  const ir::Index position = pool.flatten(digits, Shape(std::span(permute.shape)));

  // The loop's counter is no longer an element's position, so that travels with the element.
  const auto carry_positions = [&](Nest& into, TermId /*old*/, Term& term) {
    if (term.var != permute.axis) return;
    if (term.kind == Term::Kind::scan || is_in_order(term)) fail("a fixed order is permuted");
    const ir::Combiner combiner = combiner_of(term);
    const bool finds_position =
        combiner == ir::Combiner::argmin || combiner == ir::Combiner::argmax;
    if (!finds_position || term.feed == Term::Feed::states) return;
    term.operands.push_back(
        into.add({.kind = Term::Kind::index, .dtype = state_types(term)[1], .index = position}));
    term.feed = Term::Feed::states;
  };
  loops = build_loops(
      loops.nest->rewritten(std::move(pool), {{permute.axis, position}}, carry_positions));
}

}  // namespace kiln::detail::passes::transform
