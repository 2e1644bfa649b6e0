#include "api/arithmetic.hpp"

#include "ir/scalar_ops.hpp"

namespace kiln::detail::ops {
namespace {

Handle handle(Value& value, DType type) {
  return value.value ? std::move(value.value) : constant(value.number, type);
}

DType type_of_either(const Value& a, const Value& b) { return dtype(a.value ? a.value : b.value); }

template <class... Rest>
Handle record_map(Op operation, DType type, Handle first, Rest... rest) {
  std::array<Handle, 1 + sizeof...(Rest)> operands{std::move(first), std::move(rest)...};
  ir::Type result{type, shape(operands[0])};
  for (const Handle& operand : std::span(operands).subspan(1)) {
    if (!broadcasts_to(shape(operand), result.shape)) {
      result.shape = common_shape(ir::info(operation).name, result.shape, shape(operand));
    }
  }
  return runtime::record(op::Map{operation}, result, operands);
}

}  // namespace

Handle map(Op operation, Handle x) {
  const bool gives_part = operation == Op::abs || operation == Op::real || operation == Op::imag;
  const DType type = gives_part ? real_type(dtype(x)) : dtype(x);
  return record_map(operation, type, std::move(x));
}

Handle map(Op operation, Value a, Value b) {
  const DType type = type_of_either(a, b);
  DType gives = operation == Op::complex ? complex_type(type) : type;
  if (ir::is_comparison(operation)) gives = DType::boolean;
  return record_map(operation, gives, handle(a, type), handle(b, type));
}

Handle fma(Value a, Value b, Value c) {
  const DType type = type_of_either(a, b);
  return record_map(Op::fma, type, handle(a, type), handle(b, type), handle(c, type));
}

Handle select(Handle condition, Value a, Value b) {
  const DType type = type_of_either(a, b);
  return record_map(Op::select, type, std::move(condition), handle(a, type), handle(b, type));
}

Handle cast(Handle x, DType type) {
  if (dtype(x) == type) return x;
  return record_map(Op::cast, type, std::move(x));
}

Handle bitcast(Handle x, DType type) {
  if (dtype(x) == type) return x;
  return record_map(Op::bitcast, type, std::move(x));
}

}  // namespace kiln::detail::ops
