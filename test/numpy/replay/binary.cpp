#include "pairs.hpp"

namespace replay {

std::vector<Row> binary_rows() {
  return {
      PAIR_ROW(subtract, numbers, few_pairs, a - b),
      PAIR_ROW(multiply, any, few_pairs, a * b),
      PAIR_ROW(divide, numbers, few_pairs, a / b),
      PAIR_ROW(fmod, reals, few_pairs, a % b),
      PAIR_ROW(bitwise_and, bits, few_pairs, a & b),
      PAIR_ROW(bitwise_or, bits, few_pairs, a | b),
      PAIR_ROW(bitwise_xor, bits, few_pairs, a ^ b),
      PAIR_ROW(left_shift, integers, few_pairs, a << b),
      PAIR_ROW(right_shift, integers, few_pairs, a >> b),
      PAIR_ROW(logical_and, ordered, few_pairs, a && b),
      PAIR_ROW(logical_or, bools, few_pairs, a || b),
      PAIR_ROW(equal, any, few_pairs, a == b),
      PAIR_ROW(not_equal, ordered, few_pairs, a != b),
      PAIR_ROW(greater_equal, ordered, few_pairs, a >= b),
      PAIR_ROW(where, any, few_pairs, kl::where(s.mask(2), a, b)),
      PAIR_ROW(minimum, ordered, few_pairs, kl::minimum(a, b)),
      PAIR_ROW(maximum, ordered, few_pairs, kl::maximum(a, b)),
      PAIR_ROW(floor_divide, reals, few_pairs, kl::floor_divide(a, b)),
      PAIR_ROW(remainder, reals, few_pairs, kl::remainder(a, b)),
      PAIR_ROW(hypot, floats, few_pairs, kl::hypot(a, b)),
      PAIR_ROW(atan2, floats, few_pairs, kl::atan2(a, b)),
      PAIR_ROW(logaddexp, floats, few_pairs, kl::logaddexp(a, b)),
      PAIR_ROW(copysign, floats, few_pairs, kl::copysign(a, b)),
      ROW(pow, reals, kl::pow(x, s.like(x, 1))),
  };
}

}  // namespace replay
