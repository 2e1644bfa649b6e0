// From a seed that fails to a small file.

#include <fmt/core.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <optional>

#include "fuzz/programs/campaign.hpp"
#include "fuzz/programs/child.hpp"
#include "ir/support.hpp"
#include "ir/text/print.hpp"
#include "support/random/shrink.hpp"

namespace kiln::test {
namespace {

using Clock = std::chrono::steady_clock;
using detail::ir::Graph;

/// An order means something else to a smaller graph, so several are tried.
constexpr std::uint64_t other_orders = 12;

struct Failure {
  std::uint64_t order = 0;
  std::string fault;
};

/// The first of the orders in which the graph fails, if there is one.
std::optional<Failure> attempt(const Campaign& campaign, const Graph& graph,
                               const std::vector<std::uint64_t>& orders) {
  struct Report {
    std::uint64_t order;
    Note fault;
  };
  const auto report = shared_with_children<Report>();
  start_child([&] {
    // A sanitizer would print its report for every attempt.
    if (std::freopen("/dev/null", "w", stderr) == nullptr) return;
    for (const std::uint64_t order : orders) {
      report->order = order;
      alarm(campaign.timeout);
      const std::string fault = campaign.fault_of(graph, order);
      report->fault.set(fault);
      if (!fault.empty()) return;
    }
  });
  const std::string problem = wait_for_child().problem;
  const std::string fault = report->fault.value_or(problem);
  return fault.empty() ? std::nullopt : std::optional(Failure{report->order, fault});
}

void shrink_and_save(const Campaign& campaign, std::uint64_t seed) {
  Graph graph = random_graph(seed, campaign.features, campaign.size);
  const auto end = Clock::now() + std::chrono::seconds(campaign.shrink_seconds);
  Failure failure{seed, "it did not fail again in a process of its own"};
  const auto fails = [&](const Graph& candidate) {
    if (Clock::now() >= end) return false;
    std::vector<std::uint64_t> orders{0};
    if (failure.order != 0) orders.push_back(failure.order);
    for (std::uint64_t i = 1; failure.order != 0 && i <= other_orders; ++i) orders.push_back(i);
    const std::optional<Failure> found = attempt(campaign, candidate, orders);
    if (found) failure = *found;
    return found.has_value();
  };
  if (campaign.shrink_seconds == 0) failure.fault = "not shrunk";
  if (fails(graph)) graph = shrink(graph, fails);

  const std::string path = fmt::format("{}/seed-{}.kir", campaign.folder, seed);
  const std::string text = fmt::format("{}# {}\n# {} --order {} --file {}\n", print(graph),
                                       failure.fault.substr(0, failure.fault.find('\n')),
                                       campaign.replay, failure.order, path);
  fmt::print("\n{}", text);
  std::filesystem::create_directories(campaign.folder);
  if (!(std::ofstream(path) << text << std::flush)) detail::fail<IoError>("cannot write {}", path);
}

}  // namespace

void save_failure(const Campaign& campaign, std::uint64_t seed) {
  // The generator runs passes too, and may be what crashes.
  start_child([&] { shrink_and_save(campaign, seed); });
  const std::string problem = wait_for_child().problem;
  if (!problem.empty()) fmt::print("Seed {} has no file: making it {}\n", seed, problem);
}

}  // namespace kiln::test
