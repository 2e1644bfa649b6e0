// The sensitivities of European calls, as gradients of the Black-Scholes price.

#include <iostream>
#include <kiln/kiln.hpp>
#include <numbers>

namespace kl = kiln;
using Values = kl::Tensor<double>;

namespace {

Values normal_cdf(const Values& x) { return kl::erfc(-x / std::numbers::sqrt2) / 2; }

Values call_price(const Values& spot, const Values& volatility, const Values& years) {
  const double strike = 100, rate = 0.05;
  const auto spread = volatility * kl::sqrt(years);
  const auto d1 = (kl::log(spot / strike) + rate * years) / spread + spread / 2;
  return spot * normal_cdf(d1) - strike * kl::exp(-rate * years) * normal_cdf(d1 - spread);
}

}  // namespace

int main() {
  const Values spot = kl::linspace<double>(80, 120, 5);
  const Values volatility = kl::full_like(spot, 0.2);
  const Values years = kl::ones_like(spot);

  // Each price depends on its own elements alone, so the gradient of the sum has every derivative.
  const auto slopes = kl::grad([](auto s, auto v, auto t) { return kl::sum(call_price(s, v, t)); });
  const auto [delta, vega, by_years] = slopes(spot, volatility, years);
  const auto [gamma] =
      kl::grad([&](auto s) { return kl::sum(std::get<0>(slopes(s, volatility, years))); })(spot);

  const Values price = call_price(spot, volatility, years);
  const Values theta = -by_years;
  kl::eval(price, delta, gamma, vega, theta);  // together, so that they share their work
  std::cout << "spot  " << spot << "\nprice " << price << "\ndelta " << delta << "\ngamma " << gamma
            << "\nvega  " << vega << "\ntheta " << theta << '\n';
}
