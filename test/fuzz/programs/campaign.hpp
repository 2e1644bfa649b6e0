#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <string>
#include <vector>

#include "support/random/generate.hpp"

namespace kiln::test {

/// Many random programs, each a seed's graph used in the order of the same seed.
struct Campaign {
  /// What is wrong with a graph in an order, or nothing. It is called in child processes alone.
  std::function<std::string(const detail::ir::Graph&, std::uint64_t order)> fault_of;
  Features features = parse_features("");
  Size size;
  std::uint64_t first_seed = 1;
  std::uint64_t programs = std::numeric_limits<std::uint64_t>::max();
  int seconds = std::numeric_limits<int>::max();
  int jobs = 1;
  int timeout = 300;         ///< the seconds after which one program has hung
  int shrink_seconds = 60;   ///< for each failure
  std::string folder = ".";  ///< for the files of failures
  std::string replay;        ///< the command that those name, without its file and order
};

struct Outcome {
  std::uint64_t passed = 0;
  std::uint64_t failed = 0;
  std::uint64_t kernels = 0;         ///< compiled
  std::uint64_t fallbacks = 0;       ///< to the CPU
  std::vector<std::uint64_t> seeds;  ///< of the failures, but for those at the end of a process
};

/// Runs programs until their count or time is up, ten have failed, or the user interrupts. Prints
/// each failure with its seed as it happens.
Outcome run(const Campaign& campaign);

/// Shrinks a seed's failure, and writes it to `FOLDER/seed-SEED.kir`.
void save_failure(const Campaign& campaign, std::uint64_t seed);

}  // namespace kiln::test
