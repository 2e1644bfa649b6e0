#include <fmt/format.h>

#include <vector>

#include "codegen/c/scalar.hpp"
#include "ir/kernel/opcodes.hpp"

namespace kiln::detail::codegen::c {
namespace {

using kernel::Ordering;

constexpr Vocabulary vocabulary{
    .heading = "",
    .kernel = "extern \"C\" __global__ void __launch_bounds__({})",
    .function = "static __device__ __forceinline__",
    .long_type = "long long",
    .double_heading = "",
    .f32_suffix = "f",
    .pointer_space = {"", "", ""},
    .shared = "__shared__ ",
    .dynamic_shared = "extern __shared__ __align__(128) unsigned char {}[]",
    .long_pair = "ulonglong2",
    .vector = "make_{}({})",
    .group_id = "blockIdx.x",
    .thread_id = "threadIdx.x",
    .barrier = "__syncthreads()",
    .fence = "__threadfence()",
    .shuffle = "__shfl_sync(0xffffffffU, {}, {})",
    .ballot = "__ballot_sync(0xffffffffU, {})",
    .prefetch = R"(asm volatile("prefetch.global.L2 [%0];" :: "l"({})))",
    .immutable = "const ",
    .volatile_is_atomic = true,
};

constexpr std::string_view min_f32 = R"(#if __CUDA_ARCH__ >= 800
asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
return a;
#else
return a < b || a != a ? a : b;
#endif)";

constexpr std::string_view max_f32 = R"(#if __CUDA_ARCH__ >= 800
asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
return a;
#else
return a > b || a != a ? a : b;
#endif)";

// The assembler of CUDA 13.0 joins two integer minima or maxima in one instruction of three
// operands, and loses the negation of an operand on the way. A zero that it cannot see through
// keeps them apart.
constexpr std::string_view extremum_of_integers = R"($I size = 0;
#if __CUDA_ARCH__ >= 900
asm("mov.u32 %0, %%dynamic_smem_size;" : "=r"(size));
#endif
return ($T)((a {} b ? a : b) ^ size >> 31);)";

std::string_view extremum_spelling(ScalarOp op, DType dtype) {
  // Never destroyed, since kernels may be compiled while the program exits.
  static const auto& least = *new std::string(fmt::format(extremum_of_integers, '<'));
  static const auto& greatest = *new std::string(fmt::format(extremum_of_integers, '>'));
  if (dtype == DType::f32) return op == ScalarOp::min ? min_f32 : max_f32;
  if (is_float(dtype) || dtype == DType::boolean || size_of(dtype) == 8) return {};
  return op == ScalarOp::min ? least : greatest;
}

constexpr std::string_view from_f16 = R"($R r;
asm("cvt.f32.f16 %0, %1;" : "=f"(r) : "h"(a));
return r;)";

constexpr std::string_view to_f16 = R"($R r;
asm("cvt.rn.f16.f32 %0, %1;" : "=h"(r) : "f"(a));
return r;)";

constexpr std::string_view to_bf16 = R"(#if __CUDA_ARCH__ >= 800
$R r;
asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(r) : "f"(a));
return r;
#else
const $I x = __float_as_uint(a);
return a != a ? 0x7fff : (x + 0x7fff + (x >> 16 & 1)) >> 16;
#endif)";

std::string_view cast_spelling(DType from, DType to) {
  if (from == DType::f16) return from_f16;
  if (to == DType::f16) return to_f16;
  if (from == DType::bf16) return "__uint_as_float(($I)$a << 16)";
  if (to == DType::bf16) return to_bf16;
  // These two saturate and turn NaN into 0. The conversions of other widths do not do both.
  if (from == DType::f32 && to == DType::i32) return "__float2int_rz($a)";
  return from == DType::f32 && to == DType::u32 ? "__float2uint_rz($a)" : "";
}

std::string_view bitcast_spelling(DType from, DType to) {
  if (to == DType::f32) return "__uint_as_float($a)";
  if (to == DType::f64) return "__longlong_as_double($a)";
  if (from == DType::f32) return "($R)__float_as_uint($a)";
  return from == DType::f64 ? "($R)__double_as_longlong($a)" : "";
}

/// A global load or store in PTX, for what C cannot say: cache hints, orderings, and a predicate in
/// place of a branch, which would keep the loads around it from being in flight together.
class PtxAccess {
 public:
  PtxAccess(Unit& unit, const Place& place)
      : unit_(unit),
        place_(place),
        words_(place.type),
        bits_(place.type.lanes == 1 ? kernel::Type{words_.word} : place.type) {}

  [[nodiscard]] static bool is_needed(const Place& place) {
    return place.space == kernel::Space::global && (!place.mask.empty() || place.access.streaming ||
                                                    place.access.ordering != Ordering::plain);
  }

  std::string load() {
    const std::string code = fmt::format("ld{} {}, [%{}];", suffix(), registers(), words_.count);
    const std::string body = fmt::format(
        "{} r = {{}};\nasm volatile({} : {} : {} : \"memory\");\nreturn r;", register_type(),
        predicated(code), constraints(masked() ? "+" : "="), address_constraints());
    const std::string call =
        define_and_call("load", unit_.carrier(bits_), "const void* p", body, "");
    return place_.type.lanes == 1 ? bitcast(unit_, words_.word, place_.type.element, call) : call;
  }

  std::string store(std::string value) {
    if (place_.type.lanes == 1) value = bitcast(unit_, place_.type.element, words_.word, value);
    const std::string code = fmt::format("st{} [%{}], {};", suffix(), words_.count, registers());
    const std::string body = fmt::format("asm volatile({} :: {}, {} : \"memory\");",
                                         predicated(code), constraints(""), address_constraints());
    return define_and_call("store", "void", fmt::format("void* p, {} r", register_type()), body,
                           ", " + value);
  }

