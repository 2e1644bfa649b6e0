#include "passes/lower/functions.hpp"

#include <algorithm>
#include <array>

#include "ir/support.hpp"

namespace kiln::detail::passes {

using kernel::Builder;

Values make_variables(Builder& b, Values initial, int lanes) {
  for (Value& value : initial) value = b.variable(b.splat(value, std::max(lanes, b.lanes(value))));
  return initial;
}

Values get_all(Builder& b, Values variables) {
  for (Value& value : variables) value = b.get(value);
  return variables;
}

void set_all(Builder& b, const Values& variables, const Values& values) {
  for (std::size_t i = 0; i < variables.size(); ++i) b.set(variables[i], values[i]);
}

Values select_all(Builder& b, Value condition, Values chosen, const Values& otherwise) {
  for (std::size_t i = 0; i < chosen.size(); ++i)
    chosen[i] = b.select(condition, chosen[i], otherwise[i]);
  return chosen;
}

Value emit_operation(Builder& b, ScalarOp op, DType result, Values operands) {
  if (op == ScalarOp::cast) return b.cast(operands[0], result);
  if (op == ScalarOp::bitcast) return b.bitcast(operands[0], result);
  return b.compute(op, std::move(operands));
}

Values emit_region(Builder& b, const ir::Graph& region, const Values& arguments, Value mask) {
  std::vector<Values> values;
  values.reserve(region.size());
  for (const ir::Node& node : region.nodes) {
    Values operands;
    for (const ir::NodeId operand : node.operands) operands.push_back(values[operand][0]);
    values.push_back(std::visit(
        Overloaded{
            [&](const ir::op::Input& op) { return Values{arguments[op.index]}; },
            [&](const ir::op::Constant& op) { return Values{b.constant(op.value)}; },
            [&](const ir::op::Map& op) {
              return Values{emit_operation(b, op.op, node.type.dtype, operands)};
            },
            [&](const ir::op::Loop& op) { return emit_loop(b, op, operands, mask); },
            [&](const ir::op::Result& op) { return Values{values[node.operands[0]][op.index]}; },
            [](const auto&) -> Values { fail("a region holds an operation on whole tensors"); },
        },
        node.operation));
  }
  Values outputs;
  for (const ir::NodeId output : region.outputs) outputs.push_back(values[output][0]);
  return outputs;
}

// Lanes go on together until the last is done, and those that are done keep their state.
Values emit_loop(Builder& b, const ir::op::Loop& loop, Values operands, Value mask) {
  if (mask == no_value) mask = b.integer(DType::boolean, 1);
  int lanes = b.lanes(mask);
  for (const Value operand : operands) lanes = std::max(lanes, b.lanes(operand));
  const Values state = make_variables(b, {operands.begin(), operands.begin() + loop.arity}, lanes);
  const Value running = b.variable(b.splat(mask, lanes));
  b.loop([&] {
    const Values current = get_all(b, state);
    std::ranges::copy(current, operands.begin());
    const Value ran = b.get(running);
    const Value runs =
        b.compute(ScalarOp::bit_and, {ran, emit_region(b, *loop.condition, operands, ran)[0]});
    b.break_if(b.negate(b.any(runs)));
    b.set(running, runs);
    const Value keep = lanes > 1 ? runs : no_value;
    set_all(b, state, select_all(b, keep, emit_region(b, *loop.body, operands, keep), current));
  });
  return get_all(b, state);
}

Values emit_philox(Builder& b, Value key, Value stream, Value block) {
  constexpr std::array<std::int64_t, 2> multipliers{0xD2511F53, 0xCD9E8D57};
  constexpr std::array<std::int64_t, 2> key_steps{0x9E3779B9, 0xBB67AE85};
  const auto low = [&](Value word) { return b.cast(word, DType::u32); };
  const auto high = [&](Value word) {
    return low(b.compute(ScalarOp::shr, {word, b.like(word, 32)}));
  };
  const auto mix = [&](Value x, Value y, Value z) {
    return b.compute(ScalarOp::bit_xor, {x, b.compute(ScalarOp::bit_xor, {y, z})});
  };
  Values counter{low(block), high(block), low(stream), high(stream)};
  std::array keys{low(key), high(key)};
  for (int round = 0; round < 10; ++round) {
    const Value first = b.integer(DType::u32, multipliers[0]);
    const Value second = b.integer(DType::u32, multipliers[1]);
    counter = {mix(b.compute(ScalarOp::mul_hi, {counter[2], second}), counter[1], keys[0]),
               b.mul(counter[2], second),
               mix(b.compute(ScalarOp::mul_hi, {counter[0], first}), counter[3], keys[1]),
               b.mul(counter[0], first)};
    for (std::size_t i = 0; i < keys.size(); ++i)
      keys[i] = b.add(keys[i], b.integer(DType::u32, key_steps[i]));
  }
  return counter;
}

}  // namespace kiln::detail::passes
