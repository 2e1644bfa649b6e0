#include "ir/text/parse.hpp"

#include <algorithm>
#include <array>
#include <istream>
#include <unordered_map>

#include "ir/linalg.hpp"
#include "ir/regions.hpp"
#include "ir/support.hpp"
#include "ir/text/print.hpp"
#include "ir/text/syntax.hpp"
#include "ir/text/tokens.hpp"
#include "ir/typing/faults.hpp"
#include "ir/typing/infer.hpp"

namespace kiln::detail::ir {
namespace {

using namespace text;
using Kind = Token::Kind;

/// An operand as written: a name, or a literal that becomes a constant.
struct Operand {
  std::optional<NodeId> node;
  std::string_view literal;
  std::optional<DType> dtype;
};

/// What has been read of one definition.
struct Definition {
  std::string_view type_text, operation_text;
  std::vector<Type> types;
  Operation operation;
  std::vector<Operand> operands;
};

/// Reads the definitions and the outputs of a file or of a region.
class BlockParser {
 public:
  BlockParser(Tokens& tokens, std::size_t& operations, int depth)
      : tokens_(tokens), operations_(operations), depth_(depth) {}

  Graph run() && {
    while (tokens_.peek().kind == Kind::name) definition();
    if (!tokens_.at("output"))
      tokens_.fail_expecting("`%name = ...` or a last line `output %name`");
    places_.push_back(tokens_.take().text);
    do {
      const Token name = tokens_.expect(Kind::name, "a value such as `%x`");
      graph_.outputs.push_back(look_up(name));
      if (is_tuple(graph_[graph_.outputs.back()].operation)) {
        tokens_.fail_at(name.text, "a tuple cannot be an output; take its values with `result`");
      }
    } while (tokens_.accept(","));
    if (const auto fault = depth_ == 0 ? find_fault(graph_) : std::nullopt) {
      tokens_.fail_at(places_[fault->node], fault->message);
    }
    return std::move(graph_);
  }

 private:
  static std::string key(const Token& name) {
    return std::string(name.number) + (name.has_label ? '%' + name.content : "");
  }

  NodeId look_up(const Token& name) const {
    const auto found = names_.find(key(name));
    if (found != names_.end()) return found->second;
    const auto* hint = depth_ == 0 ? "" : " in this region, which sees other values only as inputs";
    tokens_.fail_at(name.text, fmt::format("{} is not defined above{}", shown(name.text), hint));
  }

  NodeId add(std::string_view place, Node node) {
    if (++operations_ > max_text_operations) {
      tokens_.fail_at(place, fmt::format("a file has at most {} operations", max_text_operations));
    }
    places_.push_back(place);
    graph_.nodes.push_back(std::move(node));
    return graph_.size() - 1;
  }

  void definition() {
    Token name = tokens_.take();
    if (const auto earlier = names_.find(key(name)); earlier != names_.end()) {
      tokens_.fail_at(name.text, fmt::format("{} is already defined on line {}", shown(name.text),
                                             tokens_.line_of(places_[earlier->second])));
    }
    Definition d;
    if (tokens_.accept(":")) types(d);
    tokens_.expect("=");
    operation(d);
    arguments(d);
    regions(d.operation);
    const NodeId id = add(d.operation_text, typed_node(d));
    names_.emplace(key(name), id);
    if (name.has_label)
      graph_.labels.emplace_hint(graph_.labels.end(), id, std::move(name.content));
    tokens_.end_line();
  }

  void types(Definition& d) {
    d.type_text = tokens_.peek().text;
    const auto one = [&] { d.types.push_back(tokens_.type()); };
    if (!tokens_.accept("(")) return one();
    if (tokens_.at(")")) tokens_.fail_expecting("a type");
    tokens_.list(")", one);
  }

  void operation(Definition& d) {
    const std::string_view word = tokens_.expect(Kind::word, "an operation such as `add`").text;
    const Operation* known = find_operation(word);
    if (known == nullptr) {
      const std::string similar = similar_operations(word);
      tokens_.fail_at(word, fmt::format("there is no operation {}{}", shown(word),
                                        similar.empty() ? "" : "; did you mean " + similar + '?'));
    }
    d.operation_text = word;
    d.operation = *known;
    if (auto* external = std::get_if<op::External>(&d.operation)) external->results = d.types;
    if (auto* table = std::get_if<op::Twiddles>(&d.operation)) table->results = d.types;
  }

