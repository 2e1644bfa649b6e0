// Windows: slices whose starts are run-time values, and updates. A start that is a value is a data
// atom of the index, so two windows with the same start operands have the same position.
//
// An update may be read in the kernel that makes it. Inside its window an element is one of the
// assigned values, and outside it one of the target's:
//
//   y = update(x, v, start)   is read as   y[i] = within(i - start) ? v[i - start] : x[i]
//
// Where ranges show that a read lies inside, only the values remain, so a slice that was just
// assigned never goes through memory. Any other read needs `Group::whole_updates`.

#include <algorithm>
#include <cstdlib>

#include "passes/nest/nodes.hpp"
#include "passes/nest/term_builder.hpp"

namespace kiln::detail::passes {
namespace {

/// Enough for two steps of a five-point stencil. Beyond that the work and the tests at the edges
/// multiply with each step, and every piece of a loop gets kernels of its own.
constexpr int max_repeated_updates = 4;

}  // namespace

Position TermBuilder::Origin::position(ir::IndexPool& pool, const Position& inside) const {
  Position result;
  for (std::size_t axis = 0; axis < at.size(); ++axis)
    result.push_back(pool.add(at[axis], pool.linear(inside[axis], steps[axis])));
  return result;
}

TermBuilder::Origin TermBuilder::origin_of(ir::NodeId id) {
  const ir::Node& node = graph_[id];
  const Section window = section_of(graph_, node).value();
  const Shape& whole = graph_[node.operands[0]].type.shape;
  Origin origin{.steps = window.steps};
  for (std::size_t axis = 0; axis < whole.size(); ++axis) {
    const std::optional<ir::NodeId> operand = window.start_operands[axis];
    if (!operand) {
      origin.at.push_back(pool_.constant(window.starts[axis]));
      continue;
    }
    const TermId given = value(*operand, {});
    if (window.checked) {
      const Coordinate found = checked_coordinate(id, axis, given, window.shape[axis], no_term);
      origin.at.push_back(found.index);
      origin.valid = both(origin.valid, found.valid);
      continue;
    }
    // The bound of an extent says nothing of how far the window really reaches.
    const bool is_sure = graph_.dynamic(window.shape[axis]) == nullptr && window.steps[axis] > 0;
    const std::int64_t reach = is_sure ? (window.shape[axis] - 1) * window.steps[axis] : 0;
    origin.at.push_back(pool_.data(given, whole[axis] - reach, 0));
  }
  return origin;
}

TermId TermBuilder::after_check(TermId check, TermId term) {
  if (check == no_term) return term;
  return compute(ScalarOp::select, nest_[term].dtype, {check, term, term});
}

TermId TermBuilder::dynamic_slice(ir::NodeId id, const Place& place) {
  const Origin origin = origin_of(id);
  const Place inner{origin.position(pool_, place.at), place.mask};
  return after_check(origin.valid, value(graph_[id].operands[0], inner));
}

TermId TermBuilder::updated(ir::NodeId id, const Place& place) {
  const ir::Node& node = graph_[id];
  const DType dtype = node.type.dtype;
  if (is_complex(dtype)) return refuse(Reason::unfinished_update, dtype);
  const Shape& window = graph_[node.operands[1]].type.shape;
  const Origin origin = origin_of(id);

  Place inner{place.at, place.mask};
  TermId inside = no_term;
  for (std::size_t axis = 0; axis < window.size(); ++axis) {
    const std::int64_t step = origin.steps[axis];
    const bool is_cut = window[axis] != node.type.shape[axis];
    if (std::abs(step) != 1 || (is_cut && graph_.dynamic(window[axis]) != nullptr))
      return refuse(Reason::unfinished_update, dtype);
    inner.at[axis] =
        pool_.linear(pool_.add(place.at[axis], pool_.linear(origin.at[axis], -1)), step);
    if (!is_cut) continue;
    const TermId condition = within(inner.at[axis], window[axis]);
    inside = both(inside, condition);
    // An edge is read at its one position whatever the condition, so it leaves the loop across it.
    if (window[axis] == 1) {
      inner.at[axis] = ir::Index::zero;
    } else {
      inner.mask = both(inner.mask, condition);
    }
  }
  if (inside == no_term) return after_check(origin.valid, value(node.operands[1], inner));
  if (!group_.whole_updates) return refuse(Reason::unfinished_update, dtype);

  // An edge reads one line. Any other second reading computes the whole update again.
  const bool is_everywhere = (nest_.row_vars() & ~vars_of({place.at})) == 0;
  if (is_everywhere && updates_read_.emplace(id, place.at).second &&
      std::ranges::count(updates_read_, id, &std::pair<ir::NodeId, Position>::first) > 1 &&
      ++repeated_updates_ > max_repeated_updates) {
    return refuse(Reason::repeated_work, dtype);
  }

  // A target is in memory unless the group computes it, even if it is a view: the fuser does not
  // keep what such a view shows.
  const ir::NodeId target = node.operands[0];
  TermId term = std::ranges::binary_search(group_.members, storage_of(graph_, target))
                    ? value(target, {place.at, place.mask, place.covers})
                    : load(target, place);
  if (!is_false(inside))
    term = compute(ScalarOp::select, dtype, {inside, value(node.operands[1], inner), term});
  return after_check(origin.valid, term);
}

}  // namespace kiln::detail::passes
