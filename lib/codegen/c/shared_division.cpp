#include "codegen/c/shared_division.hpp"

#include <fmt/format.h>

#include <map>
#include <vector>

namespace kiln::detail::codegen::c {
namespace {

/// With fewer, the reciprocal costs more than it saves.
constexpr std::size_t least_divisions = 16;

// A quotient of floats that is not a tie lies more than 2^-49 of itself away from one, so a product
// of doubles rounds to the same float. A tie, which only subnormal quotients can be, comes out
// exact or one bit too large, and that bit is cleared. The compiler computes the reciprocal once.
// Only the chips that are named have doubles that are fast enough.
constexpr std::string_view divide_through_doubles =
    R"(#if __CUDA_ARCH__ == 700 || __CUDA_ARCH__ == 800 || __CUDA_ARCH__ == 900 || __CUDA_ARCH__ == 1000
const double reciprocal = copysign(__drcp_ru(fabs((double)b)), (double)b);
return (float)__longlong_as_double(__double_as_longlong(__dmul_rz(a, reciprocal)) & -2);
#else
return a / b;
#endif)";

}  // namespace

std::set<kernel::Value> find_shared_divisions(const kernel::Kernel& kernel) {
  std::map<kernel::Value, std::vector<kernel::Value>> by_divisor;
  for (kernel::Value at = 0; at < kernel.code.size(); ++at) {
    const kernel::Instruction& in = kernel.code[at];
    if (in.opcode == kernel::Opcode::compute && in.op == ScalarOp::div &&
        in.type.element == DType::f32 &&
        kernel.code[in.operands[1]].opcode != kernel::Opcode::constant) {
      by_divisor[in.operands[1]].push_back(at);
    }
  }
  std::set<kernel::Value> shared;
  for (const auto& [divisor, divisions] : by_divisor) {
    if (divisions.size() >= least_divisions) shared.insert(divisions.begin(), divisions.end());
  }
  return shared;
}

std::string shared_division(Unit& unit, const std::string& dividend, const std::string& divisor) {
  unit.function("float", "divide_by_shared", "float a, float b", divide_through_doubles);
  return fmt::format("divide_by_shared({}, {})", dividend, divisor);
}

}  // namespace kiln::detail::codegen::c
