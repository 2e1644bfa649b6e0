#include "codegen/c/print.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <vector>

#include "codegen/c/batches.hpp"
#include "codegen/c/cuda_matrices.hpp"
#include "codegen/c/memory.hpp"
#include "codegen/c/scalar.hpp"
#include "codegen/c/shared_division.hpp"
#include "ir/kernel/opcodes.hpp"
#include "ir/support.hpp"

namespace kiln::detail::codegen {
namespace {

using kernel::Instruction;
using kernel::Opcode;
using kernel::Space;
using kernel::Value;

/// CUDA allows a kernel to declare this much shared memory. More is given to it at its launch.
constexpr std::int64_t most_static_bytes = 48 << 10;

std::int64_t aligned_bytes(const kernel::Array& array) {
  return round_up(array.size * size_of(array.element), 16);
}

/// Each value is a `const` named after its position, so that the text reads beside the kernel's.
class Printer {
 public:
  Printer(const kernel::Kernel& kernel, ir::Language language)
      : kernel_(kernel),
        unit_(language == ir::Language::cuda ? c::cuda_dialect() : c::opencl_dialect()),
        names_(kernel.code.size()) {
    if (language == ir::Language::cuda) shared_divisions_ = c::find_shared_divisions(kernel);
  }

  std::string run() {
    const std::string signature =
        fmt::format("{}\n{}({})", fmt::format(fmt::runtime(words().kernel), kernel_.group_size),
                    c_entry_name(kernel_), fmt::join(take_arguments(), ", "));
    declare_arrays();
    for (at_ = 0; at_ < kernel_.code.size(); ++at_) {
      const Opcode opcode = in().opcode;
      if (closes_block(opcode)) --depth_;
      statement();
      if (opens_block(opcode)) ++depth_;
    }
    const bool waits = std::ranges::count(kernel_.code, Opcode::barrier, &Instruction::opcode) > 0;
    return fmt::format("{}\n{}{} {{\n{}}}\n", unit_.text(), waits ? words().with_barriers : "",
                       signature, body_);
  }

 private:
  [[nodiscard]] const c::Vocabulary& words() const { return unit_.words(); }
  [[nodiscard]] const Instruction& in() const { return kernel_.code[at_]; }
  [[nodiscard]] const std::string& operand(std::size_t i) const { return names_[in().operands[i]]; }
  [[nodiscard]] kernel::Type operand_type(std::size_t i) const {
    return kernel_.code[in().operands[i]].type;
  }
  [[nodiscard]] std::vector<std::string> operands() const {
    std::vector<std::string> names;
    for (const Value v : in().operands) names.push_back(names_[v]);
    return names;
  }

  template <class... Args>
  void line(fmt::format_string<Args...> format, Args&&... args) {
    body_.append(2 * depth_, ' ');
    body_ += fmt::format(format, std::forward<Args>(args)...);
    body_ += '\n';
  }

  /// Gives the function's declarators, and writes what a batch needs to choose among them.
  std::vector<std::string> take_arguments() {
    std::vector<c::Argument> list;
    for (std::size_t i = 0; i < kernel_.arrays.size(); ++i) {
      const kernel::Array& array = kernel_.arrays[i];
      if (array.space != Space::global) continue;
      const std::string element = unit_.stored_type(array.element);
      list.push_back({unit_.pointer(array.written ? "" : "const", array.space, element),
                      fmt::format("a{}", i), true});
    }
    for (std::size_t i = 0; i < kernel_.parameters.size(); ++i)
      list.push_back({unit_.stored_type(kernel_.parameters[i]), fmt::format("p{}", i)});
    if (kernel_.instances > 1) {
      c::Prologue prologue = c::batch_prologue(unit_, std::move(list), kernel_.instances);
      for (const std::string& text : prologue.lines) line("{}", text);
      list = std::move(prologue.arguments);
    }
    std::vector<std::string> declarators;
    declarators.reserve(list.size());
    for (const c::Argument& it : list) declarators.push_back(it.type + " " + it.name);
    return declarators;
  }

  void declare_arrays() {
    const bool is_dynamic = !words().dynamic_shared.empty() && dynamic_shared_bytes(kernel_) > 0;
    if (is_dynamic) line("{};", fmt::format(fmt::runtime(words().dynamic_shared), "shared"));
    std::int64_t offset = 0;
    for (std::size_t i = 0; i < kernel_.arrays.size(); ++i) {
      const kernel::Array& array = kernel_.arrays[i];
      if (array.space == Space::global) continue;
      if (is_dynamic && array.space == Space::shared) {
        line("{0}* const a{1} = ({0}*)(shared + {2});", unit_.stored_type(array.element), i,
             offset);
        offset += aligned_bytes(array);
        continue;
      }
      line("{}{} a{}[{}] __attribute__((aligned(16)));",
           array.space == Space::shared ? words().shared : "", unit_.stored_type(array.element), i,
           array.size);
    }
  }

