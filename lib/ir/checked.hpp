#pragma once

#include <cstdint>

#include "kiln/error.hpp"

// Arithmetic on indices and sizes that never wraps. Every result can also be negated.

namespace kiln::detail::ir {

/// An index that does not fit in 64 bits. The nest builder catches it and has a view stored
/// instead, so one that gets further is a bug.
class IndexOverflow : public InternalError {
 public:
  IndexOverflow() : InternalError("an index expression does not fit in 64 bits") {}
};

inline std::int64_t checked_add(std::int64_t a, std::int64_t b) {
  std::int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum) || sum == INT64_MIN) throw IndexOverflow();
  return sum;
}

inline std::int64_t checked_sub(std::int64_t a, std::int64_t b) {
  std::int64_t difference = 0;
  if (__builtin_sub_overflow(a, b, &difference) || difference == INT64_MIN) throw IndexOverflow();
  return difference;
}

inline std::int64_t checked_mul(std::int64_t a, std::int64_t b) {
  std::int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product) || product == INT64_MIN) throw IndexOverflow();
  return product;
}

/// For estimates, which may stop growing but must not change sign.
inline std::int64_t saturating_add(std::int64_t a, std::int64_t b) {
  std::int64_t sum = 0;
  if (!__builtin_add_overflow(a, b, &sum) && sum != INT64_MIN) return sum;
  return a < 0 ? -INT64_MAX : INT64_MAX;
}

inline std::int64_t saturating_mul(std::int64_t a, std::int64_t b) {
  std::int64_t product = 0;
  if (!__builtin_mul_overflow(a, b, &product) && product != INT64_MIN) return product;
  return (a < 0) != (b < 0) ? -INT64_MAX : INT64_MAX;
}

}  // namespace kiln::detail::ir
