#pragma once

#include <string>
#include <vector>

#include "harness/settings.hpp"

namespace bench {

/// The names of the workloads, in the order in which they run.
std::vector<std::string> workload_names();

/// Runs the chosen workloads with empty kernel caches. Gives whether all were right.
bool run_suite(const Settings& settings);

}  // namespace bench
