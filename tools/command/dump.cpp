#include "runtime/observe/dump.hpp"

#include <map>
#include <optional>

#include "api/inspect/explanation.hpp"
#include "api/inspect/words.hpp"
#include "codegen/llvm/emit.hpp"
#include "codegen/source.hpp"
#include "command.hpp"
#include "files.hpp"
#include "ir/support.hpp"
#include "ir/text/print.hpp"
#include "kiln/options.hpp"
#include "runtime/cuda/nvrtc.hpp"
#include "runtime/device/device_state.hpp"
#include "runtime/plan/plan.hpp"

namespace kiln::detail::command {
namespace {

using inspect::Subject;
using runtime::Json;

ir::Target target_named(const std::string& name) {
  if (name == "cpu") return runtime::host_device().info.target;
  static const std::map<std::string_view, ir::Target> typical{
      {"cuda", ir::cuda_target()},
      {"opencl", ir::opencl_target()},
      {"opencl-cpu", ir::opencl_cpu_target()},
      {"avx512", ir::cpu_target(64)},
      {"avx2", ir::cpu_target(32)},
      {"sse4", ir::cpu_target(16)}};
  return typical.at(name);
}

/// The program, for the target that was named or else for the device that would run it.
Subject subject_of(const Request& request) {
  Subject subject{read_graph(request.file), {.fuse = current_options().fuse}};
  subject.target_name = request.target.empty() && request.stage == "ptx" ? "cuda" : request.target;
  if (!subject.target_name.empty()) {
    subject.target = subject.target_name == "cuda" ? ir::cuda_target(request.architecture)
                                                   : target_named(subject.target_name);
    return subject;
  }
  DeviceState* device = &state_of(current_device());
  if (!device->info.has_double) {
    device = runtime::compile_for(*device, subject.graph, subject.options, true).device;
  }
  subject.target = device->info.target;
  subject.target_name = device->info.id;
  return subject;
}

std::string graph_after(const std::string& wanted, Subject subject) {
  std::optional<std::string> text;
  std::vector<std::string> names;
  subject.options.observer = [&](std::string_view pass, const ir::Graph& graph) {
    names.emplace_back(pass);
    if (pass == wanted) text = ir::print(graph);
  };
  passes::prepare(subject.graph, subject.target, subject.options);
  if (text) return *text;
  fail<ValueError>("no pass '{}' runs; the passes are {}", wanted,
                   inspect::listed(names, std::identity()));
}

runtime::KernelPrinter ptx_printer([[maybe_unused]] const ir::Target& target,
                                   [[maybe_unused]] int architecture) {
#if KILN_WITH_CUDA
  const runtime::cuda::Nvrtc nvrtc(runtime::cuda::usable_majors(architecture));
  return [target, architecture, nvrtc](const kernel::Kernel& kernel) {
    return nvrtc.compile(codegen::source(kernel, target),
                         {.architecture = architecture, .ptx = true});
  };
#else
  fail<DeviceError>("PTX needs NVRTC, and Kiln was built without the CUDA toolkit");
#endif
}

runtime::KernelPrinter assembly_printer(const Request& request, const Subject& subject) {
  const ir::Target& target = subject.target;
  if (target.language == ir::Language::cuda) return ptx_printer(target, request.architecture);
  if (request.stage == "ptx") fail<ValueError>("PTX is for CUDA, not for {}", subject.target_name);
  if (target.language == ir::Language::opencl) {
    fail<ValueError>("OpenCL has no assembly that drivers share: the last stage is `source`");
  }
  return [target](const kernel::Kernel& kernel) { return codegen::llvm_assembly(kernel, target); };
}

std::string text_of(const Request& request, const Subject& subject) {
  if (!request.after.empty()) return graph_after(request.after, subject);
  if (request.stage == "dot") return to_dot(inspect::explain(subject));
  if (request.stage == "assembly" || request.stage == "ptx") {
    const runtime::KernelPrinter print = assembly_printer(request, subject);
    return runtime::list_kernels(passes::compile(subject.graph, subject.target, subject.options),
                                 print);
  }
  static const std::map<std::string_view, Stage> stages{
      {"graph", Stage::graph}, {"optimized", Stage::optimized}, {"fused", Stage::fused},
      {"loops", Stage::loops}, {"kernel", Stage::kernel},       {"source", Stage::source}};
  return runtime::dump(stages.at(request.stage), subject.graph, subject.target, subject.options);
}

}  // namespace

std::string dump(const Request& request) {
  const Subject subject = subject_of(request);
  std::string text = text_of(request, subject);
  if (!request.json) return text;
  const std::string& stage = request.after.empty() ? request.stage : request.after;
  return Json::object({{"stage", stage}, {"target", subject.target_name}, {"text", text}}).text() +
         '\n';
}

std::string explain(const Request& request) {
  const inspect::Explanation explanation = inspect::explain(subject_of(request));
  return request.json ? to_json(explanation).text() + '\n' : to_text(explanation);
}

}  // namespace kiln::detail::command
