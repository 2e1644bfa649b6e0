#pragma once

#include <cstdint>
#include <functional>
#include <iosfwd>
#include <string>
#include <type_traits>
#include <vector>

#include "kiln/eval.hpp"

namespace kiln {

/// How long `benchmark` measures.
struct BenchmarkOptions {
  int samples = 15;      ///< timings of each side
  double seconds = 0.5;  ///< for all of them; calls are repeated within a sample to fill it
};

/// One side of a `Comparison`. Counts and times are those of one call.
struct Measurement {
  std::int64_t kernels = 0;           ///< launches
  std::int64_t bytes_moved = 0;       ///< the compiler's estimate of their memory traffic
  std::int64_t peak_bytes = 0;        ///< beyond what was live before the call
  std::int64_t kernels_compiled = 0;  ///< by the first call; a cache held the others
  double compile_seconds = 0;         ///< that the first call spent planning, compiling and loading
  double seconds = 0;                 ///< the median of the samples
  double min_seconds = 0;             ///< the fastest sample
  double max_seconds = 0;             ///< the slowest
  double bandwidth_share = 0;         ///< `bytes_moved / seconds`, over the copy bandwidth
};

/// One computation, fused and unfused.
struct Comparison {
  std::string device;         ///< its id
  double copy_bandwidth = 0;  ///< bytes read and written each second by a large copy
  Measurement fused;          ///< with fusion on
  Measurement unfused;        ///< with a kernel for each operation
  double speedup = 0;         ///< `unfused.seconds / fused.seconds`
  /// The largest absolute difference between the two sides' results. Two NaNs are equal; a NaN is
  /// infinitely far from a number.
  double max_difference = 0;
  /// The label of the result that has it, else "result N". Empty if the results are equal.
  std::string max_difference_in;
};

/// Writes a comparison as a table.
KILN_API std::ostream& operator<<(std::ostream& out, const Comparison& comparison);

namespace detail {
[[nodiscard]] KILN_API Comparison benchmark(const std::function<std::vector<Handle>()>& f,
                                            const BenchmarkOptions& options);
}  // namespace detail

/// Calls `f` many times, fused and unfused, and waits for its results: a tensor, nested tuples and
/// vectors of them, or nothing if it evaluates them itself. It should compute the same each time.
template <class F>
[[nodiscard]] Comparison benchmark(F&& f, const BenchmarkOptions& options = {}) {
  const auto results = [&]() -> std::vector<detail::Handle> {
    if constexpr (std::is_void_v<decltype(f())>) {
      f();
      return {};
    } else {
      return detail::handles_of(f());
    }
  };
  return detail::benchmark(results, options);
}

}  // namespace kiln
