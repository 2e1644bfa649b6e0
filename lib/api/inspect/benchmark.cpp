#include "kiln/benchmark.hpp"

#include <algorithm>
#include <cmath>

#include "api/inspect/bandwidth.hpp"
#include "api/inspect/difference.hpp"
#include "api/inspect/host_copy.hpp"
#include "api/inspect/timing.hpp"
#include "ir/support.hpp"
#include "kiln/options.hpp"
#include "kiln/stats.hpp"
#include "runtime/evaluate/evaluate.hpp"
#include "runtime/graph/labels.hpp"
#include "runtime/observe/observe.hpp"
#include "runtime/support/counters.hpp"
#include "runtime/support/floating_point.hpp"

namespace kiln::detail {
namespace inspect {
namespace {

using Computation = std::function<std::vector<Handle>()>;

/// Measures the peak of memory from now on, and gives the user's own peak back afterwards.
class PeakWatch {
 public:
  PeakWatch() = default;
  PeakWatch(const PeakWatch&) = delete;
  PeakWatch& operator=(const PeakWatch&) = delete;
  ~PeakWatch() { runtime::counters.peak_bytes = std::max(earlier_, stats().peak_bytes); }

  [[nodiscard]] std::int64_t bytes() const { return stats().peak_bytes - live_; }

 private:
  std::int64_t live_ = stats().live_bytes;
  std::int64_t earlier_ = runtime::counters.peak_bytes.exchange(live_);
};

/// A computation with fusion on, or off.
class Side {
 public:
  Side(const Computation& f, bool fuse) : f_(f), fuse_(fuse) {}

  /// The first call compiles. The second is counted, since the first may also have computed
  /// pending values that `f` captured.
  void warm_up() {
    const std::int64_t compiled = stats().kernels_compiled;
    const double planning = runtime::tally.planning_seconds;
    keep(call());
    found_.kernels_compiled = stats().kernels_compiled - compiled;
    found_.compile_seconds = runtime::tally.planning_seconds - planning;

    const std::int64_t launched = stats().kernels_launched;
    const double moved = runtime::tally.bytes_moved;
    const PeakWatch peak;
    latest_ = seconds_of([&] { call(); });
    found_.kernels = stats().kernels_launched - launched;
    found_.bytes_moved = std::llround(runtime::tally.bytes_moved - moved);
    found_.peak_bytes = peak.bytes();
  }

  void sample(double seconds) {
    const auto calls = static_cast<std::int64_t>(std::clamp(seconds / latest_, 1.0, 1e9));
    const double total = seconds_of([&] {
      for (std::int64_t i = 0; i < calls; ++i) call();
    });
    samples_.push_back(latest_ = total / static_cast<double>(calls));
  }

  Measurement finish(double copy_bandwidth) {
    std::ranges::sort(samples_);
    found_.seconds = (samples_[samples_.size() / 2] + samples_[(samples_.size() - 1) / 2]) / 2;
    found_.min_seconds = samples_.front();
    found_.max_seconds = samples_.back();
    found_.bandwidth_share =
        static_cast<double>(found_.bytes_moved) / found_.seconds / copy_bandwidth;
    return found_;
  }

  // Of the first call.
  std::vector<ir::HostTensor> results;
  std::vector<std::string> names;
  Device device = current_device();

 private:
  std::vector<Handle> call() {
    const OptionsScope scope{{.fuse = fuse_}};
    const runtime::CallersFloats floats;
    std::vector<Handle> values = f_();
    runtime::evaluate(values);
    return values;
  }

  void keep(const std::vector<Handle>& values) {
    if (!values.empty()) device = device_of(values[0]);
    for (const Handle& value : values) {
      const auto label = runtime::label_of(*value.get());
      names.push_back(label ? *label : fmt::format("result {}", names.size()));
      results.push_back(host_copy(value));
    }
  }

  const Computation& f_;
  bool fuse_;
  Measurement found_;
  double latest_ = 0;  ///< seconds for one call
  std::vector<double> samples_;
};

void compare_results(const Side& fused, const Side& unfused, Comparison& comparison) {
  const auto type = &ir::HostTensor::type;
  if (!std::ranges::equal(fused.results, unfused.results, {}, type, type)) {
    fail<ValueError>("benchmark: two calls gave results of different number, type or shape");
  }
  for (std::size_t i = 0; i < fused.results.size(); ++i) {
    const double difference = max_difference(fused.results[i], unfused.results[i]);
    if (difference <= comparison.max_difference) continue;
    comparison.max_difference = difference;
    comparison.max_difference_in = fused.names[i];
  }
}

}  // namespace
}  // namespace inspect

Comparison benchmark(const inspect::Computation& f, const BenchmarkOptions& options) {
  const runtime::DefaultFloats floats;
  if (options.samples < 1 || !std::isfinite(options.seconds) || options.seconds < 0) {
    fail<ValueError>(
        "benchmark: it takes at least 1 sample and a finite time of at least 0, not {} and {}",
        options.samples, options.seconds);
  }
  inspect::Side fused(f, true);
  inspect::Side unfused(f, false);
  fused.warm_up();
  unfused.warm_up();
  Comparison comparison{fused.device.id()};
  compare_results(fused, unfused, comparison);
  // In turn, so that a drift of the clock speed falls on both.
  for (int i = 0; i < options.samples; ++i) {
    for (inspect::Side* side : {&fused, &unfused})
      side->sample(options.seconds / 2 / options.samples);
  }
  comparison.copy_bandwidth = inspect::copy_bandwidth(fused.device);
  comparison.fused = fused.finish(comparison.copy_bandwidth);
  comparison.unfused = unfused.finish(comparison.copy_bandwidth);
  comparison.speedup = comparison.unfused.seconds / comparison.fused.seconds;
  return comparison;
}

}  // namespace kiln::detail
