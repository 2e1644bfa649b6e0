// The rules for operations that combine or repeat, and for their regions.

#include <algorithm>
#include <functional>

#include "ir/typing/rules.hpp"

namespace kiln::detail::ir::typing {
namespace {

using DTypes = std::vector<DType>;

DTypes element_types(const Use& use, std::size_t first, std::size_t end) {
  DTypes types;
  for (std::size_t i = first; i < end; ++i) types.push_back(use[i].dtype);
  return types;
}

void check_region(std::string_view role, const Region& region, const DTypes& inputs,
                  const DTypes& outputs) {
  require(region != nullptr, "has no {}", role);
  for (const Node& node : region->nodes) {
    require(has_trait(node.operation, Trait::in_region),
            "its {} holds `{}`, but a region only computes on single elements", role,
            name_of(node.operation));
    require(node.type.shape.empty(), "its {} holds {}, but a region's values have rank 0", role,
            node.type);
    const auto* input = node.as<op::Input>();
    if (input == nullptr) continue;
    require(input->index < inputs.size(), "its {} has inputs 0 to {}, not {}", role,
            inputs.size() - 1, input->index);
    require(node.type.dtype == inputs[input->index], "input {} of its {} is {}[], not {}",
            input->index, role, name_of(inputs[input->index]), node.type);
  }
  require(region->outputs.size() == outputs.size(), "its {} has {} outputs, but must have {}", role,
          region->outputs.size(), outputs.size());
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const Type& type = (*region)[region->outputs[i]].type;
    require(type.dtype == outputs[i], "output {} of its {} is {}, but must be {}[]", i + 1, role,
            type, name_of(outputs[i]));
  }
}

/// Checks a custom reduction or scan, whose captures start at operand `captures`.
void check_custom(const Use& use, const Region& region, std::size_t arity, std::size_t captures) {
  require(arity > 0, "combines no values");
  use.takes_at_least(captures);
  for (std::size_t i = 1; i < arity; ++i) {
    require(use[i].shape == use[0].shape, "{} and {} must have the same shape", use[0], use[i]);
  }
  const DTypes state = element_types(use, 0, arity);
  DTypes inputs = state;
  inputs.insert(inputs.end(), state.begin(), state.end());
  for (std::size_t i = captures; i < use.size(); ++i) inputs.push_back(use[i].dtype);
  check_region("combiner", region, inputs, state);
}

bool compares(Combiner combiner) {
  return combiner >= Combiner::min && combiner <= Combiner::argmax;
}

void check_builtin(Combiner combiner, DType dtype, const Region& region, std::uint32_t arity) {
  require(region == nullptr && arity == 1, "only a custom combiner has a region or several values");
  if (compares(combiner)) {
    require(!is_complex(dtype), "complex numbers have no order");
    return;
  }
  require(dtype != DType::boolean && !is_half(dtype),
          "cannot accumulate in {}; use `cast` to widen the operand", name_of(dtype));
  require(combiner != Combiner::deviation || is_float(dtype), "takes f32 or f64, not {}",
          name_of(dtype));
}

Shape reduced_shape(const Shape& shape, const op::Reduce& reduce) {
  for (const std::int64_t axis : reduce.axes) check_axis(axis, shape);
  require(std::ranges::adjacent_find(reduce.axes, std::greater_equal()) == reduce.axes.end(),
          "`axes` must ascend, with none twice");
  Shape result;
  for (std::int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (!std::ranges::binary_search(reduce.axes, axis)) {
      result.push_back(shape[axis]);
    } else if (reduce.keepdims) {
      result.push_back(1);
    }
  }
  return result;
}

/// Requires that the operands from `first` on broadcast to the shape and do not vary along an axis.
void check_constant_along(const Use& use, std::size_t first, Shape shape, std::int64_t axis) {
  check_axis(axis, shape);
  shape[axis] = 1;
  for (std::size_t i = first; i < use.size(); ++i) use.fits(i, shape);
}

}  // namespace

Type rule(const Use& use, const op::Reduce& reduce) {
  use.takes_at_least(1);
  const Type type{use[0].dtype, reduced_shape(use[0].shape, reduce)};
  if (reduce.combiner == Combiner::custom) {
    const std::size_t arity = reduce.arity;
    check_custom(use, reduce.region, arity, 2 * arity);
    for (std::size_t i = 0; i < arity; ++i) {
      use.is_single(arity + i, use[i].dtype);
      check_size({use[i].dtype, type.shape});
    }
    for (std::size_t i = 2 * arity; i < use.size(); ++i) use.fits(i, type.shape);
    return type;
  }
  use.takes(1);
  require(reduce.combiner != Combiner::recurrence, "a recurrence is a scan");
  check_builtin(reduce.combiner, type.dtype, reduce.region, reduce.arity);
  if (reduce.combiner != Combiner::argmin && reduce.combiner != Combiner::argmax) return type;
  require(use[0].count() > 0 || type.count() == 0, "{} has no elements to choose from", use[0]);
  return {DType::i64, type.shape};
}

Type rule(const Use& use, const op::Scan& scan) {
  use.takes_at_least(1);
  require(!scan.exclusive || scan.combiner <= Combiner::max, "cannot be exclusive");
  if (scan.combiner == Combiner::custom) {
    check_custom(use, scan.region, scan.arity, scan.arity);
    check_constant_along(use, scan.arity, use[0].shape, scan.axis);
    return use[0];
  }
  check_builtin(scan.combiner, use[0].dtype, scan.region, scan.arity);
  if (scan.combiner == Combiner::recurrence) {
    use.takes(3);
    const Type type{use[0].dtype, use.result_shape(0)};
    use.holds(1, type.dtype);
    use.holds(2, type.dtype);
    check_constant_along(use, 2, type.shape, scan.axis);
    return type;
  }
  require(scan.combiner <= Combiner::max, "only a reduction has this combiner");
  use.takes(1);
  check_axis(scan.axis, use[0].shape);
  return use[0];
}

Type rule(const Use& use, const op::Loop& loop) {
  require(loop.arity > 0, "has no state");
  use.takes_at_least(loop.arity);
  const DTypes inputs = element_types(use, 0, use.size());
  check_region("condition", loop.condition, inputs, {DType::boolean});
  check_region("body", loop.body, inputs, element_types(use, 0, loop.arity));
  const Shape shape = use.result_shape(0);
  for (std::size_t i = 0; i < loop.arity; ++i) check_size({use[i].dtype, shape});
  return {use[0].dtype, shape};
}

Type rule(const Use& use, const op::Sort& sort) {
  use.takes(1);
  check_axis(sort.axis, use[0].shape);
  require(!is_complex(use[0].dtype), "complex numbers have no order");
  check_size({DType::i64, use[0].shape});
  return use[0];
}

}  // namespace kiln::detail::ir::typing
