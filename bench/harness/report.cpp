#include "harness/report.hpp"

#include <fmt/core.h>

#include <cstdio>

namespace bench {
namespace {

constexpr auto columns = "{:<18}{:<14}{:>11}{:>9}{:>10}{:>9}{:>10}";

std::string json_string(const std::string& text) {
  std::string quoted = "\"";
  for (const unsigned char c : text) {
    const bool plain = c >= ' ' && c != '"' && c != '\\';
    quoted += plain ? std::string(1, static_cast<char>(c)) : fmt::format("\\u{:04x}", c);
  }
  return quoted + '"';
}

/// Flushes, so that a run that is stopped keeps the lines that it has earned.
void print_line(const std::string& line) {
  std::puts(line.c_str());
  std::fflush(stdout);
}

}  // namespace

void print_json(const Row& row) {
  std::string line = fmt::format(R"({{"workload": {}, "peer": {}, "min_bytes": {}, )",
                                 json_string(row.workload), json_string(row.peer), row.min_bytes);
  if (row.failed.empty()) {
    line += fmt::format(R"("first_ms": {:.2f}, )", row.first_ms);
    if (row.ms) line += fmt::format(R"("ms": {:.6f}, )", *row.ms);
    line += fmt::format(R"("kernels": {}, "peak_bytes": {}, )", row.kernels, row.peak_bytes);
  } else {
    line += fmt::format(R"("failed": {}, )", json_string(row.failed));
  }
  print_line(fmt::format(R"({}"device": {}, "gpu": {}}})", line, json_string(row.device), row.gpu));
}

void print_heading(const std::string& device, const std::string& scale) {
  print_line(fmt::format("{}, at the {} sizes", device, scale));
  print_line(
      fmt::format(columns, "workload", "peer", "ms", "GB/s", "first ms", "kernels", "peak MB"));
}

void print_text(const Row& row) {
  if (!row.failed.empty()) {
    return print_line(fmt::format("{:<18}{:<14}failed: {}", row.workload, row.peer, row.failed));
  }
  const auto bytes = static_cast<double>(row.min_bytes);
  const std::string ms = row.ms ? fmt::format("{:.4g}", *row.ms) : "";
  const std::string speed = row.ms && bytes > 0 ? fmt::format("{:.1f}", bytes / *row.ms / 1e6) : "";
  print_line(fmt::format(columns, row.workload, row.peer, ms, speed,
                         fmt::format("{:.1f}", row.first_ms), row.kernels,
                         fmt::format("{:.1f}", static_cast<double>(row.peak_bytes) / 1e6)));
}

}  // namespace bench
