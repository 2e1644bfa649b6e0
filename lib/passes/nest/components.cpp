// The x, y and z of a force share a distance, and the pieces of a `stack` often share most of their
// work. With a loop over such an axis each element computes all that again, and every piece besides
// its own. With a store for each component in one row, what they share is one term:
//
//   for k, i: y[k, i] = k == 0 ? f(a[i]) : g(a[i])    becomes    for i: y[0, i] = f(t); y[1, i] =
//   g(t)
//
// Pieces that are rolled by different amounts would still share nothing. So each is stored where
// its roll puts it, and all are computed at the same place.

#include "passes/nest/components.hpp"

#include <algorithm>
#include <ranges>

#include <utility>
#include "passes/nest/term_builder.hpp"

namespace kiln::detail::passes {
namespace {

constexpr std::size_t most_pieces = 32;

/// Where the rolls and reshapes at the top of a tensor put the element that has this row-major
/// position below them.
ir::Index after_rolls(const ir::Graph& graph, ir::NodeId id, ir::Index position,
                      ir::IndexPool& pool) {
  const ir::Node& node = graph[storage_of(graph, id)];
  const auto* roll = node.as<ir::op::Roll>();
  if (roll == nullptr) return position;
  const Shape& shape = node.type.shape;
  Position at = pool.unflatten(after_rolls(graph, node.operands[0], position, pool), shape);
  const std::int64_t extent = shape[roll->axis];
  at[roll->axis] = pool.mod(pool.linear(at[roll->axis], 1, roll->shift % extent), extent);
  return pool.flatten(at, shape);
}

}  // namespace

std::optional<Components> pieces_as_components(const ir::Graph& graph, const Group& group,
                                               std::int64_t count) {
  for (const ir::NodeId id : std::views::reverse(group.members)) {
    const ir::Node& node = graph[id];
    if (!node.is<ir::op::Concatenate>() || node.type.count() != count) continue;
    const Shape& piece = graph[node.operands[0]].type.shape;
    const auto is_alike = [&](ir::NodeId other) { return graph[other].type.shape == piece; };
    if (node.operands.size() < 2 || node.operands.size() > most_pieces ||
        piece.size() == max_rank || !std::ranges::all_of(node.operands, is_alike) ||
        graph.has_dynamic_axis(piece)) {
      return std::nullopt;
    }
    Components components{.axis = static_cast<std::size_t>(node.as<ir::op::Concatenate>()->axis)};
    for (std::size_t axis = 0; axis < piece.size(); ++axis) {
      if (axis == components.axis) components.shape.push_back(node.operands.size());
      components.shape.push_back(piece[axis]);
    }
    return components;
  }
  return std::nullopt;
}

std::optional<Components> sorted_axis_as_components(const Nest& nest) {
  for (TermId id = 0; id < nest.size(); ++id) {
    if (nest[id].kind != Term::Kind::sort) continue;
    const auto is_short = [&](ir::Var var) {
      return (nest.vars(id) & ir::bit(var)) == 0 &&
             std::cmp_less_equal(nest.indices.extent(var), nest[id].operands.size());
    };
    const auto found = std::ranges::find_if(nest.rows, is_short);
    if (found == nest.rows.end() || !nest.limits.empty()) continue;
    Components components{.axis = static_cast<std::size_t>(found - nest.rows.begin())};
    for (const ir::Var var : nest.rows) components.shape.push_back(nest.indices.extent(var));
    return components;
  }
  return std::nullopt;
}

std::optional<Nest> with_components_in_rows(const ir::Graph& graph, const Group& group,
                                            const std::vector<ir::NodeId>& outputs,
                                            const Components& components) {
  Nest nest;
  ir::IndexPool& pool = nest.indices;
  TermBuilder builder(graph, group, nest, false);
  Shape rows;
  Position at;
  for (std::size_t axis = 0; axis < components.shape.size(); ++axis) {
    const std::int64_t extent = components.shape[axis];
    if (axis == components.axis) continue;
    rows.push_back(extent);
    at.push_back(extent == 1 ? ir::Index::zero
                             : pool.variable(nest.rows.emplace_back(builder.add_variable(extent))));
  }
  const ir::Index row = pool.flatten(at, rows);
  const std::int64_t count = components.shape[components.axis];

  for (const ir::NodeId id : outputs) {
    const ir::Node& node = graph[id];
    if (is_update(node)) return std::nullopt;
    if (node.type.count() == nest.row_count()) {
      builder.store(id, {pool.unflatten(row, node.type.shape)});
      continue;
    }
    if (node.type.count() != nest.row_count() * count) return std::nullopt;
    const bool has_pieces = node.is<ir::op::Concatenate>() && std::ssize(node.operands) == count;
    for (std::int64_t i = 0; i < count; ++i) {
      const bool is_whole_row =
          has_pieces && graph[node.operands[i]].type.count() == nest.row_count();
      at = pool.unflatten(is_whole_row ? after_rolls(graph, node.operands[i], row, pool) : row,
                          rows);
      at.insert(at.begin() + static_cast<std::ptrdiff_t>(components.axis), pool.constant(i));
      builder.store(id, {reshaped_position(pool, at, components.shape, node.type.shape)});
    }
  }
  const bool has_all = builder.refusal() == Reason::none;
  return has_all ? std::optional(std::move(nest)) : std::nullopt;
}

}  // namespace kiln::detail::passes
