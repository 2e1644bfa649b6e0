// How good the cost model is. For programs at random shapes, it times every schedule and library
// call that the compiler considers, and counts how often the model's first choice is within 10% of
// the fastest. Times can be saved, so that a change to the model can be judged without the device.

#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <kiln/device.hpp>
#include <map>

#include "cases.hpp"
#include "ir/product_call.hpp"
#include "ir/text/parse.hpp"
#include "passes/compile.hpp"
#include "runtime/plan/tuning.hpp"
#include "runtime/vendor/choose.hpp"

namespace {

using namespace kiln::detail;

/// Rivals that the model finds this much slower are not timed: some would take minutes.
constexpr double hopeless = 6;

struct Settings {
  std::string device, only, save, replay;
  std::vector<std::string> files;
  std::uint64_t seed = 1;
  int shapes = 6;
  int shard = 0, shards = 1;
  bool verbose = false;
};

class Judge {
 public:
  explicit Judge(const Settings& settings) : settings_(settings) {
    if (!settings.save.empty()) saved_.open(settings.save);
    std::ifstream recorded(settings.replay);
    for (std::string key, ns; std::getline(recorded, key) && std::getline(recorded, ns);)
      recorded_[key] = std::stod(ns);
    if (settings.replay.empty() || settings.device == "cpu") {
      device_ = &state_of(settings.device.empty() ? kiln::current_device()
                                                  : kiln::device(settings.device));
    }
    target = device_ != nullptr ? device_->info.target : ir::cuda_target();
  }

  void judge(const kiln::bench::Case& it) {
    passes::CompileOptions options;
    options.schedules.contenders = SIZE_MAX;
    options.schedules.tuner = [&](std::span<const passes::Contender> contenders) {
      score(it.name, contenders);
      return std::size_t{0};
    };
    options.libraries = device_ != nullptr ? runtime::vendor::libraries_of(*device_)
                                           : passes::Libraries{any_library};
    passes::compile(ir::parse(it.kir), target, options);
  }

  void report() const {
    const auto good = std::ranges::count_if(losses_, [](double loss) { return loss <= 1.1; });
    double logarithms = 0;
    for (const double loss : losses_) logarithms += std::log(loss);
    fmt::print(
        "The first choice is within 10% of the fastest in {} of {} choices. It takes {:.3f} times "
        "as long as a geometric mean, and {:.2f} times at worst.\n",
        good, losses_.size(), std::exp(logarithms / static_cast<double>(losses_.size())),
        losses_.empty() ? 1 : std::ranges::max(losses_));
  }

  ir::Target target;

 private:
  static std::optional<ir::op::LibraryCall> any_library(const ir::ProductCall& call) {
    return ir::op::LibraryCall{"library", {call.result}, std::make_shared<ir::ProductCall>(call)};
  }

  static bool calls_a_library(const passes::Contender& contender) {
    return std::ranges::any_of(contender.program.steps, [](const ir::Step& step) {
      return std::holds_alternative<ir::Call>(step.action);
    });
  }

  double time(const std::string& name, const passes::Contender& contender) {
    const std::string key =
        name + ": " + (calls_a_library(contender) ? "library" : contender.schedule);
    if (!settings_.replay.empty()) return recorded_.contains(key) ? recorded_[key] : INFINITY;
    const double ns = runtime::time_on_zeros(contender.program, *device_);
    saved_ << key << '\n' << ns << '\n';
    return ns;
  }

  void score(const std::string& name, std::span<const passes::Contender> contenders) {
    std::vector<double> times;
    for (const passes::Contender& it : contenders) {
      const bool is_hopeless = it.estimated_ns > hopeless * contenders.front().estimated_ns;
      times.push_back(is_hopeless && settings_.replay.empty() ? INFINITY : time(name, it));
    }
    const double loss = times.front() / std::ranges::min(times);
    if (std::isfinite(loss)) losses_.push_back(loss);
    if (loss <= 1.1 && !settings_.verbose) return;
    fmt::print("{}: {:.2f}\n", name, loss);
    for (std::size_t i = 0; i < times.size(); ++i) {
      fmt::print("  {:9.1f} us, estimated {:9.1f}  {}\n", times[i] / 1000,
                 contenders[i].estimated_ns / 1000, contenders[i].schedule);
    }
  }

  const Settings& settings_;
  DeviceState* device_ = nullptr;
  std::map<std::string, double> recorded_;
  std::ofstream saved_;
  std::vector<double> losses_;  ///< the first choice's time over the fastest
};

std::vector<kiln::bench::Case> read_cases(const std::vector<std::string>& paths) {
  std::vector<kiln::bench::Case> cases;
  for (const std::filesystem::path path : paths) {
    std::ifstream file(path);
    cases.push_back({path.stem(), {std::istreambuf_iterator<char>(file), {}}});
  }
  return cases;
}

}  // namespace

int main(int argc, char** argv) try {
  CLI::App app{"Times every candidate schedule, and says how often the cost model chose well."};
  Settings settings;
  app.add_option("files", settings.files, ".kir files to take in place of the drawn programs")
      ->check(CLI::ExistingFile);
  app.add_option("--device", settings.device, "cpu, cuda, opencl or an id; the best if left out");
  app.add_option("--only", settings.only, "Programs whose name holds this text");
  app.add_option("--seed", settings.seed, "Draws the shapes; the model was fitted on 100 and up");
  app.add_option("--shapes", settings.shapes, "How many for each program");
  app.add_option("--shard", settings.shard, "Which of the shards to run, from 0");
  app.add_option("--shards", settings.shards, "Deals the cases out, to compile them side by side")
      ->check(CLI::PositiveNumber);
  app.add_option("--save", settings.save, "Writes the times to a file");
  app.add_option("--replay", settings.replay,
                 "Takes the times from such a file, for an H100 or the CPU")
      ->check(CLI::ExistingFile);
  app.add_flag("--verbose", settings.verbose, "Also shows the choices that were good");
  CLI11_PARSE(app, argc, argv);

  Judge judge(settings);
  const std::int64_t most_elements = judge.target.is_gpu() ? 1 << 27 : 1 << 24;
  int number = 0;
  for (const auto& it : settings.files.empty()
                            ? kiln::bench::draw_cases(settings.seed, settings.shapes, most_elements)
                            : read_cases(settings.files)) {
    if (number++ % settings.shards == settings.shard &&
        it.name.find(settings.only) != std::string::npos)
      judge.judge(it);
  }
  judge.report();
  return 0;
} catch (const std::exception& error) {
  fmt::print(stderr, "kiln-candidates: {}\n", error.what());
  return 1;
}
