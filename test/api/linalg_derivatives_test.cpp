// Both modes of differentiation against central differences, and vmap against a plain loop, for
// linear algebra and Fourier transforms. They are rules on graphs, so the interpreter runs them.

#include <functional>

#include "api/host_matrices.hpp"
#include "ir/interpret/interpret.hpp"
#include "support/traced.hpp"

namespace kiln::test {
namespace {

using namespace linalg;
using Function = std::function<Doubles(const Doubles&)>;

Doubles fixed(const Shape& shape, unsigned seed) {
  std::vector<double> values;
  const auto count = static_cast<int>(zeros<double>(shape).size());
  for (const auto z : random_matrix<double>(1, count, seed).elements) values.push_back(z.real());
  return tensor(values, shape);
}

/// `f` at `x` plus `by` times a direction.
std::vector<double> interpreted(const Function& f, const Doubles& x, double by = 0) {
  Traced traced(
      [&](Handles in) { return Handles{detail::handle_of(f(detail::wrap<double>(in[0])))}; },
      {detail::handle_of(x)});
  auto* at = reinterpret_cast<double*>(traced.inputs[0].bytes.data());
  for (const double along : fixed(x.shape(), 2).to_vector()) *at++ += by * along;
  const detail::ir::HostTensor y = detail::ir::interpret(traced.graph, traced.inputs)[0];
  const auto* first = reinterpret_cast<const double*>(y.bytes.data());
  return {first, first + y.type.count()};
}

void check(const char* name, const Shape& shape, const Function& f) {
  SCOPED_TRACE(name);
  const Doubles x = fixed(shape, 1), direction = fixed(shape, 2), weights = fixed(f(x).shape(), 3);
  const Function loss = [&](const Doubles& at) { return sum(f(at) * weights); };
  const Function reverse = [&](const Doubles& at) {
    return sum(std::get<0>(grad(loss)(at)) * direction);
  };
  const Function forward = [&](const Doubles& at) {
    return std::get<1>(jvp(loss, std::tuple{at}, std::tuple{direction}));
  };
  const Function second = [&](const Doubles& at) {
    return std::get<1>(jvp(reverse, std::tuple{at}, std::tuple{direction}));
  };
  const auto expect_slope = [&](const Function& of, const Function& slope, const char* what) {
    constexpr double h = 1e-6;
    const double want = (interpreted(of, x, h)[0] - interpreted(of, x, -h)[0]) / (2 * h);
    EXPECT_NEAR(interpreted(slope, x)[0], want, 1e-6 * (1 + std::abs(want))) << what;
  };
  expect_slope(loss, reverse, "reverse mode");
  expect_slope(loss, forward, "forward mode");
  expect_slope(reverse, second, "the second derivative");

  const Function mapped = [&](const Doubles& at) {
    return vmap(f)(stack({at + direction, +at}, 0))(1);
  };
  EXPECT_THAT(interpreted(mapped, x),
              testing::Pointwise(testing::DoubleNear(1e-12), interpreted(f, x)));
}

/// Checks a function on real operands and on complex ones.
template <class F>
void check_both(const char* name, const Shape& shape, const F& f) {
  const auto as_real = [](const auto& y) { return Doubles(real(y) + (2 * imag(y))); };
  check(name, shape, [&](const Doubles& x) { return as_real(f(x)); });
  check(name, shape, [&](const Doubles& x) { return as_real(f(Tensor(complex(x, sin(5 * x))))); });
}

template <class... Xs>
auto joined(const Xs&... xs) {
  using T = detail::product_t<Xs...>;
  return concatenate({Tensor<T>(astype<T>(flatten(xs)))...}, 0);
}

template <class X>
auto gram(const X& x) {
  return matmul(x, matrix_transpose(conj(x)));
}

TEST(MatrixDerivatives, OfSolvers) {
  const auto left = [](const auto& x) { return x(0, ellipsis, slice(3)); };
  const auto right = [](const auto& x) { return x(ellipsis, slice(3, 5)); };
  check_both("solve", {2, 3, 5}, [&](const auto& x) { return solve(left(x), right(x)); });
  for (const bool lower : {false, true}) {
    check_both("solve_triangular", {2, 3, 5}, [&](const auto& x) {
      return solve_triangular(left(x), right(x), {.lower = lower, .unit_diagonal = lower});
    });
  }
  check_both("inv", {3, 3}, [](const auto& x) { return inv(x); });
  check_both("matrix_power", {3, 3}, [](const auto& x) { return matrix_power(x, -2); });
  check_both("lstsq", {4, 5},
             [&](const auto& x) { return lstsq(x(ellipsis, slice(3)), right(x)); });
  check_both("pinv", {2, 4}, [](const auto& x) { return pinv(x); });
}

TEST(MatrixDerivatives, OfDeterminantsAndNorms) {
  check_both("det", {2, 3, 3}, [](const auto& x) { return det(x); });
  check_both("slogdet", {2, 3, 3}, [](const auto& x) {
    const auto [sign, logarithm] = slogdet(x);
    return joined(sign, logarithm);
  });
  check_both("norms", {3, 4}, [](const auto& x) {
    return joined(norm(x, 1), vector_norm(x, 3), matrix_norm(x, "nuc"), matrix_norm(x, 1));
  });
  const Function cofactors = [](const Doubles& x) {
    return std::get<0>(grad([](const Doubles& a) { return det(a); })(x));
  };
  EXPECT_THAT(interpreted(cofactors, tensor({1.0, 2.0, 2.0, 4.0}, {2, 2})),
              testing::Pointwise(testing::DoubleNear(1e-12), {4.0, -2.0, -2.0, 1.0}));
}

// A vector's phase is arbitrary, so these take functions that do not depend on it.
TEST(MatrixDerivatives, OfFactors) {
  check_both("cholesky", {2, 3, 4}, [](const auto& x) { return cholesky(gram(x)); });
  check_both("eigh", {2, 3, 4}, [](const auto& x) {
    const auto [w, v] = eigh(gram(x));
    return joined(w, gram(v(ellipsis, slice(1))), eigvalsh(gram(x + 1)));
  });
  for (const Shape& shape : {Shape{2, 3, 3}, Shape{4, 2}, Shape{2, 4}}) {
    check_both("lu", shape, [](const auto& x) {
      return std::apply([](auto... y) { return joined(y...); }, lu(x));
    });
    check_both("qr", shape, [](const auto& x) {
      return std::apply([](auto... y) { return joined(y...); }, qr(x));
    });
    check_both("svd", shape, [](const auto& x) {
      const auto [u, s, vh] = svd(x);
      return joined(s, matmul(u(ellipsis, slice(1)), vh(ellipsis, slice(1), slice())),
                    svdvals(x + 1));
    });
  }
}

TEST(FourierDerivatives, OfEachKind) {
  check_both("fft", {3, 4},
             [](const auto& x) { return joined(fft::fft(x, {.n = 5}), fft::ifft2(x)); });
  for (const int n : {5, 6}) {
    check_both("rfft", {n, 2}, [](const auto& x) { return fft::rfft(real(x * x), {.axis = 0}); });
    check_both("irfft", {2, 4}, [n](const auto& x) { return fft::irfft(x * x, {.n = n}); });
  }
}

using MatrixGradients = OnEveryDevice;
KILN_ON_EVERY_DEVICE_FUSED(MatrixGradients);

TEST_P(MatrixGradients, OfADeterminantAreItsCofactorsAtAnyScale) {
  const auto cofactors = [](const Tensor<float>& x) {
    return std::get<0>(grad([](const auto& a) { return det(a); })(x)).to_vector();
  };
  const auto expect = [&](const std::vector<float>& diagonal, const std::vector<float>& slopes) {
    EXPECT_THAT(cofactors(diag(tensor(diagonal))),
                testing::Pointwise(testing::FloatEq(), diag(tensor(slopes)).to_vector()));
  };
  expect({1e4, 0, 0}, {0, 0, 0});
  expect({1e8, 0, 1}, {0, 1e8, 0});
  expect({1e-25, 1e-25}, {1e-25, 1e-25});
  expect({1e20, 1e20}, {1e20, 1e20});
  EXPECT_THAT(cofactors(tensor<float>({0, 1, 0, 0}, {2, 2})),
              testing::Pointwise(testing::FloatNear(1e-6), {0.0F, 0.0F, -1.0F, 0.0F}));
}

TEST_P(MatrixGradients, RunOnTheDevice) {
  const Function gradient = [](const Doubles& at) {
    const auto loss = [](const Doubles& x) {
      return sum(det(cholesky(gram(x)))) + sum(abs(fft::rfft(x)));
    };
    return std::get<0>(grad(loss)(at));
  };
  const Doubles x = fixed({5, 3, 4}, 1);
  EXPECT_THAT(gradient(x).to_vector(),
              testing::Pointwise(testing::DoubleNear(1e-12), interpreted(gradient, x)));
}

}  // namespace
}  // namespace kiln::test
