#pragma once

#include <algorithm>
#include <chrono>

#include "kiln/device.hpp"

namespace kiln::detail::inspect {

/// The time from idle devices until they have finished what `work` starts. Never zero.
template <class F>
double seconds_of(F work) {
  synchronize();
  const auto start = std::chrono::steady_clock::now();
  work();
  synchronize();
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  return std::max(time.count(), 1e-9);
}

}  // namespace kiln::detail::inspect
