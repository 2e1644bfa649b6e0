#include "passes/sort/sort_builder.hpp"

namespace kiln::detail::passes::sort {

SortBuilder::SortBuilder(Plan& plan, int group_size)
    : Builder(group_size), plan_(plan), length_(size(plan.problem.length)) {
  if (plan.problem.stride != 1) stride_ = size(plan.problem.stride);
}

Value SortBuilder::argument(DType dtype, std::int64_t value) {
  launch_.parameters.emplace_back(ir::Literal::integer(dtype, value));
  return parameter(dtype);
}

Value SortBuilder::size(std::int64_t value) { return argument(plan_.problem.index, value); }

// The mask shows back ends that no shift by it is too long.
Value SortBuilder::shift(int bits) {
  return bit_op(ScalarOp::bit_and, argument(key_type(), bits), (8 * size_of(key_type())) - 1);
}

std::pair<Value, Value> SortBuilder::divide(Value value, Value divisor) {
  const DType dtype = type(value).element;
  const DType natural = dtype == DType::i64 ? DType::u64 : DType::u32;
  const Value whole =
      cast(compute(ScalarOp::div, {cast(value, natural), cast(divisor, natural)}), dtype);
  return {whole, sub(value, mul(whole, cast(divisor, dtype)))};
}

void SortBuilder::for_each(Value limit, const std::function<void(Value)>& body) {
  for_range(like(limit, 0), limit, like(limit, 1), body);
}

std::uint32_t SortBuilder::bind(ir::LogicalBufferId buffer, DType element, bool written) {
  launch_.buffers.push_back(buffer);
  return array({.element = element, .written = written});
}

std::uint32_t SortBuilder::on_chip(Space space, DType element, std::int64_t count) {
  return array({space, element, count, true});
}

Value SortBuilder::row_start(Value row, bool is_tensor) {
  if (!is_tensor || stride_ == no_value) return mul(row, length_);
  const auto [outer, inner] = divide(row, stride_);
  return add(mul(outer, mul(length_, stride_)), inner);
}

Records SortBuilder::bind_scratch(const Scratch& scratch, Value row, bool written) {
  Records records{bind(scratch.items, plan_.stored_item(), written)};
  if (plan_.separate_indices()) {
    records.indices = bind(scratch.indices, plan_.problem.index, written);
  }
  records.start = row_start(row, false);
  return records;
}

Records SortBuilder::source(const std::optional<Scratch>& scratch, Value row) {
  if (scratch) return bind_scratch(*scratch, row, false);
  return {bind(plan_.input, plan_.bits_type(), false), 0, true, row_start(row, true)};
}

Records SortBuilder::sink(const std::optional<Scratch>& scratch, Value row) {
  if (scratch) return bind_scratch(*scratch, row, true);
  Records records{.is_tensor = true, .start = row_start(row, true)};
  if (plan_.problem.values) records.items = bind(plan_.values, plan_.bits_type(), true);
  if (plan_.problem.indices) records.indices = bind(plan_.indices, DType::i64, true);
  return records;
}

Records SortBuilder::records_on_chip(Space space, std::int64_t count) {
  Records records{on_chip(space, plan_.stored_item(), count)};
  if (plan_.separate_indices()) records.indices = on_chip(space, plan_.problem.index, count);
  return records;
}

Value SortBuilder::address(const Records& records, Value position) {
  if (records.start == no_value) return position;
  const bool strided = records.is_tensor && stride_ != no_value;
  return add(records.start, strided ? mul(wide(position), stride_) : wide(position));
}

Record SortBuilder::read(const Records& from, Value position, int offset, Value mask) {
  if (from.is_tensor && stride_ != no_value) position = plus(position, std::exchange(offset, 0));
  const Value at = address(from, position);
  const Value word = load({from.items}, at, offset, 1, mask);
  const Value item = cast(word, key_type());
  if (from.is_tensor) return {items_are_keys() ? encode(item) : item, wide(plus(position, offset))};
  if (plan_.packed()) return {item, cast(bit_op(ScalarOp::shr, word, 32), DType::i32)};
  return {item, plan_.problem.indices ? load({from.indices}, at, offset, 1, mask) : no_value};
}

void SortBuilder::write(const Records& to, Value position, const Record& record, Value mask) {
  const Value at = address(to, position);
  const auto put = [&](std::uint32_t array, Value value) { store({array}, at, 0, value, mask); };
  if (to.is_tensor) {
    // An integer's encoding is its own inverse.
    const Value bits = items_are_keys() && plan_.problem.values ? encode(record.item) : record.item;
    if (plan_.problem.values) put(to.items, cast(bits, plan_.bits_type()));
    if (plan_.problem.indices) put(to.indices, cast(record.index, DType::i64));
  } else if (plan_.packed()) {
    const Value high = bit_op(ScalarOp::shl, cast(record.index, DType::u64), 32);
    put(to.items, compute(ScalarOp::bit_or, {high, cast(record.item, DType::u64)}));
  } else {
    put(to.items, cast(record.item, plan_.bits_type()));
    if (plan_.problem.indices) put(to.indices, record.index);
  }
}

bool SortBuilder::items_are_keys() const {
  return !is_float(plan_.problem.dtype) || !plan_.problem.values;
}

Value SortBuilder::encode(Value bits) {
  const DType dtype = plan_.problem.dtype;
  const auto word = [&](std::uint64_t value) { return constant({key_type(), value}); };
  const std::uint64_t ones = ir::Literal::highest(plan_.bits_type()).bits;
  const Value sign = word((ones >> 1) + 1);
  Value result = is_signed(dtype) ? compute(ScalarOp::bit_xor, {bits, sign}) : bits;
  if (is_float(dtype)) {  // both zeros meet in the middle, and every NaN at the top
    const Value size = compute(ScalarOp::bit_and, {bits, word(ones >> 1)});
    const Value ordered = select(less(bits, sign), add(sign, size), sub(sign, size));
    result = select(less(word(ir::Literal::highest(dtype).bits), size), word(ones), ordered);
  }
  return plan_.problem.descending ? compute(ScalarOp::bit_xor, {result, word(ones)}) : result;
}

Value SortBuilder::key(const Record& record) {
  return items_are_keys() ? record.item : encode(record.item);
}

Value SortBuilder::digit(const Record& record, Value shift, int bits) {
  const Value shifted = compute(ScalarOp::shr, {key(record), cast(shift, key_type())});
  return bit_op(ScalarOp::bit_and, cast(shifted, DType::i32), (1 << bits) - 1);
}

Value SortBuilder::precedes(Value a, Value position_a, Value b, Value position_b) {
  return compute(ScalarOp::bit_or, {less(a, b), both(equal(a, b), less(position_a, position_b))});
}

void SortBuilder::launch(const std::string& name, std::int64_t groups, const std::string& schedule,
                         double bytes, double operations) {
  const auto count = static_cast<double>(plan_.problem.count());
  launch_.kernel = std::make_shared<const kernel::Kernel>(finish("sort_" + name));
  launch_.groups = groups;
  launch_.schedule = schedule;
  launch_.bytes = bytes * count;
  launch_.operations = operations * count;
  plan_.program.steps.push_back({std::move(launch_)});
}

}  // namespace kiln::detail::passes::sort