 private:
  [[nodiscard]] bool masked() const { return !place_.mask.empty(); }

  /// The assembly as a string literal.
  [[nodiscard]] std::string predicated(const std::string& code) const {
    if (!masked()) return '"' + code + '"';
    return fmt::format(R"("{{ .reg .pred m; setp.ne.u32 m, %{}, 0; @m {} }}")", words_.count + 1,
                       code);
  }

  [[nodiscard]] std::string_view address_constraints() const {
    return masked() ? R"x("l"(p), "r"(m))x" : R"x("l"(p))x";
  }

  std::string define_and_call(std::string_view verb, std::string_view result,
                              const std::string& parameters, std::string_view body,
                              std::string_view value) {
    const std::string name =
        fmt::format("{}{}_{}_{}", masked() ? "masked_" : "", verb, hint(), unit_.carrier(bits_));
    unit_.function(result, name, masked() ? parameters + ", int m" : parameters, body);
    return fmt::format("{}({}{}{}{})", name, place_.address(), value, masked() ? ", " : "",
                       place_.mask);
  }

  /// Inline PTX has no 8-bit registers.
  std::string register_type() {
    return words_.word == DType::u8 ? unit_.type(DType::u16) : unit_.carrier(bits_);
  }

  [[nodiscard]] std::string_view hint() const {
    switch (place_.access.ordering) {
      case Ordering::relaxed: return "relaxed";
      case Ordering::acquire: return "acquire";
      case Ordering::release: return "release";
      default: return place_.access.streaming ? "streaming" : "plain";
    }
  }

  [[nodiscard]] std::string suffix() const {
    std::string text = place_.access.streaming ? ".global.L1::no_allocate" : ".global";
    if (place_.access.ordering != Ordering::plain) text = fmt::format(".{}.gpu.global", hint());
    if (words_.count > 1) text += fmt::format(".v{}", words_.count);
    return fmt::format("{}.u{}", text, 8 * size_of(words_.word));
  }

  [[nodiscard]] std::string_view registers() const {
    if (words_.count == 1) return "%0";
    return words_.count == 2 ? "{%0, %1}" : "{%0, %1, %2, %3}";
  }

  [[nodiscard]] std::string constraints(std::string_view mode) const {
    const char letter = "hrl"[size_of(words_.word) / 4];
    std::vector<std::string> list;
    for (int i = 0; i < words_.count; ++i) {
      list.push_back(fmt::format("\"{}{}\"({})", mode, letter, words_.part("r", i)));
    }
    return fmt::to_string(fmt::join(list, ", "));
  }

  Unit& unit_;
  const Place& place_;
  Words words_;
  kernel::Type bits_;
};

class Cuda final : public Dialect {
 public:
  [[nodiscard]] const Vocabulary& words() const override { return vocabulary; }

  [[nodiscard]] std::string_view spelling(ScalarOp op, DType from, DType to) const override {
    const bool wide = size_of(from) == 8;
    switch (op) {
      case ScalarOp::cast: return cast_spelling(from, to);
      case ScalarOp::bitcast: return bitcast_spelling(from, to);
      case ScalarOp::min:
      case ScalarOp::max: return extremum_spelling(op, from);
      case ScalarOp::popcount: return wide ? "__popcll($a)" : "__popc(($N)$a)";
      case ScalarOp::mul_hi:
        if (size_of(from) < 4) return {};
        return wide ? "__umul64hi($a, $b)" : "__umulhi($a, $b)";
      default: return {};
    }
  }

  std::string_view atomic(Unit& /*unit*/, ScalarOp op, DType dtype) const override {
    if (op == ScalarOp::add) return "atomicAdd";
    if (is_float(dtype)) return {};
    return op == ScalarOp::min ? "atomicMin" : "atomicMax";
  }

  std::string_view compare_and_swap(Unit& /*unit*/, DType /*dtype*/) const override {
    return "atomicCAS";
  }

  std::optional<std::string> load(Unit& unit, const Place& place) const override {
    if (!PtxAccess::is_needed(place)) return std::nullopt;
    return PtxAccess(unit, place).load();
  }

  std::optional<std::string> store(Unit& unit, const Place& place,
                                   const std::string& value) const override {
    if (!PtxAccess::is_needed(place)) return std::nullopt;
    return PtxAccess(unit, place).store(value);
  }

  // `match.any` takes longer the more values there are, and ballots written in C take twice the
  // instructions of these. The result is gathered in a register of the block's own, since the
  // output may share one with the input and NVRTC 12.0 has no early-clobber constraint.
  std::optional<std::string> match(Unit& unit, const std::string& value, int bits) const override {
    std::string body = unit.type(DType::u32) +
                       " r;\nasm volatile(\"{ .reg .pred p; .reg .b32 v, m; mov.b32 m, -1;\"\n";
    for (int bit = 0; bit < bits; ++bit) {
      body += fmt::format(
          "  \"and.b32 v, %1, {}; setp.ne.u32 p, v, 0; vote.sync.ballot.b32 v, p, -1;\"\n"
          "  \"@!p not.b32 v, v; and.b32 m, m, v;\"\n",
          1U << bit);
    }
    const std::string name = fmt::format("match_{}_bits", bits);
    unit.function(unit.type(DType::u32), name, "int a",
                  body + "  \"mov.b32 %0, m; }\" : \"=r\"(r) : \"r\"(a));\nreturn r;");
    return fmt::format("{}({})", name, value);
  }
};

}  // namespace

const Dialect& cuda_dialect() {
  static const auto& dialect = *new Cuda;  // outlives the globals that compute at exit
  return dialect;
}

}  // namespace kiln::detail::codegen::c
