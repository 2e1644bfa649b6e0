#pragma once

#include <string>

#include "ir/kernel/builder.hpp"
#include "passes/sort/plan.hpp"

namespace kiln::detail::passes::sort {

using kernel::no_value;
using kernel::Space;
using kernel::Value;

/// An element in registers. The item is a u32 or a u64: its key, or its own bits where the key
/// would lose them, as it does the sign of a zero and the payload of a NaN.
struct Record {
  Value item = no_value, index = no_value;
};

/// One row of records, or of the tensors that they come from and go to.
struct Records {
  std::uint32_t items = 0, indices = 0;  ///< arrays
  bool is_tensor = false;
  Value start = no_value;  ///< none for arrays on chip
};

/// Builds one launch of a sort: its kernel, and the arguments beside it.
class SortBuilder : public kernel::Builder {
 public:
  SortBuilder(Plan& plan, int group_size);

  [[nodiscard]] const Plan& plan() const { return plan_; }
  [[nodiscard]] DType key_type() const { return plan_.key_bits() == 64 ? DType::u64 : DType::u32; }

  Value number(std::int64_t value) { return integer(DType::i32, value); }
  /// A value, or a new parameter, in the problem's index type.
  Value wide(Value value) { return cast(value, plan_.problem.index); }
  Value size(std::int64_t value);
  /// A new parameter in the key's type.
  Value shift(int bits);
  Value length() const { return length_; }

  Value plus(Value a, std::int64_t b) { return add(a, like(a, b)); }
  Value times(Value a, std::int64_t b) { return mul(a, like(a, b)); }
  Value least(Value a, Value b) { return compute(ScalarOp::min, {a, b}); }
  Value bit_op(ScalarOp op, Value a, std::int64_t b) { return compute(op, {a, like(a, b)}); }
  /// The quotient and the remainder.
  std::pair<Value, Value> divide(Value value, Value divisor);
  /// A loop from 0 by 1.
  void for_each(Value limit, const std::function<void(Value)>& body);

  std::uint32_t bind(ir::LogicalBufferId buffer, DType element, bool written);
  std::uint32_t on_chip(Space space, DType element, std::int64_t count);

  /// A row of the scratch buffers if there are any, and otherwise of the input or of the results.
  Records source(const std::optional<Scratch>& scratch, Value row);
  Records sink(const std::optional<Scratch>& scratch, Value row);
  Records records_on_chip(Space space, std::int64_t count);

  Record read(const Records& from, Value position, int offset = 0, Value mask = no_value);
  void write(const Records& to, Value position, const Record& record, Value mask = no_value);

  /// An unsigned integer whose order is the sort's.
  Value key(const Record& record);
  /// `bits` bits of the key from `shift` up, as an i32.
  Value digit(const Record& record, Value shift, int bits);
  /// Whether the key `a` at `position_a` comes before the key `b` at `position_b`.
  Value precedes(Value a, Value position_a, Value b, Value position_b);

  /// Adds the launch to the plan. The estimates are for each element.
  void launch(const std::string& name, std::int64_t groups, const std::string& schedule,
              double bytes, double operations);

 private:
  Value argument(DType dtype, std::int64_t value);
  [[nodiscard]] bool items_are_keys() const;
  Value encode(Value bits);
  Value row_start(Value row, bool is_tensor);
  Records bind_scratch(const Scratch& scratch, Value row, bool written);
  Value address(const Records& records, Value position);

  Plan& plan_;
  ir::Launch launch_;
  Value length_;
  Value stride_ = no_value;  ///< none if it is 1
};

}  // namespace kiln::detail::passes::sort
