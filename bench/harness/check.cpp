#include "harness/check.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <exception>
#include <stdexcept>

namespace bench {

void for_ranges(Index count, const std::function<void(Index, Index)>& body) {
  const Index ranges = std::min<Index>(count, 64);
  std::exception_ptr error;
#pragma omp parallel for
  for (Index range = 0; range < ranges; ++range) {
    try {
      body(count * range / ranges, count * (range + 1) / ranges);
    } catch (...) {
#pragma omp critical
      error = std::current_exception();
    }
  }
  if (error) std::rethrow_exception(error);
}

void for_sample(Index count, Index limit, const std::function<void(Index)>& body) {
  if (count <= limit) return for_all(count, body);
  body(0);
  body(count - 1);
  // A fixed stride would meet the same vector lane every time.
  const Index stride = count / limit;
  for_all(limit - 2, [&](Index i) { body(((i + 1) * stride) + Index(mix(i) % stride)); });
}

double sum_of(Index count, const std::function<double(Index)>& term) {
  double total = 0;
#pragma omp parallel for reduction(+ : total)
  for (Index i = 0; i < count; ++i) total += term(i);
  return total;
}

void throw_mismatch(Index position, double got, double want) {
  throw std::runtime_error(
      fmt::format("element {} is {}, but the reference has {}", position, got, want));
}

}  // namespace bench
