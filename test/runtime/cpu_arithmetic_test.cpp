#include <cmath>
#include <cstring>
#include <limits>

#include "ir/interpret/scalar.hpp"
#include "ir/scalar_ops.hpp"
#include "ir/type.hpp"
#include "runtime/cpu_kernel.hpp"

namespace kiln::detail::test {
namespace {

using ir::Literal;
using kernel::Opcode;
using enum DType;

constexpr int edge_count = 32;
constexpr int count = edge_count * edge_count;
const std::vector real_types{boolean, i8, i16, i32, i64, u8, u16, u32, u64, f16, bf16, f32, f64};

Literal edge_value(DType dtype, int i) {
  constexpr double inf = std::numeric_limits<double>::infinity();
  static const std::vector<double> floats{0,   1e-310, 1e-42, 1e-5,  0.5,    1,      2.5,   3,
                                          9.7, 88.5,   255.5, 65520, 0x1p31, 0x1p63, 1e300, inf};
  static const std::vector<std::int64_t> integers{0,  1,  2,  3,   7,    8,     16,        31,
                                                  32, 63, 64, 149, 1075, 46341, 2147483646};
  if (is_float(dtype)) {
    return Literal::floating(dtype, i == 3 ? std::nan("") : floats[i / 2] * (i % 2 == 0 ? 1 : -1));
  }
  if (i >= 30) return i == 30 ? Literal::lowest(dtype) : Literal::highest(dtype);
  return Literal::integer(dtype, integers[i / 2] * (i % 2 == 0 ? 1 : -1));
}

struct Column {
  DType dtype;
  std::vector<char> bytes = std::vector<char>(std::size_t{count} * size_of(dtype));

  [[nodiscard]] Literal at(std::size_t i) const {
    Literal value{dtype, 0};
    std::memcpy(&value.bits, &bytes[i * size_of(dtype)], size_of(dtype));
    return value;
  }
};

/// Edge values, each repeated `period` times.
Column edges(DType dtype, int period) {
  Column column{dtype};
  for (std::size_t i = 0; i < count; ++i) {
    const Literal value = edge_value(dtype, static_cast<int>(i / period % edge_count));
    std::memcpy(&column.bytes[i * size_of(dtype)], &value.bits, size_of(dtype));
  }
  return column;
}

struct Case {
  ScalarOp op;
  DType result;
  std::vector<int> inputs;  ///< of a, b, c, a flag and an exponent
};

std::vector<Case> cases_for(DType dtype) {
  std::vector<Case> cases{{ScalarOp::select, dtype, {3, 0, 1}}};
  for (const DType to : real_types) {
    if ((!is_half(dtype) || to == f32) && (!is_half(to) || dtype == f32))
      cases.push_back({ScalarOp::cast, to, {0}});
    if (size_of(to) == size_of(dtype) && to != boolean)
      cases.push_back({ScalarOp::bitcast, to, {0}});
  }
  for (const ir::ScalarOpInfo& row : ir::scalar_ops()) {
    if (row.op <= ScalarOp::select || row.op == ScalarOp::complex) continue;
    if (is_half(dtype) || !ir::accepts(row.domain, dtype)) continue;
    std::vector inputs{0, row.op == ScalarOp::ldexp ? 4 : 1, 2};
    inputs.resize(row.arity);
    cases.push_back({row.op, ir::is_comparison(row.op) ? boolean : dtype, inputs});
  }
  return cases;
}

bool same(Literal a, Literal b) {
  return a == b || (std::isnan(a.as_double()) && std::isnan(b.as_double()));
}

/// Zeros and infinities must be exact; otherwise a few ULP are allowed.
bool close(Literal got, Literal wanted) {
  const double size = std::abs(wanted.as_double());
  const std::uint64_t distance =
      got.bits > wanted.bits ? got.bits - wanted.bits : wanted.bits - got.bits;
  return same(got, wanted) || (size > 0 && std::isfinite(size) && distance <= 6);
}

class CpuArithmetic : public OnEveryCpu {
 protected:
  /// Every case in one kernel.
  std::vector<Column> results(const std::vector<Case>& cases, const std::vector<Column>& inputs,
                              int width) {
    RawKernel k;
    std::vector<std::uint64_t> arguments;
    const auto index = k.compute(ScalarOp::mul, i32, {k.add(Opcode::group_id), k.constant(width)});
    std::vector<kernel::Value> loaded;
    for (const Column& input : inputs) {
      loaded.push_back(k.load({k.global(input.dtype)}, width, index));
      arguments.push_back(address(input.bytes.data()));
    }
    std::vector<Column> outputs;
    for (const Case& c : cases) {
      std::vector<kernel::Value> operands;
      for (const int input : c.inputs) operands.push_back(loaded[input]);
      k.store({k.global(c.result)}, index, k.compute(c.op, c.result, operands));
      arguments.push_back(address(outputs.emplace_back(Column{c.result}).bytes.data()));
    }
    run(k, count / width, arguments);
    return outputs;
  }

  static void check(const Case& c, const std::vector<Column>& inputs, const Column& wide,
                    const Column& single) {
    for (int i = 0; i < count; ++i) {
      std::vector<Literal> operands;
      for (const int input : c.inputs) operands.push_back(inputs[input].at(i));
      const Literal wanted = ir::evaluate(c.op, c.result, operands);
      const bool exact = ir::is_exactly_rounded(c.op, inputs[0].dtype);
      if (same(wide.at(i), single.at(i)) && (exact ? same : close)(wide.at(i), wanted)) continue;
      FAIL() << ir::info(c.op).name << " from " << ir::name_of(inputs[0].dtype) << " to "
             << ir::name_of(c.result) << " of " << operands.front().as_double() << ", "
             << operands.back().as_double() << " is " << wanted.as_double() << ", not "
             << wide.at(i).as_double() << " (one lane: " << single.at(i).as_double() << ")";
    }
  }
};
KILN_ON_EVERY_CPU(CpuArithmetic);

TEST_P(CpuArithmetic, MatchesTheInterpreterWithTheSameBitsAtAnyWidth) {
  for (const DType dtype : real_types) {
    const std::vector inputs{edges(dtype, 1), edges(dtype, edge_count), edges(dtype, 7),
                             edges(boolean, 1), edges(i32, edge_count)};
    const std::vector<Case> cases = cases_for(dtype);
    const std::vector<Column> wide = results(cases, inputs, lanes());
    const std::vector<Column> single = results(cases, inputs, 1);
    for (std::size_t i = 0; i < cases.size(); ++i) check(cases[i], inputs, wide[i], single[i]);
  }
}

}  // namespace
}  // namespace kiln::detail::test
