#include "ir/kernel/program.hpp"

#include <span>
#include "ir/support.hpp"

namespace kiln::detail::ir {

std::vector<Launch> instances_of(const Launch& launch) {
  const std::vector<std::int64_t>& firsts = launch.first_groups;
  if (firsts.empty()) return {launch};
  std::vector<Launch> instances;
  for (std::size_t i = 0; i < firsts.size(); ++i) {
    const auto share = [&](const auto& all) {
      const std::span own =
          std::span(all).subspan(i * all.size() / firsts.size(), all.size() / firsts.size());
      return std::vector(own.begin(), own.end());
    };
    const std::int64_t end = i + 1 < firsts.size() ? firsts[i + 1] : launch.groups;
    instances.push_back(
        {launch.kernel, end - firsts[i], share(launch.buffers), share(launch.parameters)});
  }
  return instances;
}

std::vector<LogicalBufferId> buffers_of(const Step& step) {
  const auto of_call = [](const Call& call) {
    std::vector<LogicalBufferId> buffers = call.operands;
    buffers.insert(buffers.end(), call.results.begin(), call.results.end());
    return buffers;
  };
  const auto of_begin = [](const LoopBegin& begin) {
    std::vector<LogicalBufferId> buffers;
    for (const LoopBegin::Bound& bound : {begin.first, begin.last}) {
      if (const auto* buffer = std::get_if<LogicalBufferId>(&bound)) buffers.push_back(*buffer);
    }
    buffers.insert(buffers.end(), begin.reports.begin(), begin.reports.end());
    if (begin.table) buffers.push_back(*begin.table);
    return buffers;
  };
  const auto of_end = [](const LoopEnd& end) {
    std::vector<LogicalBufferId> buffers;
    for (const auto& [a, b] : end.swaps) buffers.insert(buffers.end(), {a, b});
    buffers.insert(buffers.end(), end.live.begin(), end.live.end());
    return buffers;
  };
  return std::visit(Overloaded{[](const Launch& launch) { return launch.buffers; },
                               [](const Copy& copy) { return std::vector{copy.from, copy.to}; },
                               [](const LoopExit& exit) { return std::vector{exit.condition}; },
                               of_call, of_begin, of_end},
                    step.action);
}

}  // namespace kiln::detail::ir
