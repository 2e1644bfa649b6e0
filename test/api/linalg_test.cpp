// Residuals and orthogonality on hard matrices, along each way that a function is computed.

#include "api/host_matrices.hpp"

namespace kiln::test {
namespace {

using namespace linalg;
using Single = std::complex<float>;
using Double = std::complex<double>;

using Linalg = OnEveryDevice;
KILN_ON_EVERY_DEVICE_SAMPLED(Linalg);
using Factors = OnEveryDevice;
[[maybe_unused]] const bool factors_are_shared = share_on_slow_devices("Factors");
KILN_ON_EVERY_DEVICE_FUSED(Factors);

/// Matrices of one type and size.
template <class T>
struct Case {
  using Real = decltype(std::abs(T()));
  static constexpr double huge = sizeof(Real) == 4 ? 1e30 : 1e280;

  int rows, columns;
  std::size_t count = 7;
  bool libraries = true;

  [[nodiscard]] double tolerance() const {
    return (8 + (2 * std::max(rows, columns))) * std::numeric_limits<Real>::epsilon();
  }

  /// Plain, huge, tiny, graded and ill-conditioned, and then of rank 1 and of rank 0.
  [[nodiscard]] HostMatrices hard(bool singular_too) const {
    const HostMatrix x = random_matrix<T>(rows, columns, 1);
    const auto with = [&](auto element) { return HostMatrix::of(rows, columns, element); };
    HostMatrices all{x, with([&](int i, int j) { return x(i, j) * huge; }),
                     with([&](int i, int j) { return x(i, j) / huge; }),
                     with([&](int i, int j) { return x(i, j) * std::pow(1e-6, 2.0 * i / rows); }),
                     with([&](int i, int j) { return x(i, j) * 1e-4 + 1.0 / (1 + i + j); })};
    if (!singular_too) return all;
    all.push_back(with([&](int i, int j) { return x(i, 0) * x(0, j); }));
    all.push_back(with([](int, int) { return 0.0; }));
    return all;
  }

  [[nodiscard]] Tensor<T> stacked(const HostMatrices& matrices) const {
    return stack_of<T>(matrices, count);
  }

