#include "passes/schedule/schedule.hpp"

#include <algorithm>

#include "passes/loops/print.hpp"

namespace kiln::detail::passes {

void Schedule::apply(Transform transform) {
  std::visit([&](const auto& it) { transform::apply(it, loops); }, transform);
  transforms.push_back(std::move(transform));
}

std::string summarize(const Schedule& schedule) {
  std::string text(schedule.label);
  const bool is_staged = !schedule.transforms.empty() &&
                         std::holds_alternative<transform::ComputeAt>(schedule.transforms[0]);
  text += is_staged ? ", " + describe(schedule.transforms[0], *schedule.loops.nest)
                    : summarize(schedule.loops);
  if (!schedule.loops.streamed.empty()) text += ", streamed";
  const auto combines = [](const Transform& it) {
    return std::holds_alternative<transform::CombineWrites>(it);
  };
  if (std::ranges::any_of(schedule.transforms, combines)) text += " from a write buffer";
  for (const Transform& it : schedule.transforms) {
    if (std::holds_alternative<transform::HoistReduction>(it))
      text += ", a tile of lines at a time";
    if (std::holds_alternative<transform::AlignStores>(it)) text += " from where rows are aligned";
    if (std::holds_alternative<transform::StageStore>(it)) text += " from a copy on chip";
    if (std::holds_alternative<transform::ChainScan>(it)) text += ", split with look-back";
    if (std::holds_alternative<transform::AllReduce>(it)) text += ", split with an all-reduce";
  }
  return text;
}

std::string print(const Schedule& schedule) {
  std::string text;
  for (const Transform& it : schedule.transforms)
    text += "# " + describe(it, *schedule.loops.nest) + '\n';
  return text + print(schedule.loops);
}

}  // namespace kiln::detail::passes
