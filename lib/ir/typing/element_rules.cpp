// The rules for sources of values, and for operations on single elements.

#include "ir/scalar_ops.hpp"
#include "ir/typing/infer.hpp"
#include "ir/typing/rules.hpp"

namespace kiln::detail::ir::typing {
namespace {

/// Inputs and scalars index dense tables.
constexpr std::uint32_t number_limit = 1U << 24;

void check_number(std::uint32_t number) {
  require(number < number_limit, "its number must be below {}", number_limit);
}

Type literal_type(const Literal& value) {
  require(!is_complex(value.dtype), "cannot be complex; join two parts with `complex`");
  const int width = value.dtype == DType::boolean ? 1 : 8 * size_of(value.dtype);
  require(width == 64 || value.bits >> width == 0, "the bits {:#x} do not fit in {}", value.bits,
          name_of(value.dtype));
  return {value.dtype, {}};
}

std::string_view describe(Domain domain) {
  switch (domain) {
    case Domain::any: break;
    case Domain::ordered: return "bools, integers or floats";
    case Domain::number: return "numbers";
    case Domain::real: return "integers or floats";
    case Domain::bits: return "bools or integers";
    case Domain::integer: return "integers";
    case Domain::unsigned_: return "unsigned integers";
    case Domain::floating: return "floats";
    case Domain::inexact: return "floats or complex numbers";
    case Domain::complex: return "complex numbers";
  }
  return "anything";
}

DType bitcast_type(DType from, DType to) {
  require(size_of(from) == size_of(to), "{} and {} differ in size", name_of(from), name_of(to));
  require(to != DType::boolean || from == to, "not every {} is a bool; use `cast`", name_of(from));
  return to;
}

DType element_type(const Use& use, ScalarOp op) {
  using enum ScalarOp;
  const DType dtype = use[0].dtype;
  if (op == select) {
    use.holds(0, DType::boolean);
    use.holds(2, use[1].dtype);
    return use[1].dtype;
  }
  for (std::size_t i = 1; i < use.size(); ++i) use.holds(i, op == ldexp ? DType::i32 : dtype);
  if (op == cast) return use.declared().dtype;
  if (op == bitcast) return bitcast_type(dtype, use.declared().dtype);
  require(op != complex || !is_half(dtype), "takes f32 or f64, not {}", name_of(dtype));
  return result_dtype(op, dtype);
}

}  // namespace

Type rule(const Use& use, const op::Input& input) {
  use.takes(0);
  check_number(input.index);
  return use.declared();
}

Type rule(const Use& use, const op::Scalar& scalar) {
  use.takes(0);
  check_number(scalar.index);
  return literal_type(scalar.value);
}

Type rule(const Use& use, const op::Constant& constant) {
  use.takes(0);
  return literal_type(constant.value);
}

Type rule(const Use& /*use*/, const op::Parameter& /*parameter*/) {
  fail<ValueError>("a lambda's parameter has a value only inside the lambda");
}

Type rule(const Use& use, const op::Iota& /*iota*/) {
  use.takes(0);
  const Type& type = use.declared();
  require(is_integer(type.dtype) && type.shape.size() == 1,
          "gives integers along one axis, not {}; use `cast` and `reshape`", type);
  return type;
}

Type rule(const Use& use, const op::Random& /*random*/) {
  use.takes(3);
  for (std::size_t i = 0; i < 3; ++i) use.is_single(i, DType::u64);
  return {DType::u32, {use.declared().count()}};
}

Type rule(const Use& use, const op::Map& map) {
  const ScalarOpInfo& row = info(map.op);
  use.takes(row.arity);
  require(map.negated == 0, "its negated operands have not been expanded");
  require(accepts(row.domain, use[0].dtype), "takes {}, not {}", describe(row.domain), use[0]);
  return {element_type(use, map.op), use.common_shape(0)};
}

Type rule(const Use& use, const op::Result& result) {
  use.takes(1);
  const Node& tuple = use.graph[use.operands[0]];
  require(is_tuple(tuple.operation), "its operand is {}, not a tuple", tuple.type);
  require(result.index < result_count(tuple), "the tuple's results are numbered 0 to {}, not {}",
          result_count(tuple) - 1, result.index);
  return result_type(use.graph, tuple, result.index);
}

}  // namespace kiln::detail::ir::typing
