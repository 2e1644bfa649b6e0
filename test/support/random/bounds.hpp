#pragma once

#include <cmath>
#include <complex>
#include <functional>

#include "support/random/expected.hpp"

// The error analysis behind `Expectations`.

namespace kiln::test {

using Operands = std::span<const Expected* const>;
using Slack = std::vector<double>;

/// The limits of a float type, or of a complex type's parts.
struct Precision {
  explicit Precision(DType dtype);

  double epsilon, least_normal, greatest;
};

inline std::complex<double> number(const ir::Element& x) {
  return {x.real.as_double(), x.imag.as_double()};
}
inline bool is_finite(std::complex<double> z) {
  return std::isfinite(z.real()) && std::isfinite(z.imag());
}

/// The bounds of a `Map`'s result. Also notes whether it rounds a product.
Slack map_slack(const ir::Node& node, Operands operands, Expected& result);

/// The bounds of a built-in `Reduce` or `Scan`, or of a `Scatter` that combines.
Slack combining_slack(const ir::Node& node, Operands operands, const ir::HostTensor& result);

/// The bounds of a `Matmul` or a `Conv`.
Slack product_slack(const ir::Node& node, Operands operands);

Slack fourier_slack(const ir::Node& node, const Expected& x);
/// The bounds of one result of a `Linalg`.
Slack linalg_slack(const ir::Node& node, Operands operands, const Expected& result);

/// A tensor of f64 with `f(position)` for each element of `like`.
template <class F>
ir::HostTensor tabulate(const Expected& like, F f) {
  ir::HostTensor table({DType::f64, like.value.type.shape});
  for (std::int64_t i = 0, n = table.type.count(); i < n; ++i) {
    table.set(i, {ir::Literal::floating(DType::f64, f(i))});
  }
  return table;
}

/// What the node's own operation does to a measure of its data: `measure(operand, position)` stands
/// in for each of its operands but coordinates.
Slack apply_to_measure(ir::Node node, Operands operands,
                       const std::function<double(const Expected&, std::int64_t)>& measure);

}  // namespace kiln::test
