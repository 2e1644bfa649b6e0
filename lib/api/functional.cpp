#include "kiln/functional.hpp"

#include "api/arithmetic.hpp"
#include "api/reduce.hpp"
#include "api/views.hpp"
#include "kiln/options.hpp"
#include "runtime/transform/trace.hpp"

namespace kiln::detail::ops {
namespace {

using Handles = std::vector<Handle>;
using runtime::Trace;

std::vector<DType> types_of(const Handles& values) {
  std::vector<DType> types;
  for (const Handle& value : values) types.push_back(dtype(value));
  return types;
}

Shape common_shape_of(std::string_view name, const Handles& values) {
  Shape extents;
  for (const Handle& value : values) extents = common_shape(name, extents, shape(value));
  return extents;
}

void broadcast_together(std::string_view name, Handles& values) {
  const Shape extents = common_shape_of(name, values);
  for (Handle& value : values) {
    require_whole(name, value);
    value = expanded(name, std::move(value), extents);
  }
}

struct Combination {
  ir::Region region;
  Handles captures;
};

Combination trace_combiner(std::string_view name, const Handles& xs, Lambda op) {
  std::vector<DType> types = types_of(xs);
  for (const Handle& x : xs) types.push_back(dtype(x));
  Trace trace(name, types);
  ir::Region region = trace.close({op(trace.parameters())})[0];
  for (const Handle& capture : trace.captures()) require_whole(name, capture);
  return {std::move(region), trace.captures()};
}

/// Records a node whose first operands give the types of its `arity` results.
Handles record_tuple(ir::Operation operation, const Shape& extents, Handles operands,
                     std::size_t arity) {
  const std::vector<DType> types = types_of(operands);
  const Handle tuple = runtime::record(std::move(operation), {types[0], extents}, operands);
  Handles results;
  for (std::size_t i = 0; i < arity; ++i) results.push_back(result(tuple, i, types[i]));
  return results;
}

Handles scan_as(std::string_view name, Handles xs, Lambda op, std::int64_t axis) {
  broadcast_together(name, xs);
  const Shape extents = shape(xs[0]);
  const std::size_t along = axis_of(name, xs[0], axis);
  const auto arity = static_cast<std::uint32_t>(xs.size());
  auto [region, captures] = trace_combiner(name, xs, op);
  for (const Handle& capture : captures) {
    if (!broadcasts_to(shape(capture), spliced(extents, along, 1, 1))) {
      fail<ShapeError>(
          "{}: a captured tensor of shape {} must broadcast to {} without varying along axis {}",
          name, to_string(shape(capture)), to_string(extents), axis);
    }
    xs.push_back(capture);
  }
  const op::Scan operation{.combiner = ir::Combiner::custom,
                           .axis = static_cast<std::int64_t>(along),
                           .arity = arity,
                           .region = std::move(region)};
  return record_tuple(operation, extents, std::move(xs), arity);
}

/// A capture of a reduction, which may have kept the reduced axes as ones.
Handle fitted(const Handle& capture, const Reduction& over) {
  if (broadcasts_to(shape(capture), over.result)) return capture;
  return reshaped(expanded("reduce, for a captured tensor", capture, over.kept), over.result);
}

}  // namespace

Handles reduce(Handles xs, const Handles& identities, Lambda op, const AxesOrAll& axes,
               ReduceOptions options) {
  broadcast_together("reduce", xs);
  const Reduction over("reduce", xs[0], axes, options.keepdims);
  const auto arity = static_cast<std::uint32_t>(xs.size());
  auto [region, captures] = trace_combiner("reduce", xs, op);
  if (over.axes.empty()) return xs;
  for (const Handle& identity : identities)
    xs.push_back(expanded("reduce, for an identity", identity, {}));
  for (const Handle& capture : captures) xs.push_back(fitted(capture, over));
  const op::Reduce operation{.combiner = ir::Combiner::custom,
                             .axes = over.axes,
                             .keepdims = options.keepdims,
                             .contract = current_options().contract,
                             .arity = arity,
                             .region = std::move(region)};
  return record_tuple(operation, over.result, std::move(xs), arity);
}

Handles scan(Handles xs, Lambda op, std::int64_t axis) {
  return scan_as("scan", std::move(xs), op, axis);
}

Handles segmented_scan(Handles xs, Handle starts, Lambda op, std::int64_t axis) {
  // Each state also carries whether a segment starts in it. If so, it ignores what is to its left.
  const std::size_t arity = xs.size();
  const auto restarting = [&](std::span<const Handle> parameters) {
    const std::span<const Handle> left = parameters.first(arity + 1);
    const std::span<const Handle> right = parameters.last(arity + 1);
    Handles values(left.begin(), left.end() - 1);
    values.insert(values.end(), right.begin(), right.end() - 1);
    Handles combined = op(values);
    for (std::size_t i = 0; i < arity; ++i)
      combined[i] = select(right.back(), right[i], combined[i]);
    combined.push_back(left.back() | right.back());
    return combined;
  };
  xs.push_back(std::move(starts));
  Handles results = scan_as("segmented_scan", std::move(xs), restarting, axis);
  results.pop_back();
  return results;
}

Handles while_loop(Handles state, Lambda condition, Lambda body) {
  const auto arity = static_cast<std::uint32_t>(state.size());
  Trace trace("while_loop", types_of(state));
  const std::vector<ir::Region> regions =
      trace.close({condition(trace.parameters()), body(trace.parameters())});
  state.insert(state.end(), trace.captures().begin(), trace.captures().end());
  const Shape extents = common_shape_of("while_loop", state);
  return record_tuple(op::Loop{arity, regions[0], regions[1]}, extents, std::move(state), arity);
}

}  // namespace kiln::detail::ops
