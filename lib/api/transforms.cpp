#include "kiln/transforms.hpp"

#include <algorithm>

#include "api/arithmetic.hpp"
#include "api/same_type.hpp"
#include "api/views.hpp"
#include "runtime/transform/calls.hpp"
#include "runtime/transform/trace.hpp"
#include "runtime/transform/transformed.hpp"

namespace kiln::detail::ops {
namespace {

using runtime::Handles;
using runtime::Tape;
using runtime::Transformed;

Handles whole(std::string_view name, Handles values) {
  for (const Handle& value : values) require_whole(name, value);
  return values;
}

/// One call of a function on a tape, for a derivative.
struct Taped {
  Taped(std::string_view name, Lambda f, Handles primals)
      : arguments(whole(name, std::move(primals))) {
    for (Handle& x : arguments) x = tape->follow(std::move(x));
    outputs = whole(name, f(arguments));
  }

  [[nodiscard]] Transformed forward() {
    return Transformed::forward(std::move(tape), arguments, outputs);
  }
  [[nodiscard]] Transformed reverse() {
    return Transformed::reverse(std::move(tape), arguments, outputs);
  }

  Tape::Lease tape = Tape::start(Tape::Arguments::values);
  Handles arguments, outputs;
};

/// A stack of all the tensors like `x` that have a one among zeros.
Handle basis(const Handle& x) {
  const Handle places = iota_beside(x, count(x));
  return reshaped(cast(equal(with_trailing_ones(places, 1), places), dtype(x)),
                  spliced(shape(x), 0, 0, count(x)));
}

}  // namespace

Handles jvp(Lambda f, Handles primals, Handles tangents) {
  for (std::size_t i = 0; i < primals.size(); ++i) {
    require_type("jvp", "tangent", i, tangents[i], "its primal", runtime::type_of(primals[i]));
  }
  Taped call("jvp", f, std::move(primals));
  Handles results = call.forward()(std::move(tangents));
  for (std::size_t i = 0; i < results.size(); ++i) {
    results[i] = to_device(results[i], device_of(call.outputs[i]));
  }
  return results;
}

Pullback vjp(Lambda f, Handles primals) {
  Taped call("vjp", f, std::move(primals));
  std::vector<ir::Type> types;
  for (const Handle& y : call.outputs) types.push_back(runtime::type_of(y));
  std::vector<Device> devices;
  for (const Handle& x : call.arguments) devices.push_back(device_of(x));
  return [pullback = call.reverse(), types, devices](Handles cotangents) {
    for (std::size_t i = 0; i < types.size(); ++i) {
      require_type("vjp", "cotangent", i, cotangents[i], "its result", types[i]);
    }
    Handles results = pullback(std::move(cotangents));
    for (std::size_t i = 0; i < results.size(); ++i) results[i] = to_device(results[i], devices[i]);
    return results;
  };
}

Handles vmap(Lambda f, Handles stacks) {
  if (stacks.empty()) fail<ValueError>("vmap: the arguments hold no tensor to map over");
  Tape::Lease tape = Tape::start(Tape::Arguments::tensors);
  Handles members;
  for (const Handle& stack : whole("vmap", stacks)) {
    if (rank(stack) == 0) {
      fail<ShapeError>("vmap: tensor {} has no axis to map over: capture it", members.size());
    }
    if (shape(stack)[0] != shape(stacks[0])[0]) {
      fail<ShapeError>("vmap: the shapes {} and {} differ along axis 0",
                       to_string(shape(stacks[0])), to_string(shape(stack)));
    }
    const DeviceScope scope(device_of(stack));
    members.push_back(tape->parameter({dtype(stack), spliced(shape(stack), 0, 1, {})}));
  }
  const Handles outputs = whole("vmap", f(members));
  const std::int64_t size = shape(stacks[0])[0];
  return Transformed::batched(std::move(tape), members, outputs, size)(std::move(stacks));
}

// Forward mode gives a column for each element of x, and reverse mode a row for each of y.
Handle jacobian(Lambda f, Handle x) {
  Taped call("jacobian", f, {x});
  const Handle y = call.outputs[0];
  const Shape extents = spliced(shape(x), 0, 0, shape(y));
  const bool by_columns = count(x) <= count(y) || is_complex(dtype(y));
  const Transformed derivative = by_columns ? call.forward() : call.reverse();
  const auto apply = [&](std::span<const Handle> unit) { return derivative({unit[0]}); };
  Handle lines = vmap(apply, {basis(by_columns ? x : y)})[0];
  if (by_columns) lines = swapaxes(reshaped(std::move(lines), {count(x), count(y)}), 0, 1);
  return reshaped(cast(std::move(lines), dtype(y)), extents);
}

Handles checkpoint(Lambda f, Handles arguments) {
  runtime::Trace trace(whole("checkpoint", arguments));
  const Handles outputs = whole("checkpoint", f(trace.parameters()));
  op::Checkpoint operation{.body = {trace.close({outputs})[0]}};
  for (const Handle& y : outputs) operation.results.push_back(runtime::type_of(y));
  arguments.insert(arguments.end(), trace.captures().begin(), trace.captures().end());
  const runtime::Closures closures{trace.definitions()};
  if (outputs.empty() || std::ranges::none_of(arguments, Tape::is_followed)) {
    return runtime::record_inline(operation.body.graph, std::move(arguments), closures);
  }
  return runtime::record_checkpoint(std::move(operation), std::move(arguments), closures);
}

}  // namespace kiln::detail::ops
