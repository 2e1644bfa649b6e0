#include "ir/scalar_ops.hpp"

#include <array>

namespace kiln::detail::ir {
namespace {

constexpr std::array rows{
#define KILN_ROW(name, arity, domain, cost) \
  ScalarOpInfo{ScalarOp::name, #name, arity, Domain::domain, cost},
    KILN_SCALAR_OPS(KILN_ROW)
#undef KILN_ROW
};

}  // namespace

std::span<const ScalarOpInfo> scalar_ops() { return rows; }

const ScalarOpInfo& info(ScalarOp op) { return rows[static_cast<std::size_t>(op)]; }

bool accepts(Domain domain, DType dtype) {
  switch (domain) {
    case Domain::any: return true;
    case Domain::ordered: return !is_complex(dtype);
    case Domain::number: return dtype != DType::boolean;
    case Domain::real: return is_integer(dtype) || is_float(dtype);
    case Domain::bits: return is_integer(dtype) || dtype == DType::boolean;
    case Domain::integer: return is_integer(dtype);
    case Domain::unsigned_: return is_unsigned(dtype);
    case Domain::floating: return is_float(dtype);
    case Domain::inexact: return is_float(dtype) || is_complex(dtype);
    case Domain::complex: return is_complex(dtype);
  }
  return false;
}

}  // namespace kiln::detail::ir