  void arguments(Definition& d) {
    std::vector<Attribute> missing = attributes_of(d.operation);
    tokens_.expect("(");
    tokens_.list(")", [&] { argument(d, missing); });
    for (const Attribute& attribute : missing) {
      if (attribute.style == Attribute::Style::optional) continue;
      const bool named = attribute.style == Attribute::Style::required;
      const auto message =
          named ? fmt::format("`{}=`", attribute.name) : fmt::format("a {}", attribute.name);
      tokens_.fail_at(d.operation_text, fmt::format("{}: needs {}", d.operation_text, message));
    }
  }

  void argument(Definition& d, std::vector<Attribute>& missing) {
    if (tokens_.peek().kind == Kind::name) {
      const NodeId id = look_up(tokens_.take());
      d.operands.push_back({id, {}, graph_[id].type.dtype});
      return;
    }
    const std::string_view word = tokens_.expect(Kind::word, "an operand or `name=value`").text;
    if (tokens_.accept("=")) {
      const auto attribute = std::ranges::find(missing, word, &Attribute::name);
      if (attribute == missing.end()) fail_on_attribute(d, word);
      attribute_value(d, *attribute, {});
      missing.erase(attribute);
    } else if (!missing.empty() && missing[0].style == Attribute::Style::positional) {
      attribute_value(d, missing[0], word);
      missing.erase(missing.begin());
    } else {
      Operand& operand = d.operands.emplace_back(Operand{.literal = word});
      if (tokens_.accept(":")) operand.dtype = tokens_.element_type();
      if (!is_literal_like(word))
        tokens_.fail_at(word, "expected `%name`, a number or `name=value`");
    }
  }

  static bool is_literal_like(std::string_view word) {
    return word[0] < 'A' || word == "true" || word == "false" || word == "inf" ||
           word.starts_with("nan");
  }

  [[noreturn]] void fail_on_attribute(Definition& d, std::string_view word) const {
    std::string known;
    for (const Attribute& attribute : attributes_of(d.operation)) {
      if (attribute.name == word) tokens_.fail_at(word, shown(word) + " is given twice");
      known += (known.empty() ? "; it has " : ", ") + shown(attribute.name);
    }
    tokens_.fail_at(
        word, fmt::format("`{}` has no attribute {}{}", d.operation_text, shown(word), known));
  }

  /// Reads an attribute's value, from `word` if that has been taken already.
  void attribute_value(const Definition& d, const Attribute& attribute, std::string_view word) {
    const auto read = [&](DType dtype) {
      return word.empty() ? tokens_.literal(dtype) : tokens_.value_of(word, dtype);
    };
    std::visit(Overloaded{[&](bool* flag) { *flag = read(DType::boolean).bits != 0; },
                          [&](std::uint32_t* number) { *number = read(DType::u32).bits; },
                          [&](std::int64_t* number) { *number = read(DType::i64).as_integer(); },
                          [&](std::vector<std::int64_t>* list) { *list = tokens_.integers(); },
                          [&](Literal* value) { *value = read(written_dtype(d)); },
                          [&](std::string* string) {
                            *string = tokens_.expect(Kind::string, "text in quotes").content;
                          }},
               attribute.field);
  }

  DType written_dtype(const Definition& d) const {
    if (!d.types.empty()) return d.types[0].dtype;
    tokens_.fail_at(d.operation_text, "its type must be written, as in `%x: f32[] = ...`");
  }

  void regions(Operation& operation) {
    const auto combiner = [&](auto* op) {
      if (op == nullptr || op->combiner != Combiner::custom) return;
      op->region = region("");
      op->arity = op->region->outputs.size();
    };
    combiner(std::get_if<op::Reduce>(&operation));
    combiner(std::get_if<op::Scan>(&operation));
    if (auto* loop = std::get_if<op::Loop>(&operation)) {
      loop->condition = region("while");
      loop->body = region("do");
      loop->arity = loop->body->outputs.size();
    }
    if (auto* loop = std::get_if<op::For>(&operation)) {
      const Graph& body = *(loop->body.graph = region("do"));
      for (const NodeId output : body.outputs) loop->results.push_back(body[output].type);
      if (tokens_.at("until")) loop->until.graph = region("until");
    }
  }

  Region region(std::string_view keyword) {
    tokens_.skip_lines();
    if (!keyword.empty()) tokens_.expect(keyword);
    tokens_.skip_lines();
    if (depth_ == max_region_depth) {
      tokens_.fail_at(tokens_.peek().text, fmt::format("regions nest at most {} deep", depth_));
    }
    tokens_.expect("{");
    tokens_.skip_lines();
    auto region = std::make_shared<Graph>(BlockParser(tokens_, operations_, depth_ + 1).run());
    tokens_.skip_lines();
    tokens_.expect("}");
    return region;
  }

