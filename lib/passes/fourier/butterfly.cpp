// A small transform with constant twiddle factors. A composite length is split by Cooley and
// Tukey's decimation in time, by 4 where it can be, since multiplying by i costs nothing. An odd
// prime is the definition, with the sums and differences of mirrored elements shared between two
// results.

#include "passes/fourier/butterfly.hpp"

#include "ir/fourier.hpp"

namespace kiln::detail::passes::fourier {
namespace {

using namespace numbers;
using Entries = std::vector<Entry>;

int first_factor(int n) {
  if (n % 4 == 0 && n > 4) return 4;
  int factor = 2;
  while (n % factor != 0) ++factor;
  return factor;
}

Entry times_root(Entry x, int k, int n) {
  if (k == 0) return x;
  if (4 * k == n) return {x.im, -x.re};
  const std::complex<double> w = ir::root_of_unity(k, n);
  return {fma(x.re, w.real(), x.im * -w.imag()), fma(x.im, w.real(), x.re * w.imag())};
}

Entries of_odd_prime(const Entries& x) {
  const int n = static_cast<int>(x.size());
  Entries y(n, x[0]);
  for (int k = 1; 2 * k < n; ++k) {
    Entry even = x[0];
    Entry odd;
    for (int j = 1; 2 * j < n; ++j) {
      const std::complex<double> w = ir::root_of_unity(std::int64_t{j} * k, n);
      const auto add = [](double factor) {
        return [factor](Real part, Real sum) {
          return sum.exists() ? fma(part, factor, sum) : part * factor;
        };
      };
      even = each_part(add(w.real()), x[j] + x[n - j], even);
      odd = each_part(add(w.imag()), x[j] - x[n - j], odd);
    }
    y[0] = y[0] + (x[k] + x[n - k]);
    y[k] = {even.re - odd.im, even.im + odd.re};
    y[n - k] = {even.re + odd.im, even.im - odd.re};
  }
  return y;
}

}  // namespace

Entries butterfly(const Entries& x) {
  const int n = static_cast<int>(x.size());
  if (n == 1) return x;
  if (n == 2) return {x[0] + x[1], x[0] - x[1]};
  const int factor = first_factor(n);
  if (factor == n) return of_odd_prime(x);

  const int rest = n / factor;
  std::vector<Entries> parts(factor);
  for (int j = 0; j < n; ++j) parts[j % factor].push_back(x[j]);
  for (Entries& part : parts) part = butterfly(part);
  Entries y(n);
  for (int k = 0; k < rest; ++k) {
    Entries column(factor);
    for (int q = 0; q < factor; ++q) column[q] = times_root(parts[q][k], q * k, n);
    column = butterfly(column);
    for (int q = 0; q < factor; ++q) y[k + (q * rest)] = column[q];
  }
  return y;
}

double butterfly_cost(int radix) {
  if (radix <= 4 && radix != 3) return radix == 1 ? 0 : radix;
  const int factor = first_factor(radix);
  if (factor == radix) return (radix - 1.0) * (radix + 4) / radix;
  const int rest = radix / factor;
  return butterfly_cost(factor) + butterfly_cost(rest) + (4.0 * (factor - 1) * (rest - 1) / radix);
}

}  // namespace kiln::detail::passes::fourier
