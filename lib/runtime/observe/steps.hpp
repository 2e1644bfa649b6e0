#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "ir/kernel/program.hpp"

namespace kiln::detail::runtime {

/// A step of a program, as logs, traces and explanations show it.
struct StepSummary {
  std::string_view kind;  ///< "kernel", "copy" or "call"
  std::string name;       ///< on one line
  std::string schedule;
  std::int64_t groups = 0;
  int group_size = 0;
  double bytes = 0;
  double operations = 0;  ///< 0 where it is not known
};

StepSummary summarize(const ir::Step& step, const ir::Program& program);

/// All but the kind and the name, on one line.
std::string details_of(const StepSummary& step);

/// Three digits and a unit: "4.19 MB", "12 ms". The prefixes are decimal.
std::string with_unit(double amount, std::string_view unit);

}  // namespace kiln::detail::runtime
