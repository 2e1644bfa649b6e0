#include <set>

#include "api/inspect/explanation.hpp"
#include "api/inspect/words.hpp"
#include "ir/text/print.hpp"

namespace kiln::detail::inspect {
namespace {

using passes::Reason;
using runtime::with_unit;

class TextWriter {
 public:
  explicit TextWriter(const Explanation& explanation)
      : explanation_(explanation), printer_(explanation.graph) {}

  std::string write() {
    if (explanation_.kernels.empty()) return "0 kernels: there is nothing to compute\n";
    text_ =
        fmt::format("{} for {}: {}, {} moved, {}\n", counted(explanation_.kernels.size(), "kernel"),
                    explanation_.target_name, counted(explanation_.launches, "launch"),
                    with_unit(explanation_.bytes, "B"), with_unit(explanation_.operations, "op"));
    for (const std::string& note : explanation_.notes) row("note", note);
    for (std::size_t i = 0; i < explanation_.kernels.size(); ++i) write_kernel(i);
    return std::move(text_);
  }

 private:
  void row(std::string_view heading, std::string_view content) {
    text_ += fmt::format("  {:<9}{}\n", heading, content);
  }

  [[nodiscard]] std::string value(ir::NodeId id) const {
    return printer_.name(id) + ": " + ir::to_string(explanation_.graph[id].type);
  }

  /// Advice is given once, since a long program meets the same cause many times.
  void advise(std::string_view advice) {
    if (advised_.insert(advice).second) row("try", advice);
  }

  void write_reason(Reason reason) {
    if (reason == Reason::none) return;
    row("because", text_of(reason).cause);
    advise(text_of(reason).advice);
  }

  void write_stored(const Stored& stored) {
    const auto bytes = static_cast<double>(explanation_.graph[stored.node].type.bytes());
    std::string line = fmt::format("{} ({})", value(stored.node), with_unit(bytes, "B"));
    if (stored.is_result) line += ", a result";
    if (stored.is_optional && !stored.is_result)
      line += ", kept for a variable that still holds it";
    if (!stored.readers.empty()) {
      line += stored.readers.size() == 1 ? ", for kernel " : ", for kernels ";
      line += listed(stored.readers, [](std::size_t i) { return std::to_string(i); });
    }
    row("writes", line);
    write_reason(stored.reason);
  }

  void write_kernel(std::size_t number) {
    const KernelReport& kernel = explanation_.kernels[number];
    text_ += fmt::format("\nkernel {}\n", number);
    if (!kernel.reads.empty()) {
      row("reads", listed(kernel.reads, [&](ir::NodeId id) { return value(id); }));
    }
    for (const ir::NodeId id : kernel.nodes) {
      row(id == kernel.nodes.front() ? "computes" : "", printer_.line(id, 11));
    }
    for (const runtime::StepSummary& step : kernel.steps) {
      row(step.kind == "call" ? "calls" : "runs", step.name + ": " + details_of(step));
    }
    for (const Warning& warning : kernel.warnings) {
      row("warning", warning.cause);
      advise(warning.advice);
    }
    for (const Stored& stored : kernel.writes) write_stored(stored);
    if (kernel.apart == Reason::none) return;
    row("apart", fmt::format("from kernel {}", number + 1));
    write_reason(kernel.apart);
  }

  const Explanation& explanation_;
  ir::NodePrinter printer_;
  std::set<std::string_view> advised_;
  std::string text_;
};

}  // namespace

std::string to_text(const Explanation& explanation) { return TextWriter(explanation).write(); }

}  // namespace kiln::detail::inspect
