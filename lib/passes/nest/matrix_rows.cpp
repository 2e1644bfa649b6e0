// Work on a stack of small matrices. With a row for each element of a result, a product of products
// would compute the inner one again and again, and a factorisation could not be expressed at all.
// So here a row is a whole matrix of the stack, and stores every element of it. Positions within
// the matrices are then constants: a sum becomes a chain of terms, equal terms are one, and what
// passes from one operation to the next stays in registers.

#include "passes/nest/matrix_rows.hpp"

#include <algorithm>

#include "passes/linalg/problem.hpp"
#include "passes/nest/nodes.hpp"
#include "passes/nest/term_builder.hpp"
#include "passes/nest/terms.hpp"

namespace kiln::detail::passes {
namespace {

/// Such a kernel is one long straight line, which compiles in linear time.
constexpr std::size_t most_instructions = 6144;
constexpr std::int64_t longest_side = 16;
/// A short stack would never repay the time to compile so many.
constexpr std::size_t most_terms_for_few = 1024;
/// With fewer, the products of matrices are better spread over more threads.
constexpr std::int64_t least_products = 1024;

Shape leading(const Shape& shape, std::size_t rank) { return std::span(shape.begin(), rank); }

/// The axes of the stack, if the node works on one of small matrices.
std::optional<Shape> stack_of(const ir::Graph& graph, const ir::Node& node) {
  const Shape& shape = node.type.shape;
  if (const auto* function = node.as<ir::op::Linalg>())
    return leading(shape, shape.size() - ir::core_rank(function->kind, 0));
  const auto* sum = node.as<ir::op::Reduce>();
  if (sum == nullptr || !sum->of_product || !graph.extents.empty() ||
      graph[node.operands[0]].type.count() > longest_side * node.type.count()) {
    return std::nullopt;
  }
  std::size_t rank = shape.size();
  for (int sides = 0; rank > 0 && sides < 2 && shape[rank - 1] <= longest_side; --rank)
    sides += shape[rank - 1] > 1 ? 1 : 0;
  const Shape stack = leading(shape, rank);
  if (rank + 2 > shape.size() || ir::element_count(stack) < least_products) return std::nullopt;
  return stack;
}

/// A member with a shorter stack is broadcast to this one, or the nest is refused.
std::optional<Shape> longest_stack(const ir::Graph& graph, const Group& group) {
  std::optional<Shape> longest;
  for (const ir::NodeId id : group.members) {
    const std::optional<Shape> stack = stack_of(graph, graph[id]);
    if (stack && (!longest || ir::element_count(*stack) > ir::element_count(*longest)))
      longest = stack;
  }
  return longest;
}

std::size_t instructions_in(const Nest& nest) {
  std::size_t count = nest.size();
  for (TermId id = 0; id < nest.size(); ++id)
    count += nest[id].kind == Term::Kind::linalg ? code_size_of(nest[id]) : 0;
  return count;
}

}  // namespace

bool needs_matrix_rows(const ir::Graph& graph, const Group& group) {
  return std::ranges::any_of(group.members,
                             [&](ir::NodeId id) { return graph[id].is<ir::op::Linalg>(); });
}

Built with_matrices_in_rows(const ir::Graph& graph, const Group& group) {
  const std::optional<Shape> stack = longest_stack(graph, group);
  const auto is_dynamic = [&](ir::NodeId id) {
    return std::ranges::any_of(graph[id].type.shape,
                               [&](std::int64_t extent) { return graph.dynamic(extent); });
  };
  if (!stack || std::ranges::any_of(group.members, is_dynamic)) return {{}, Reason::shapes_differ};
  const bool is_limited = group.max_terms != SIZE_MAX || !needs_matrix_rows(graph, group);
  Group larger = group;
  larger.notes_positions = false;  // the elements of a matrix share an address
  if (is_limited) {
    larger.max_terms =
        ir::element_count(*stack) < linalg::few_matrices ? most_terms_for_few : most_instructions;
  }

  Nest nest;
  ir::IndexPool& pool = nest.indices;
  ir::Index row = ir::Index::zero;
  for (const std::int64_t extent : *stack) {
    if (extent == 1) continue;
    nest.rows.push_back(pool.add_variable(extent));
    row = pool.add(pool.linear(row, extent), pool.variable(nest.rows.back()));
  }
  TermBuilder builder(graph, larger, nest, false);
  builder.write_out_reductions();
  for (const ir::NodeId id : group.outputs) {
    const ir::Type& type = graph[id].type;
    const std::int64_t elements = type.count() / nest.row_count();
    if (is_update(graph[id]) || elements * nest.row_count() != type.count() ||
        elements > linalg::most_fused_elements) {
      return {{}, Reason::shapes_differ};
    }
    for (std::int64_t i = 0; i < elements; ++i)
      builder.store(id, {pool.unflatten(pool.linear(row, elements, i), type.shape)});
  }
  if (builder.refusal() != Reason::none) return {{}, builder.refusal(), builder.cut()};
  if (is_limited && instructions_in(nest) > most_instructions) return {{}, Reason::too_large};
  return {std::move(nest), {}};
}

}  // namespace kiln::detail::passes
