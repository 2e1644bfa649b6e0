// Planted faults must be named by their seeds and shrunk, however they end a process.

#include "fuzz/programs/campaign.hpp"

#include <gmock/gmock.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "ir/text/parse.hpp"

namespace kiln::test {
namespace {

using namespace detail::ir;

bool has_roll(const Graph& graph) { return std::ranges::any_of(graph.nodes, &Node::is<op::Roll>); }

/// Goes wrong in its own way on a roll, in the odd orders.
Campaign planted(const std::function<std::string()>& go_wrong) {
  return {.fault_of =
              [=](const Graph& graph, std::uint64_t order) {
                return has_roll(graph) && order % 2 == 1 ? go_wrong() : "";
              },
          .features = parse_features("roll"),
          .size = {.elements = 20, .steps = 6},
          .programs = 30,
          .jobs = 2,
          .folder = testing::TempDir() + "kiln-fuzz-" + std::to_string(getpid()),
          .replay = "again"};
}

void expect_found_and_shrunk(const Campaign& campaign, const std::string& fault) {
  std::vector<std::uint64_t> seeds;
  for (std::uint64_t seed = 1; seed <= campaign.programs; seed += 2) {
    if (has_roll(random_graph(seed, campaign.features, campaign.size))) seeds.push_back(seed);
  }
  ASSERT_GT(seeds.size(), 1);
  const Outcome outcome = run(campaign);
  EXPECT_THAT(outcome.seeds, testing::UnorderedElementsAreArray(seeds));
  EXPECT_EQ(outcome.passed, campaign.programs - seeds.size());

  save_failure(campaign, seeds[0]);
  std::stringstream text;
  text << std::ifstream(campaign.folder + "/seed-" + std::to_string(seeds[0]) + ".kir").rdbuf();
  std::filesystem::remove_all(campaign.folder);
  EXPECT_THAT(text.str(),
              testing::ContainsRegex("# " + fault + "\n# again --order [0-9]*[13579] "));
  const Graph small = parse(text.str());
  ASSERT_EQ(small.size(), 2);
  EXPECT_TRUE(has_roll(small));
}

TEST(Campaigns, ShrinkAWrongValue) {
  expect_found_and_shrunk(planted([] { return "is wrong"; }), "is wrong");
}

TEST(Campaigns, ShrinkACrash) {
  expect_found_and_shrunk(planted([] { return std::to_string(std::raise(SIGKILL)); }),
                          "crashed: Killed");
}

TEST(Campaigns, ShrinkASanitizersReport) {
  expect_found_and_shrunk(planted([]() -> std::string { std::_Exit(66); }), "ended with status 66");
}

TEST(Campaigns, CountAFailureAtTheEndOfAProcess) {
  Campaign campaign = planted([] {
    std::atexit([] { std::_Exit(23); });
    return "";
  });
  campaign.jobs = 1;
  const Outcome outcome = run(campaign);
  EXPECT_EQ(outcome.passed, campaign.programs);
  EXPECT_EQ(outcome.failed, 1);
}

}  // namespace
}  // namespace kiln::test
