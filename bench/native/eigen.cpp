#include <Eigen/Core>
#include <unsupported/Eigen/SpecialFunctions>

#include "native/kernels.hpp"

namespace bench::native {
namespace {

using Temporary = Eigen::Array<float, Eigen::Dynamic, 1, Eigen::ColMajor, longest_row>;

Eigen::Map<const Eigen::ArrayXf> in(const Rows& rows, int i) { return {rows.in[i], rows.length}; }
Eigen::Map<Eigen::ArrayXf> out(const Rows& rows, int i) { return {rows.out[i], rows.length}; }

void triad(const Rows& rows) { out(rows, 0) = in(rows, 0) + 1.5F * in(rows, 1) * in(rows, 2); }

void bias_gelu(const Rows& rows) {
  const auto biased = in(rows, 0) + in(rows, 1);
  out(rows, 0) = 0.5F * biased * (1 + (biased * root_half).erf()) + in(rows, 2);
}

void black_scholes(const Rows& rows) {
  const auto spot = in(rows, 0), strike = in(rows, 1), years = in(rows, 2);
  const Temporary spread = volatility * years.sqrt();
  const Temporary d1 = ((spot / strike).log() + drift * years) / spread;
  const Temporary discounted = strike * (-rate * years).exp();
  out(rows, 0) = spot * (0.5F + 0.5F * (d1 * root_half).erf()) -
                 discounted * (0.5F + 0.5F * ((d1 - spread) * root_half).erf());
  out(rows, 1) = out(rows, 0) - spot + discounted;
}

void adam(const Rows& rows) {
  out(rows, 1) = 0.9F * in(rows, 2) + 0.1F * in(rows, 1);
  out(rows, 2) = 0.999F * in(rows, 3) + 0.001F * in(rows, 1).square();
  out(rows, 0) = in(rows, 0) - 1e-3F * out(rows, 1) / (out(rows, 2).sqrt() + 1e-8F);
}

void small(const Rows& rows) {
  out(rows, 0) = (in(rows, 0) + 1.5F * in(rows, 1)) * in(rows, 2) - in(rows, 0).square();
}

}  // namespace

const Kernels eigen{triad, bias_gelu, black_scholes, adam, small};

}  // namespace bench::native