  /// Names the current instruction's result, and gives its type and that name.
  std::string declarator() {
    const kernel::Type type = in().type;
    names_[at_] = fmt::format("v{}", at_);
    return (type.lanes == 1 ? unit_.type(type.element) : unit_.carrier(type)) + " " + names_[at_];
  }

  c::Place place() {
    const Space space = kernel_.arrays[in().access.array].space;
    std::string index = operand(0);
    if (in().imm != 0) {
      // Only in a global array can the sum of an i32 and the offset overflow and be in range.
      const bool narrow = space != Space::global && std::in_range<std::int32_t>(in().imm);
      index +=
          " + " + unit_.literal(ir::Literal::integer(narrow ? DType::i32 : DType::i64, in().imm));
    }
    const bool masked = in().operands.size() > 1 && in().operands[1] != kernel::no_value;
    return {space,     in().access,
            in().type, fmt::format("a{}", in().access.array),
            index,     masked ? operand(1) : ""};
  }

  void constant() {
    const ir::Literal value{in().type.element, static_cast<std::uint64_t>(in().imm)};
    names_[at_] = unit_.literal(value);
    if (!is_float(value.dtype)) return;
    const std::string bits = names_[at_];
    line("const {} = {};  // {:.9g}", declarator(), bits, value.as_double());
  }

  void statement() {
    switch (in().opcode) {
      case Opcode::constant: return constant();
      case Opcode::store: return line("{};", c::store(unit_, place(), operand(2)));
      case Opcode::prefetch:
        if (words().prefetch.empty() || place().space != Space::global) return;
        return line("{};", fmt::format(fmt::runtime(words().prefetch), place().address()));
      case Opcode::variable: return line("{} = {};", declarator(), operand(0));
      case Opcode::set: return line("{} = {};", operand(0), operand(1));
      case Opcode::for_begin:
        line("#pragma unroll 1");
        return line("for ({0} = {1}; v{4} < {2}; v{4} += {3}) {{", declarator(), operand(0),
                    operand(1), operand(2), at_);
      case Opcode::loop_begin: line("#pragma unroll 1"); return line("for (;;) {{");
      case Opcode::break_if: return line("if ({}) break;", operand(0));
      case Opcode::if_begin: return line("if ({}) {{", operand(0));
      case Opcode::else_begin: return line("}} else {{");
      case Opcode::end: return line("}}");
      case Opcode::copy_async:
        return line("{};", c::copy_async(unit_, place(),
                                         fmt::format("&a{}[{}]", in().access.source, operand(2))));
      case Opcode::commit_copies:
      case Opcode::await_copies: return line("{};", c::copy_fence(in()));
      case Opcode::barrier: return line("{};", words().barrier);
      default:
        const std::string value = expression();
        return line("{}{} = {};", words().immutable, declarator(), value);
    }
  }

  std::string expression() {
    switch (in().opcode) {
      case Opcode::parameter: return fmt::format("p{}", in().imm);
      case Opcode::group_id:
        return std::string(words().group_id) + (kernel_.instances > 1 ? " - first_group" : "");
      case Opcode::thread_id: return std::string(words().thread_id);
      case Opcode::compute:
        if (shared_divisions_.contains(at_))
          return c::shared_division(unit_, operand(0), operand(1));
        return c::compute(unit_, in().op, operand_type(in().op == ScalarOp::select ? 1 : 0).element,
                          in().type.element, operands());
      case Opcode::extract:
        return c::extract(unit_, operand_type(0), operand(0), static_cast<int>(in().imm));
      case Opcode::pack: return c::pack(unit_, in().type, operands());
      case Opcode::load: return c::load(unit_, place());
      case Opcode::atomic: return c::atomic(unit_, place(), in().op, operand(2));
      case Opcode::load_matrices: return c::load_matrices(unit_, place());
      case Opcode::mma:
      case Opcode::narrow_pair:
      case Opcode::rough_exp2: return c::matrix_operation(unit_, in(), operands());
      case Opcode::get: return operand(0);
      case Opcode::shuffle:
        if (words().shuffle.empty()) break;
        return fmt::format(fmt::runtime(words().shuffle), operand(0), operand(1));
      case Opcode::ballot:
        if (words().ballot.empty()) break;
        return fmt::format(fmt::runtime(words().ballot), operand(0));
      case Opcode::match:
        if (auto call = unit_.dialect().match(unit_, operand(0), static_cast<int>(in().imm)))
          return *std::move(call);
        break;
      default: break;
    }
    fail("kernel {} uses {}, which this target does not have", kernel_.name, name_of(in().opcode));
  }

  const kernel::Kernel& kernel_;
  c::Unit unit_;
  std::vector<std::string> names_;
  std::set<Value> shared_divisions_;
  std::string body_;
  std::size_t depth_ = 1;
  Value at_ = 0;
};

}  // namespace

int dynamic_shared_bytes(const kernel::Kernel& kernel) {
  const std::int64_t bytes = shared_bytes(kernel);
  return bytes > most_static_bytes ? static_cast<int>(bytes) : 0;
}

std::string c_text(const kernel::Kernel& kernel, ir::Language language) {
  return Printer(kernel, language).run();
}

}  // namespace kiln::detail::codegen
