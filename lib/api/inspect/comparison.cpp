#include "api/inspect/comparison.hpp"

#include <fmt/core.h>

#include <array>
#include <ostream>

#include "ir/text/syntax.hpp"
#include "runtime/observe/steps.hpp"
#include "runtime/support/floating_point.hpp"

namespace kiln::detail::inspect {
namespace {

using runtime::Json;
using runtime::with_unit;

constexpr std::array headings{"kernels",      "bytes moved", "peak memory",
                              "compile time", "compiled",    "run time",
                              "  fastest",    "  slowest",   "of copy bandwidth"};

std::array<std::string, headings.size()> column(const Measurement& side) {
  return {std::to_string(side.kernels),
          with_unit(static_cast<double>(side.bytes_moved), "B"),
          with_unit(static_cast<double>(side.peak_bytes), "B"),
          with_unit(side.compile_seconds, "s"),
          std::to_string(side.kernels_compiled),
          with_unit(side.seconds, "s"),
          with_unit(side.min_seconds, "s"),
          with_unit(side.max_seconds, "s"),
          fmt::format("{:.0f}%", 100 * side.bandwidth_share)};
}

Json side_json(const Measurement& side) {
  return Json::object({{"kernels", side.kernels},
                       {"bytes_moved", side.bytes_moved},
                       {"peak_bytes", side.peak_bytes},
                       {"kernels_compiled", side.kernels_compiled},
                       {"compile_seconds", side.compile_seconds},
                       {"seconds", side.seconds},
                       {"min_seconds", side.min_seconds},
                       {"max_seconds", side.max_seconds},
                       {"bandwidth_share", side.bandwidth_share}});
}

}  // namespace

std::string to_text(const Comparison& comparison) {
  std::string text;
  const auto row = [&](std::string_view heading, std::string_view left, std::string_view right) {
    text += fmt::format("{:<20}{:>10}{:>12}\n", heading, left, right);
  };
  row(comparison.device, "fused", "unfused");
  const auto fused = column(comparison.fused);
  const auto unfused = column(comparison.unfused);
  for (std::size_t i = 0; i < headings.size(); ++i) row(headings.at(i), fused.at(i), unfused.at(i));
  text += fmt::format(
      "\nspeed-up            {:.2f}x\ncopy bandwidth      {}\nlargest difference  {:.3g}",
      comparison.speedup, with_unit(comparison.copy_bandwidth, "B/s"), comparison.max_difference);
  if (comparison.max_difference > 0)
    text += ", in " + ir::text::quoted(comparison.max_difference_in);
  return text + '\n';
}

Json to_json(const Comparison& comparison) {
  return Json::object({{"device", comparison.device},
                       {"copy_bandwidth", comparison.copy_bandwidth},
                       {"fused", side_json(comparison.fused)},
                       {"unfused", side_json(comparison.unfused)},
                       {"speedup", comparison.speedup},
                       {"max_difference", comparison.max_difference},
                       {"max_difference_in", comparison.max_difference_in}});
}

}  // namespace kiln::detail::inspect

std::ostream& kiln::operator<<(std::ostream& out, const Comparison& comparison) {
  const detail::runtime::DefaultFloats floats;
  return out << detail::inspect::to_text(comparison);
}
