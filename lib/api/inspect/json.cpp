#include "api/inspect/explanation.hpp"
#include "ir/text/print.hpp"

namespace kiln::detail::inspect {
namespace {

using runtime::Json;

Json reason_json(passes::Reason reason) {
  if (reason == passes::Reason::none) return {};
  const auto [id, cause, advice] = text_of(reason);
  return Json::object({{"id", id}, {"cause", cause}, {"advice", advice}});
}

Json step_json(const runtime::StepSummary& step) {
  return Json::object({{"kind", step.kind},
                       {"name", step.name},
                       {"schedule", step.schedule},
                       {"groups", step.groups},
                       {"group_size", step.group_size},
                       {"bytes", step.bytes},
                       {"arithmetic", step.operations}});
}

}  // namespace

Json to_json(const Explanation& explanation) {
  const ir::Graph& graph = explanation.graph;
  const ir::NodePrinter printer(graph);
  const auto value = [&](ir::NodeId id) {
    const auto label = graph.labels.find(id);
    return Json::object({{"name", printer.name(id)},
                         {"label", label != graph.labels.end() ? Json(label->second) : Json()},
                         {"type", ir::to_string(graph[id].type)},
                         {"bytes", graph[id].type.bytes()}});
  };
  const auto stored = [&](const Stored& use) {
    return Json::object({{"value", value(use.node)},
                         {"result", use.is_result},
                         {"readers", Json::array(use.readers, [](std::size_t i) { return i; })},
                         {"reason", reason_json(use.reason)}});
  };
  const auto warning = [&](const Warning& it) {
    return Json::object(
        {{"id", it.id}, {"value", value(it.value)}, {"cause", it.cause}, {"advice", it.advice}});
  };
  const auto kernel = [&](const KernelReport& report) {
    return Json::object(
        {{"reads", Json::array(report.reads, value)},
         {"operations", Json::array(report.nodes, [&](ir::NodeId id) { return printer.line(id); })},
         {"steps", Json::array(report.steps, step_json)},
         {"writes", Json::array(report.writes, stored)},
         {"apart", reason_json(report.apart)},
         {"warnings", Json::array(report.warnings, warning)}});
  };
  return Json::object({{"target", explanation.target_name},
                       {"launches", explanation.launches},
                       {"bytes", explanation.bytes},
                       {"arithmetic", explanation.operations},
                       {"kernels", Json::array(explanation.kernels, kernel)}});
}

}  // namespace kiln::detail::inspect
