#include "codegen/c/unit.hpp"

namespace kiln::detail::codegen::c {
namespace {

// PoCL keeps a value that outlives a barrier in memory, for each work-item. Its vectoriser may
// first have gathered comparisons into a vector of bits, and before version 18 LLVM loads one
// element of such a vector as if each took a byte. Any comparisons may
// be gathered, even from both sides of a barrier, and this attribute is the one way to stop that
// from the source.
constexpr std::string_view unoptimised_on_old_pocl =
    "#if defined(POCL_DEVICE_ADDRESS_BITS) && __clang_major__ < 18\n"
    "__attribute__((optnone))\n"
    "#endif\n";

constexpr Vocabulary vocabulary{
    .heading = "#pragma OPENCL FP_CONTRACT OFF\n",
    .kernel = "__kernel __attribute__((reqd_work_group_size({}, 1, 1))) void",
    .with_barriers = unoptimised_on_old_pocl,
    .function = "static inline",
    .long_type = "long",
    .double_heading = "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n",
    .f32_suffix = "",
    .pointer_space = {"__global ", "__local ", ""},
    .shared = "__local ",
    .long_pair = "ulong2",
    .vector = "({})({})",
    .group_id = "get_group_id(0)",
    .thread_id = "get_local_id(0)",
    .barrier = "barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)",
    .fence = "mem_fence(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)",
};

/// `vload_half` and `vstore_half` are in the core language, unlike arithmetic on `half`.
std::string_view cast_spelling(DType from, DType to) {
  if (from == DType::f16) return "return vload_half(0, (const half*)&a);";
  if (to == DType::f16) return "$R r;\nvstore_half_rte(a, 0, (half*)&r);\nreturn r;";
  if (from == DType::bf16) return "as_float(($I)$a << 16)";
  if (to != DType::bf16) return {};
  return "const $I x = as_uint(a);\n"
         "return a != a ? 0x7fff : (x + 0x7fff + (x >> 16 & 1)) >> 16;";
}

std::string_view bitcast_spelling(DType from, DType to) {
  if (to == DType::f32) return "as_float($a)";
  if (to == DType::f64) return "as_double($a)";
  if (from == DType::f32) return "($R)as_uint($a)";
  return from == DType::f64 ? "($R)as_ulong($a)" : "";
}

// NVIDIA's driver has the fault that cuda.cpp describes at `extremum_of_integers`. Every launch has
// a global offset of zero, which a compiler cannot know.
std::string_view extremum_spelling(ScalarOp op, DType dtype) {
  if (is_float(dtype) || dtype == DType::boolean || size_of(dtype) == 8) return {};
  return op == ScalarOp::min ? "return ($T)((a < b ? a : b) ^ ($I)get_global_offset(0));"
                             : "return ($T)((a > b ? a : b) ^ ($I)get_global_offset(0));";
}

class OpenCl final : public Dialect {
 public:
  [[nodiscard]] const Vocabulary& words() const override { return vocabulary; }

  [[nodiscard]] std::string_view spelling(ScalarOp op, DType from, DType to) const override {
    switch (op) {
      case ScalarOp::cast: return cast_spelling(from, to);
      case ScalarOp::bitcast: return bitcast_spelling(from, to);
      case ScalarOp::min:
      case ScalarOp::max: return extremum_spelling(op, from);
      case ScalarOp::mul_hi: return size_of(from) >= 4 ? "mul_hi($a, $b)" : "";
      case ScalarOp::popcount: return "popcount(($U)($N)$a)";
      // Implementations differ from the specification in the signs of these functions' zeros.
      case ScalarOp::log1p: return "copysign(log1p($a), $a)";
      case ScalarOp::sinpi: return "$a == rint($a) ? $a * 0 : sinpi($a)";
      case ScalarOp::cospi: return "cospi($a) + 0";
      case ScalarOp::tanpi: return "($a == rint($a) ? $a * 0 : sinpi($a)) / (cospi($a) + 0)";
      default: return {};
    }
  }

  std::string_view atomic(Unit& unit, ScalarOp op, DType dtype) const override {
    if (is_float(dtype)) return {};
    if (size_of(dtype) == 8) return op == ScalarOp::add ? wide(unit, "atom_add") : "";
    if (op == ScalarOp::add) return "atomic_add";
    return op == ScalarOp::min ? "atomic_min" : "atomic_max";
  }

  std::string_view compare_and_swap(Unit& unit, DType dtype) const override {
    return size_of(dtype) == 8 ? wide(unit, "atom_cmpxchg") : "atomic_cmpxchg";
  }

 private:
  static std::string_view wide(Unit& unit, std::string_view function) {
    unit.directive("#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable\n");
    return function;
  }
};

}  // namespace

const Dialect& opencl_dialect() {
  static const auto& dialect = *new OpenCl;  // outlives the globals that compute at exit
  return dialect;
}

}  // namespace kiln::detail::codegen::c
