#include <fmt/core.h>

#include <algorithm>
#include <initializer_list>

#include "api/inspect/explanation.hpp"
#include "ir/text/print.hpp"
#include "ir/text/syntax.hpp"

namespace kiln::detail::inspect {
namespace {

/// Graphviz refuses a very long string, and nobody would read it.
constexpr std::size_t longest_line = 200;

/// One line of valid UTF-8, so that Graphviz finds no escape or HTML entity in it.
std::string escaped(std::string_view line) {
  std::string text;
  for (std::size_t count = 0; !line.empty(); ++count) {
    if (count == longest_line) return text + "...";
    const std::string_view character =
        line.substr(0, std::max<std::size_t>(ir::text::character_length(line), 1));
    if (character == "\"" || character == "\\") text += '\\';
    // SVG is XML, which has no U+FFFE or U+FFFF.
    text += character == "\uFFFE" || character == "\uFFFF" ? "\uFFFD" : character;
    if (character == "&") text += "amp;";
    line.remove_prefix(character.size());
  }
  return text;
}

std::string label(std::initializer_list<std::string_view> lines) {
  std::string text;
  for (const std::string_view line : lines) {
    if (!line.empty()) text += (text.empty() ? "" : "\\n") + escaped(line);
  }
  return "label=\"" + text + '"';
}

std::string operation_text(const ir::Node& node) {
  if (const auto* constant = node.as<ir::op::Constant>()) return ir::to_string(constant->value);
  if (const auto* scalar = node.as<ir::op::Scalar>())
    return "scalar " + ir::to_string(scalar->value);
  if (const auto* input = node.as<ir::op::Input>()) return fmt::format("input {}", input->index);
  if (const auto* external = node.as<ir::op::External>()) return ir::text::quoted(external->name);
  if (const auto* call = node.as<ir::op::LibraryCall>()) return ir::text::quoted(call->name);
  if (const auto* call = node.as<ir::op::LinalgCall>()) return ir::text::quoted(call->name);
  if (const auto* call = node.as<ir::op::FourierCall>()) return ir::text::quoted(call->name);
  return std::string(ir::name_of(node.operation));
}

/// An operation is drawn in every kernel that computes it, so a vertex is named by both.
class DotWriter {
 public:
  explicit DotWriter(const Explanation& explanation)
      : explanation_(explanation),
        graph_(explanation.graph),
        printer_(graph_),
        homes_(graph_.size()),
        reasons_(graph_.size()) {}

  std::string write() {
    text_ =
        "digraph kiln {\n"
        "  graph [fontname=\"Helvetica\", fontsize=11, labeljust=l, ranksep=0.3];\n"
        "  node [fontname=\"Helvetica\", fontsize=11, shape=box, style=\"rounded,filled\", "
        "fillcolor=white];\n"
        "  edge [fontname=\"Helvetica\", fontsize=10];\n";
    for (std::size_t i = 0; i < explanation_.kernels.size(); ++i) write_kernel(i);
    for (std::size_t i = 0; i < graph_.outputs.size(); ++i) {
      const std::string from = in_memory(graph_.outputs[i]);
      text_ += fmt::format("  out{0} [label=\"output {0}\", shape=plaintext];\n  {1} -> out{0};\n",
                           i, from);
    }
    return text_ + "}\n";
  }

 private:
  void write_vertex(std::string_view indent, const std::string& vertex, ir::NodeId id,
                    bool stored) {
    const std::string name = graph_.labels.contains(id) ? printer_.name(id) : "";
    text_ += fmt::format("{}{} [{}{}];\n", indent, vertex,
                         label({name, operation_text(graph_[id]), ir::to_string(graph_[id].type)}),
                         stored ? ", fillcolor=\"#ffe2b8\"" : "");
  }

  /// The vertex of a value that a kernel has stored, or else a new one outside the kernels.
  std::string in_memory(ir::NodeId id) {
    while (homes_[id].empty() && graph_[id].is<ir::op::Reshape>()) id = graph_[id].operands[0];
    if (homes_[id].empty()) {
      homes_[id] = fmt::format("n{}", id);
      write_vertex("  ", homes_[id], id, true);
    }
    return homes_[id];
  }

  void write_kernel(std::size_t number) {
    const KernelReport& kernel = explanation_.kernels[number];
    const auto vertex = [&](ir::NodeId id) { return fmt::format("k{}n{}", number, id); };
    double bytes = 0;
    for (const runtime::StepSummary& step : kernel.steps) bytes += step.bytes;
    text_ += fmt::format(
        "  subgraph cluster_{0} {{\n    label=\"kernel {0}\\l{1}\\l\"; style=filled; "
        "fillcolor=\"#eaf1fb\";\n",
        number, runtime::with_unit(bytes, "B"));
    for (const Stored& stored : kernel.writes) {
      homes_[stored.node] = vertex(stored.node);
      reasons_[stored.node] = stored.reason;
    }
    for (const ir::NodeId id : kernel.nodes) {
      write_vertex("    ", vertex(id), id, homes_[id] == vertex(id));
    }
    text_ += "  }\n";
    for (const ir::NodeId id : kernel.nodes) {
      for (const ir::NodeId operand : graph_[id].operands) {
        if (std::ranges::binary_search(kernel.nodes, operand)) {
          text_ += fmt::format("  {} -> {};\n", vertex(operand), vertex(id));
        } else {
          write_load(operand, vertex(id));
        }
      }
    }
  }

  void write_load(ir::NodeId id, const std::string& reader) {
    const std::string from = in_memory(id);
    const passes::Reason reason = reasons_[id];
    const std::string why = reason == passes::Reason::none
                                ? ""
                                : fmt::format(", label=\" {}\", tooltip=\"{}\"", text_of(reason).id,
                                              escaped(text_of(reason).cause));
    text_ += fmt::format("  {} -> {} [penwidth=2{}];\n", from, reader, why);
  }

  const Explanation& explanation_;
  const ir::Graph& graph_;
  ir::NodePrinter printer_;
  std::vector<std::string> homes_;  ///< by node: its vertex, once it is in memory
  std::vector<passes::Reason> reasons_;
  std::string text_;
};

}  // namespace

std::string to_dot(const Explanation& explanation) { return DotWriter(explanation).write(); }

}  // namespace kiln::detail::inspect
