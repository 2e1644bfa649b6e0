#include "passes/nest/states.hpp"

namespace kiln::detail::passes {
namespace {

const ir::Region& region_of(const Term& term) {
  const auto* reduce = term.node->as<ir::op::Reduce>();
  return reduce != nullptr ? reduce->region : term.node->as<ir::op::Scan>()->region;
}

}  // namespace

ir::Combiner combiner_of(const Term& term) {
  const auto* reduce = term.node->as<ir::op::Reduce>();
  return reduce != nullptr ? reduce->combiner : term.node->as<ir::op::Scan>()->combiner;
}

bool is_scaled(const Term& term) {
  return combiner_of(term) == ir::Combiner::prod && is_float(term.dtype);
}

std::vector<DType> state_types(const Term& term) {
  if (is_scaled(term)) return {term.dtype, DType::i32};
  // 16-bit floats are compared as `float`s, and stay so from step to step.
  const DType compared = is_half(term.dtype) ? DType::f32 : term.dtype;
  switch (combiner_of(term)) {
    case ir::Combiner::min:
    case ir::Combiner::max: return {compared};
    case ir::Combiner::argmin:
    case ir::Combiner::argmax: return {compared, term.imm <= INT32_MAX ? DType::i32 : DType::i64};
    case ir::Combiner::deviation: return {term.dtype, term.dtype, term.dtype};
    case ir::Combiner::recurrence: return {term.dtype, term.dtype};
    case ir::Combiner::custom: break;
    default: return {term.dtype};
  }
  const ir::Graph& region = *region_of(term);
  std::vector<DType> types;
  types.reserve(region.outputs.size() + 1);
  for (const ir::NodeId output : region.outputs) types.push_back(region[output].type.dtype);
  if (term.kind == Term::Kind::scan) types.push_back(DType::boolean);
  return types;
}

bool is_compensated(const Term& scan) {
  return combiner_of(scan) == ir::Combiner::sum && is_float(scan.dtype);
}

std::vector<DType> carry_types(const Term& scan) {
  std::vector<DType> types = state_types(scan);
  if (is_compensated(scan)) types.push_back(scan.dtype);
  return types;
}

std::size_t fed_operands(const Term& term) {
  if (term.feed == Term::Feed::states) return state_types(term).size();
  if (term.feed == Term::Feed::factors || combiner_of(term) == ir::Combiner::recurrence) return 2;
  return region_of(term) ? region_of(term)->outputs.size() : 1;
}

}  // namespace kiln::detail::passes
