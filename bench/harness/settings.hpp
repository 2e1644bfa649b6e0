#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace bench {

/// Which column of sizes in workloads.py to use.
enum class Scale : std::uint8_t { gpu, cpu, check };

/// What the command line asks for.
struct Settings {
  std::string device;             ///< empty for the best one
  std::string scale;              ///< empty for that of the device
  std::vector<std::string> only;  ///< empty for all workloads
  std::string save;               ///< a folder for inputs and outputs, or empty
  std::string graphs;             ///< a folder for the programs' graphs, which are then not run
  bool fields = false;            ///< the programs from other fields, unless `only` says otherwise
  bool unfused = true;
  bool timing = true;
  bool json = false;
};

}  // namespace bench
