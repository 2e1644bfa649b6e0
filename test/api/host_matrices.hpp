#pragma once

#include <algorithm>
#include <cmath>
#include <complex>
#include <random>
#include <vector>

#include "api/support.hpp"

// Matrices on the host, to make hard inputs and to check results without any kernel.

namespace kiln::test {

struct HostMatrix {
  using Number = std::complex<double>;

  /// The matrix whose elements are `element(row, column)`.
  template <class F>
  static HostMatrix of(int rows, int columns, F element) {
    HostMatrix result{rows, columns, {}};
    for (int i = 0; i < rows * columns; ++i)
      result.elements.emplace_back(element(i / columns, i % columns));
    return result;
  }
  static HostMatrix identity(int side) {
    return of(side, side, [](int i, int j) { return i == j ? 1.0 : 0.0; });
  }

  Number operator()(int i, int j) const { return elements[(i * columns) + j]; }

  HostMatrix operator*(const HostMatrix& other) const {
    // Plain doubles keep this quick in a build without optimisation.
    const auto* left = reinterpret_cast<const double*>(elements.data());
    const auto* right = reinterpret_cast<const double*>(other.elements.data());
    return of(rows, other.columns, [&](std::ptrdiff_t i, std::ptrdiff_t j) {
      double re = 0, im = 0;
      for (std::ptrdiff_t k = 0; k < columns; ++k) {
        const double* x = left + (2 * ((i * columns) + k));
        const double* y = right + (2 * ((k * other.columns) + j));
        re += (x[0] * y[0]) - (x[1] * y[1]);
        im += (x[0] * y[1]) + (x[1] * y[0]);
      }
      return Number(re, im);
    });
  }
  HostMatrix operator-(const HostMatrix& other) const {
    return of(rows, columns, [&](int i, int j) { return (*this)(i, j) - other(i, j); });
  }
  [[nodiscard]] HostMatrix adjoint() const {
    return of(columns, rows, [&](int i, int j) { return std::conj((*this)(j, i)); });
  }
  /// With each column times its element of a row.
  [[nodiscard]] HostMatrix scaled(const HostMatrix& row) const {
    return of(rows, columns, [&](int i, int j) { return (*this)(i, j) * row(0, j); });
  }
  /// The largest magnitude, or NaN if there is one.
  [[nodiscard]] double peak() const {
    double most = 0;
    for (const Number z : elements) {
      if (std::isnan(z.real()) || std::isnan(z.imag())) return nan;
      most = std::max(most, std::abs(z));
    }
    return most;
  }
  /// Whether it is zero below its diagonal.
  [[nodiscard]] bool is_upper() const {
    return of(rows, columns, [&](int i, int j) { return i > j ? (*this)(i, j) : 0; }).peak() == 0;
  }

  int rows, columns;
  std::vector<Number> elements;
};

using HostMatrices = std::vector<HostMatrix>;

/// Elements of about 1, which are complex if `T` is.
template <class T>
HostMatrix random_matrix(int rows, int columns, unsigned seed) {
  std::mt19937 bits(seed);
  const auto draw = [&] { return (static_cast<double>(bits() % 2001) / 1000) - 1; };
  return HostMatrix::of(rows, columns, [&](int, int) {
    return HostMatrix::Number{draw(), std::is_floating_point_v<T> ? 0 : draw()};
  });
}

/// A stack of `count` matrices, in which these are repeated.
template <class T>
Tensor<T> stack_of(const HostMatrices& matrices, std::size_t count) {
  std::vector<T> values;
  for (std::size_t i = 0; i < count; ++i) {
    for (const HostMatrix::Number z : matrices[i % matrices.size()].elements) {
      if constexpr (std::is_floating_point_v<T>) {
        values.push_back(static_cast<T>(z.real()));
      } else {
        values.emplace_back(z);
      }
    }
  }
  return tensor(values, {count, matrices[0].rows, matrices[0].columns});
}

/// The last few matrices of a stack, where a vector has its tail. Those of rank 2 are rows.
template <class T>
HostMatrices last_of(const Tensor<T>& stack) {
  const std::vector<T> values = stack.to_vector();
  const auto count = static_cast<int>(stack.shape()[0]);
  const auto columns = static_cast<int>(stack.shape().back());
  const int rows = static_cast<int>(values.size()) / count / columns;
  HostMatrices matrices;
  for (int n = std::max(0, count - 8); n < count; ++n) {
    matrices.push_back(HostMatrix::of(
        rows, columns, [&](int i, int j) { return values[(((n * rows) + i) * columns) + j]; }));
  }
  return matrices;
}

}  // namespace kiln::test
