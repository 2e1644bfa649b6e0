#include "ir/text/print.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

#include "ir/regions.hpp"
#include "ir/support.hpp"
#include "ir/text/syntax.hpp"
#include "ir/typing/infer.hpp"

// The verifier prints the nodes that it refuses, so nothing here relies on a valid graph.

namespace kiln::detail::ir {
namespace {

using text::Attribute;

std::string label_text(std::string_view label) {
  const bool plain = !label.empty() && !text::is_digit(label.front()) &&
                     std::ranges::all_of(label, text::is_name_character);
  return plain ? std::string(label) : text::quoted(label);
}

std::string value_text(const Attribute& attribute) {
  return std::visit(Overloaded{[](const std::vector<std::int64_t>* list) {
                                 return fmt::format("[{}]", fmt::join(*list, ", "));
                               },
                               [](const Literal* literal) { return to_string(*literal); },
                               [](const std::string* string) { return text::quoted(*string); },
                               []<class T>(const T* number)
                                 requires std::is_integral_v<T>
                               { return fmt::format("{}", *number); }},
                               attribute.field);
}

void append_attributes(Operation operation, std::vector<std::string>& arguments) {
  const std::vector<Attribute> attributes = text::attributes_of(operation);
  if (attributes.empty()) return;
  Operation plain = std::visit([]<class Op>(const Op&) -> Operation { return Op{}; }, operation);
  const std::vector<Attribute> defaults = text::attributes_of(plain);
  for (std::size_t i = 0; i < attributes.size(); ++i) {
    const Attribute& attribute = attributes[i];
    std::string value = value_text(attribute);
    if (attribute.style == Attribute::Style::positional) {
      arguments.push_back(std::move(value));
    } else if (attribute.style == Attribute::Style::required || value != value_text(defaults[i])) {
      arguments.push_back(fmt::format("{}={}", attribute.name, value));
    }
  }
}

std::string type_text(const Graph& graph, const Node& node) {
  if (!is_tuple(node.operation)) return to_string(node.type);
  const auto typed = [&](std::size_t i) {
    return listed_results(node.operation) != nullptr || node.is<op::Sort>() ||
           (i < node.operands.size() && node.operands[i] < graph.size());
  };
  std::vector<std::string> types{to_string(node.type)};
  for (std::uint32_t i = 1; i < result_count(node) && typed(i); ++i) {
    types.push_back(to_string(result_type(graph, node, i)));
  }
  return fmt::format("({})", fmt::join(types, ", "));
}

std::vector<std::string> names_of(const std::vector<NodeId>& ids,
                                  const std::vector<std::string>& names) {
  std::vector<std::string> list;
  list.reserve(ids.size());
  for (const NodeId id : ids) list.push_back(id < names.size() ? names[id] : "%?");
  return list;
}

}  // namespace

NodePrinter::NodePrinter(const Graph& graph) : graph_(graph) {
  names_.reserve(graph.size());
  for (NodeId id = 0; id < graph.size(); ++id) names_.push_back(fmt::format("%{}", id));
  std::unordered_map<std::string_view, int> uses;
  for (const auto& [id, label] : graph.labels) {
    if (id >= graph.size()) break;
    names_[id] = '%' + label_text(label);
    if (const int earlier = uses[label]++; earlier > 0) names_[id] += fmt::format(".{}", earlier);
  }
}

std::string NodePrinter::line(NodeId id, int indent) const {
  const Node& node = graph_[id];
  std::vector<std::string> arguments = names_of(node.operands, names_);
  append_attributes(node.operation, arguments);
  std::string out = fmt::format("{}: {} = {}({})", names_[id], type_text(graph_, node),
                                name_of(node.operation), fmt::join(arguments, ", "));
  std::string_view keyword = node.is<op::Loop>() ? " while" : "";
  for (const Region* region : regions_of(node.operation)) {
    out += fmt::format("{} {{\n{}{:{}}}}", keyword, NodePrinter(**region).block(indent + 2), "",
                       indent);
    keyword = " do";
  }
  keyword = " do";
  for (const Graph* subgraph : subgraphs_of(node.operation)) {
    out += fmt::format("{} {{\n{}{:{}}}}", keyword, NodePrinter(*subgraph).block(indent + 2), "",
                       indent);
    keyword = " until";
  }
  return out;
}

std::string NodePrinter::block(int indent) const {
  std::string out;
  for (const DynamicExtent& extent : graph_.extents) {
    out += fmt::format("{:{}}# an extent of {} is a bound: the real one is given at run time\n", "",
                       indent, extent.bound);
  }
  for (NodeId id = 0; id < graph_.size(); ++id) {
    out.append(indent, ' ').append(line(id, indent)) += '\n';
  }
  out.append(indent, ' ');
  return out += fmt::format("output {}\n", fmt::join(names_of(graph_.outputs, names_), ", "));
}

std::string print(const Graph& graph) {
  return fmt::format("kir {}\n{}", text::version, NodePrinter(graph).block(0));
}

}  // namespace kiln::detail::ir
