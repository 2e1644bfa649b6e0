// What follows from the table of operations: traits, names, regions, and the words of a cache key.

#include "ir/operation.hpp"

#include <algorithm>
#include <ranges>
#include <type_traits>

#include "ir/graph.hpp"
#include "ir/operation_table.hpp"
#include "ir/regions.hpp"

namespace kiln::detail::ir {
namespace {

using table::for_each_field;
using table::Style;

/// Every list is preceded by its length, so different values never give the same words.
class Encoder {
 public:
  explicit Encoder(std::vector<std::uint64_t>& words) : words_(words) {}

  template <class T>
  void operator()(const T& value) const {
    if constexpr (std::is_scalar_v<T>) {
      words_.push_back(static_cast<std::uint64_t>(value));
    } else if constexpr (std::ranges::range<T>) {
      (*this)(value.size());
      for (const auto& item : value) (*this)(item);
    } else {
      for_each_field(value, [this]<class F>(const F& /*field*/, const auto& member) {
        if constexpr (F::style != Style::run_time && F::style != Style::hidden) (*this)(member);
      });
    }
  }
  template <class T>
  void operator()(const std::shared_ptr<T>& pointer) const {
    (*this)(pointer != nullptr);
    if (pointer) (*this)(*pointer);
  }
  void operator()(const Operation& operation) const { encode(operation, words_); }
  void operator()(const Type& type) const { encode(type, words_); }
  void operator()(const Literal& literal) const { all(literal.dtype, literal.bits); }
  void operator()(const Node& node) const { all(node.operation, node.type, node.operands); }
  void operator()(const Graph& graph) const { all(graph.nodes, graph.outputs, graph.extents); }
  void operator()(const DynamicExtent& extent) const { all(extent.bound, extent.index); }

 private:
  void all(const auto&... values) const { ((*this)(values), ...); }

  std::vector<std::uint64_t>& words_;
};

template <class... Ops>
constexpr auto traits_in_order(std::type_identity<std::variant<Ops...>> /*operations*/) {
  return std::array{table::row_of<Ops>.traits...};
}

/// Calls `visit` on each of the operation's fields that has the type `T`.
template <class T, class AnyOperation, class Visitor>
void for_each_field_of_type(AnyOperation& operation, const Visitor& visit) {
  const auto if_wanted = [&]<class Member>(const auto& /*field*/, Member& member) {
    if constexpr (std::is_same_v<std::remove_const_t<Member>, T>) visit(member);
  };
  std::visit([&](auto& op) { for_each_field(op, if_wanted); }, operation);
}

template <class Pointer, class AnyOperation>
std::vector<Pointer> find_regions(AnyOperation& operation) {
  std::vector<Pointer> regions;
  for_each_field_of_type<Region>(operation, [&](auto& region) {
    if (region) regions.push_back(&region);
  });
  return regions;
}

}  // namespace

bool has_trait(const Operation& operation, Trait wanted) {
  static constexpr std::array traits = traits_in_order(std::type_identity<Operation>{});
  return (static_cast<unsigned>(traits[operation.index()]) & static_cast<unsigned>(wanted)) != 0;
}

bool is_tuple(const Operation& operation) {
  if (const auto* reduce = std::get_if<op::Reduce>(&operation)) return reduce->region != nullptr;
  if (const auto* scan = std::get_if<op::Scan>(&operation)) return scan->region != nullptr;
  return has_trait(operation, Trait::tuple);
}

std::string_view name_of(const Operation& operation) {
  const auto name_in_row = []<class Op>(const Op& op) {
    std::size_t choice = 0;
    for_each_field(op, [&]<class F>(const F& /*field*/, const auto& member) {
      if constexpr (F::style == Style::in_name) choice = static_cast<std::size_t>(member);
    });
    return table::row_of<Op>.names[choice];
  };
  const std::string_view name = std::visit(name_in_row, operation);
  return name.empty() ? "invalid" : name;
}

std::vector<Region*> regions_of(Operation& operation) { return find_regions<Region*>(operation); }

std::vector<const Region*> regions_of(const Operation& operation) {
  return find_regions<const Region*>(operation);
}

std::vector<const Graph*> subgraphs_of(const Operation& operation) {
  std::vector<const Graph*> graphs;
  for_each_field_of_type<Subgraph>(operation, [&](const Subgraph& subgraph) {
    if (subgraph.graph) graphs.push_back(subgraph.graph.get());
  });
  return graphs;
}

const std::vector<Type>* listed_results(const Operation& operation) {
  const std::vector<Type>* found = nullptr;
  for_each_field_of_type<std::vector<Type>>(operation, [&](auto& types) { found = &types; });
  return found;
}

void encode(const Operation& operation, std::vector<std::uint64_t>& words) {
  words.push_back(operation.index());
  std::visit(Encoder(words), operation);
}

void encode(const Type& type, std::vector<std::uint64_t>& words) {
  words.push_back(static_cast<std::uint64_t>(type.dtype) | (type.shape.size() << 8));
  words.insert(words.end(), type.shape.begin(), type.shape.end());
}

void encode(const ProductCall& call, std::vector<std::uint64_t>& words) { Encoder{words}(call); }

bool same_operation(const Operation& a, const Operation& b) {
  std::vector<std::uint64_t> left;
  std::vector<std::uint64_t> right;
  encode(a, left);
  encode(b, right);
  return left == right;
}

}  // namespace kiln::detail::ir
