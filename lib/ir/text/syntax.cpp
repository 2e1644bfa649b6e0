#include "ir/text/syntax.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <unordered_map>

#include "ir/scalar_ops.hpp"
#include "ir/support.hpp"
#include "ir/text/print.hpp"

namespace kiln::detail::ir {
namespace {

struct Spelling {
  std::string_view name;
  Operation operation;
};

std::vector<Spelling> make_spellings() {
  using namespace op;
  std::vector<Spelling> all{
      {"input", Input{}},
      {"scalar", Scalar{}},
      {"constant", Constant{}},
      {"parameter", Parameter{}},
      {"iota", Iota{}},
      {"random", Random{}},
      {"reshape", Reshape{}},
      {"broadcast", Broadcast{}},
      {"transpose", Transpose{}},
      {"slice", Slice{}},
      {"roll", Roll{}},
      {"strided", Strided{}},
      {"pad.constant", Pad{.mode = PadMode::constant}},
      {"pad.edge", Pad{.mode = PadMode::edge}},
      {"pad.reflect", Pad{.mode = PadMode::reflect}},
      {"pad.symmetric", Pad{.mode = PadMode::symmetric}},
      {"pad.wrap", Pad{.mode = PadMode::wrap}},
      {"concatenate", Concatenate{}},
      {"gather", Gather{}},
      {"scatter.assign", Scatter{ScatterMode::assign}},
      {"scatter.add", Scatter{ScatterMode::add}},
      {"scatter.min", Scatter{ScatterMode::min}},
      {"scatter.max", Scatter{ScatterMode::max}},
      {"update", Update{}},
      {"reduce.sum", Reduce{Combiner::sum}},
      {"reduce.prod", Reduce{Combiner::prod}},
      {"reduce.min", Reduce{Combiner::min}},
      {"reduce.max", Reduce{Combiner::max}},
      {"reduce.argmin", Reduce{Combiner::argmin}},
      {"reduce.argmax", Reduce{Combiner::argmax}},
      {"reduce.deviation", Reduce{Combiner::deviation}},
      {"reduce.custom", Reduce{Combiner::custom}},
      {"scan.sum", Scan{Combiner::sum}},
      {"scan.prod", Scan{Combiner::prod}},
      {"scan.min", Scan{Combiner::min}},
      {"scan.max", Scan{Combiner::max}},
      {"scan.recurrence", Scan{Combiner::recurrence}},
      {"scan.custom", Scan{Combiner::custom}},
      {"loop", Loop{}},
      {"sort", Sort{}},
      {"matmul", Matmul{}},
      {"conv.forward", Conv{ConvKind::forward}},
      {"conv.backward_data", Conv{ConvKind::backward_data}},
      {"conv.backward_filter", Conv{ConvKind::backward_filter}},
      {"external", External{}},
      {"result", Result{}},
  };
  for (const ScalarOpInfo& row : scalar_ops()) all.push_back({row.name, Map{row.op}});
  return all;
}

const std::vector<Spelling>& spellings() {
  static const std::vector<Spelling> all = make_spellings();
  return all;
}

/// What tells apart the operations of one primitive that have different names.
int flavour(const Operation& operation) {
  if (const auto* pad = std::get_if<op::Pad>(&operation)) return static_cast<int>(pad->mode);
  if (const auto* s = std::get_if<op::Scatter>(&operation)) return static_cast<int>(s->mode);
  if (const auto* r = std::get_if<op::Reduce>(&operation)) return static_cast<int>(r->combiner);
  if (const auto* s = std::get_if<op::Scan>(&operation)) return static_cast<int>(s->combiner);
  if (const auto* conv = std::get_if<op::Conv>(&operation)) return static_cast<int>(conv->kind);
  return 0;
}

/// Whether two words differ in one letter, or in the order of two neighbours.
bool is_slip(std::string_view a, std::string_view b) {
  while (!a.empty() && !b.empty() && a.front() == b.front()) a = a.substr(1), b = b.substr(1);
  while (!a.empty() && !b.empty() && a.back() == b.back()) a.remove_suffix(1), b.remove_suffix(1);
  if (a.size() == 2 && b.size() == 2) return a[0] == b[1] && a[1] == b[0];
  return a.size() <= 1 && b.size() <= 1;
}

struct Attributes {
  using List = std::vector<text::Attribute>;
  using enum text::Attribute::Style;

