#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <unordered_map>
#include <vector>

#include "ir/kernel/kernel.hpp"
#include "ir/literal.hpp"

namespace kiln::detail::kernel {

/// Writes a kernel, and tidies as it goes so that schedules can be naive. A pure instruction that
/// exists already is reused, and a new one is placed outside every loop that it does not depend on.
/// A shuffle, and a plain load from an array that is not `written`, count as pure, but never leave
/// an `if`.
/// One-lane operands are splat where vectors meet them.
class Builder {
 public:
  using Body = std::function<void()>;

  explicit Builder(int group_size = 1);

  /// Declares an array, and gives its number for `Access::array`.
  std::uint32_t array(const Array& array);
  /// Declares the next scalar parameter.
  Value parameter(DType dtype);
  Value group_id();
  Value thread_id();

  Value constant(ir::Literal value);
  Value integer(DType dtype, std::int64_t value);
  /// `value` in the element type of `like`.
  Value like(Value like, std::int64_t value) { return integer(type(like).element, value); }

  /// Any operation but the casts. 16-bit floats are widened and rounded around it.
  Value compute(ScalarOp op, std::vector<Value> operands);
  Value cast(Value value, DType to);
  Value bitcast(Value value, DType to);
  Value add(Value a, Value b) { return compute(ScalarOp::add, {a, b}); }
  Value sub(Value a, Value b) { return compute(ScalarOp::sub, {a, b}); }
  Value mul(Value a, Value b) { return compute(ScalarOp::mul, {a, b}); }
  Value less(Value a, Value b) { return compute(ScalarOp::lt, {a, b}); }
  Value at_most(Value a, Value b) { return compute(ScalarOp::le, {a, b}); }
  Value equal(Value a, Value b) { return compute(ScalarOp::eq, {a, b}); }
  Value negate(Value condition) { return compute(ScalarOp::bit_not, {condition}); }
  /// In these two, a condition of `no_value` is true.
  Value select(Value condition, Value a, Value b);
  Value both(Value a, Value b);
  /// For a value that is not negative and a positive constant.
  Value quotient(Value value, std::int64_t divisor);
  Value remainder(Value value, std::int64_t divisor);

  /// The value with `lanes` lanes, which it has already unless it has one.
  Value splat(Value value, int lanes);
  Value lane_ids(Type type);
  Value extract(Value vector, int lane);
  Value pack(std::vector<Value> lanes);
  Value permute(Value a, Value b, std::vector<int> pattern);
  Value any(Value condition);

  Value load(const Access& access, Value index, std::int64_t offset = 0, int lanes = 1,
             Value mask = no_value);
  void store(const Access& access, Value index, std::int64_t offset, Value value,
             Value mask = no_value);
  Value atomic(ScalarOp op, std::uint32_t array, Value index, Value value, Value mask = no_value);
  void prefetch(std::uint32_t array, Value index, std::int64_t offset);

  Value variable(Value initial);
  Value get(Value variable);
  void set(Value variable, Value value);

  void for_range(Value first, Value limit, Value step, const std::function<void(Value)>& body);
  void loop(const Body& body);
  void break_if(Value condition);
  /// A condition of `no_value` is true.
  void if_then(Value condition, const Body& then, const Body& otherwise = nullptr);

  void barrier();
  Value shuffle(Value value, Value lane);
  Value ballot(Value condition);
  Value match(Value value, int bits);

  Value load_matrices(std::uint32_t array, Value index, std::int64_t offset, bool transposed);
  Value mma(DType factors, Value a, Value b, Value sums);
  Value narrow_pair(DType to, Value first, Value second);
  Value rough_exp2(Value value);

  void copy_async(std::uint32_t array, Value index, std::uint32_t source, Value from, Value mask);
  void commit_copies();
  void await_copies(int unfinished);

  [[nodiscard]] Type type(Value value) const { return code_[value].type; }
  [[nodiscard]] int lanes(Value value) const { return code_[value].type.lanes; }
  /// Whether it is a bool or integer constant with that value.
  [[nodiscard]] bool is_constant(Value value, std::int64_t expected) const;

  /// The kernel, without the instructions that nothing uses.
  [[nodiscard]] Kernel finish(std::string name) const;

 private:
  struct Block {
    Value opener = no_value;
    std::vector<Value> code;
  };
  /// The block that a value was placed in, which is open if `blocks_[depth]` has that opener.
  struct Home {
    std::size_t depth = 0;
    Value opener = no_value;
  };
  struct Hash {
    std::size_t operator()(const Instruction& instruction) const;
  };

  Value place(Instruction instruction, std::size_t depth);
  Value effect(Instruction instruction);
  Value pure(Instruction instruction);
  [[nodiscard]] std::size_t outermost_depth(const Instruction& instruction) const;
  Value operation(ScalarOp op, DType result, std::vector<Value> operands);
  Value fold(ScalarOp op, const std::vector<Value>& operands);
  Value unsigned_operation(ScalarOp op, Value value, std::int64_t operand);
  void block(Instruction opener, const std::function<void(Value)>& body);

  Kernel kernel_;
  std::vector<Instruction> code_;
  std::vector<Home> homes_;
  std::vector<Block> blocks_;
  std::unordered_map<Instruction, Value, Hash> known_;
  /// Loads from written arrays since the last store, barrier, branch or loop.
  std::unordered_map<Instruction, Value, Hash> recent_loads_;
  std::unordered_map<Value, Value> contents_;  ///< of variables, since the last branch or loop
};

}  // namespace kiln::detail::kernel
