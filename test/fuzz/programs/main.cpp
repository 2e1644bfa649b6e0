// kiln-fuzz: random programs on one device, for as long as asked.

#include <fmt/core.h>
#include <getopt.h>

#include <charconv>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <map>
#include <random>

#include "fuzz/programs/campaign.hpp"
#include "fuzz/programs/child.hpp"
#include "ir/support.hpp"
#include "ir/text/parse.hpp"
#include "kiln/device.hpp"
#include "support/random/expected.hpp"
#include "support/random/handles.hpp"

namespace kiln::test {
namespace {

using detail::fail;

enum ExitCode : std::uint8_t { success, found_fault, bad_usage };

constexpr const char* usage = R"(Usage: kiln-fuzz [OPTIONS]
Runs random programs on a device, and compares what they read with the graph interpreter's values.

  --device D      cpu (the default), cuda, opencl:1, ...
  --programs N    stop after N programs
  --seconds N     stop after N seconds; 60 if neither is given
  --seed N        the first program's seed, from which the others count up; random by default
  --jobs N        processes side by side; 1
  --elements N    roughly the most elements in a tensor; 140000
  --steps N       the most steps in a program, each a few operations; 14
  --least-steps N every program has so many steps, each of which reaches a result; 0
  --view-chains N the percentage of programs that are nearly as large as --elements allows,
                  with awkward extents and long chains of views; 2
  --features F    what programs hold: reduce,transpose,half, or all but -sort,-large
  --timeout N     the seconds after which one program has hung; 300
  --shrink N      the most seconds to spend on shrinking each failure; 60
  --out FOLDER    where a failure is saved as seed-N.kir; the current folder
  --file F.kir    run this graph alone, in this process, and print each action
  --order N       with --file, the seed of those actions; 0 evaluates the outputs together
)";

class Arguments {
 public:
  Arguments(int argc, char** argv) {
    std::vector<option> options{{"help", no_argument}};
    for (const char* name :
         {"device", "programs", "seconds", "seed", "jobs", "elements", "steps", "least-steps",
          "view-chains", "features", "timeout", "shrink", "out", "file", "order"}) {
      options.push_back({name, required_argument});
    }
    options.emplace_back();
    int index = 0;
    for (int code = 0; (code = getopt_long(argc, argv, "", options.data(), &index)) != -1;) {
      if (code != 0) fail<ValueError>("--help lists the options");
      given_[options[index].name] = optarg != nullptr ? optarg : "";
    }
    if (optind < argc) fail<ValueError>("'{}' is not an option; --help lists them", argv[optind]);
  }

  [[nodiscard]] bool has(const std::string& name) const { return given_.contains(name); }
  [[nodiscard]] std::string text(const std::string& name, const std::string& usual = "") const {
    return has(name) ? given_.at(name) : usual;
  }
  /// Leaves `value` as it is if the option was not given.
  template <class T>
  void read(const std::string& name, T& value, std::type_identity_t<T> least = 0) const {
    if (!has(name)) return;
    const std::string& word = given_.at(name);
    const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), value);
    if (error != std::errc() || *end != '\0' || value < least) {
      fail<ValueError>("--{} is '{}', but must be a whole number from {} to {}", name, word, least,
                       std::numeric_limits<T>::max());
    }
  }

 private:
  std::map<std::string, std::string> given_;
};

ExitCode replay(const Arguments& arguments) {
  const std::string path = arguments.text("file");
  std::ifstream file(path);
  if (!file) fail<IoError>("cannot open {}", path);
  const ir::Graph graph = ir::parse(file, path);
  Expectations(graph).of(graph.size() - 1);  // a file with no defined result is bad usage
  std::uint64_t order = 0;
  arguments.read("order", order);
  const DeviceScope scope{device(arguments.text("device", "cpu"))};
  const std::string fault = fault_through_handles(graph, order, &std::cout);
  std::cout << (fault.empty() ? "passes" : "fails: " + fault) << '\n';
  return fault.empty() ? success : found_fault;
}

Campaign campaign_of(const Arguments& arguments) {
  const std::string name = arguments.text("device", "cpu");
  Campaign campaign{.fault_of =
                        [name](const ir::Graph& graph, std::uint64_t order) {
                          const DeviceScope scope{device(name)};
                          return fault_through_handles(graph, order);
                        },
                    .features = parse_features(arguments.text("features")),
                    .size = {.view_chains = 2},
                    .first_seed = std::uint64_t{std::random_device()()} << 20,
                    .folder = arguments.text("out", "."),
                    .replay = "./dev fuzz --device " + name};
  if (!arguments.has("programs")) campaign.seconds = 60;
  arguments.read("programs", campaign.programs, 1);
  arguments.read("seconds", campaign.seconds, 1);
  arguments.read("seed", campaign.first_seed);
  arguments.read("jobs", campaign.jobs, 1);
  arguments.read("elements", campaign.size.elements, 1);
  arguments.read("steps", campaign.size.steps, 1);
  arguments.read("least-steps", campaign.size.least_steps);
  arguments.read("view-chains", campaign.size.view_chains);
  arguments.read("timeout", campaign.timeout, 1);
  arguments.read("shrink", campaign.shrink_seconds);
  return campaign;
}

ExitCode run_and_report(const Campaign& campaign, const std::string& name) {
  start_child([&] {
    fmt::print("Random programs on {} ({}), from --seed {}\n", device(name).id(),
               device(name).name(), campaign.first_seed);
  });
  if (!wait_for_child().problem.empty()) return bad_usage;

  const auto start = std::chrono::steady_clock::now();
  const Outcome outcome = run(campaign);
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  fmt::print("{}: {} programs passed and {} failed in {:.0f} s, with {} kernels and {} fallbacks\n",
             name, outcome.passed, outcome.failed, time.count(), outcome.kernels,
             outcome.fallbacks);
  for (const std::uint64_t seed : outcome.seeds) save_failure(campaign, seed);
  return outcome.failed == 0 ? success : found_fault;
}

ExitCode fuzz(const Arguments& arguments) {
  const Campaign campaign = campaign_of(arguments);
  const std::string name = arguments.text("device", "cpu");
  // PoCL cannot do without a cache, and never empties it.
  std::string scratch = std::filesystem::temp_directory_path() / "kiln-fuzz-XXXXXX";
  if (mkdtemp(scratch.data()) == nullptr) fail<IoError>("cannot make the folder {}", scratch);
  setenv("POCL_CACHE_DIR", scratch.c_str(), 0);
  const ExitCode code = run_and_report(campaign, name);
  std::filesystem::remove_all(scratch);
  return code;
}

}  // namespace
}  // namespace kiln::test

int main(int argc, char** argv) {
  using namespace kiln::test;
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  // Few of these kernels are met twice, and they would push the user's own out of the caches.
  setenv("KILN_CACHE_LIMIT", "0", 0);
  setenv("CUDA_CACHE_DISABLE", "1", 0);
  setenv("KILN_VERIFY", "1", 0);
  setenv("OMP_WAIT_POLICY", "passive", 0);
  try {
    const Arguments arguments(argc, argv);
    if (!arguments.has("help")) return arguments.has("file") ? replay(arguments) : fuzz(arguments);
    std::cout << usage;
    return success;
  } catch (const std::exception& error) {
    std::cerr << "kiln-fuzz: " << error.what() << '\n';
    return bad_usage;
  }
}