  /// A literal without a type takes that of the first operand with one, a condition aside.
  std::vector<NodeId> operand_nodes(const Definition& d) {
    const auto first =
        d.operands.begin() + (d.operation_text == "select" && !d.operands.empty() ? 1 : 0);
    const auto typed =
        std::find_if(first, d.operands.end(), [](const Operand& o) { return o.dtype; });
    std::vector<NodeId> ids;
    for (const Operand& operand : d.operands) {
      if (operand.node) {
        ids.push_back(*operand.node);
        continue;
      }
      if (!operand.dtype && typed == d.operands.end()) {
        tokens_.fail_at(operand.literal, "give this value a type, as in `2:f32`");
      }
      const Literal value =
          tokens_.value_of(operand.literal, operand.dtype ? *operand.dtype : *typed->dtype);
      ids.push_back(add(operand.literal, {op::Constant{value}, {value.dtype, {}}, {}}));
    }
    return ids;
  }

  Node typed_node(Definition& d) {
    Node node{.operands = operand_nodes(d)};
    node.operation = std::move(d.operation);
    try {
      if (auto* function = std::get_if<op::Linalg>(&node.operation)) {
        std::vector<Type> types;
        types.reserve(node.operands.size());
        for (const NodeId operand : node.operands) types.push_back(graph_[operand].type);
        *function = linalg(*function, types);
      }
      const auto declared = d.types.empty() ? std::nullopt : std::optional(d.types[0]);
      node.type = infer_type(graph_, node.operation, node.operands, declared);
    } catch (const ValueError& error) {
      tokens_.fail_at(d.operation_text, fmt::format("{}: {}", d.operation_text, error.what()));
    }
    if (!d.types.empty()) check_tuple_type(d, node);
    return node;
  }

  void check_tuple_type(const Definition& d, const Node& node) const {
    const bool tuple = is_tuple(node.operation);
    if (tuple != (d.type_text == "(")) {
      tokens_.fail_at(d.type_text, fmt::format("`{}` gives {}", d.operation_text,
                                               tuple ? "a tuple, whose types go in parentheses"
                                                     : "one value, not a tuple"));
    }
    if (!tuple) return;
    if (d.types.size() != result_count(node)) {
      tokens_.fail_at(d.type_text, fmt::format("`{}` has {} results here, not {}", d.operation_text,
                                               result_count(node), d.types.size()));
    }
    for (std::uint32_t i = 0; i < d.types.size(); ++i) {
      const Type type = result_type(graph_, node, i);
      if (type == d.types[i]) continue;
      tokens_.fail_at(d.type_text, fmt::format("result {} is {}, not {}", i, to_string(type),
                                               to_string(d.types[i])));
    }
  }

  Tokens& tokens_;
  std::size_t& operations_;  ///< in the whole file so far
  int depth_;
  Graph graph_;
  std::unordered_map<std::string, NodeId> names_;
  std::vector<std::string_view> places_;  ///< of each node, then of the outputs
};

void read_version(Tokens& tokens) {
  tokens.skip_lines();
  if (!tokens.accept("kir")) tokens.fail_expecting(fmt::format("the first line `kir {}`", version));
  const std::string_view number = tokens.expect(Kind::word, "the format's version").text;
  if (tokens.value_of(number, DType::i64).as_integer() != version) {
    tokens.fail_at(number, fmt::format("this Kiln reads version {} of the format, not {}", version,
                                       shown(number)));
  }
  tokens.end_line();
}

}  // namespace

Graph parse(std::string_view text, std::string_view file) {
  if (text.size() > max_text_bytes) {
    fail<ParseError>("{}:1:1: a file has at most {} MiB", file, max_text_bytes >> 20);
  }
  Tokens tokens(text, file);
  read_version(tokens);
  std::size_t operations = 0;
  Graph graph = BlockParser(tokens, operations, 0).run();
  tokens.end_line();
  tokens.expect(Kind::file_end, "nothing after the `output` line");
  return graph;
}

Graph parse(std::istream& in, std::string_view file) {
  std::string text;
  std::array<char, 1 << 16> block;
  while (in && text.size() <= max_text_bytes) {
    in.read(block.data(), block.size());
    text.append(block.data(), in.gcount());
  }
  if (in.fail() && !in.eof()) fail<IoError>("{}: cannot be read", file);
  return parse(text, file);
}

}  // namespace kiln::detail::ir
