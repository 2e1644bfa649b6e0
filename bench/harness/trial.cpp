#include "harness/trial.hpp"

#include <fmt/core.h>

#include <exception>
#include <fstream>

#include "harness/timing.hpp"

namespace bench {

std::string Trial::file_name(const char* role, int number) const {
  return fmt::format("{}/{}.{}{}.npy", settings_.save, row_.workload, role, number);
}

void Trial::save_graph(const std::string& text) const {
  const std::string path = fmt::format("{}/{}.kir", settings_.graphs, row_.workload);
  if (!(std::ofstream(path) << text << std::flush))
    throw std::runtime_error("cannot write " + path);
}

void Trial::measure(Index min_bytes, const Steps& steps) {
  row_.min_bytes = min_bytes;
  measure_as("kiln", true, steps);
  if (settings_.unfused) measure_as("kiln-unfused", false, steps);
}

void Trial::run_baseline(Index min_bytes, const std::function<void()>& call) {
  row_.min_bytes = min_bytes;
  measure_as("device", true, {call, [](bool /*fused*/) {}, [] {}});
}

void Trial::measure_as(const char* peer, bool fuse, const Steps& steps) {
  Row row = row_;
  row.peer = peer;
  try {
    const kl::OptionsScope options{{.fuse = fuse}};
    kl::synchronize();
    kl::reset_stats();
    const Index input_bytes = kl::stats().live_bytes;
    row.first_ms = single_ms(steps.call);
    row.kernels = kl::stats().kernels_launched;
    row.peak_bytes = kl::stats().peak_bytes - input_bytes;
    steps.check(fuse);
    if (settings_.timing) row.ms = steady_ms(steps.call);
  } catch (const std::exception& error) {
    row.failed = error.what();
  }
  steps.release();
  report(row);
}

void Trial::fail(const std::string& reason) {
  Row row = row_;
  row.failed = reason;
  report(row);
}

void Trial::report(const Row& row) {
  failed_ = failed_ || !row.failed.empty();
  settings_.json ? print_json(row) : print_text(row);
}

}  // namespace bench
