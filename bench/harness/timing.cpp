#include "harness/timing.hpp"

#include <benchmark/benchmark.h>

#include <algorithm>
#include <chrono>
#include <kiln/device.hpp>
#include <limits>
#include <vector>

namespace bench {
namespace {

constexpr int batches = 9;
constexpr double batch_ms = 50;
constexpr double most_calls = 2000;

/// Keeps the best repetition, and prints nothing.
struct BestTime : benchmark::BenchmarkReporter {
  double ms = std::numeric_limits<double>::infinity();

  bool ReportContext(const Context& /*context*/) override { return true; }
  void ReportRuns(const std::vector<Run>& runs) override {
    for (const Run& run : runs) {
      if (run.run_type == Run::RT_Iteration) ms = std::min(ms, run.GetAdjustedRealTime());
    }
  }
};

}  // namespace

double single_ms(const std::function<void()>& call) {
  const auto start = std::chrono::steady_clock::now();
  call();
  kiln::synchronize();
  const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
  return time.count();
}

double steady_ms(const std::function<void()>& call) {
  const double estimate = std::min(single_ms(call), single_ms(call));
  const auto calls = static_cast<int>(std::clamp(batch_ms / estimate, 1.0, most_calls));
  const auto batch = [&](benchmark::State& state) {
    while (state.KeepRunningBatch(calls)) {
      for (int i = 0; i < calls; ++i) call();
      kiln::synchronize();
    }
  };
  benchmark::ClearRegisteredBenchmarks();
  benchmark::RegisterBenchmark("batch", batch)
      ->Iterations(calls)
      ->Repetitions(batches)
      ->UseRealTime()
      ->Unit(benchmark::kMillisecond);
  BestTime best;
  benchmark::RunSpecifiedBenchmarks(&best);
  return best.ms;
}

}  // namespace bench
