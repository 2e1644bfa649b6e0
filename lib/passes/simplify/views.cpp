// View canonicalisation. A view costs nothing to run, but a chain of them makes long index
// expressions and hides equal values from common subexpression elimination. A view of a view of the
// same kind is composed into one, and a view that leaves every element in its place is dropped.

#include "passes/simplify/views.hpp"

#include <algorithm>

#include "ir/support.hpp"
#include "passes/simplify/rewrite.hpp"

namespace kiln::detail::passes {
namespace {

using namespace ir;

/// Makes `outer` a view of what `inner` views, if one view can do both.
struct Merge {
  const Shape& shape;

  bool operator()(op::Reshape& /*outer*/, const op::Reshape& /*inner*/) const { return true; }
  bool operator()(op::Broadcast& /*outer*/, const op::Broadcast& /*inner*/) const { return true; }

  bool operator()(op::Transpose& outer, const op::Transpose& inner) const {
    for (std::int64_t& axis : outer.permutation) axis = inner.permutation[axis];
    return true;
  }

  bool operator()(op::Slice& outer, const op::Slice& inner) const {
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      outer.starts[axis] = inner.starts[axis] + (inner.steps[axis] * outer.starts[axis]);
      outer.steps[axis] = shape[axis] == 1 ? 1 : outer.steps[axis] * inner.steps[axis];
    }
    return true;
  }

  bool operator()(op::Roll& outer, const op::Roll& inner) const {
    if (outer.axis != inner.axis) return false;
    const std::int64_t n = shape[outer.axis];
    outer.shift = floor_mod(floor_mod(outer.shift, n) - n + floor_mod(inner.shift, n), n);
    return true;
  }

  template <class Other>
  bool operator()(Other& /*outer*/, const Other& /*inner*/) const {
    return false;
  }
};

/// Whether a view with the shape of its operand leaves every element in its place.
bool keeps_places(const Node& node) {
  const Shape& shape = node.type.shape;
  const auto agree = [&](const auto& a, const auto& b) {
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis] != 1 && a[axis] != b[axis]) return false;
    }
    return true;
  };
  if (const auto* transpose = node.as<op::Transpose>()) {
    return std::ranges::is_sorted(transpose->permutation);
  }
  if (const auto* slice = node.as<op::Slice>()) {
    return agree(slice->steps, std::vector<std::int64_t>(shape.size(), 1));
  }
  if (const auto* strided = node.as<op::Strided>()) {
    return agree(strided->strides, row_major_strides(shape));
  }
  if (const auto* roll = node.as<op::Roll>()) return roll->shift % shape[roll->axis] == 0;
  return !node.is<op::DynamicSlice>();
}

std::optional<NodeId> simplify(const Graph& out, Node& node) {
  if (node.is<op::Concatenate>() && node.operands.size() == 1) return node.operands[0];
  if (!is_view(node.operation) || node.type.count() == 0) return {};
  NodeId& source = node.operands[0];
  const auto merge = [&]<class Op>(Op& outer) {
    const Op* inner = out[source].as<Op>();
    return inner != nullptr && Merge{node.type.shape}(outer, *inner);
  };
  if (std::visit(merge, node.operation)) source = out[source].operands[0];
  if (out[source].type == node.type && keeps_places(node)) return source;
  return {};
}

}  // namespace

Graph simplify_views(const Graph& graph) { return rewrite(graph, simplify); }

}  // namespace kiln::detail::passes