  void expect_equal(const HostMatrix& got, const HostMatrix& want, const char* what) const {
    EXPECT_LE((got - want).peak(), tolerance() * want.peak()) << what;
  }
  void expect_orthonormal(const HostMatrix& q) const {
    expect_equal(q.adjoint() * q, HostMatrix::identity(q.columns), "orthogonality");
  }
};

/// In registers, under loops, in a library in one panel and in several, and in scratch memory.
template <class Check>
void along_each_way(bool any_shape, const Check& check) {
  const auto one = [&]<class T>(const Case<T>& it) {
    SCOPED_TRACE(testing::Message() << it.count << " of " << it.rows << " by " << it.columns
                                    << ", with elements of " << sizeof(T) << " bytes");
    const OptionsScope scope{{.libraries = it.libraries}};
    check(it);
  };
  const int more = any_shape ? 2 : 0;
  one(Case<double>{1, 1});
  one(Case<float>{4 + more, 4, 259});
  one(Case<Double>{2, 2 + more, 259});
  one(Case<Single>{7, 7});
  one(Case<float>{17 + more, 17});
  one(Case<Single>{17, 17 + more});
  one(Case<Double>{18, 18, 2});
  one(Case<double>{100 + more, 100, 1});
  one(Case<double>{17, 17 + more, 7, false});
}

TEST_P(Factors, Solve) {
  along_each_way(false, []<class T>(const Case<T>& it) {
    const Tensor a = it.stacked(it.hard(false));
    const Tensor b = it.stacked({random_matrix<T>(it.rows, 2, 2)});
    const auto as = last_of(a), bs = last_of(b), xs = last_of(solve(a, b));
    for (std::size_t i = 0; i < as.size(); ++i)
      EXPECT_LE((as[i] * xs[i] - bs[i]).peak(), it.tolerance() * as[i].peak() * xs[i].peak()) << i;
  });
}

TEST_P(Factors, SolveTriangular) {
  along_each_way(false, []<class T>(const Case<T>& it) {
    const TriangularOptions options{.lower = it.rows % 2 == 0, .unit_diagonal = it.rows % 3 == 1};
    const HostMatrix x = random_matrix<T>(it.rows, it.rows, 3);
    const auto triangle = [&](double unread) {
      return HostMatrix::of(it.rows, it.rows, [&](int i, int j) -> Double {
        if (i == j) return options.unit_diagonal ? unread + 1 : x(i, j) + 2.0;
        return (i > j) == options.lower ? x(i, j) : unread;
      });
    };
    const HostMatrix b = random_matrix<T>(it.rows, 2, 2);
    const Tensor a = it.stacked({triangle(nan)});
    for (const HostMatrix& got : last_of(solve_triangular(a, it.stacked({b}), options)))
      EXPECT_LE((triangle(0) * got - b).peak(), it.tolerance() * 3 * got.peak());
  });
}

TEST_P(Factors, Lu) {
  along_each_way(true, []<class T>(const Case<T>& it) {
    const Tensor a = it.stacked(it.hard(true));
    const auto [p, l, u] = lu(a);
    eval(p, l, u);
    const auto as = last_of(a), ps = last_of(p), ls = last_of(l), us = last_of(u);
    for (std::size_t i = 0; i < as.size(); ++i) {
      it.expect_equal(ps[i] * ls[i] * us[i], as[i], "p l u");
      it.expect_orthonormal(ps[i]);
      EXPECT_TRUE(us[i].is_upper() && ls[i].adjoint().is_upper());
      EXPECT_LE(ls[i].peak(), 1.42);
    }
  });
}

TEST_P(Factors, Cholesky) {
  along_each_way(false, []<class T>(const Case<T>& it) {
    const HostMatrix x = random_matrix<T>(it.rows, it.rows + 1, 4);
    const HostMatrix gram = x * x.adjoint();
    HostMatrices inputs;
    for (const double scale : {1.0, it.huge, 1 / it.huge}) {
      inputs.push_back(HostMatrix::of(it.rows, it.rows, [&](int i, int j) {
        return gram(i, j) * scale * std::pow(0.1, 1.0 * (i + j) / it.rows);
      }));
    }
    const Tensor a = it.stacked(inputs);
    const auto as = last_of(a), ls = last_of(cholesky(a));
    for (std::size_t i = 0; i < as.size(); ++i) {
      it.expect_equal(ls[i] * ls[i].adjoint(), as[i], "l l'");
      EXPECT_TRUE(ls[i].adjoint().is_upper());
    }
  });
}

TEST_P(Factors, Qr) {
  along_each_way(true, []<class T>(const Case<T>& it) {
    const Tensor a = it.stacked(it.hard(true));
    const auto [q, r] = qr(a);
    eval(q, r);
    const auto as = last_of(a), qs = last_of(q), rs = last_of(r);
    for (std::size_t i = 0; i < as.size(); ++i) {
      it.expect_equal(qs[i] * rs[i], as[i], "q r");
      it.expect_orthonormal(qs[i]);
      EXPECT_TRUE(rs[i].is_upper());
    }
  });
}

TEST_P(Factors, Eigh) {
  along_each_way(false, []<class T>(const Case<T>& it) {
    const Tensor a = it.stacked(it.hard(true));
    const auto [w, v] = eigh(a);
    eval(w, v);
    const auto as = last_of(a), ws = last_of(w), vs = last_of(v);
    for (std::size_t n = 0; n < as.size(); ++n) {
      const HostMatrix whole = HostMatrix::of(it.rows, it.rows, [&](int i, int j) -> Double {
        if (i == j) return as[n](i, i).real();
        return i > j ? as[n](i, j) : std::conj(as[n](j, i));
      });
      EXPECT_LE((vs[n].scaled(ws[n]) * vs[n].adjoint() - whole).peak(),
                it.tolerance() * ws[n].peak());
      it.expect_orthonormal(vs[n]);
      EXPECT_TRUE(std::ranges::is_sorted(ws[n].elements, {}, [](Double z) { return z.real(); }));
    }
    if (it.rows % 2 == 0) it.expect_equal(last_of(eigvalsh(a))[0], ws[0], "the values alone");
  });
}

TEST_P(Factors, Svd) {
  along_each_way(true, []<class T>(const Case<T>& it) {
    const Tensor a = it.stacked(it.hard(true));
    const auto [u, s, vh] = svd(a);
    eval(u, s, vh);
    const auto as = last_of(a), us = last_of(u), ss = last_of(s), vhs = last_of(vh);
    for (std::size_t i = 0; i < as.size(); ++i) {
      EXPECT_LE((us[i].scaled(ss[i]) * vhs[i] - as[i]).peak(), it.tolerance() * ss[i].peak());
      it.expect_orthonormal(us[i]);
      it.expect_orthonormal(vhs[i].adjoint());
      EXPECT_TRUE(std::ranges::is_sorted(ss[i].elements, {}, [](Double z) { return -z.real(); }));
      EXPECT_GE(ss[i].elements.back().real(), 0);
    }
    if (it.rows % 2 == 0) it.expect_equal(last_of(svdvals(a))[0], ss[0], "the values alone");
  });
}

TEST_P(Factors, SpoilOnlyTheirOwnMatrix) {
  const auto check = []<class T>(const Case<T>& it) {
    const OptionsScope scope{{.libraries = it.libraries}};
    const HostMatrix x = random_matrix<T>(it.rows, it.rows + 1, 5);
    const HostMatrix good = x * x.adjoint();
    HostMatrix with_nan = good, with_infinity = good;
    with_nan.elements[it.rows] = nan;
    with_infinity.elements[it.rows] = inf;
    const HostMatrix singular = HostMatrix::of(it.rows, it.rows, [](int, int) { return -1.0; });
    const Tensor a = it.stacked({good, with_nan, singular, good, with_infinity, good, good});
    const Tensor clean = it.stacked({good});
    const Tensor b = it.stacked({random_matrix<T>(it.rows, 2, 2)});
    const auto expect = [&](const auto& function, const std::vector<int>& spoilt) {
      const auto got = last_of(function(a)), want = last_of(function(clean));
      for (const int i : {0, 3, 5, 6}) EXPECT_EQ((got[i] - want[i]).peak(), 0) << it.rows;
      for (const int i : spoilt) EXPECT_FALSE(std::isfinite(got[i].peak())) << it.rows << ' ' << i;
    };
    expect([&](const auto& m) { return solve(m, b); }, {1, 2});
    expect([](const auto& m) { return cholesky(m); }, {1, 2, 4});
    expect([](const auto& m) { return std::get<1>(eigh(m)); }, {1, 4});
    expect([](const auto& m) { return svdvals(m); }, {1, 4});
  };
  check(Case<Single>{7, 7});
  check(Case<float>{17, 17});
}

TEST_P(Factors, ComeInSeveralPanels) {
  for (const auto& [rows, columns] : {std::pair{300, 200}, std::pair{110, 290}}) {
    const Tensor a = stack_of<double>({random_matrix<double>(rows, columns, 6)}, 1)(0);
    const auto [p, l, u] = lu(a);
    EXPECT_LT(max(abs(matmul(p, matmul(l, u)) - a)).item(), 1e-12);
    const Tensor gram = matmul(a, transpose(a)) + eye<double>(rows);
    const Tensor root = cholesky(gram);
    EXPECT_LT(max(abs(matmul(root, transpose(root)) - gram)).item(), 1e-11);
    EXPECT_LT(max(abs(matmul(gram, solve(gram, a)) - a)).item(), 1e-11);
  }
}

TEST_P(Factors, HaveEigenvectorsInSeveralPanels) {
  const auto check = []<class T>(const Case<T>& it) {
    const Tensor x = it.stacked({random_matrix<T>(it.rows, it.rows, 6)})(0);
    const Tensor a = x + conj(transpose(x));
    const auto [w, v] = eigh(a);
    const double error = it.tolerance() * max(w).item();
    EXPECT_LT(max(abs(matmul(a, v) - v * w)).item(), error);
    EXPECT_LT(max(abs(matmul(conj(transpose(v)), v) - eye<float>(it.rows))).item(), it.tolerance());
    EXPECT_LT(max(abs(eigvalsh(a) - w)).item(), error);
  };
  check(Case<double>{320, 320, 1});
  check(Case<Single>{290, 290, 1});
}

template <TensorLike X>
auto near(const X& x, const std::vector<double>& values, double tolerance = 1e-12) {
  return testing::Matches(testing::Pointwise(testing::DoubleNear(tolerance), values))(
             astype<double>(x).to_vector())
             ? testing::AssertionSuccess()
             : testing::AssertionFailure() << text(x);
}

TEST_P(Linalg, InvertsAndTakesDeterminants) {
  const Tensor a = tensor({0, 2, 1, 3}, {2, 2});
  static_assert(holds<decltype(inv(a)), double>);
  static_assert(holds<decltype(det(Tensor<float16>())), float>);
  EXPECT_TRUE(near(inv(a), {-1.5, 1, 0.5, 0}));
  EXPECT_TRUE(near(solve(a, tensor({2.0, 4.0})), {1, 1}));
  EXPECT_EQ(det(a).item(), -2);
  EXPECT_EQ(det(ones<double>({2, 2})).item(), 0);
  EXPECT_NEAR(det(diag(tensor({1e300, 1e300, 1e-300, 1e-300}))).item(), 1, 1e-15);
  const auto [sign, logarithm] =
      slogdet(stack({astype<double>(a) * 1e200, ones<double>({2, 2})}, 0));
  EXPECT_TEXT(sign, "[-1. 0.]");
  EXPECT_NEAR(logarithm.to_vector()[0], std::log(2) + (400 * std::log(10)), 1e-12);
  EXPECT_EQ(logarithm.to_vector()[1], -inf);
  const Tensor z = tensor(std::vector<Double>{{0, 1}, 2, 3, {0, 4}}, {2, 2});
  EXPECT_NEAR(std::abs(det(z).item() + 10.0), 0, 1e-14);
  EXPECT_NEAR(det(roll(eye<double>(20), 1, 0) * 2).item(), -(1 << 20), 1e-9);
}

TEST_P(Linalg, TakesPowers) {
  const Tensor a = tensor({1, 1, 1, 0}, {2, 2});
  EXPECT_TEXT(matrix_power(a, 10), "[[89 55] [55 34]]");
  EXPECT_TEXT(matrix_power(a, 0), "[[1 0] [0 1]]");
  EXPECT_TRUE(near(matrix_power(astype<double>(a), -3), {-1, 2, 2, -3}));
  EXPECT_ERROR(matrix_power(a, -1), ValueError, "matrix_power: the power -1");
}

TEST_P(Linalg, FindsLeastSquaresOfLeastNorm) {
  const Tensor a = tensor({1.0, 2.0, 2.0, 4.0, 3.0, 6.0}, {3, 2});
  EXPECT_TRUE(near(pinv(a) * 70, {1, 2, 3, 2, 4, 6}));
  EXPECT_TRUE(near(lstsq(a, tensor({1.0, 1.0, 1.0})) * 70, {6, 12}));
  EXPECT_EQ(matrix_rank(a).item(), 1);
  const Tensor graded = diag(tensor({1.0, 1e-3}));
  EXPECT_EQ(matrix_rank(graded).item(), 2);
  EXPECT_EQ(matrix_rank(graded, {.rtol = 0.01}).item(), 1);
  EXPECT_TRUE(near(pinv(graded * 0), {0, 0, 0, 0}));
  EXPECT_ERROR(pinv(a, {.rtol = -1}), ValueError, "pinv: rtol");
}

TEST_P(Linalg, TakesNormsWithinRange) {
  const Tensor x = tensor({3.0f, -4.0f, 3e30f, 4e30f, 3e-30f, 4e-30f, 0.0f, 0.0f}, {4, 2});
  const Tensor scale = tensor({1.0, 1e30, 1e-30, 1.0});
  EXPECT_TRUE(near(norm(x, 1) / scale, {5, 5, 5, 0}, 1e-6));
  const double cubic = std::cbrt(91);
  EXPECT_TRUE(near(vector_norm(x, 3, 1) / scale, {cubic, cubic, cubic, 0}, 1e-5));
  EXPECT_TRUE(near(vector_norm(x, -1, 1) / scale * 7, {12, 12, 12, 0}, 1e-5));
  EXPECT_EQ(vector_norm(x, 0).item(), 6);
  EXPECT_NEAR(vector_norm(full<float>({1000}, 1e-30F), 0.05).item() / 1e30, 1, 1e-3);
  EXPECT_TEXT(norm(tensor({inf, 1.0f, inf, nan}, {2, 2}), 1), "[inf nan]");
  EXPECT_NEAR(norm(tensor(std::vector<Double>{{3e200, 4e200}})).item() / 1e200, 5, 1e-14);

  const Tensor a = tensor({3.0, 0.0, -4.0, 5.0}, {2, 2});
  EXPECT_TRUE(near(stack({matrix_norm(a), matrix_norm(a, "nuc"), matrix_norm(a, 1),
                          matrix_norm(a, -inf), matrix_norm(a, 2), matrix_norm(a, -2)},
                         0),
                   {std::sqrt(50), std::sqrt(80), 7, 3, std::sqrt(45), std::sqrt(5)}));
  EXPECT_EQ(matrix_norm(a, 1, keepdims).shape(), Shape({1, 1}));
  EXPECT_ERROR(matrix_norm(a, 3), ValueError, "matrix_norm: the order 3");
  EXPECT_ERROR(matrix_norm(a, "max"), ValueError, "neither \"fro\" nor \"nuc\"");
}

TEST_P(Linalg, TakesEmptyMatricesAndStacks) {
  const Tensor none = zeros<float>({2, 0, 0});
  EXPECT_TEXT(det(none), "[1. 1.]");
  EXPECT_TEXT(matrix_rank(none), "[0 0]");
  EXPECT_TEXT(matrix_norm(none, 2), "[0. 0.]");
  EXPECT_TRUE(inv(none).to_vector().empty());
  EXPECT_TRUE(std::get<0>(eigh(zeros<float>({0, 3, 3}))).to_vector().empty());
  EXPECT_EQ(std::get<2>(svd(zeros<float>({0, 3}))).shape(), Shape({0, 3}));
  EXPECT_TEXT(std::get<0>(lu(zeros<float>({2, 0}))), "[[1. 0.] [0. 1.]]");
  EXPECT_TEXT(lstsq(zeros<float>({0, 2}), zeros<float>(0)), "[0. 0.]");
}

TEST_P(Linalg, BroadcastsStacks) {
  for (const auto& [side, sides] : {std::pair{3, 1}, std::pair{3, 100}, std::pair{18, 2}}) {
    for (const int matrices : {1, 2}) {
      const Tensor a = stack_of<double>(
          {random_matrix<double>(side, side, 7), random_matrix<double>(side, side, 8)}, matrices);
      const Tensor b = reshape(counting<double>({3, side, sides}), {3, 1, side, sides});
      const Tensor x = solve(a, b);
      EXPECT_EQ(x.shape(), Shape({3, matrices, side, sides}));
      EXPECT_LT(max(abs(matmul(a, x) - b)).item(), 1e-9);
    }
  }
}

TEST_P(Linalg, FusesWithItsNeighbours) {
  const Tensor x = stack_of<float>({random_matrix<float>(3, 3, 9)}, 5000);
  const Tensor b = counting<float>({5000, 3, 1});
  const auto gram = [&] { return matmul(x, matrix_transpose(x)) + eye<float>(3); };
  const Tensor y = 2 * solve(gram(), b) + 1;
  EXPECT_FUSED_KERNELS(1, y);
  EXPECT_TRUE(allclose(matmul(gram(), (y - 1) / 2), b, {.rtol = 1e-4, .atol = 1e-2}));
  const Tensor volume = det(gram());
  // Without vectors, a product that cannot overflow costs more than storing its factors.
  if (!compiles_slowly(device())) {
    EXPECT_FUSED_KERNELS(1, volume);
  }
  EXPECT_TRUE(allclose(volume, prod(eigvalsh(gram()), -1), {.rtol = 1e-5}));
}

TEST(LinalgShapes, AreCheckedAtTheCall) {
  const Tensor wide = zeros<float>({2, 3});
  EXPECT_ERROR(inv(wide), ShapeError, "inv: the matrices of the shape (2, 3) are not square");
  EXPECT_ERROR(eigh(wide), ShapeError, "eigh: ");
  EXPECT_ERROR(qr(zeros<float>(3)), ShapeError, "qr: the shape (3,) has fewer than two axes");
  EXPECT_ERROR(solve(eye<float>(3), wide), ShapeError, "solve: the right sides of shape (2, 3)");
  EXPECT_ERROR(solve(zeros<float>({2, 3, 3}), zeros<float>({4, 3, 1})), ShapeError, "do not fit");
  EXPECT_ERROR(lstsq(wide, tensor(1.0f)), ShapeError, "lstsq: ");
  EXPECT_ERROR(matrix_norm(zeros<float>(3)), ShapeError, "matrix_norm: axis -2");
}

}  // namespace
}  // namespace kiln::test
