// Medians, histograms and their kin, one call each. They are those of everyday.py.

#include "suites/support/measure.hpp"

namespace bench {
namespace {

/// The counts of a histogram.
template <class Histogram>
auto counts(const Histogram& histogram) {
  return std::vector{std::get<0>(histogram)};
}

}  // namespace

void run_programs() {
  const kl::Shape many = size(100'000'000, 10'000'000);
  measure<float>("median", {many}, [](auto& in) { return std::vector{kl::median(in[0])}; });
  measure<double>("median_double", {many}, [](auto& in) { return std::vector{kl::median(in[0])}; });
  measure<float>("median_rows", {{size(10'000, 1000), 10'000}},
                 [](auto& in) { return std::vector{kl::median(in[0], 1)}; });
  measure<float>("quartiles", {many}, [](auto& in) {
    return std::vector{kl::quantile(in[0], kl::tensor({0.25, 0.5, 0.75}))};
  });
  measure<float>("histogram", {many}, [](auto& in) { return counts(kl::histogram(in[0], 256)); });
  measure<float>("histogram_range", {many},
                 [](auto& in) { return counts(kl::histogram(in[0], 1000, 0.1, 0.9)); });
  measure<float>("histogram_weights", {many, many},
                 [](auto& in) { return counts(kl::histogram(in[0], 256, 0, 1, in[1])); });
  measure<float>("convolve_short", {size(20'000'000, 2'000'000), 31},
                 [](auto& in) { return std::vector{kl::convolve(in[0], in[1])}; });
  measure<float>("convolve_long", {size(10'000'000, 1'000'000), 2001},
                 [](auto& in) { return std::vector{kl::convolve(in[0], in[1])}; });
}

}  // namespace bench
