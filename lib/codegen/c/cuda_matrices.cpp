#include "codegen/c/cuda_matrices.hpp"

#include <fmt/format.h>

#include "ir/type.hpp"

namespace kiln::detail::codegen::c {
namespace {

using kernel::Opcode;

constexpr std::string_view shared_address = R"x("r"((unsigned)__cvta_generic_to_shared(p)))x";

// The sums travel as the words of a vector, and the instruction wants registers for floats.
constexpr std::string_view mma_body = R"x(float x = __uint_as_float(c.x), y = __uint_as_float(c.y);
float z = __uint_as_float(c.z), w = __uint_as_float(c.w);
asm("mma.sync.aligned.m16n8k{0}.row.col.f32.{1}.{1}.f32 "
    "{{%0, %1, %2, %3}}, {{%4, %5, %6, %7}}, {{%8, %9}}, {{%0, %1, %2, %3}};"
    : "+f"(x), "+f"(y), "+f"(z), "+f"(w)
    : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y));
return make_uint4(__float_as_uint(x), __float_as_uint(y), __float_as_uint(z), __float_as_uint(w));)x";

constexpr std::string_view narrow_body = R"x(unsigned r;
asm("cvt.rn.{}x2.f32 %0, %2, %1;" : "=r"(r) : "f"(a), "f"(b));
return r;)x";

constexpr std::string_view exp2_body = R"x(asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(a));
return a;)x";

constexpr std::string_view load_body = R"x(uint4 r;
asm volatile("ldmatrix.sync.aligned.m8n8.x4{}.shared.b16 {{%0, %1, %2, %3}}, [%4];"
    : "=r"(r.x), "=r"(r.y), "=r"(r.z), "=r"(r.w) : {} : "memory");
return r;)x";

// What is not copied of the 16 bytes is filled with zeros.
constexpr std::string_view copy_body =
    R"x(asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
    :: {}, "l"(from), "r"(m ? 16 : 0) : "memory");)x";

}  // namespace

std::string load_matrices(Unit& unit, const Place& place) {
  const bool transposed = place.access.transposed;
  const std::string name = transposed ? "load_matrices_transposed" : "load_matrices";
  unit.function("uint4", name, "const void* p",
                fmt::format(load_body, transposed ? ".trans" : "", shared_address));
  return fmt::format("{}({})", name, place.address());
}

std::string matrix_operation(Unit& unit, const kernel::Instruction& in,
                             std::span<const std::string> operands) {
  const auto dtype = static_cast<DType>(in.imm);
  std::string name = "rough_exp2";
  if (in.opcode == Opcode::mma) {
    const std::string_view factors = is_half(dtype) ? ir::name_of(dtype) : "tf32";
    name = fmt::format("mma_{}", factors);
    unit.function("uint4", name, "uint4 a, uint2 b, uint4 c",
                  fmt::format(mma_body, is_half(dtype) ? 16 : 8, factors));
  } else if (in.opcode == Opcode::narrow_pair) {
    name = fmt::format("pair_of_{}", ir::name_of(dtype));
    unit.function("unsigned", name, "float a, float b",
                  fmt::format(narrow_body, ir::name_of(dtype)));
  } else {
    unit.function("float", name, "float a", exp2_body);
  }
  return fmt::format("{}({})", name, fmt::join(operands, ", "));
}

std::string copy_async(Unit& unit, const Place& place, const std::string& source) {
  unit.function("void", "copy_async", "void* p, const void* from, bool m",
                fmt::format(copy_body, shared_address));
  return fmt::format("copy_async({}, {}, {})", place.address(), source,
                     place.mask.empty() ? "true" : place.mask);
}

std::string copy_fence(const kernel::Instruction& in) {
  const std::string code =
      in.opcode == Opcode::commit_copies ? "commit_group" : fmt::format("wait_group {}", in.imm);
  return fmt::format(R"(asm volatile("cp.async.{};" ::: "memory"))", code);
}

}  // namespace kiln::detail::codegen::c
