// First and second derivatives against central differences, in double.

#include <cmath>
#include <functional>

#include "api/support.hpp"

namespace kiln::test {
namespace {

using At = const Doubles&;
using SmoothFunction = std::function<Doubles(At)>;

/// Distinct values between 0.1 and 0.9, in no order.
std::vector<double> scattered(std::int64_t count, double phase) {
  std::vector<double> values;
  while (std::ssize(values) < count) {
    phase = std::fmod(phase + 0.6180339887, 1);
    values.push_back(0.1 + (0.8 * phase));
  }
  return values;
}

Doubles fixed(const Shape& shape, double phase) {
  return tensor(scattered(zeros<double>(shape).size(), phase), shape);
}

void expect_close(double got, double want, const char* what, std::size_t element) {
  EXPECT_NEAR(got, want, 2e-6 * (1 + std::abs(want))) << what << " at element " << element;
}

/// Checks the gradient of a weighted sum of squares of `f`, and its Hessian along one direction.
/// Every evaluation after the first reuses its kernels.
void check(const char* name, const Shape& shape, const SmoothFunction& f) {
  SCOPED_TRACE(name);
  constexpr double h = 1e-6;
  const Doubles x = fixed(shape, 0.05);
  const Doubles weights = fixed(f(x).shape(), 0.3);
  const Doubles direction = fixed(shape, 0.7);
  const SmoothFunction terms = [&](At at) -> Doubles { return weights * square(f(at) + 0.5); };
  const SmoothFunction loss = [&](At at) { return sum(terms(at)); };
  const SmoothFunction gradient = [&](At at) { return std::get<0>(grad(loss)(at)); };
  const SmoothFunction slope = [&](At at) { return sum(gradient(at) * direction); };
  const auto moved = [&](const SmoothFunction& function, const std::vector<double>& along,
                         double by) {
    std::vector<double> at = x.to_vector();
    for (std::size_t i = 0; i < at.size(); ++i) at[i] += by * along[i];
    return function(tensor(at, shape)).to_vector();
  };

  const std::vector first = gradient(x).to_vector();
  const std::vector second = std::get<0>(grad(slope)(x)).to_vector();
  const std::vector ahead = moved(gradient, direction.to_vector(), h);
  const std::vector behind = moved(gradient, direction.to_vector(), -h);
  for (std::size_t i = 0; i < first.size(); ++i) {
    std::vector<double> unit(first.size());
    unit[i] = 1;
    const std::vector above = moved(terms, unit, h), below = moved(terms, unit, -h);
    double rise = 0;
    for (std::size_t j = 0; j < above.size(); ++j) rise += above[j] - below[j];
    expect_close(first[i], rise / (2 * h), "the gradient", i);
    expect_close(second[i], (ahead[i] - behind[i]) / (2 * h), "the second derivative", i);
  }
}

/// Several results as one.
Doubles joined(std::initializer_list<Doubles> parts) {
  std::vector<Doubles> flat;
  for (At part : parts) flat.push_back(flatten(part));
  return concatenate(flat, 0);
}

using Derivatives = OnEveryDevice;
KILN_ON_EVERY_DEVICE_SAMPLED(Derivatives);

// A sum of functions is one kernel, and no fault in one of them can hide in it.
TEST_P(Derivatives, OfFunctionsOfOneNumber) {
  check("powers", 5, [](At x) -> Doubles {
    return sqrt(x) + rsqrt(x) + cbrt(x - 2) + exp(x) + exp2(x) + exp10(x) + expm1(x) + log(x) +
           log2(x) + log10(x) + log1p(x) + pow(x, -2) + pow(x, 1.7) + pow(2, x);
  });
  check("angles", 5, [](At x) -> Doubles {
    return sin(x) + cos(x) + tan(x) + asin(x) - acos(x) + atan(x) + sinh(x) + cosh(x) + tanh(x) +
           asinh(x) + acosh(x + 1) + atanh(x) + sinpi(x) + cospi(x) + tanpi(x / 3);
  });
  check("special", 5, [](At x) -> Doubles { return erf(x) - erfc(x) + tgamma(x) + lgamma(x - 3); });
  check("pieces", 7, [](At x) -> Doubles {
    const Doubles wide = 9 * x - 4;
    return abs(wide) + sign(wide) * x + floor(wide) + ceil(wide) + round(wide) + trunc(wide) +
           ldexp(x, 2) + std::get<0>(frexp(wide)) + std::get<0>(modf(wide)) + nextafter(x, 2);
  });
}

TEST_P(Derivatives, OfFunctionsOfTwoThatBroadcast) {
  check("real", 7, [](At x) -> Doubles {
    const Doubles a = reshape(x(slice(0, 3)), {3, 1}), b = x(slice(3, 7));
    return a / b + a * b + pow(a, b) + atan2(a, b - 0.5) + hypot(a, b) + minimum(a, b) +
           2 * maximum(a, b) + fmod(5 * a, b) + remainder(-3 * b, a) + copysign(a, b - 0.5) +
           where(a < b, -a, b * b) + clip(a, 0.3, b) + logaddexp(a, b) + logaddexp(a, a * a / a);
  });
}

TEST_P(Derivatives, ThroughComplexNumbers) {
  check("arithmetic", {2, 3}, [](At x) -> Doubles {
    const Tensor z = complex(x(0), x(1));
    const Tensor w = z * conj(z + 1) / (z + x(0)) + exp(z) + log(z) + sqrt(z) + tanh(z) + asinh(z);
    return abs(w) + angle(w) + real(w) * imag(w);
  });
  check("reductions and scans", {2, 3}, [](At x) {
    const Tensor z = complex(x(0), x(1));
    return Doubles(abs(linear_recurrence(z, z, 0, z(0)) + cumprod(z) + dot(z, z)));
  });
}

TEST_P(Derivatives, OfViews) {
  check("reordering", {2, 3, 2}, [](At x) {
    return joined({transpose(x, {2, 0, 1}), roll(x, 1, 1), flip(x, {0, 1}), tile(x(0), {2, 1})});
  });
  check("slices", {9, 2}, [](At x) {
    return joined({x(slice(7, 0, -3)), x(slice(1, {}, 2), 1), x(slice(2, 8)), x(3), x(4)});
  });
  check("windows", {2, 11}, [](At x) {
    return joined({sliding_window(x, 3, 1), sliding_window(x, 6, 1), sliding_window(x, 2, 0),
                   as_strided(x, {3, 2, 4}, {-2, 0, 3}, 5)});
  });
  check("updates", {4, 3}, [](At x) {
    Doubles y = x;
    y(slice({}, {}, -2), slice(1, {})) *= x(0, slice(0, 2));
    return y;
  });
}

TEST_P(Derivatives, OfEveryPadding) {
  for (const Pad mode : {Pad::constant, Pad::edge, Pad::reflect, Pad::symmetric, Pad::wrap}) {
    SCOPED_TRACE(static_cast<int>(mode));
    check("pad", {2, 3}, [&](At x) { return pad(x, {{1, 0}, {7, 2}}, {.mode = mode}); });
  }
}

TEST_P(Derivatives, OfEverydayFunctions) {
  check("matrices", {3, 3}, [](At x) {
    return joined({tril(x), diag(x(0), 1), trace(x), kron(x(0), x(1)), cross(x, x(2)),
                   einsum("ij,jj,kj->ki", x, x, x)});
  });
  check("statistics", {3, 4}, [](At x) {
    const Doubles gaps = where(x < 0.2, nan, x);
    return joined({median(x, 1), quantile(x, x(0, 0)), nanmean(gaps, 0), nanvar(gaps), corrcoef(x),
                   std::get<0>(histogram(x, 3, 0, 1, x)), unique(x)});
  });
  check("series", {3, 4}, [](At x) {
    return joined({diff(x, 2), interp(x(0), sort(x(1)), x(2)), trapezoid(x, x(0)),
                   polyval(x(0), x(1)), convolve(x, x(0)), nan_to_num(x)});
  });
}

TEST_P(Derivatives, OfGathersAndScatters) {
  const Tensor index = tensor({2, 0, -2, 2});
  check("take", {4, 2},
        [&](At x) { return joined({x(index), take_along_axis(x, argsort(x, 0), 0)}); });
  check("put", {2, 4, 2}, [&](At x) { return put(x(0), index, x(1)); });
  check("add", {2, 4, 2}, [&](At x) { return scatter_add(x(0), index, x(1, 0)); });
  check("extremes", {2, 4, 2}, [&](At x) {
    return joined({scatter_min(x(0), index, x(1)), scatter_max(x(0), index, x(1))});
  });
  check("masks", 6, [](At x) {
    Doubles y = x;
    y(x > 0.5) *= x(0);
    return joined({y, x(x < 0.5)});
  });
  check("sort", {3, 4}, [](At x) { return joined({sort(x, 0), std::get<0>(topk(x, 2))}); });
}

TEST_P(Derivatives, OfReductions) {
  check("sums", {2, 3, 2}, [](At x) {
    return joined({sum(x, {0, 2}), mean(x, 1, keepdims), var(x, 1), stddev(x), logsumexp(x, 2)});
  });
  check("extremes", {3, 4}, [](At x) { return joined({min(x, 0), max(x, 1), nanmax(x)}); });
  check("products with zeros", {2, 3, 2}, [](At x) {
    const Doubles start = fixed({2, 3, 2}, 0.05);
    return prod(x - where(start > 0.7, start, 0), {0, 2});
  });
}

TEST_P(Derivatives, OfScans) {
  for (const bool other : {false, true}) {
    const ScanOptions options{.exclusive = other, .reverse = other};
    check("running", {4, 2}, [&](At x) -> Doubles {
      return cumsum(x, 0, options) + cumprod(x, 0, options) + minimum(cummin(x, 0, options), 1) +
             maximum(cummax(x, 0, options), 0);
    });
  }
  check("recurrence", {3, 4}, [](At x) {
    return joined({linear_recurrence(x(0), x, 1, x(slice(), 0)), linear_recurrence(x(2, 2), x, 0)});
  });
}

TEST_P(Derivatives, OfProducts) {
  check("matmul", {2, 2, 3}, [](At x) {
    return joined(
        {matmul(x, transpose(x(0))), matmul(x(1), transpose(x, {0, 2, 1})), matmul(x(0), x(1, 1))});
  });
  check("conv", {2, 4, 5}, [](At x) {
    const Doubles w = x(slice(), slice(0, 2), slice(1, 3));
    return nn::conv(
        x, w, x(0, 0, slice(0, 2)),
        {.stride = 2, .padding = 1, .padding_end = 2, .dilation = 2, .groups = 2, .flip = true});
  });
  check("conv_transpose", {2, 2, 2, 2},
        [](At x) { return nn::conv_transpose(x, x, {.stride = {1, 2}}); });
}

TEST_P(Derivatives, OfNetworkFunctions) {
  check("activations", {2, 3}, [](At x) -> Doubles {
    const Doubles t = 6 * x - 3;
    return nn::relu(t) + nn::leaky_relu(t, 0.2) + nn::prelu(t, x(0)) + nn::elu(t, 0.7) +
           nn::selu(t) + nn::gelu(t) + nn::gelu_tanh(t) + nn::gelu_sigmoid(t) + nn::sigmoid(t) +
           nn::silu(t) + nn::softplus(t);
  });
  check("normalization", {3, 4}, [](At x) -> Doubles {
    return nn::softmax(x) + nn::log_softmax(x, 0) + nn::layer_norm(x, x(0), x(1));
  });
  check("cross_entropy", {3, 4}, [](At x) -> Doubles {
    return nn::cross_entropy(x, tensor({3, -100, 0})) + nn::cross_entropy(x, x);
  });
  check("pooling", {1, 2, 5, 4}, [](At x) {
    return joined({nn::max_pool(x, 2), nn::max_pool(x, {3, 2}, {.stride = 2, .padding = 1}),
                   nn::avg_pool(x, 2, {.stride = {2, 1}, .dilation = {1, 2}, .ceil_mode = true})});
  });
}

}  // namespace
}  // namespace kiln::test
