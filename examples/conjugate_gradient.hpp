#pragma once

#include <cmath>
#include <cstdint>
#include <kiln/kiln.hpp>
#include <vector>

namespace example {

namespace kl = kiln;

using Grid = kl::Tensor<double>;

/// The five-point negative Laplacian at the inner points of the unit square, whose edge is 0.
inline Grid minus_laplacian(const Grid& u) {
  const Grid edged = kl::pad(u, {{1, 1}, {1, 1}});
  const auto inner = kl::slice(1, -1), low = kl::slice({}, -2), high = kl::slice(2, {});
  const auto cells = double(u.shape()[0] + 1);
  return (4 * u - edged(low, inner) - edged(high, inner) - edged(inner, low) - edged(inner, high)) *
         (cells * cells);
}

struct Solution {
  Grid x;
  std::vector<double> residuals;  ///< after each step, as a fraction of the first
};

/// Solves `apply(x) = b` for a symmetric, positive definite operator that has no matrix.
template <class Operator>
Solution conjugate_gradient(const Operator& apply, const Grid& b, double tolerance,
                            std::int64_t most_steps) {
  Solution solution{kl::zeros_like(b), {}};
  Grid r = b, p = b;
  const double first = kl::sum(r * r).item();
  for (double squares = first;
       squares > tolerance * tolerance * first && std::ssize(solution.residuals) < most_steps;) {
    const Grid q = apply(p);
    const Grid alpha = squares / kl::sum(p * q);
    solution.x += alpha * p;
    r -= alpha * q;
    const Grid next = kl::sum(r * r);
    p = r + next / squares * p;
    kl::eval(solution.x, r, p, next);
    squares = next.item();
    solution.residuals.push_back(std::sqrt(squares / first));
  }
  return solution;
}

}  // namespace example
