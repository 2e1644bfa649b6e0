#pragma once

#include <cstdint>
#include <kiln/kiln.hpp>

namespace example {

namespace kl = kiln;

/// Health starts at 3, and each week keeps `rho` of its distance from 3 and takes a standard normal
/// shock. Gives each life's first week at or below zero, or `weeks` if there is none.
///
/// The random numbers, the recurrence and the search are one kernel, which stores no walk.
inline kl::Tensor<int> first_passage(double rho, std::int64_t lives, int weeks, kl::Philox rng) {
  const auto health = 3 + kl::linear_recurrence(rho, rng.normal<float>({lives, weeks}));
  return kl::min(kl::where(health <= 0, 1 + kl::arange<int>(weeks), weeks), 1);
}

/// The same for the lives from number `first` on, with the shocks that they get in a whole draw.
inline kl::Tensor<int> first_passage_from(std::int64_t first, double rho, std::int64_t lives,
                                          int weeks, kl::Philox rng) {
  // A block gives four shocks, so every fourth life begins one.
  const std::int64_t early = first % 4;
  rng.skip(first / 4 * weeks);
  return first_passage(rho, early + lives, weeks, rng)(kl::slice(early, {}));
}

}  // namespace example
