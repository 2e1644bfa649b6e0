#include <cmath>
#include <numbers>
#include <tuple>
#include <vector>

#include "programs/programs.hpp"

namespace bench {
namespace {

using Layers = std::tuple<Floats, Floats, Floats, Floats>;

constexpr Index samples = 256, features = 784, outputs = 10;
constexpr double rate = 0.01;

Layers mlp_step(const Floats& x, const Floats& y, const Floats& w1, const Floats& b1,
                const Floats& w2, const Floats& b2) {
  const auto loss = [&](const Floats& u1, const Floats& c1, const Floats& u2, const Floats& c2) {
    const auto error = kl::matmul(kl::nn::gelu(kl::matmul(x, u1) + c1), u2) + c2 - y;
    return kl::mean(error * error);
  };
  const auto [dw1, db1, dw2, db2] = kl::grad(loss)(w1, b1, w2, b2);
  return {w1 - rate * dw1, b1 - rate * db1, w2 - rate * dw2, b2 - rate * db2};
}

/// A row-major matrix of the reference.
struct Matrix {
  Index rows, columns;
  std::vector<double> values = std::vector<double>(rows * columns);

  double& operator()(Index i, Index j) { return values[(i * columns) + j]; }
  double operator()(Index i, Index j) const { return values[(i * columns) + j]; }
};

template <class Element>
Matrix matrix(Index rows, Index columns, const Element& element) {
  Matrix m{rows, columns};
  for_all(rows * columns, [&](Index i) { m.values[i] = element(i / columns, i % columns); });
  return m;
}

Matrix matrix_of(const Input<float>& input, Index rows, Index columns) {
  return matrix(rows, columns, [&](Index i, Index j) { return input[(i * columns) + j]; });
}

Matrix transposed(const Matrix& a) {
  return matrix(a.columns, a.rows, [&](Index i, Index j) { return a(j, i); });
}

Matrix product(const Matrix& a, const Matrix& b) {
  Matrix c{a.rows, b.columns};
  for_all(a.rows, [&](Index i) {
    for (Index k = 0; k < a.columns; ++k) {
      for (Index j = 0; j < b.columns; ++j) c(i, j) += a(i, k) * b(k, j);
    }
  });
  return c;
}

double normal_cdf(double z) { return std::erfc(-z / std::numbers::sqrt2) / 2; }
double normal_pdf(double z) { return std::exp(-z * z / 2) / std::sqrt(2 * std::numbers::pi); }

/// Compares the gradient that the step implies, since the step is far smaller than the weights.
void check_step(const Floats& result, const Input<float>& old, const Matrix& gradient) {
  const auto got = download(result, old.tensor().shape());
  for_all(result.size(),
          [&](Index i) { expect(i, (old[i] - got[i]) / rate, gradient.values[i], 5e-6); });
}

}  // namespace

void run_mlp_step(Trial& trial) {
  const Index width = trial.size(1024, 256, 16);
  const auto x = trial.input({samples, features}), y = trial.input({samples, outputs});
  const auto w1 = trial.input({features, width}, -0.1, 0.1), b1 = trial.input(width, -0.1, 0.1);
  const auto w2 = trial.input({width, outputs}, -0.1, 0.1), b2 = trial.input(outputs, -0.1, 0.1);
  const auto check = [&](const Floats& u1, const Floats& c1, const Floats& u2, const Floats& c2) {
    const Matrix data = matrix_of(x, samples, features), second = matrix_of(w2, width, outputs);
    const Matrix sums = product(data, matrix_of(w1, features, width));
    const Matrix z = matrix(samples, width, [&](Index i, Index j) { return sums(i, j) + b1[j]; });
    const Matrix hidden =
        matrix(samples, width, [&](Index i, Index j) { return z(i, j) * normal_cdf(z(i, j)); });
    const Matrix guess = product(hidden, second);
    const Matrix d_guess = matrix(samples, outputs, [&](Index i, Index j) {
      return 2 * (guess(i, j) + b2[j] - y[(i * outputs) + j]) / (samples * outputs);
    });
    const Matrix d_hidden = product(d_guess, transposed(second));
    const Matrix d_z = matrix(samples, width, [&](Index i, Index j) {
      return d_hidden(i, j) * (normal_cdf(z(i, j)) + (z(i, j) * normal_pdf(z(i, j))));
    });
    const Matrix ones = matrix(1, samples, [](Index, Index) { return 1.0; });
    check_step(u1, w1, product(transposed(data), d_z));
    check_step(c1, b1, product(ones, d_z));
    check_step(u2, w2, product(transposed(hidden), d_guess));
    check_step(c2, b2, product(ones, d_guess));
  };
  trial.run(0, [&] { return mlp_step(x, y, w1, b1, w2, b2); }, check);
}

}  // namespace bench
