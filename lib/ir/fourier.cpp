#include "ir/fourier.hpp"

#include <algorithm>
#include <bit>
#include <numbers>

#include "ir/support.hpp"

namespace kiln::detail::ir {

// The angle is reduced to an eighth of a turn in integers, where nothing is rounded.
std::complex<double> root_of_unity(std::int64_t k, std::int64_t n) {
  k %= n;
  const std::int64_t quarters = ((8 * k) + n) / (2 * n);
  const double angle = std::numbers::pi / 2 *
                       (static_cast<double>((4 * k) - (quarters * n)) / static_cast<double>(n));
  std::complex<double> root = std::polar(1.0, -angle);
  for (std::int64_t i = 0; i < quarters; ++i) root = {root.imag(), -root.real()};
  return root;
}

std::int64_t fast_length(std::int64_t least) {
  const auto power_of_two = [](std::int64_t n) {
    return static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(n)));
  };
  std::int64_t best = power_of_two(least);
  for (const std::int64_t odd : {3, 5, 9, 15, 25})
    best = std::min(best, odd * std::max<std::int64_t>(32, power_of_two(ceil_div(least, odd))));
  return best;
}

}  // namespace kiln::detail::ir
