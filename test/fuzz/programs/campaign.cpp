#include "fuzz/programs/campaign.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <ctime>
#include <map>

#include "fuzz/programs/child.hpp"
#include "kiln/stats.hpp"

namespace kiln::test {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::uint64_t most_failures = 10;
constexpr std::uint64_t programs_per_report = 1000;
constexpr int slow_seconds = 10;

struct Totals {
  std::atomic<std::uint64_t> passed, kernels, fallbacks;
  std::atomic<bool> stop;
};

/// A share of the programs: every `jobs`th, so that the same command gives a process the same ones.
struct Job {
  std::uint64_t program = 0;  ///< the one that is running, or else the next
  bool running = false;
  Note fault;
};

Totals* interrupted_totals = nullptr;

void work(const Campaign& campaign, Clock::time_point end, Job& job, Totals& totals) {
  for (; job.program < campaign.programs && Clock::now() < end && !totals.stop;
       job.program += campaign.jobs) {
    const std::uint64_t seed = campaign.first_seed + job.program;
    job.running = true;
    alarm(campaign.timeout);
    reset_stats();
    const std::clock_t start = std::clock();
    const std::string fault =
        campaign.fault_of(random_graph(seed, campaign.features, campaign.size), seed);
    job.fault.set(fault);
    if (!fault.empty()) return;  // a device may be of no more use to this process
    job.running = false;
    if (const auto seconds = (std::clock() - start) / CLOCKS_PER_SEC; seconds >= slow_seconds) {
      fmt::print("Seed {} passes, but takes {} s of processor time\n", seed, seconds);
    }
    totals.kernels += stats().kernels_compiled;
    totals.fallbacks += stats().fallbacks;
    if (const std::uint64_t passed = ++totals.passed; passed % programs_per_report == 0) {
      fmt::print("{} programs have passed\n", passed);
    }
  }
}

}  // namespace

Outcome run(const Campaign& campaign) {
  const auto end = Clock::now() + std::chrono::seconds(campaign.seconds);
  const auto totals = shared_with_children<Totals>();
  interrupted_totals = totals.get();
  const auto stop = [](int) { interrupted_totals->stop = true; };
  for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, stop);

  std::map<pid_t, std::shared_ptr<Job>> jobs;
  const auto start = [&](std::uint64_t program) {
    const auto job = shared_with_children<Job>();
    job->program = program;
    jobs[start_child([&] { work(campaign, end, *job, *totals); })] = job;
  };
  for (int i = 0; i < campaign.jobs; ++i) start(i);

  Outcome outcome;
  while (!jobs.empty()) {
    const auto [child, problem] = wait_for_child();
    const std::shared_ptr<Job> job = jobs.extract(child).mapped();
    if (!job->running && problem.empty()) continue;
    if (++outcome.failed == most_failures) totals->stop = true;
    if (!job->running) {
      fmt::print("After its last program, a process {}\n", problem);
      continue;
    }
    outcome.seeds.push_back(campaign.first_seed + job->program);
    fmt::print("Seed {} fails: {}\n", outcome.seeds.back(), job->fault.value_or(problem));
    start(job->program + campaign.jobs);
  }
  for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, SIG_DFL);
  outcome.passed = totals->passed;
  outcome.kernels = totals->kernels;
  outcome.fallbacks = totals->fallbacks;
  return outcome;
}

}  // namespace kiln::test
