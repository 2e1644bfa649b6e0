#include "support/random/data.hpp"

#include <cmath>

namespace kiln::test {
namespace {

using ir::Literal;

/// Sums of small whole numbers and of quarters are exact in any order, so they compare bit for bit.
enum class Style : std::uint8_t { whole, quarters, signs, real, wild };

Literal special(Dice& dice, DType dtype) {
  const Literal highest = Literal::highest(dtype);
  const Literal lowest = Literal::lowest(dtype);
  const Literal any_bits{dtype, dice.bits() >> (64 - (8 * size_of(dtype)))};
  if (!is_float(dtype)) {
    return dice.pick(
        {highest, lowest, any_bits, any_bits, Literal::integer(dtype, dice.below(70))});
  }
  return dice.pick({highest, lowest, Literal{dtype, highest.bits - 1}, Literal{dtype, 1}, any_bits,
                    Literal::floating(dtype, -0.0), Literal::floating(dtype, NAN)});
}

Literal draw(Dice& dice, DType dtype, Style style) {
  if (dtype == DType::boolean)
    return {dtype, dice.percent(style == Style::signs ? 97 : 50) ? 1U : 0U};
  if (style == Style::wild && dice.percent(20)) return special(dice, dtype);
  if (style == Style::signs) return Literal::integer(dtype, dice.percent(50) ? 1 : -1);
  if (style == Style::whole || style == Style::wild)
    return Literal::integer(dtype, dice.between(-3, 4));
  if (!is_float(dtype)) return Literal::integer(dtype, dice.between(-20, 100));
  if (style == Style::real) return Literal::floating(dtype, (dice.fraction() * 4) - 1.5);
  return Literal::floating(dtype, static_cast<double>(dice.between(-6, 10)) / 4);
}

Style random_style(Dice& dice) {
  using enum Style;
  return dice.pick({whole, whole, quarters, quarters, quarters, signs, real, real, wild, wild});
}

}  // namespace

Literal random_literal(Dice& dice, DType dtype) { return draw(dice, dtype, random_style(dice)); }

ir::HostTensor input_data(std::uint32_t number, const ir::Type& type) {
  Dice dice(Dice((type.count() << 24) + (number << 4) + static_cast<int>(type.dtype)).bits());
  const Style style = random_style(dice);
  const DType part = real_type(type.dtype);
  ir::HostTensor data(type);
  for (std::int64_t i = 0, n = type.count(); i < n; ++i) {
    data.set(i, {draw(dice, part, style), draw(dice, part, style)});
  }
  return data;
}

std::vector<ir::HostTensor> input_data(const ir::Graph& graph) {
  std::vector<ir::HostTensor> inputs;
  for (const ir::Node& node : graph.nodes) {
    const auto* input = node.as<ir::op::Input>();
    if (input == nullptr) continue;
    if (inputs.size() <= input->index) inputs.resize(input->index + 1, ir::HostTensor({}));
    inputs[input->index] = input_data(input->index, node.type);
  }
  return inputs;
}

}  // namespace kiln::test
