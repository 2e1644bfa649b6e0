#include "codegen/llvm/maths/steps.hpp"

#include <fmt/core.h>

#include <cmath>

#include "codegen/llvm/builder/builder.hpp"

namespace kiln::detail::codegen::cpu {

Val polynomial(Val x, Coefficients coefficients) {
  Val sum = x.number(coefficients.back());
  for (std::size_t i = coefficients.size() - 1; i-- > 0;) sum = fma(sum, x, coefficients[i]);
  return sum;
}

Nearest nearest(Val x, double factor, int offset) {
  // Floats of this size are 1 apart, so the addition rounds, and leaves the result in the low bits.
  const double shifter = std::ldexp(1.5, fraction_bits(x)) + offset;
  const Val shifted = factor == 1 ? x + shifter : fma(x, factor, shifter);
  return {shifted - shifter, bits_of(shifted)};
}

Val avx512(std::string_view name, const std::vector<Val>& operands, Avx512Form form) {
  constexpr int current_rounding = 4;
  return by_register(operands, [&](const std::vector<Val>& registers) {
    const Val& x = registers.front();
    Builder& builder = *x.builder;
    std::vector<LLVMValueRef> arguments;
    arguments.reserve(registers.size() + 4);
    for (const Val& operand : registers) arguments.push_back(operand.ref);
    if (form.immediate) arguments.push_back(builder.number({DType::i32}, *form.immediate).ref);
    arguments.push_back(x.number(0).ref);
    arguments.push_back(builder.number({by_precision<DType>(x, DType::i16, DType::i8)}, -1).ref);
    if (form.takes_rounding)
      arguments.push_back(builder.number({DType::i32}, current_rounding).ref);
    const std::string full_name =
        fmt::format("llvm.x86.avx512.{}.p{}.512", name, by_precision<char>(x, 's', 'd'));
    return x.with(builder.intrinsic(full_name, {}, arguments));
  });
}

}  // namespace kiln::detail::codegen::cpu
