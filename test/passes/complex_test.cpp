// The real formulas for complex functions, against the C library's in a wider type.

#include <gtest/gtest.h>

#include <cmath>
#include <limits>

#include "ir/interpret/interpret.hpp"
#include "ir/scalar_ops.hpp"
#include "ir/text/print.hpp"
#include "passes/optimize.hpp"

namespace kiln::detail::passes {
namespace {

using namespace ir;
using enum ScalarOp;

constexpr double infinity = std::numeric_limits<double>::infinity();

/// Every pair of parts from a list of hard ones and their negatives.
template <class T>
HostTensor hard_values(DType dtype, bool finite) {
  using L = std::numeric_limits<T>;
  const double overflow = std::log(L::max());
  std::vector<double> sizes{0,
                            L::denorm_min(),
                            L::min(),
                            1e-20,
                            1e-5,
                            0.3,
                            0.6,
                            0.8,
                            1 - L::epsilon(),
                            1,
                            1 + L::epsilon(),
                            1.5707963267948966,
                            2,
                            9,
                            33,
                            overflow + 0.2,
                            1e5,
                            1e9,
                            1e20,
                            L::max() / 3,
                            L::max()};
  if (!finite) sizes.insert(sizes.end(), {infinity, L::quiet_NaN()});
  std::vector<Literal> parts;
  for (const double size : sizes) {
    for (const double sign : {1, -1})
      parts.push_back(Literal::floating(real_type(dtype), sign * size));
  }
  HostTensor values({dtype, {parts.size() * parts.size()}});
  for (std::size_t i = 0; i < parts.size() * parts.size(); ++i) {
    values.set(i, {parts[i / parts.size()], parts[i % parts.size()]});
  }
  return values;
}

/// The error is measured against the larger part. Annex G leaves some signs open at the edges.
template <class T>
bool agrees(const Element& z, const Element& want, const Element& got) {
  using L = std::numeric_limits<T>;
  const auto finite = [](Literal x) {
    return std::isfinite(x.as_double()) ? std::abs(x.as_double()) : 0;
  };
  const double slack =
      (8 * L::epsilon() * std::max(finite(want.real), finite(want.imag))) + L::min();
  const bool signs_are_open =
      !std::isfinite(z.real.as_double()) || !std::isfinite(z.imag.as_double());
  const auto same = [&](double a, double b) {
    if (std::isnan(a) || std::isnan(b)) return std::isnan(a) && std::isnan(b);
    if (signs_are_open && std::isinf(a)) return std::isinf(b);
    return a == b || std::abs(a - b) <= slack;
  };
  return same(want.real.as_double(), got.real.as_double()) &&
         same(want.imag.as_double(), got.imag.as_double());
}

std::string text_of(const Element& z) {
  return '(' + to_string(z.real) + ", " + to_string(z.imag) + ')';
}

template <class T>
void expect_agreement(ScalarOp op, const std::vector<HostTensor>& inputs) {
  Graph graph;
  std::vector<NodeId> operands;
  for (const HostTensor& x : inputs) operands.push_back(graph.add(op::Input{graph.size()}, x.type));
  graph.outputs = {graph.add(op::Map{op}, inputs[0].type, operands)};
  const HostTensor want = interpret(graph, inputs)[0];
  const HostTensor got = interpret(optimize(graph, true), inputs)[0];
  for (std::int64_t i = 0, failures = 0; i < want.type.count() && failures < 4; ++i) {
    if (agrees<T>(inputs[0].at(i), want.at(i), got.at(i))) continue;
    if (op == div &&
        std::isinf(std::hypot(want.at(i).real.as_double(), want.at(i).imag.as_double()))) {
      continue;  // beside a part that overflows, the other has no digits to keep
    }
    ++failures;
    ADD_FAILURE() << info(op).name << text_of(inputs[0].at(i))
                  << (inputs.size() > 1 ? text_of(inputs[1].at(0)) : "") << " is "
                  << text_of(got.at(i)) << ", not " << text_of(want.at(i));
  }
}

template <class T>
void expect_all_agree(DType dtype) {
  for (const ScalarOp op : {sqrt, exp, expm1, log, log2, log10, log1p, sin, cos, tan, asin, acos,
                            atan, sinh, cosh, tanh, asinh, acosh, atanh}) {
    expect_agreement<T>(op, {hard_values<T>(dtype, false)});
  }
  const HostTensor finite = hard_values<T>(dtype, true);
  for (std::int64_t i = 100; i < finite.type.count(); i += 83) {
    HostTensor divisor({dtype, {}});
    divisor.set(0, finite.at(i));
    expect_agreement<T>(div, {finite, divisor});
  }
}

TEST(ComplexFunctions, AreAccurateInSinglePrecision) { expect_all_agree<float>(DType::c64); }
TEST(ComplexFunctions, AreAccurateInDoublePrecision) { expect_all_agree<double>(DType::c128); }

}  // namespace
}  // namespace kiln::detail::passes
