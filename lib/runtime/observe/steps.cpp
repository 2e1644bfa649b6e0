#include "runtime/observe/steps.hpp"

#include <algorithm>
#include <array>

#include "ir/support.hpp"
#include "ir/text/syntax.hpp"

namespace kiln::detail::runtime {
namespace {

StepSummary summarize_call(const ir::Call& call) {
  StepSummary summary{"call", std::string(ir::name_of(call.operation)), "a library routine"};
  if (const auto* library = std::get_if<ir::op::LibraryCall>(&call.operation)) {
    summary.name = library->name;
  } else if (const auto* linalg = std::get_if<ir::op::LinalgCall>(&call.operation)) {
    summary.name = linalg->name;
    if (linalg->provider == ir::op::LinalgProvider::host_library)
      summary.schedule += ", on the CPU";
  } else if (const auto* fourier = std::get_if<ir::op::FourierCall>(&call.operation)) {
    summary.name = fourier->name;
  } else if (const auto* external = std::get_if<ir::op::External>(&call.operation)) {
    summary.name = ir::text::quoted(external->name);
    summary.schedule = "a custom operation";
  }
  for (const auto* types : {&call.operand_types, &call.result_types}) {
    for (const ir::Type& type : *types) summary.bytes += static_cast<double>(type.bytes());
  }
  return summary;
}

}  // namespace

StepSummary summarize(const ir::Step& step, const ir::Program& program) {
  if (const auto* launch = std::get_if<ir::Launch>(&step.action)) {
    return {.kind = "kernel",
            .name = launch->kernel->name,
            .schedule = launch->schedule,
            .groups = launch->groups,
            .group_size = launch->kernel->group_size,
            .bytes = launch->bytes,
            .operations = launch->operations};
  }
  if (const auto* copy = std::get_if<ir::Copy>(&step.action)) {
    const auto bytes = std::min(program.buffers[copy->from].bytes, program.buffers[copy->to].bytes);
    return {.kind = "copy",
            .name = "copy",
            .schedule = copy->reshapes ? "a reshape merges or cuts an extent that changes"
                                       : "the old value of an updated tensor is still needed",
            .bytes = 2 * static_cast<double>(bytes)};
  }
  if (const auto* call = std::get_if<ir::Call>(&step.action)) return summarize_call(*call);
  if (const auto* begin = std::get_if<ir::LoopBegin>(&step.action)) {
    return {"loop", "loop",
            begin->stride == 1 ? "the steps up to its end are made at each turn"
                               : fmt::format("its kernel makes up to {} turns", begin->stride)};
  }
  if (std::holds_alternative<ir::LoopExit>(step.action))
    return {"loop", "exit", "if the loop's condition holds"};
  return {"loop", "end", "of a turn"};
}

std::string details_of(const StepSummary& step) {
  std::string text = step.schedule;
  if (step.groups > 0) text += fmt::format("; {} group{}", step.groups, step.groups > 1 ? "s" : "");
  if (step.group_size > 1) text += fmt::format(" of {}", step.group_size);
  if (step.kind != "loop") text += "; " + with_unit(step.bytes, "B");
  if (step.operations > 0) text += ", " + with_unit(step.operations, "op");
  return text;
}

std::string with_unit(double amount, std::string_view unit) {
  static constexpr std::array prefixes{"n", "u", "m", "", "k", "M", "G", "T", "P", "E"};
  std::size_t prefix = 3;
  for (; amount >= 999.5 && prefix + 1 < prefixes.size(); ++prefix) amount /= 1000;
  for (; amount > 0 && amount < 0.9995 && prefix > 0; --prefix) amount *= 1000;
  return fmt::format("{:.3g} {}{}", amount, prefixes.at(prefix), unit);
}

}  // namespace kiln::detail::runtime
