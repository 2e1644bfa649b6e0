#pragma once

#include <kiln/kiln.hpp>

namespace example {

namespace kl = kiln;

/// A linear system x' = f x + noise, which is seen as z = h x + noise. Each matrix is one that all
/// the filters share, or a stack with one for each.
struct LinearModel {
  kl::Tensor<float> f, h;
  kl::Tensor<float> q, r;  ///< the covariances of the two noises
};

/// What each filter believes: states of the shape [filters, n, 1], and their covariances.
struct Estimate {
  kl::Tensor<float> x, p;
};

/// Predicts a step ahead, and corrects that by the measurements `z`. It is one kernel, with a
/// filter for each thread.
inline Estimate kalman_step(const LinearModel& model, const Estimate& last,
                            const kl::Tensor<float>& z) {
  using kl::matmul, kl::matrix_transpose;
  const auto& [f, h, q, r] = model;
  const auto x = matmul(f, last.x);
  const auto p = matmul(matmul(f, last.p), matrix_transpose(f)) + q;
  const auto hp = matmul(h, p);
  const auto gain = matrix_transpose(kl::linalg::solve(matmul(hp, matrix_transpose(h)) + r, hp));
  // Rounding would make the covariance drift from symmetry, and in the end diverge.
  const auto rest = p - matmul(gain, hp);
  return {x + matmul(gain, z - matmul(h, x)), (rest + matrix_transpose(rest)) / 2};
}

}  // namespace example
