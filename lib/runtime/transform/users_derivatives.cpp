#include "runtime/transform/users_derivatives.hpp"

#include <utility>

#include "ir/support.hpp"
#include "kiln/custom_op.hpp"
#include "kiln/detail/promotion.hpp"
#include "runtime/graph/pending.hpp"
#include "runtime/transform/transformed.hpp"

namespace kiln::detail::runtime {
namespace {

namespace op = ir::op;
using Span = std::span<const Handle>;

std::vector<AnyTensor> tensors_of(Span values) {
  std::vector<AnyTensor> tensors;
  for (const Handle& x : values) tensors.push_back(Access::make<AnyTensor>(type_of(x).dtype, x));
  return tensors;
}

/// A value of each operand's type. Those for integers and bools mean nothing.
Handles call_gradient(std::string_view name, const CustomOpDefinition& definition, Span operands,
                      Span results, Span cotangents) {
  if (!definition.gradient) fail<ValueError>("grad: the custom_op '{}' has no gradient", name);
  Handles gradients;
  for (const AnyTensor& gradient :
       definition.gradient(tensors_of(operands), tensors_of(results), tensors_of(cotangents))) {
    gradients.push_back(Access::peek(gradient));
  }
  if (gradients.size() != operands.size()) {
    fail<ValueError>("grad: the custom_op '{}' has {} operands, but gives {} gradients", name,
                     operands.size(), gradients.size());
  }
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const ir::Type& wanted = type_of(operands[i]);
    if (kind_of(wanted.dtype) < 2) gradients[i] = operands[i];
    const ir::Type& given = type_of(gradients[i]);
    if (given == wanted) continue;
    const std::string message =
        fmt::format("grad: operand {} of the custom_op '{}' is {}, but its gradient is {}", i, name,
                    to_string(wanted), to_string(given));
    if (given.dtype == wanted.dtype) throw ShapeError(message);
    throw ValueError(message);
  }
  return gradients;
}

Handle zeros(const ir::Type& type) {
  Handle x = record(op::Constant{ir::Literal::floating(DType::f32, 0)}, {DType::f32, {}});
  x = record(op::Map{ScalarOp::cast}, {type.dtype, {}}, {&x, 1});
  return record(op::Broadcast{}, type, {&x, 1});
}

/// The transpose of a linear map, which takes values of these types, applied to `values`.
template <class Map>
Handles transposed(const Map& linear, std::span<const ir::Type> domain, Span values) {
  Tape::Lease tape = Tape::start(Tape::Arguments::values);
  Handles arguments;
  for (const ir::Type& type : domain) arguments.push_back(tape->follow(zeros(type)));
  const Handles outputs = linear(arguments);
  return Transformed::reverse(std::move(tape), arguments, outputs)({values.begin(), values.end()});
}

}  // namespace

Handles record_users_derivative(const op::ExternalGradient& call,
                                const CustomOpDefinition& definition, const Handles& operands) {
  const Span all = operands;
  const std::size_t count = call.results.size();
  const std::size_t others = (all.size() - count) / 2;
  if (!call.transposed) {
    return call_gradient(call.name, definition, all.last(count), all.first(others),
                         all.subspan(others, others));
  }
  const auto pullback = [&](Span cotangents) {
    return call_gradient(call.name, definition, all.last(others), all.first(count), cotangents);
  };
  return transposed(pullback, call.results, all.subspan(count, others));
}

Handle record_linear_call(const op::LinearCall& call, const Tape::LinearMap& transpose,
                          const ir::Type& result, const Handle& x) {
  if (call.transposed) return transpose(x);
  return transposed([&](Span y) { return Handles{transpose(y[0])}; }, {&result, 1}, {&x, 1})[0];
}

}  // namespace kiln::detail::runtime
