// Constant folding uses the interpreter's arithmetic, so the interpreter cannot check it. These
// tests compare it with `long double` and 128-bit integers, and with what devices compute.

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <iterator>
#include <optional>

#include "ir/support.hpp"
#include "passes/simplify/fold.hpp"
#include "passes/simplify/rewrite.hpp"
#include "runtime/evaluate/evaluate.hpp"
#include "runtime/graph/pending.hpp"
#include "support/devices.hpp"
#include "support/random/data.hpp"

namespace kiln::test {
namespace {

using namespace detail;
using ir::Literal;
using Literals = std::vector<Literal>;
using Wide = __int128_t;

constexpr std::int64_t samples = 200;

/// An operation on one element type, with sampled operands and what folding makes of each sample.
struct Folding {
  ScalarOp op;
  DType result;
  std::vector<Literals> operands;
  Literals folded;

  [[nodiscard]] std::string describe(std::size_t i) const {
    std::string text = fmt::format("{} to {} of", ir::info(op).name, ir::name_of(result));
    for (const Literal x : operands[i])
      text += fmt::format(" {:#x}:{}", x.bits, ir::name_of(x.dtype));
    return text;
  }
};

Folding fold_samples(ScalarOp op, DType dtype, DType result) {
  Folding folding{op, result};
  Dice dice(static_cast<std::uint64_t>(op));
  for (std::int64_t sample = 0; sample < samples; ++sample) {
    ir::Graph graph;
    Literals operands;
    std::vector<ir::NodeId> ids;
    for (int i = 0; i < ir::info(op).arity; ++i) {
      const DType type = op == ScalarOp::select && i == 0  ? DType::boolean
                         : op == ScalarOp::ldexp && i == 1 ? DType::i32
                                                           : dtype;
      operands.push_back(random_literal(dice, type));
      ids.push_back(graph.add(ir::op::Constant{operands.back()}, {type, {}}));
    }
    graph.outputs = {graph.add(ir::op::Map{op}, {result, {}}, ids)};
    graph = passes::fold_constants(graph);
    if (const auto value = passes::constant_value(graph, graph.outputs[0])) {
      folding.operands.push_back(operands);
      folding.folded.push_back(*value);
    }
  }
  return folding;
}

std::vector<DType> real_types() {
  std::vector<DType> types;
  for (int i = 0; i <= static_cast<int>(DType::f64); ++i) types.push_back(static_cast<DType>(i));
  return types;
}

/// Each operation on that type that is ever folded.
std::vector<Folding> foldings_of(DType dtype) {
  std::vector<Folding> all;
  for (const ir::ScalarOpInfo& row : ir::scalar_ops()) {
    if (!ir::accepts(row.domain, dtype) || row.op == ScalarOp::complex) continue;
    for (const DType result : real_types()) {
      const bool gives = row.op == ScalarOp::cast ||
                         (row.op == ScalarOp::bitcast
                              ? size_of(result) == size_of(dtype) && result != DType::boolean
                              : result == (ir::is_comparison(row.op) ? DType::boolean : dtype));
      if (gives) all.push_back(fold_samples(row.op, dtype, result));
    }
  }
  std::erase_if(all, [](const Folding& folding) { return folding.folded.empty(); });
  return all;
}

Wide integer_of(Literal x) { return is_signed(x.dtype) ? Wide{x.as_integer()} : Wide{x.bits}; }

std::optional<Wide> integer_result(ScalarOp op, Wide a, Wide b, int bits) {
  const auto product = static_cast<__uint128_t>(a) * static_cast<__uint128_t>(b);
  const bool shifts_all = b < 0 || b >= bits;
  switch (op) {
    case ScalarOp::neg: return -a;
    case ScalarOp::abs: return a < 0 ? -a : a;
    case ScalarOp::add: return a + b;
    case ScalarOp::sub: return a - b;
    case ScalarOp::mul: return static_cast<Wide>(product);
    case ScalarOp::mul_hi: return static_cast<Wide>(product >> bits);
    case ScalarOp::div: return b == 0 ? 0 : a / b;
    case ScalarOp::rem: return b == 0 ? 0 : a % b;
    case ScalarOp::min: return std::min(a, b);
    case ScalarOp::max: return std::max(a, b);
    case ScalarOp::bit_not: return ~a;
    case ScalarOp::bit_and: return a & b;
    case ScalarOp::bit_or: return a | b;
    case ScalarOp::bit_xor: return a ^ b;
    case ScalarOp::shl: return shifts_all ? 0 : a << b;
    case ScalarOp::shr: return a >> (shifts_all ? bits : b);
    case ScalarOp::eq: return a == b;
    case ScalarOp::ne: return a != b;
    case ScalarOp::lt: return a < b;
    case ScalarOp::le: return a <= b;
    default: return std::nullopt;
  }
}

std::optional<long double> float_result(ScalarOp op, const Literals& operands) {
  const long double a = operands.front().as_double();
  const long double b = operands.back().as_double();
  switch (op) {
    case ScalarOp::neg: return -a;
    case ScalarOp::abs: return std::abs(a);
    case ScalarOp::add: return a + b;
    case ScalarOp::sub: return a - b;
    case ScalarOp::mul: return a * b;
    case ScalarOp::div: return a / b;
    case ScalarOp::rem: return std::fmod(a, b);
    case ScalarOp::fma: return std::fma(a, static_cast<long double>(operands[1].as_double()), b);
    case ScalarOp::sqrt: return std::sqrt(a);
    case ScalarOp::min: return std::min(a, b);
    case ScalarOp::max: return std::max(a, b);
    case ScalarOp::floor: return std::floor(a);
    case ScalarOp::ceil: return std::ceil(a);
    case ScalarOp::trunc: return std::trunc(a);
    case ScalarOp::round: return std::nearbyint(a);
    case ScalarOp::copysign: return std::copysign(a, b);
    case ScalarOp::ldexp: return std::ldexp(a, static_cast<int>(b));
    default: return std::nullopt;
  }
}

/// Whether no `T` is nearer to the precise value. Rounding twice may break a tie either way.
template <class T>
bool is_nearest(T folded, long double precise) {
  const auto rounded = static_cast<T>(precise);
  if (folded == rounded) return std::signbit(folded) == std::signbit(rounded);
  return std::abs(folded - precise) == std::abs(rounded - precise);
}

TEST(Folding, AgreesWithWideIntegers) {
  int compared = 0;
  for (const DType dtype : real_types()) {
    if (!is_integer(dtype)) continue;
    for (const Folding& folding : foldings_of(dtype)) {
      for (std::size_t i = 0; i < folding.folded.size(); ++i) {
        const Literals& in = folding.operands[i];
        const auto precise = integer_result(folding.op, integer_of(in.front()),
                                            integer_of(in.back()), 8 * size_of(dtype));
        if (!precise) continue;
        ++compared;
        const std::uint64_t mask = ~std::uint64_t{0} >> (64 - (8 * size_of(dtype)));
        ASSERT_EQ(folding.folded[i].bits, static_cast<std::uint64_t>(*precise) & mask)
            << folding.describe(i);
      }
    }
  }
  EXPECT_GE(compared, 8 * 19 * samples);
}

TEST(Folding, AgreesWithLongDouble) {
  int compared = 0;
  for (const DType dtype : {DType::f32, DType::f64}) {
    for (const Folding& folding : foldings_of(dtype)) {
      for (std::size_t i = 0; i < folding.folded.size(); ++i) {
        const auto precise = float_result(folding.op, folding.operands[i]);
        if (!precise) continue;
        ++compared;
        const double folded = folding.folded[i].as_double();
        ASSERT_TRUE(dtype == DType::f32 ? is_nearest(static_cast<float>(folded), *precise)
                                        : is_nearest(folded, *precise))
            << folding.describe(i) << " is " << folded << ", not " << *precise;
      }
    }
  }
  EXPECT_GT(compared, 2 * 12 * samples);
}

/// The same operation on tensors in memory, which nothing can fold.
Handle at_run_time(const Folding& folding) {
  std::vector<Handle> operands;
  for (std::size_t k = 0; k < folding.operands[0].size(); ++k) {
    ir::HostTensor column({folding.operands[0][k].dtype, samples});
    for (std::size_t i = 0; i < folding.operands.size(); ++i)
      column.set(static_cast<std::int64_t>(i), {folding.operands[i][k]});
    operands.push_back(runtime::from_host(column.type, column.bytes.data()));
  }
  return runtime::record(ir::op::Map{folding.op}, {folding.result, samples}, operands);
}

using FoldedValues = OnEveryDevice;
KILN_ON_EVERY_DEVICE_FUSED(FoldedValues);

TEST_P(FoldedValues, HaveTheBitsThatTheDeviceComputes) {
  const std::vector few{DType::i16, DType::f32};
  for (const DType dtype : compiles_slowly(device()) ? few : real_types()) {
    const std::vector<Folding> foldings = foldings_of(dtype);
    ASSERT_GT(foldings.size(), 20);
    std::vector<Handle> results;
    std::ranges::transform(foldings, std::back_inserter(results), at_run_time);
    runtime::evaluate(results);
    for (std::size_t k = 0; k < foldings.size(); ++k) {
      ir::HostTensor computed(runtime::type_of(results[k]));
      runtime::read(results[k], computed.bytes.data());
      for (std::size_t i = 0; i < foldings[k].folded.size(); ++i) {
        ASSERT_EQ(foldings[k].folded[i].bits, computed.at(static_cast<std::int64_t>(i)).real.bits)
            << foldings[k].describe(i);
      }
    }
  }
}

}  // namespace
}  // namespace kiln::test
