// The roofline of passes/cost for a kernel of transforms, which has no loop tree to walk. Every
// term is computed once for each element of each row, even one that is the same in all rows.

#include "passes/fourier/cost.hpp"

#include <algorithm>
#include <cmath>

#include "passes/fourier/plan.hpp"
#include "passes/nest/terms.hpp"

namespace kiln::detail::passes::fourier {

std::optional<Estimate> estimate(const Nest& nest, const ir::Target& target) {
  const std::optional<KernelPlan> plan = plan_kernel(nest, target);
  if (!plan) return std::nullopt;
  Estimate result;
  const auto elements = [&](ir::Var axis) {
    return static_cast<double>(nest.row_count() * nest.indices.extent(axis));
  };
  const auto add_terms = [&](std::vector<TermId> roots, ir::Var axis) {
    for (const TermId id : terms_under(nest, std::move(roots))) {
      const Term& term = nest[id];
      if (nest.vars(id) != 0) result.operations += cost_of(term) * elements(axis);
      if (term.kind != Term::Kind::load) continue;
      const Buffer& buffer = nest.buffers[term.buffer];
      if (buffer.role != Buffer::Role::input) continue;
      double& bytes = result.reads[buffer.node];
      bytes = std::min(bytes + bytes_touched(nest, term.buffer, term.index),
                       static_cast<double>(buffer.bytes()));
    }
  };

  const double width = size_of(nest.buffers[nest.transforms[0].result].dtype) / 4.0;
  for (std::size_t i = 0; i < nest.transforms.size(); ++i) {
    const RowTransform& transform = nest.transforms[i];
    add_terms({transform.real, transform.imag}, transform.axis);
    for (const Pass& pass : plan->transforms[i].passes)
      result.operations += pass.cost * width * elements(transform.axis);
  }
  std::map<ir::Var, std::vector<TermId>> stored;
  for (const Store& store : nest.stores) {
    stored[store.axis].push_back(store.value);
    result.other_bytes += bytes_touched(nest, store.buffer, store.address);
  }
  for (auto& [axis, values] : stored) add_terms(std::move(values), axis);

  // A few rows leave processors idle, but work that is fused with them is too short to matter.
  const ir::Rates& rates = target.rates;
  result.ns_per_byte = 1 / rates.bytes_per_ns;
  result.is_cached = stays_in_cache(result.bytes(), target);
  const double lanes = target.simd ? target.vector_bytes / (4 * width) : 1;
  const double idleness = plan->lanes_across ? std::max(1.0, lanes / plan->rows) : 1;
  result.computing_ns = idleness * result.operations / rates.operations_per_ns;
  result.moves_apart = target.is_gpu() && 2 * plan->bytes > target.near_cache_bytes;
  result.launching_ns = rates.launch_ns;
  return result;
}

}  // namespace kiln::detail::passes::fourier
