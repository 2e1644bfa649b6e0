#include "api/inspect/difference.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace kiln::detail::inspect {
namespace {

double distance(const ir::Literal& a, const ir::Literal& b) {
  if (!is_float(a.dtype)) {
    // In integers, since a double does not hold every one.
    const bool ascending = is_signed(a.dtype) ? a.as_integer() < b.as_integer() : a.bits < b.bits;
    const std::uint64_t rise = std::uint64_t(b.as_integer()) - std::uint64_t(a.as_integer());
    return static_cast<double>(ascending ? rise : -rise);
  }
  const double x = a.as_double();
  const double y = b.as_double();
  if (std::isnan(x) != std::isnan(y)) return std::numeric_limits<double>::infinity();
  return x == y || std::isnan(x) ? 0 : std::abs(x - y);
}

}  // namespace

double max_difference(const ir::HostTensor& a, const ir::HostTensor& b) {
  if (a == b) return 0;
  double most = 0;
  for (std::int64_t i = 0, count = a.type.count(); i < count; ++i) {
    const ir::Element x = a.at(i);
    const ir::Element y = b.at(i);
    if (x != y)
      most = std::max(most, std::hypot(distance(x.real, y.real), distance(x.imag, y.imag)));
  }
  return most;
}

}  // namespace kiln::detail::inspect
