#include "ir/kernel/program.hpp"

#include "ir/support.hpp"

namespace kiln::detail::ir {

std::vector<LogicalBufferId> buffers_of(const Step& step) {
  const auto of_call = [](const Call& call) {
    std::vector<LogicalBufferId> buffers = call.operands;
    buffers.insert(buffers.end(), call.results.begin(), call.results.end());
    return buffers;
  };
  return std::visit(
      Overloaded{[](const Launch& launch) { return launch.buffers; },
                 [](const Copy& copy) { return std::vector{copy.from, copy.to}; }, of_call},
      step.action);
}

}  // namespace kiln::detail::ir
