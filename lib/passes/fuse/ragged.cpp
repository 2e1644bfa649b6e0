// Horizontal fusion of different sizes. Element-wise work on a small tensor costs little more than
// its launch, and an optimiser has one such piece for every bias and gain. They can share one loop
// that is as long as the largest, in which each output is masked from its own end on:
//
//   for i in 0..100:  a'[i] = f(a[i]);  if i < 70: b'[i] = g(b[i])

#include "passes/fuse/ragged.hpp"

#include <algorithm>

#include "ir/checked.hpp"
#include "passes/nest/term_builder.hpp"

namespace kiln::detail::passes {

bool may_be_ragged(const ir::Graph& graph, const std::vector<ir::NodeId>& members,
                   const std::vector<ir::NodeId>& outputs) {
  const auto is_element_wise = [&](ir::NodeId id) { return graph[id].is<ir::op::Map>(); };
  // A single element has the same address at every trip, so all would read what one overwrites.
  const auto has_fixed_axes = [&](ir::NodeId id) {
    return graph[id].type.count() > 1 && !graph.has_dynamic_axis(graph[id].type.shape);
  };
  return std::ranges::all_of(members, is_element_wise) &&
         std::ranges::all_of(outputs, has_fixed_axes);
}

Built build_ragged(const ir::Graph& graph, const Group& group) try {
  std::int64_t longest = 0;
  for (const ir::NodeId id : group.outputs) longest = std::max(longest, graph[id].type.count());
  Nest nest;
  TermBuilder builder(graph, group, nest, /*probing=*/false);
  nest.rows.push_back(builder.add_variable(longest));
  const ir::Index row = nest.indices.variable(nest.rows[0]);
  for (const ir::NodeId id : group.outputs) {
    const ir::Type& type = graph[id].type;
    const Term is_inside{
        .kind = Term::Kind::within, .dtype = DType::boolean, .imm = type.count(), .index = row};
    builder.store(id, {nest.indices.unflatten(row, type.shape),
                       type.count() < longest ? nest.add(is_inside) : no_term});
  }
  if (builder.refusal() != Reason::none) return {{}, builder.refusal()};
  return {std::move(nest), {}};
} catch (const ir::IndexOverflow&) {
  return {{}, Reason::complex_index};
}

}  // namespace kiln::detail::passes
