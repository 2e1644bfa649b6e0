#pragma once

#include <cstdint>
#include <string>
#include <vector>

// The verbs of the `kiln` command. Each gives what is to be printed.

namespace kiln::detail::command {

/// The command line. A string is empty if its option was not given.
struct Request {
  std::string file;  ///< "-" is standard input
  bool json = false;

  std::string target;
  std::string stage = "optimized";
  std::string after;
  int architecture = 90;

  std::vector<std::string> inputs, outputs;

  std::uint64_t seed = 0;
  int samples = 15;
  double seconds = 0.5;
};

std::string devices(const Request& request);
std::string dump(const Request& request);
std::string explain(const Request& request);
std::string run(const Request& request);
std::string bench(const Request& request);
std::string cache_info(const Request& request);
std::string cache_clear(const Request& request);

}  // namespace kiln::detail::command
