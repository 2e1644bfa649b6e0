#include "ir/operation.hpp"

#include <type_traits>

#include "ir/graph.hpp"

namespace kiln::detail::ir {
namespace {

class Encoder {
 public:
  explicit Encoder(std::vector<std::uint64_t>& words) : words_(words) {}

  void operator()(const op::Input& o) { put(o.index, o.aligned); }
  void operator()(const op::Scalar& o) { put(o.index); }
  void operator()(const op::Constant& o) { put(o.value.dtype, o.value.bits); }
  void operator()(const op::Parameter& o) { put(o.trace, o.index); }
  void operator()(const op::Map& o) { put(o.op); }
  void operator()(const op::Transpose& o) { put(o.permutation); }
  void operator()(const op::Slice& o) { put(o.starts, o.steps); }
  void operator()(const op::Roll& o) { put(o.axis, o.shift); }
  void operator()(const op::Strided& o) { put(o.strides, o.offset, o.packed); }
  void operator()(const op::Pad& o) { put(o.before, o.mode); }
  void operator()(const op::Concatenate& o) { put(o.axis); }
  void operator()(const op::Gather& o) { put(o.checked); }
  void operator()(const op::Scatter& o) { put(o.mode, o.checked, o.unique, o.deterministic); }
  void operator()(const op::Update& o) { put(o.starts, o.steps); }
  void operator()(const op::Reduce& o) {
    put(o.combiner, o.axes, o.keepdims, o.contract, o.in_order, o.arity, o.region, o.of_product);
  }
  void operator()(const op::Scan& o) {
    put(o.combiner, o.axis, o.exclusive, o.in_order, o.arity, o.region);
  }
  void operator()(const op::Loop& o) { put(o.arity, o.condition, o.body); }
  void operator()(const op::Sort& o) { put(o.axis, o.descending); }
  void operator()(const op::Matmul& o) { put(o.options); }
  void operator()(const op::Conv& o) {
    put(o.kind, o.strides, o.padding, o.padding_end, o.dilations, o.groups, o.flip, o.options);
  }
  void operator()(const op::External& o) {
    put(reinterpret_cast<std::uintptr_t>(o.definition.get()),
        reinterpret_cast<std::uintptr_t>(o.routine.get()), o.results);
  }
  void operator()(const op::Result& o) { put(o.index); }
  template <class Op>
    requires std::is_empty_v<Op>
  void operator()(const Op& /*no attributes*/) {}

 private:
  template <class... Fields>
  void put(const Fields&... fields) {
    (field(fields), ...);
  }
  template <class T>
    requires std::is_scalar_v<T>
  void field(T value) {
    words_.push_back(static_cast<std::uint64_t>(value));
  }
  template <class T>
  void field(const std::vector<T>& list) {
    field(list.size());
    for (const T& item : list) field(item);
  }
  void field(const Type& type) { encode(type, words_); }
  void field(const op::ProductOptions& o) {
    put(o.tf32, o.libraries, o.autotune, o.workspace_limit);
  }
  void field(const Node& node) {
    encode(node.operation, words_);
    put(node.type, node.operands);
  }
  void field(const Region& region) {
    field(region != nullptr);
    if (region) put(region->nodes, region->outputs);
  }

  std::vector<std::uint64_t>& words_;
};

template <class... Ops>
bool is_one_of(const Operation& operation) {
  return (std::holds_alternative<Ops>(operation) || ...);
}

}  // namespace

bool is_view(const Operation& operation) {
  return is_one_of<op::Reshape, op::Broadcast, op::Transpose, op::Slice, op::Roll, op::Strided,
                   op::Pad>(operation);
}

bool is_product(const Operation& operation) { return is_one_of<op::Matmul, op::Conv>(operation); }

bool is_tuple(const Operation& operation) {
  if (const auto* reduce = std::get_if<op::Reduce>(&operation)) return reduce->region != nullptr;
  if (const auto* scan = std::get_if<op::Scan>(&operation)) return scan->region != nullptr;
  return is_one_of<op::Loop, op::Sort, op::External>(operation);
}

void encode(const Operation& operation, std::vector<std::uint64_t>& words) {
  words.push_back(operation.index());
  std::visit(Encoder(words), operation);
}

void encode(const Type& type, std::vector<std::uint64_t>& words) {
  words.push_back(static_cast<std::uint64_t>(type.dtype) | (type.shape.size() << 8));
  words.insert(words.end(), type.shape.begin(), type.shape.end());
}

}  // namespace kiln::detail::ir
