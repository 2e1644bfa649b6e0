// A kernel for a dynamic extent is the kernel for its bound, with loops that end early. That is
// right as long as no element's position or value follows from the bound itself, as it would under
// a roll along that axis or a reshape that merges it with another.

#include "passes/generalize/dynamic_axes.hpp"

#include <algorithm>
#include <utility>

#include "ir/support.hpp"

namespace kiln::detail::passes {
namespace {

namespace op = ir::op;

/// A schedule has three groups of rows, and only the outermost axis of each can end early.
constexpr std::size_t most_dynamic_axes = 3;

template <class T, class... Others>
constexpr bool is_among = (std::is_same_v<T, Others> || ...);

/// The dynamic axes, each with the number of elements outside it.
std::vector<std::pair<std::int64_t, std::int64_t>> places_in(const ir::Graph& graph,
                                                             const Shape& shape) {
  std::vector<std::pair<std::int64_t, std::int64_t>> places;
  std::int64_t outside = 1;
  for (const std::int64_t extent : shape) {
    if (graph.dynamic(extent) != nullptr) places.emplace_back(extent, outside);
    outside *= extent;
  }
  return places;
}

bool has_merged_axis(const ir::Graph& graph, const Shape& shape) {
  return std::ranges::any_of(graph.extents, [&](const ir::DynamicExtent& it) {
    return std::any_of(shape.begin(), shape.end(), [&](std::int64_t extent) {
      return extent > it.bound && extent % it.bound == 0;
    });
  });
}

bool keeps_axes(const ir::Graph& graph, const ir::Node& node) {
  const Shape& shape = node.type.shape;
  const Shape& source = node.operands.empty() ? shape : graph[node.operands[0]].type.shape;
  const auto is_static = [&](std::int64_t extent) { return graph.dynamic(extent) == nullptr; };
  const auto is_static_along = [&](std::int64_t axis) {
    return is_static(shape[axis]) && std::ranges::all_of(node.operands, [&](ir::NodeId id) {
             return is_static(graph[id].type.shape[axis]);
           });
  };
  return std::visit(
      Overloaded{
          [&](const op::Reshape&) { return is_plain_reshape(graph, source, shape); },
          [&](const op::Roll& roll) { return is_static_along(roll.axis); },
          [&](const op::Concatenate& join) { return is_static_along(join.axis); },
          [&](const op::Pad&) {
            return std::equal(shape.begin(), shape.end(), source.begin(), [&](auto a, auto b) {
              return a == b || (is_static(a) && is_static(b));
            });
          },
          [&](const op::Gather&) { return !graph.has_dynamic_axis(source); },
          [&](const op::DynamicSlice& it) { return !it.window.checked; },
          [&](const op::DynamicUpdate& it) { return !it.window.checked; },
          [&](const op::Reduce& reduce) {
            const auto first = std::ranges::find_if(
                reduce.axes, [&](std::int64_t axis) { return source[axis] > 1; });
            return first == reduce.axes.end() ||
                   std::all_of(first + 1, reduce.axes.end(),
                               [&](std::int64_t axis) { return is_static(source[axis]); });
          },
          []<class Op>(const Op&) {
            return is_among<Op, op::Input, op::Iota, op::Random, op::Map, op::Broadcast,
                            op::Transpose, op::Scan, op::Loop, op::Result, op::DynamicReshape>;
          },
      },
      node.operation);
}

}  // namespace

bool is_plain_reshape(const ir::Graph& graph, const Shape& from, const Shape& to) {
  return places_in(graph, from) == places_in(graph, to) &&
         ir::element_count(from) == ir::element_count(to);
}

bool keeps_dynamic_axes(const ir::Graph& graph) {
  const auto is_dynamic = [&](ir::NodeId id) {
    return graph.has_dynamic_axis(graph[id].type.shape);
  };
  for (ir::NodeId id = 0; id < graph.size() && !graph.extents.empty(); ++id) {
    const ir::Node& node = graph[id];
    if (has_merged_axis(graph, node.type.shape)) return false;
    if (!is_dynamic(id) && std::ranges::none_of(node.operands, is_dynamic)) continue;
    if (places_in(graph, node.type.shape).size() > most_dynamic_axes || !keeps_axes(graph, node))
      return false;
  }
  return true;
}

}  // namespace kiln::detail::passes
