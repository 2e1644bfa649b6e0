#include "codegen/c/scalar.hpp"

#include <fmt/core.h>

#include "ir/scalar_ops.hpp"
#include "ir/support.hpp"
#include "ir/type.hpp"

namespace kiln::detail::codegen::c {
namespace {

using enum ScalarOp;

/// Signed arithmetic goes through the unsigned type, where overflow is defined.
std::string integer_spelling(ScalarOp op, DType dtype) {
  const bool sign = is_signed(dtype);
  const auto wrapping = [&](char symbol) {
    if (!sign && size_of(dtype) >= 4) return fmt::format("$a {} $b", symbol);
    return fmt::format("($T)(($U)$a {} ($U)$b)", symbol);
  };
  switch (op) {
    case neg: return "($T)-($U)$a";
    case abs: return sign ? "$a < 0 ? ($T)-($U)$a : $a" : "$a";
    case add: return wrapping('+');
    case sub: return wrapping('-');
    case mul: return wrapping('*');
    case div:
      return sign ? "return b == 0 ? 0 : b == -1 ? ($T)-($U)a : a / b;"
                  : "return b == 0 ? 0 : a / b;";
    case rem: return sign ? "return b == 0 || b == -1 ? 0 : a % b;" : "return b == 0 ? 0 : a % b;";
    case mul_hi: return "($T)(($U)$a * $b >> $W)";
    case min: return "$a < $b ? $a : $b";
    case max: return "$a > $b ? $a : $b";
    case bit_not: return dtype == DType::boolean ? "!$a" : "($T)~$a";
    case bit_and: return "$a & $b";
    case bit_or: return "$a | $b";
    case bit_xor: return "$a ^ $b";
    case shl: return "return ($U)b < $W ? ($T)(($U)a << b) : 0;";
    case shr:
      return sign ? "return a >> (($U)b < $W ? b : $W - 1);" : "return b < $W ? a >> b : 0;";
    case pow:
      return std::string(sign ? "if (b < 0 && a != 1 && a != -1) return 0;\n" : "") +
             "$U r = 1;\n"
             "for ($U x = a, n = ($N)b; n != 0; x *= x, n >>= 1) r *= (n & 1) != 0 ? x : 1;\n"
             "return ($T)r;";
    default: fail("C has no spelling of {} on {}", ir::info(op).name, ir::name_of(dtype));
  }
}

std::string float_spelling(ScalarOp op) {
  switch (op) {
    case neg: return "-$a";
    case abs: return "fabs$F($a)";
    case add: return "$a + $b";
    case sub: return "$a - $b";
    case mul: return "$a * $b";
    case div: return "$a / $b";
    case rem: return "fmod$F($a, $b)";
    case min: return "return a < b || a != a ? a : b;";
    case max: return "return a > b || a != a ? a : b;";
    case round: return "rint$F($a)";
    case tanpi: return "sinpi$F($a) / cospi$F($a)";
    default:
      const ir::ScalarOpInfo& info = ir::info(op);
      const std::string_view operands =
          std::string_view("$a, $b, $c").substr(0, 4 * info.arity - 2);
      return fmt::format("{}$F({})", info.name, operands);
  }
}

/// The highest integer may round up as a float, which is then the first value that does not fit.
std::string saturating_cast(Unit& unit, DType to) {
  return fmt::format("return a != a ? 0 : a <= ($T){0} ? {0} : a >= ($T){1} ? {1} : ($R)a;",
                     unit.literal(ir::Literal::lowest(to)), unit.literal(ir::Literal::highest(to)));
}

std::string cast_spelling(Unit& unit, DType from, DType to) {
  if (to == DType::boolean) return "$a != 0";
  return is_float(from) && is_integer(to) ? saturating_cast(unit, to) : "($R)$a";
}

std::string spelling(Unit& unit, ScalarOp op, DType from, DType to) {
  if ((op == cast || op == ScalarOp::bitcast) && from == to) return "$a";
  const std::string_view own = unit.dialect().spelling(op, from, to);
  if (!own.empty()) return std::string(own);
  switch (op) {
    case cast: return cast_spelling(unit, from, to);
    case ScalarOp::bitcast: return "($R)$a";
    case select: return "$a ? $b : $c";
    case eq: return "$a == $b";
    case ne: return "$a != $b";
    case lt: return "$a < $b";
    case le: return "$a <= $b";
    default: return is_float(from) ? float_spelling(op) : integer_spelling(op, from);
  }
}

std::string expand(Unit& unit, std::string_view pattern, DType from, DType to,
                   std::span<const std::string> operands) {
  const auto placeholder = [&](char key) -> std::string {
    switch (key) {
      case 'T': return unit.type(from);
      case 'R': return unit.type(to);
      case 'N': return unit.type(bits_type(from));
      case 'U': return unit.type(size_of(from) == 8 ? DType::u64 : DType::u32);
      case 'I': return unit.type(DType::u32);
      case 'W': return std::to_string(8 * size_of(from));
      case 'F': return std::string(from == DType::f32 ? unit.words().f32_suffix : "");
      default: return operands[static_cast<std::size_t>(key - 'a')];
    }
  };
  std::string text;
  for (std::size_t i = 0; i < pattern.size(); ++i) {
    text += pattern[i] == '$' ? placeholder(pattern[++i]) : std::string(1, pattern[i]);
  }
  return text;
}

}  // namespace

std::string compute(Unit& unit, ScalarOp op, DType from, DType to,
                    std::span<const std::string> operands) {
  std::string text = expand(unit, spelling(unit, op, from, to), from, to, operands);
  if (text.find("return") == std::string::npos) return text;

  const std::string name = op == cast ? fmt::format("{}_to_{}", ir::name_of(from), ir::name_of(to))
                                      : fmt::format("{}_{}", ir::info(op).name, ir::name_of(from));
  std::string parameters;
  std::string arguments;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const char* comma = i == 0 ? "" : ", ";
    parameters += fmt::format("{}{} {}", comma, unit.type(from), "abc"[i]);
    arguments += comma + operands[i];
  }
  unit.function(unit.type(to), name, parameters, text);
  return fmt::format("{}({})", name, arguments);
}

std::string bitcast(Unit& unit, DType from, DType to, const std::string& operand) {
  return compute(unit, ScalarOp::bitcast, from, to, {&operand, 1});
}

}  // namespace kiln::detail::codegen::c
