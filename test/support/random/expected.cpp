#include "support/random/expected.hpp"

#include <algorithm>

#include "ir/interpret/interpret.hpp"
#include "ir/support.hpp"
#include "ir/text/print.hpp"
#include "support/random/bounds.hpp"

namespace kiln::test {
namespace {

using namespace ir;

/// How many of the node's operands are data. The rest are coordinates.
std::size_t data_operands(const Node& node) {
  if (node.is<op::Gather>() || node.is<op::DynamicSlice>()) return 1;
  return node.is<op::Scatter>() || node.is<op::DynamicUpdate>() ? 2 : node.operands.size();
}

bool all_exact(Operands operands) {
  return std::ranges::all_of(operands, [](const Expected* x) { return x->slack.empty(); });
}

void check_defined(Node node, Operands operands) {
  if (!all_exact(operands.subspan(data_operands(node)))) {
    detail::fail<ValueError>("a coordinate depends on rounding");
  }
  auto* scatter = std::get_if<op::Scatter>(&node.operation);
  if (scatter == nullptr || !scatter->unique) return;
  scatter->mode = op::ScatterMode::add;
  const Slack writes = apply_to_measure(node, operands, [](auto&, auto) { return 1.0; });
  if (std::ranges::any_of(writes, [](double n) { return n > 2; })) {
    detail::fail<ValueError>("a scatter that promises unique positions repeats one");
  }
}

Slack slack_of(const Node& node, Operands operands, Expected& result) {
  if (node.is<op::Map>()) return map_slack(node, operands, result);
  if (is_product(node.operation)) return product_slack(node, operands);
  if (node.is<op::Fourier>()) return fourier_slack(node, *operands[0]);
  if (node.is<op::Linalg>()) return linalg_slack(node, operands, result);
  const auto* scatter = node.as<op::Scatter>();
  const bool combines = node.is<op::Reduce>() || node.is<op::Scan>() ||
                        (scatter != nullptr && scatter->mode != op::ScatterMode::assign);
  // Regions are generated to be exact and associative.
  if (combines && !is_tuple(node.operation)) return combining_slack(node, operands, result.value);
  if (all_exact(operands)) return {};
  if (is_tuple(node.operation) || node.is<op::Random>()) return Slack(node.type.count(), unknown);
  return apply_to_measure(node, operands, &Expected::slack_at);
}

std::vector<Expected> expect(const Node& node, Operands operands) {
  check_defined(node, operands);
  std::vector<const HostTensor*> values;
  for (const Expected* operand : operands) values.push_back(&operand->value);
  std::vector<Expected> results;
  for (HostTensor& value : interpret(node, values)) {
    Expected& result = results.emplace_back(Expected{std::move(value)});
    result.rounded_product = std::ranges::any_of(operands, &Expected::rounded_product);
    Slack slack = slack_of(node, operands, result);
    if (std::ranges::any_of(slack, [](double s) { return s != 0; }))
      result.slack = std::move(slack);
  }
  return results;
}

bool is_close(Literal expected, Literal actual, double slack) {
  if (expected == actual || slack == unknown) return true;
  if (!is_float(expected.dtype)) return false;
  if (std::isnan(expected.as_double())) return std::isnan(actual.as_double());
  return slack > 0 && std::abs(expected.as_double() - actual.as_double()) <= slack;
}

std::string text_of(const Element& x) {
  if (!x.is_complex()) return to_string(x.real);
  return fmt::format("({}, {})", to_string(x.real), to_string(x.imag));
}

}  // namespace

Precision::Precision(DType dtype) {
  const DType part = real_type(dtype);
  const std::uint64_t infinity = Literal::highest(part).bits;
  epsilon = Literal{part, Literal::integer(part, 1).bits + 1}.as_double() - 1;
  least_normal = Literal{part, infinity & (0 - infinity)}.as_double();
  greatest = Literal{part, infinity - 1}.as_double();
}

Slack apply_to_measure(Node node, Operands operands,
                       const std::function<double(const Expected&, std::int64_t)>& measure) {
  std::vector<HostTensor> tables;
  tables.reserve(operands.size());
  std::vector<const HostTensor*> arguments;
  for (const Expected* x : operands) {
    const bool is_data = arguments.size() < data_operands(node);
    if (is_data) tables.push_back(tabulate(*x, [&](std::int64_t i) { return measure(*x, i); }));
    arguments.push_back(is_data ? &tables.back() : &x->value);
  }
  node.type.dtype = DType::f64;
  const HostTensor table = std::move(interpret(node, arguments)[0]);
  Slack result(node.type.count());
  for (std::size_t i = 0; i < result.size(); ++i) result[i] = table.at(i).real.as_double();
  return result;
}

bool Expected::is_mostly_known() const {
  return 2 * std::ranges::count(slack, unknown) <= std::ssize(slack);
}

const Expected& Expectations::of(NodeId id) {
  while (nodes_.size() <= id) {
    const Node& node = graph_[nodes_.size()];
    if (const auto* input = node.as<op::Input>()) {
      nodes_.push_back({Expected{input_data(input->index, node.type)}});
    } else if (const auto* result = node.as<op::Result>()) {
      nodes_.push_back({nodes_[node.operands[0]][result->index]});
    } else {
      std::vector<const Expected*> operands;
      for (const NodeId operand : node.operands) operands.push_back(nodes_[operand].data());
      nodes_.push_back(expect(node, operands));
    }
  }
  return nodes_[id][0];
}

std::string Expectations::why_undefined() {
  try {
    of(graph_.size() - 1);
  } catch (const Error& error) {
    return std::string("has no expected result: ") + error.what();
  }
  return {};
}

std::string mismatch(const Expected& expected, const HostTensor& actual) {
  if (actual.type != expected.value.type) {
    return fmt::format("is {}, not {}", to_string(actual.type), to_string(expected.value.type));
  }
  for (std::int64_t i = 0, n = actual.type.count(); i < n; ++i) {
    const Element want = expected.value.at(i);
    const Element got = actual.at(i);
    const double slack = expected.slack_at(i);
    if (is_close(want.real, got.real, slack) && is_close(want.imag, got.imag, slack)) continue;
    return fmt::format("has {} at position {}, not {} (within {})", text_of(got), i, text_of(want),
                       slack);
  }
  return {};
}

}  // namespace kiln::test
