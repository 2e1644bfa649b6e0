#include "ir/kernel/builder.hpp"

#include <algorithm>
#include <utility>

#include "ir/scalar_ops.hpp"

namespace kiln::detail::kernel {
namespace {

bool has_effect(Opcode opcode) {
  using enum Opcode;
  switch (opcode) {
    case store:
    case atomic:
    case prefetch:
    case set:
    case for_begin:
    case loop_begin:
    case break_if:
    case if_begin:
    case else_begin:
    case end:
    case copy_async:
    case commit_copies:
    case await_copies:
    case barrier: return true;
    default: return false;
  }
}

}  // namespace

std::size_t Builder::Hash::operator()(const Instruction& instruction) const {
  auto hash = static_cast<std::size_t>(instruction.imm);
  const auto mix = [&](std::size_t word) { hash = (hash ^ word) * 0x9e3779b97f4a7c15U; };
  mix(static_cast<std::size_t>(instruction.opcode));
  mix(static_cast<std::size_t>(instruction.op));
  mix(instruction.access.array);
  for (const Value operand : instruction.operands) mix(operand);
  return hash;
}

Builder::Builder(int group_size) : blocks_(1) { kernel_.group_size = group_size; }

Value Builder::place(Instruction instruction, std::size_t depth) {
  const auto value = static_cast<Value>(code_.size());
  code_.push_back(std::move(instruction));
  homes_.push_back({depth, blocks_[depth].opener});
  blocks_[depth].code.push_back(value);
  return value;
}

Value Builder::effect(Instruction instruction) {
  const bool keeps_memory = !has_effect(instruction.opcode) || instruction.opcode == Opcode::set;
  if (!recent_loads_.empty() && (!keeps_memory || instruction.access.ordering != Ordering::plain))
    recent_loads_.clear();
  return place(std::move(instruction), blocks_.size() - 1);
}

std::size_t Builder::outermost_depth(const Instruction& instruction) const {
  if (instruction.operands.empty()) return 0;
  std::size_t available = 0;
  for (const Value operand : instruction.operands) {
    if (operand != no_value) available = std::max(available, homes_[operand].depth);
  }
  // Leaving only a branch would add work to the path that does not need it.
  std::size_t result = blocks_.size() - 1;
  for (std::size_t depth = result; depth > available; --depth) {
    const Opcode opener = code_[blocks_[depth].opener].opcode;
    if (opener == Opcode::for_begin || opener == Opcode::loop_begin) {
      result = depth - 1;
    } else if (instruction.opcode == Opcode::load || instruction.opcode == Opcode::shuffle) {
      break;
    }
  }
  return result;
}

Value Builder::pure(Instruction instruction) {
  const auto [entry, added] = known_.try_emplace(instruction, no_value);
  if (!added) {
    const Home home = homes_[entry->second];
    if (home.depth < blocks_.size() && blocks_[home.depth].opener == home.opener) {
      return entry->second;
    }
  }
  const std::size_t depth = outermost_depth(instruction);
  return entry->second = place(std::move(instruction), depth);
}

std::uint32_t Builder::array(const Array& array) {
  kernel_.arrays.push_back(array);
  return static_cast<std::uint32_t>(kernel_.arrays.size() - 1);
}

Value Builder::parameter(DType dtype) {
  kernel_.parameters.push_back(dtype);
  return pure({Opcode::parameter, {dtype}, {}, std::ssize(kernel_.parameters) - 1});
}

Value Builder::group_id() { return pure({Opcode::group_id}); }

Value Builder::thread_id() {
  return kernel_.group_size == 1 ? integer(DType::i32, 0) : pure({Opcode::thread_id});
}

Value Builder::constant(ir::Literal value) {
  return pure({Opcode::constant, {value.dtype}, {}, static_cast<std::int64_t>(value.bits)});
}

Value Builder::integer(DType dtype, std::int64_t value) {
  return constant(ir::Literal::integer(dtype, value));
}

bool Builder::is_constant(Value value, std::int64_t expected) const {
  const Instruction& instruction = code_[value];
  const DType dtype = instruction.type.element;
  return instruction.opcode == Opcode::constant && !is_float(dtype) &&
         std::cmp_equal(ir::Literal::integer(dtype, expected).bits,
                        static_cast<std::uint64_t>(instruction.imm));
}

Value Builder::operation(ScalarOp op, DType result, std::vector<Value> operands) {
  int width = 1;
  for (const Value operand : operands) width = std::max(width, lanes(operand));
  for (Value& operand : operands) operand = splat(operand, width);
  return pure({Opcode::compute, {result, width}, std::move(operands), 0, op});
}

// Only what unrolling exposes: the rest was folded in the graph, or is left to the back end.
Value Builder::fold(ScalarOp op, const std::vector<Value>& operands) {
  const Value a = operands.front();
  const Value b = operands.back();
  const std::int64_t ones = -1;
  switch (op) {
    case ScalarOp::add:
      if (is_constant(a, 0)) return b;
      [[fallthrough]];
    case ScalarOp::sub: return is_constant(b, 0) ? a : no_value;
    case ScalarOp::mul:
      if (is_constant(a, 1) || is_constant(b, 0)) return b;
      return is_constant(b, 1) || is_constant(a, 0) ? a : no_value;
    case ScalarOp::bit_and:
      if (is_constant(a, ones) || is_constant(b, 0)) return b;
      return is_constant(b, ones) || is_constant(a, 0) || a == b ? a : no_value;
    case ScalarOp::select:
      if (is_constant(a, 1)) return operands[1];
      return is_constant(a, 0) || operands[1] == b ? b : no_value;
    default: return no_value;
  }
}

Value Builder::compute(ScalarOp op, std::vector<Value> operands) {
  if (const Value folded = fold(op, operands); folded != no_value) return folded;
  const DType dtype = type(operands[op == ScalarOp::select ? 1 : 0]).element;
  const DType result = ir::is_comparison(op) ? DType::boolean : dtype;
  if (!is_half(dtype) || op == ScalarOp::select) return operation(op, result, std::move(operands));
  for (Value& operand : operands) {
    if (is_half(type(operand).element)) operand = cast(operand, DType::f32);
  }
  return cast(operation(op, is_half(result) ? DType::f32 : result, std::move(operands)), result);
}

Value Builder::cast(Value value, DType to) {
  const DType from = type(value).element;
  if (from == to) return value;
  if (code_[value].opcode == Opcode::constant && is_integer(from) && is_integer(to)) {
    return integer(to,
                   ir::Literal{from, static_cast<std::uint64_t>(code_[value].imm)}.as_integer());
  }
  if ((is_half(from) || is_half(to)) && from != DType::f32 && to != DType::f32) {
    value = operation(ScalarOp::cast, DType::f32, {value});
  }
  return operation(ScalarOp::cast, to, {value});
}

Value Builder::bitcast(Value value, DType to) {
  return type(value).element == to ? value : operation(ScalarOp::bitcast, to, {value});
}

Value Builder::select(Value condition, Value a, Value b) {
  return condition == no_value ? a : compute(ScalarOp::select, {condition, a, b});
}

Value Builder::both(Value a, Value b) {
  if (a == no_value || b == no_value) return std::min(a, b);
  const Value result = compute(ScalarOp::bit_and, {a, b});
  return is_constant(result, 1) ? no_value : result;
}

// Unsigned, so that a power of two is a bare shift or mask.
Value Builder::unsigned_operation(ScalarOp op, Value value, std::int64_t operand) {
  const DType dtype = type(value).element;
  if (is_constant(value, 0)) return value;
  const DType as_unsigned = size_of(dtype) == 8 ? DType::u64 : DType::u32;
  return cast(compute(op, {cast(value, as_unsigned), integer(as_unsigned, operand)}), dtype);
}

Value Builder::quotient(Value value, std::int64_t divisor) {
  return divisor == 1 ? value : unsigned_operation(ScalarOp::div, value, divisor);
}

Value Builder::remainder(Value value, std::int64_t divisor) {
  return divisor == 1 ? like(value, 0) : unsigned_operation(ScalarOp::rem, value, divisor);
}

Value Builder::splat(Value value, int lanes) {
  if (type(value).lanes == lanes) return value;
  return pure({Opcode::splat, {type(value).element, lanes}, {value}});
}

Value Builder::lane_ids(Type type) { return pure({Opcode::lane_ids, type}); }

Value Builder::extract(Value vector, int lane) {
  if (lanes(vector) == 1) return vector;
  if (code_[vector].opcode == Opcode::splat) return code_[vector].operands[0];
  return pure({Opcode::extract, {type(vector).element}, {vector}, lane});
}

Value Builder::pack(std::vector<Value> lanes) {
  if (lanes.size() == 1) return lanes[0];
  const Type result{type(lanes[0]).element, static_cast<int>(lanes.size())};
  return pure({Opcode::pack, result, std::move(lanes)});
}

Value Builder::permute(Value a, Value b, std::vector<int> pattern) {
  const int width = std::max(lanes(a), lanes(b));
  if (width == 1 && a == b) return splat(a, static_cast<int>(pattern.size()));
  if (pattern.size() == 1) return extract(pattern[0] < width ? a : b, pattern[0] % width);
  return pure({.opcode = Opcode::permute,
               .type = {type(a).element, static_cast<int>(pattern.size())},
               .operands = {splat(a, width), splat(b, width)},
               .pattern = std::move(pattern)});
}

Value Builder::any(Value condition) {
  return lanes(condition) == 1 ? condition : pure({Opcode::any, {DType::boolean}, {condition}});
}

Value Builder::load(const Access& access, Value index, std::int64_t offset, int lanes, Value mask) {
  const Array& array = kernel_.arrays[access.array];
  if (mask != no_value && is_constant(mask, 0)) return splat(constant({array.element, 0}), lanes);
  if (mask != no_value && is_constant(mask, 1)) mask = no_value;
  Instruction load{Opcode::load, {array.element, lanes}, {index, mask}, offset, {}, access};
  if (access.ordering != Ordering::plain) return effect(std::move(load));
  if (!array.written) return pure(std::move(load));
  const auto [known, added] = recent_loads_.try_emplace(load, no_value);
  if (added) known->second = effect(std::move(load));
  return known->second;
}

void Builder::store(const Access& access, Value index, std::int64_t offset, Value value,
                    Value mask) {
  effect({Opcode::store, type(value), {index, mask, value}, offset, {}, access});
}

Value Builder::atomic(ScalarOp op, std::uint32_t array, Value index, Value value, Value mask) {
  const Access access{.array = array, .aligned = lanes(value) > 1, .ordering = Ordering::relaxed};
  return effect({Opcode::atomic, type(value), {index, mask, value}, 0, op, access});
}

void Builder::prefetch(std::uint32_t array, Value index, std::int64_t offset) {
  effect({Opcode::prefetch, {kernel_.arrays[array].element}, {index}, offset, {}, {array}});
}

Value Builder::variable(Value initial) {
  return effect({Opcode::variable, type(initial), {initial}});
}

Value Builder::get(Value variable) {
  const auto [known, added] = contents_.try_emplace(variable, no_value);
  if (added) known->second = effect({Opcode::get, type(variable), {variable}});
  return known->second;
}

void Builder::set(Value variable, Value value) {
  value = splat(value, lanes(variable));
  effect({Opcode::set, type(variable), {variable, value}});
  contents_[variable] = value;
}

// A block joins its parent only when it closes, so what is hoisted meanwhile lands before it.
void Builder::block(Instruction opener, const std::function<void(Value)>& body) {
  blocks_.push_back({static_cast<Value>(code_.size())});
  contents_.clear();
  body(effect(std::move(opener)));
  effect({Opcode::end});
  contents_.clear();
  const Block closed = std::move(blocks_.back());
  blocks_.pop_back();
  blocks_.back().code.insert(blocks_.back().code.end(), closed.code.begin(), closed.code.end());
}

void Builder::for_range(Value first, Value limit, Value step,
                        const std::function<void(Value)>& body) {
  block({Opcode::for_begin, type(first), {first, limit, step}}, body);
}

void Builder::loop(const Body& body) {
  block({Opcode::loop_begin}, [&](Value /*opener*/) { body(); });
}

void Builder::break_if(Value condition) { effect({Opcode::break_if, {}, {condition}}); }

void Builder::if_then(Value condition, const Body& then, const Body& otherwise) {
  if (condition == no_value) {
    then();
    return;
  }
  block({Opcode::if_begin, {}, {condition}}, [&](Value /*opener*/) {
    then();
    if (!otherwise) return;
    blocks_.back().opener = effect({Opcode::else_begin});
    contents_.clear();
    otherwise();
  });
}

void Builder::barrier() { effect({Opcode::barrier}); }

Value Builder::shuffle(Value value, Value lane) {
  return pure({Opcode::shuffle, type(value), {value, lane}});
}

Value Builder::ballot(Value condition) {
  return effect({Opcode::ballot, {DType::u32}, {condition}});
}

Value Builder::match(Value value, int bits) {
  return effect({Opcode::match, {DType::u32}, {value}, bits});
}

Value Builder::load_matrices(std::uint32_t array, Value index, std::int64_t offset,
                             bool transposed) {
  const Access access{.array = array, .aligned = true, .transposed = transposed};
  return effect({Opcode::load_matrices, {DType::u32, 4}, {index, no_value}, offset, {}, access});
}

Value Builder::mma(DType factors, Value a, Value b, Value sums) {
  return effect({Opcode::mma, type(sums), {a, b, sums}, static_cast<std::int64_t>(factors)});
}

Value Builder::narrow_pair(DType to, Value first, Value second) {
  return pure({Opcode::narrow_pair, {DType::u32}, {first, second}, static_cast<std::int64_t>(to)});
}

Value Builder::rough_exp2(Value value) { return pure({Opcode::rough_exp2, type(value), {value}}); }

void Builder::copy_async(std::uint32_t array, Value index, std::uint32_t source, Value from,
                         Value mask) {
  const DType element = kernel_.arrays[array].element;
  const Access access{.array = array, .aligned = true, .source = source};
  effect(
      {Opcode::copy_async, {element, 16 / size_of(element)}, {index, mask, from}, 0, {}, access});
}

void Builder::commit_copies() { effect({Opcode::commit_copies}); }

void Builder::await_copies(int unfinished) { effect({Opcode::await_copies, {}, {}, unfinished}); }

Kernel Builder::finish(std::string name) const {
  std::vector<bool> used(code_.size());
  for (std::size_t value = code_.size(); value-- > 0;) {
    if (has_effect(code_[value].opcode)) used[value] = true;
    if (!used[value]) continue;
    for (const Value operand : code_[value].operands) {
      if (operand != no_value) used[operand] = true;
    }
  }

  Kernel kernel = kernel_;
  kernel.name = std::move(name);
  std::vector<Value> position(code_.size(), no_value);
  for (const Value value : blocks_.front().code) {
    if (!used[value]) continue;
    position[value] = static_cast<Value>(kernel.code.size());
    for (Value& operand : kernel.code.emplace_back(code_[value]).operands) {
      if (operand != no_value) operand = position[operand];
    }
  }
  return kernel;
}

}  // namespace kiln::detail::kernel
