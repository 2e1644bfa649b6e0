#include <cmath>

#include "native/kernels.hpp"

namespace bench::native {
namespace {

void triad(const Rows& rows) {
  const float *a = rows.in[0], *b = rows.in[1], *c = rows.in[2];
#pragma omp simd
  for (std::int64_t i = 0; i < rows.length; ++i) rows.out[0][i] = a[i] + 1.5F * b[i] * c[i];
}

void bias_gelu(const Rows& rows) {
  const float *x = rows.in[0], *bias = rows.in[1], *skip = rows.in[2];
#pragma omp simd
  for (std::int64_t i = 0; i < rows.length; ++i) {
    const float biased = x[i] + bias[i];
    rows.out[0][i] = 0.5F * biased * (1 + std::erf(biased * root_half)) + skip[i];
  }
}

void black_scholes(const Rows& rows) {
  const float *spot = rows.in[0], *strike = rows.in[1], *years = rows.in[2];
#pragma omp simd
  for (std::int64_t i = 0; i < rows.length; ++i) {
    const float spread = volatility * std::sqrt(years[i]);
    const float d1 = (std::log(spot[i] / strike[i]) + drift * years[i]) / spread;
    const float discounted = strike[i] * std::exp(-rate * years[i]);
    const float call = spot[i] * (0.5F + 0.5F * std::erf(d1 * root_half)) -
                       discounted * (0.5F + 0.5F * std::erf((d1 - spread) * root_half));
    rows.out[0][i] = call;
    rows.out[1][i] = call - spot[i] + discounted;
  }
}

void adam(const Rows& rows) {
  const float *w = rows.in[0], *g = rows.in[1], *m = rows.in[2], *v = rows.in[3];
#pragma omp simd
  for (std::int64_t i = 0; i < rows.length; ++i) {
    const float mean = 0.9F * m[i] + 0.1F * g[i], variance = 0.999F * v[i] + 0.001F * g[i] * g[i];
    rows.out[0][i] = w[i] - 1e-3F * mean / (std::sqrt(variance) + 1e-8F);
    rows.out[1][i] = mean;
    rows.out[2][i] = variance;
  }
}

void small(const Rows& rows) {
  const float *a = rows.in[0], *b = rows.in[1], *c = rows.in[2];
#pragma omp simd
  for (std::int64_t i = 0; i < rows.length; ++i) {
    rows.out[0][i] = (a[i] + 1.5F * b[i]) * c[i] - a[i] * a[i];
  }
}

}  // namespace

const Kernels loops{triad, bias_gelu, black_scholes, adam, small};

}  // namespace bench::native