  List operator()(op::Input& o) {
    return {{"number", positional, &o.index}, {"aligned", optional, &o.aligned}};
  }
  List operator()(op::Scalar& o) {
    return {{"number", positional, &o.index}, {"value", required, &o.value}};
  }
  List operator()(op::Constant& o) { return {{"value", positional, &o.value}}; }
  List operator()(op::Parameter& o) { return {{"number", positional, &o.index}}; }
  List operator()(op::Transpose& o) { return {{"permutation", required, &o.permutation}}; }
  List operator()(op::Slice& o) { return window(o.starts, o.steps); }
  List operator()(op::Update& o) { return window(o.starts, o.steps); }
  List operator()(op::Roll& o) {
    return {{"axis", required, &o.axis}, {"shift", required, &o.shift}};
  }
  List operator()(op::Strided& o) {
    return {{"strides", required, &o.strides}, {"offset", optional, &o.offset}};
  }
  List operator()(op::Pad& o) { return {{"before", required, &o.before}}; }
  List operator()(op::Concatenate& o) { return {{"axis", required, &o.axis}}; }
  List operator()(op::Gather& o) { return {{"checked", optional, &o.checked}}; }
  List operator()(op::Scatter& o) {
    return {{"checked", optional, &o.checked},
            {"unique", optional, &o.unique},
            {"deterministic", optional, &o.deterministic}};
  }
  List operator()(op::Reduce& o) {
    return {{"axes", required, &o.axes},
            {"keepdims", optional, &o.keepdims},
            {"contract", optional, &o.contract},
            {"in_order", optional, &o.in_order}};
  }
  List operator()(op::Scan& o) {
    return {{"axis", required, &o.axis},
            {"exclusive", optional, &o.exclusive},
            {"in_order", optional, &o.in_order}};
  }
  List operator()(op::Sort& o) {
    return {{"axis", required, &o.axis}, {"descending", optional, &o.descending}};
  }
  List operator()(op::Matmul& o) { return with_options({}, o.options); }
  List operator()(op::Conv& o) {
    return with_options({{"strides", required, &o.strides},
                         {"padding", required, &o.padding},
                         {"padding_end", required, &o.padding_end},
                         {"dilations", required, &o.dilations},
                         {"groups", optional, &o.groups},
                         {"flip", optional, &o.flip}},
                        o.options);
  }
  List operator()(op::External& o) { return {{"name", required, &o.name}}; }
  List operator()(op::Result& o) { return {{"number", positional, &o.index}}; }
  List operator()(op::Iota& /*none*/) { return {}; }
  List operator()(op::Random& /*none*/) { return {}; }
  List operator()(op::Map& /*none*/) { return {}; }
  List operator()(op::Reshape& /*none*/) { return {}; }
  List operator()(op::Broadcast& /*none*/) { return {}; }
  List operator()(op::Loop& /*none*/) { return {}; }

  static List with_options(List list, op::ProductOptions& o) {
    list.push_back({"tf32", optional, &o.tf32});
    list.push_back({"libraries", optional, &o.libraries});
    list.push_back({"autotune", optional, &o.autotune});
    list.push_back({"workspace_limit", optional, &o.workspace_limit});
    return list;
  }
  static List window(std::vector<std::int64_t>& starts, std::vector<std::int64_t>& steps) {
    return {{"starts", required, &starts}, {"steps", required, &steps}};
  }
};

}  // namespace

std::string_view name_of(const Operation& operation) {
  if (const auto* map = std::get_if<op::Map>(&operation)) return info(map->op).name;
  for (const auto& [name, known] : spellings()) {
    if (known.index() == operation.index() && flavour(known) == flavour(operation)) return name;
  }
  return "invalid";
}

namespace text {

const Operation* find_operation(std::string_view name) {
  static const auto by_name = [] {
    std::unordered_map<std::string_view, const Operation*> table;
    for (const Spelling& spelling : spellings()) table[spelling.name] = &spelling.operation;
    return table;
  }();
  const auto found = by_name.find(name);
  return found == by_name.end() ? nullptr : found->second;
}

std::vector<std::string_view> operation_names() {
  std::vector<std::string_view> names;
  for (const Spelling& spelling : spellings()) names.push_back(spelling.name);
  return names;
}

std::string similar_operations(std::string_view name) {
  std::string relatives;
  std::string slips;
  const auto add = [](std::string& list, std::string_view known) {
    list += fmt::format("{}`{}`", list.empty() ? "" : " or ", known);
  };
  for (const std::string_view known : operation_names()) {
    const std::size_t dot = known.find('.');
    if (known.substr(0, dot) == name || known.substr(dot + 1) == name) add(relatives, known);
    if (is_slip(name, known)) add(slips, known);
  }
  return relatives.empty() ? slips : relatives;
}

std::vector<Attribute> attributes_of(Operation& operation) {
  return std::visit(Attributes{}, operation);
}

std::size_t character_length(std::string_view text) {
  const auto byte = [&](std::size_t i) { return static_cast<unsigned char>(text[i]); };
  if (byte(0) < 0x80) return 1;
  const std::size_t length = std::countl_one(byte(0));
  if (length < 2 || length > 4 || length > text.size()) return 0;
  std::uint32_t code = byte(0) & (0x7fU >> length);
  for (std::size_t i = 1; i < length; ++i) {
    if (byte(i) >> 6 != 2) return 0;
    code = (code << 6) | (byte(i) & 0x3fU);
  }
  constexpr std::array<std::uint32_t, 3> least{0x80, 0x800, 0x10000};
  const bool surrogate = code >= 0xd800 && code < 0xe000;
  return code >= least[length - 2] && code <= 0x10ffff && !surrogate ? length : 0;
}

std::string quoted(std::string_view text) {
  std::string out = "\"";
  while (!text.empty()) {
    const auto c = static_cast<unsigned char>(text.front());
    const std::size_t length = character_length(text);
    if (length == 0 || c < ' ' || c == 0x7f) {
      out += fmt::format("\\x{:02x}", c);
    } else {
      if (c == '"' || c == '\\') out += '\\';
      out += text.substr(0, length);
    }
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return out + '"';
}

}  // namespace text
}  // namespace kiln::detail::ir
