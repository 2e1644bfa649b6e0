#include "ir/kernel/print.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <iterator>

#include "ir/kernel/opcodes.hpp"
#include "ir/literal.hpp"
#include "ir/scalar_ops.hpp"
#include "ir/type.hpp"

namespace kiln::detail::kernel {
namespace {

std::string operand(const Instruction& in, std::size_t position) {
  const bool present = position < in.operands.size() && in.operands[position] != no_value;
  return present ? fmt::format("%{}", in.operands[position]) : "?";
}

std::string operands(const Instruction& in) {
  std::string text;
  for (std::size_t i = 0; i < in.operands.size(); ++i) {
    text += (i == 0 ? " " : ", ") + operand(in, i);
  }
  return text;
}

std::string constant(const Instruction& in) {
  const ir::Literal literal{in.type.element, static_cast<std::uint64_t>(in.imm)};
  if (literal.dtype == DType::boolean) return literal.bits != 0 ? "true" : "false";
  if (is_signed(literal.dtype)) return std::to_string(literal.as_integer());
  if (!is_float(literal.dtype)) return std::to_string(literal.bits);
  const double value = literal.as_double();
  if (std::isnan(value)) return fmt::format("nan({:#x})", literal.bits);
  if (literal.dtype == DType::f64) return fmt::format("{}", value);
  return fmt::format("{}", static_cast<float>(value));
}

/// As in `store @1[%4 + 8, step 2] = %7 if %5 aligned`.
std::string access(const Instruction& in) {
  static constexpr std::array orderings{"", " relaxed", " acquire", " release"};
  std::string text(name_of(in.opcode));
  if (in.opcode == Opcode::atomic) text += fmt::format(" {}", ir::info(in.op).name);
  text += fmt::format(" @{}[{}", in.access.array, operand(in, 0));
  if (in.imm != 0) text += fmt::format(" + {}", in.imm);
  if (in.access.stride != 1) text += fmt::format(", step {}", in.access.stride);
  text += ']';
  if (in.opcode == Opcode::copy_async) {
    text += fmt::format(" = @{}[{}]", in.access.source, operand(in, 2));
  } else if (in.operands.size() > 2) {
    text += (in.opcode == Opcode::store ? " = " : ", ") + operand(in, 2);
  }
  if (in.operands.size() > 1 && in.operands[1] != no_value) text += " if " + operand(in, 1);
  if (in.access.aligned) text += " aligned";
  if (in.access.transposed) text += " transposed";
  if (in.access.streaming) text += " streaming";
  return text + orderings.at(static_cast<std::size_t>(in.access.ordering));
}

std::string right_side(const Instruction& in) {
  if (is_access(in.opcode)) return access(in);
  switch (in.opcode) {
    case Opcode::constant: return constant(in);
    case Opcode::parameter: return fmt::format("parameter ${}", in.imm);
    case Opcode::compute: return std::string(ir::info(in.op).name) + operands(in);
    case Opcode::extract: return fmt::format("extract{}[{}]", operands(in), in.imm);
    case Opcode::match: return fmt::format("match{}, {} bits", operands(in), in.imm);
    case Opcode::mma:
    case Opcode::narrow_pair:
      return fmt::format("{} {}{}", name_of(in.opcode), ir::name_of(static_cast<DType>(in.imm)),
                         operands(in));
    case Opcode::await_copies: return fmt::format("await_copies but {}", in.imm);
    case Opcode::permute:
      return fmt::format("permute{} [{}]", operands(in), fmt::join(in.pattern, " "));
    default: return std::string(name_of(in.opcode)) + operands(in);
  }
}

std::string declaration(const Array& array) {
  const std::string_view element = ir::name_of(array.element);
  if (array.space == Space::global) {
    return fmt::format("global {}[]{}", element, array.written ? " written" : "");
  }
  const char* space = array.space == Space::shared ? "shared" : "local";
  return fmt::format("{} {}[{}]", space, element, array.size);
}

}  // namespace

std::string print(const Kernel& kernel, Value instruction) {
  const Instruction& in = kernel.code.at(instruction);
  if (in.opcode == Opcode::end) return "}";
  if (in.opcode == Opcode::else_begin) return "} else {";
  if (in.opcode == Opcode::for_begin) {
    return fmt::format("for %{}: {} from {} below {} by {} {{", instruction, to_string(in.type),
                       operand(in, 0), operand(in, 1), operand(in, 2));
  }
  if (!has_result(in.opcode)) return right_side(in) + (opens_block(in.opcode) ? " {" : "");
  return fmt::format("%{}: {} = {}", instruction, to_string(in.type), right_side(in));
}

std::string print(const Kernel& kernel) {
  std::string text = fmt::format("kernel {} group_size {}{} {{\n", kernel.name, kernel.group_size,
                                 kernel.instances > 1 ? " batch" : "");
  for (std::size_t i = 0; i < kernel.arrays.size(); ++i) {
    text += fmt::format("  @{}: {}\n", i, declaration(kernel.arrays[i]));
  }
  for (std::size_t i = 0; i < kernel.parameters.size(); ++i) {
    text += fmt::format("  ${}: {}\n", i, ir::name_of(kernel.parameters[i]));
  }
  int depth = 1;
  for (Value v = 0; v < kernel.code.size(); ++v) {
    const Opcode opcode = kernel.code[v].opcode;
    if (closes_block(opcode)) depth = std::max(depth - 1, 1);
    text += fmt::format("{:{}}{}\n", "", 2 * depth, print(kernel, v));
    if (opens_block(opcode)) ++depth;
  }
  return text + "}\n";
}

}  // namespace kiln::detail::kernel
