#include "suites/support/measure.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <ranges>
#include <set>
#include <string_view>

namespace bench {
namespace {

constexpr std::int64_t period = 4'194'301;
constexpr std::int64_t most_samples = 100'000;

constexpr auto usage =
    "Usage: %s [NAME,NAME...]\n"
    "Times the suite's programs, or those named, and prints a JSON line for each. KILN_DEVICE\n"
    "chooses the device. With FIRST_ONLY=1 each program is called once.\n";

/// The names on the command line, if there are any, and the programs that have been seen.
std::set<std::string> wanted, seen;

/// The milliseconds that each call takes in a batch, which ends with a wait for the device.
double batch_ms(const std::function<void()>& call, int calls) {
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < calls; ++i) call();
  kl::synchronize();
  const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
  return time.count() / calls;
}

double steady_ms(const std::function<void()>& call) {
  double best = std::min(batch_ms(call, 1), batch_ms(call, 1));
  const auto calls = static_cast<int>(std::clamp(30 / best, 1.0, 200.0));
  for (int i = 0; i < 5 && best < 300; ++i) best = std::min(best, batch_ms(call, calls));
  return best;
}

/// A sample of `x`, scaled to unit length and projected on a random direction. The projections of
/// two tensors differ by about their relative error, wherever in the sample that lies.
double projection_of(const D& x) {
  const std::int64_t step = (x.size() / most_samples) | 1;
  const std::vector<double> sample = kl::flatten(x)(kl::slice({}, {}, step)).to_vector();
  const std::vector<float> direction = pending_noise({std::ssize(sample)}, 99).to_vector();
  double along = 0;
  double squares = 0;
  for (std::size_t i = 0; i < sample.size(); ++i) {
    along += sample[i] * (direction[i] - 0.5);
    squares += sample[i] * sample[i];
  }
  return squares == 0 ? 0 : along * std::sqrt(12 / squares);
}

/// JSON has no NaN or infinity, so these are written as null.
std::string json_number(double value) {
  std::string text(32, ' ');
  text.resize(static_cast<std::size_t>(std::snprintf(text.data(), text.size(), "%.12g", value)));
  return std::isfinite(value) ? text : "null";
}

}  // namespace

std::int64_t size(std::int64_t gpu, std::int64_t cpu) {
  return kl::current_device().is_gpu() ? gpu : cpu;
}

F pending_noise(const kl::Shape& shape, std::uint32_t seed) {
  std::int64_t count = 1;
  for (const auto extent : shape) count *= extent;
  kl::Tensor x = kl::astype<std::uint32_t>(kl::arange<std::int64_t>(count) % period);
  x = (x + seed * 7'654'321U) * 2'654'435'761U;
  x = (x ^ (x >> 15)) * 0x85EBCA6BU;
  return kl::reshape(kl::astype<float>((x ^ (x >> 13)) >> 8) * 0x1p-24F, shape);
}

bool is_wanted(const std::string& name) {
  seen.insert(name);
  return wanted.empty() || wanted.contains(name);
}

void time_program(const std::string& name, const std::function<void()>& call,
                  const std::function<std::vector<D>()>& outputs) {
  kl::synchronize();
  kl::reset_stats();
  const std::int64_t input_bytes = kl::stats().live_bytes;
  const double first = batch_ms(call, 1);
  const kl::Stats stats = kl::stats();

  double checksum = 0;
  double projection = 0;
  for (const D& x : outputs()) {
    checksum += kl::mean(kl::abs(x)).item();
    projection += projection_of(x);
  }
  const double best = std::getenv("FIRST_ONLY") == nullptr ? steady_ms(call) : first;
  std::printf(
      R"({"workload": "%s", "peer": "kiln", "first_ms": %.1f, "ms": %.4f, "checksum": %s, )"
      R"("projection": %s, "kernels": %lld, "compiled": %lld, "plans": %lld, "extra_mb": %.0f})"
      "\n",
      name.c_str(), first, best, json_number(checksum).c_str(), json_number(projection).c_str(),
      static_cast<long long>(stats.kernels_launched),
      static_cast<long long>(stats.kernels_compiled) +
          static_cast<long long>(stats.disk_cache_hits),
      static_cast<long long>(stats.plans_made),
      static_cast<double>(stats.peak_bytes - input_bytes) / 1e6);
  std::fflush(stdout);
}

}  // namespace bench

int main(int argc, char** argv) {
  if (argc > 2 || (argc == 2 && argv[1][0] == '-')) {
    std::fprintf(stderr, bench::usage, argv[0]);
    return 2;
  }
  for (const auto name : std::views::split(std::string_view(argc == 2 ? argv[1] : ""), ','))
    bench::wanted.emplace(name.begin(), name.end());
  try {
    bench::run_programs();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s: %s\n", argv[0], error.what());
    return 1;
  }
  for (const std::string& name : bench::wanted) {
    if (bench::seen.contains(name)) continue;
    std::fprintf(stderr, "%s: there is no program '%s'\n", argv[0], name.c_str());
    return 2;
  }
}
