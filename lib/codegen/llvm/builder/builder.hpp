#pragma once

#include <llvm-c/Core.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "codegen/llvm/builder/machine.hpp"
#include "codegen/llvm/builder/value.hpp"

namespace kiln::detail::codegen::cpu {

/// Builds a module of one function. It stands on LLVM's C interface, whose headers compile in a
/// small part of the time that the C++ ones take.
class Builder {
 public:
  /// Opens the function `void name(ptr, i32, i32)`.
  Builder(const std::string& name, Machine machine);

  [[nodiscard]] const Machine& machine() const { return machine_; }
  [[nodiscard]] LLVMModuleRef module() const { return module_; }
  [[nodiscard]] LLVMBuilderRef raw() const { return builder_.get(); }
  [[nodiscard]] LLVMValueRef argument(unsigned position) const;

  /// A bool is an `i1`, a 16-bit float an `i16`, and one lane a scalar.
  [[nodiscard]] LLVMTypeRef type(Type type) const;
  [[nodiscard]] LLVMTypeRef shaped(LLVMTypeRef element, int lanes) const;
  [[nodiscard]] LLVMTypeRef pointer_type() const;
  [[nodiscard]] LLVMContextRef context() const { return context_.get(); }

  /// Constants with every lane the same: from their bits, and from a number.
  Val bits(Type type, std::uint64_t bits);
  Val number(Type type, double value);
  /// 0, step, 2 step, ...
  Val ramp(Type type, int step);

  /// Calls an intrinsic; `overloads` are the types that its full name spells.
  LLVMValueRef intrinsic(std::string_view name, std::vector<LLVMTypeRef> overloads,
                         std::vector<LLVMValueRef> arguments);
  /// Calls a function of the C library, which LLVM may neither fold nor replace.
  LLVMValueRef call(const std::string& name, LLVMTypeRef result,
                    std::vector<LLVMValueRef> arguments);
  /// Attaches metadata that is a list of constants, perhaps after a label.
  void annotate(LLVMValueRef instruction, std::string_view kind, std::string_view label,
                const std::vector<int>& numbers);

  /// Stack memory that lives as long as the function.
  LLVMValueRef stack(LLVMTypeRef type, unsigned alignment = 0);

  LLVMBasicBlockRef block(const char* name);
  /// Continues in `block`, which is moved to the end of the function.
  void enter(LLVMBasicBlockRef block);
  void jump(LLVMBasicBlockRef to);
  LLVMValueRef branch(Val condition, LLVMBasicBlockRef if_set, LLVMBasicBlockRef if_clear);

  enum class Odds : std::uint8_t { unknown, rare };
  /// Runs `body` if the one-lane `condition` holds.
  void when(Val condition, const std::function<void()>& body, Odds odds = Odds::unknown);
  /// Runs `body` until it gives false.
  void repeat(const std::function<Val()>& body);

 private:
  void add_attribute(std::string_view key, std::string_view value);

  Machine machine_;
  std::unique_ptr<LLVMOpaqueContext, void (*)(LLVMContextRef)> context_;
  LLVMModuleRef module_;  // the context owns it
  std::unique_ptr<LLVMOpaqueBuilder, void (*)(LLVMBuilderRef)> builder_;
  LLVMValueRef function_ = nullptr;
};

/// A mutable value. It starts on the stack, and the first pass moves it to registers.
class Variable {
 public:
  explicit Variable(Val initial);
  [[nodiscard]] Val get() const;
  void set(Val value) const;

 private:
  Val slot_;
};

}  // namespace kiln::detail::codegen::cpu
