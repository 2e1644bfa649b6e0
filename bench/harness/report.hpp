#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace bench {

/// One line of output.
struct Row {
  std::string workload, peer, device;
  bool gpu = false;
  std::int64_t min_bytes = 0;   ///< least memory traffic; 0 where memory is not the limit
  std::int64_t kernels = 0;     ///< launched by one call
  std::int64_t peak_bytes = 0;  ///< held by one call beside its inputs
  double first_ms = 0;          ///< the first call, with empty caches
  std::optional<double> ms;     ///< a steady call
  std::string failed;           ///< why it has no result, or a wrong one
};

void print_json(const Row& row);
void print_heading(const std::string& device, const std::string& scale);
void print_text(const Row& row);

}  // namespace bench
