#pragma once

#include <llvm-c/Types.h>

#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

#include "ir/kernel/kernel.hpp"

// Typed LLVM values with C++'s operators, so that code which emits a formula reads as that formula.
// Each operator is one LLVM instruction, with LLVM's meaning: `arithmetic.hpp` makes them total.

namespace kiln::detail::codegen::cpu {

class Builder;
using kernel::Type;

struct Val {
  Builder* builder = nullptr;
  LLVMValueRef ref = nullptr;
  Type type;

  [[nodiscard]] DType element() const { return type.element; }
  [[nodiscard]] int lanes() const { return type.lanes; }
  [[nodiscard]] LLVMTypeRef llvm_type() const;
  /// Another value of this type, and constants of it.
  [[nodiscard]] Val with(LLVMValueRef other) const { return {builder, other, type}; }
  [[nodiscard]] Val number(double value) const;
  [[nodiscard]] Val bits(std::uint64_t bits) const;
};

/// A value, or a number that takes the type of the value beside it.
class Operand {
 public:
  Operand(Val value) : value_(value) {}        // NOLINT(*-explicit-*)
  Operand(double number) : number_(number) {}  // NOLINT(*-explicit-*)
  [[nodiscard]] Val like(Val other) const {
    return value_.ref != nullptr ? value_ : other.number(number_);
  }

 private:
  Val value_;
  double number_ = 0;
};

/// The integer types of an element's size.
DType unsigned_type(DType dtype);
DType signed_type(DType dtype);

Val operator-(Val a);
Val operator~(Val a);
Val operator+(Val a, Operand b);
Val operator-(Val a, Operand b);
Val operator*(Val a, Operand b);
Val operator/(Val a, Operand b);
Val operator&(Val a, Operand b);
Val operator|(Val a, Operand b);
Val operator^(Val a, Operand b);
Val operator<<(Val a, Operand b);
Val operator>>(Val a, Operand b);

// As in C++, only `not_equal` holds for a NaN.
Val equal(Val a, Operand b);
Val not_equal(Val a, Operand b);
Val operator<(Val a, Operand b);
Val operator<=(Val a, Operand b);
Val operator>(Val a, Operand b);
Val operator>=(Val a, Operand b);
Val is_nan(Val a);

Val select(Val condition, Val a, Operand b);
/// `a`, unless the limit is beyond it. A NaN in `a` stays. One instruction on x86.
Val at_most(Val a, Operand limit);
Val at_least(Val a, Operand limit);

/// An intrinsic whose operands and result have one type.
Val intrinsic(std::string_view intrinsic, const std::vector<Val>& operands);
Val fma(Val a, Operand b, Operand c);
Val abs(Val a);
Val copysign(Val size, Val sign);

/// The same bits as another element type.
Val reinterpret(Val a, DType to);
/// The same number as another element type. From float to integer it must be in range.
Val convert(Val a, DType to);

Val splat(Val a, int lanes);
Val extract(Val a, Operand lane);
Val insert(Val a, Operand lane, Val item);
/// Lane i is lane `pattern[i]` of `a` followed by `b`, or anything where that is negative.
Val permute(Val a, Val b, const std::vector<int>& pattern);
/// `count` lanes from `first` on; past the end they repeat the last.
Val slice(Val a, int first, int count);
/// The lanes of vectors of one type, in order.
Val concatenate(std::vector<Val> parts);
Val any(Val a);

/// Applies `f`, which takes whole registers only, to operands of any one type.
Val by_register(const std::vector<Val>& operands,
                const std::function<Val(const std::vector<Val>&)>& f);

}  // namespace kiln::detail::codegen::cpu
