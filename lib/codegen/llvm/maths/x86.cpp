// Functions of f32 that stand on x86's permutations and estimates.

#include "codegen/llvm/builder/builder.hpp"
#include "codegen/llvm/maths/coefficients.hpp"
#include "codegen/llvm/maths/functions.hpp"
#include "codegen/llvm/maths/steps.hpp"

namespace kiln::detail::codegen::cpu {
namespace {

using namespace coefficients;

/// Reads a table at the low bits of `index`. It fills a register of AVX-512, or each half of one of
/// AVX2: a permutation across the halves takes some processors four times as long.
Val look_up(Coefficients table, Val index) {
  Builder& builder = *index.builder;
  std::vector<LLVMValueRef> entries(builder.machine().vector_bytes / sizeof(float));
  for (std::size_t i = 0; i < entries.size(); ++i)
    entries[i] = builder.number({DType::f32}, table[i % table.size()]).ref;
  const char* name = builder.machine().has_avx512() ? "llvm.x86.avx512.permvar.sf.512"
                                                    : "llvm.x86.avx.vpermilvar.ps.256";
  return by_register({index}, [&](const std::vector<Val>& part) {
    LLVMValueRef all = LLVMConstVector(entries.data(), entries.size());
    return Val{
        &builder, builder.intrinsic(name, {}, {all, part[0].ref}), {DType::f32, part[0].lanes()}};
  });
}

}  // namespace

// A polynomial for each of as many pieces as a table has entries.
Val erf(Val x) {
  const std::size_t pieces = x.builder->machine().has_avx512() ? 16 : 4;
  const Coefficients table = pieces == 16 ? Coefficients(erf_16) : Coefficients(erf_4);
  const double step = pieces == 16 ? erf_16_step : erf_4_step;

  // This is in the last piece, and its polynomial rounds to 1 here.
  const Val size = at_most(abs(x), pieces == 16 ? 3.98 : 3.93);
  const Nearest piece = nearest(size, 1 / step);
  const Val r = fma(piece.value, -step, size);
  Val sum = look_up(table.last(pieces), piece.bits);
  for (std::size_t end = table.size() - pieces; end > 0; end -= pieces) {
    sum = fma(sum, r, look_up(table.subspan(end - pieces, pieces), piece.bits));
  }
  return copysign(sum, x);
}

Val rsqrt(Val x) {
  const Val y = avx512("rsqrt14", {x}, {.takes_rounding = false});
  // For 0 and infinity the residual is NaN, but there `y` is right already, and 1 keeps it so.
  const Val residual = fma(-(x * y), y, 1);
  return fma(y * 0.5, select(residual < 1, residual, 1), y);
}

}  // namespace kiln::detail::codegen::cpu
