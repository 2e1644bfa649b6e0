#include "ir/interpret/interpret.hpp"

#include <algorithm>
#include <array>

#include "ir/interpret/element.hpp"
#include "ir/interpret/primitives.hpp"
#include "ir/liveness.hpp"
#include "ir/support.hpp"
#include "ir/text/print.hpp"

namespace kiln::detail::ir {
namespace {

using namespace interpreter;

std::array<std::uint32_t, 4> philox(std::uint64_t key, std::uint64_t stream, std::uint64_t block) {
  const auto low = [](std::uint64_t x) { return static_cast<std::uint32_t>(x); };
  const auto high = [](std::uint64_t x) { return static_cast<std::uint32_t>(x >> 32); };
  std::array words{low(block), high(block), low(stream), high(stream)};
  for (std::uint32_t round = 0; round < 10; ++round) {
    const std::uint64_t a = std::uint64_t{0xd2511f53} * words[0];
    const std::uint64_t b = std::uint64_t{0xcd9e8d57} * words[2];
    words = {high(b) ^ words[1] ^ (low(key) + (round * 0x9e3779b9U)), low(b),
             high(a) ^ words[3] ^ (high(key) + (round * 0xbb67ae85U)), low(a)};
  }
  return words;
}

/// The coordinate that padding reads in place of `i`, along an axis of `n` elements.
std::int64_t padded(op::PadMode mode, std::int64_t i, std::int64_t n) {
  if (mode == op::PadMode::constant) return i;
  if (mode == op::PadMode::edge || n == 1) return std::clamp<std::int64_t>(i, 0, n - 1);
  if (mode == op::PadMode::wrap) return floor_mod(i, n);
  const std::int64_t mirror = mode == op::PadMode::reflect ? 0 : 1;
  while (i < 0 || i >= n) i = i < 0 ? -i - mirror : (2 * (n - 1)) + mirror - i;
  return i;
}

bool is_inside(const Index& index, const Shape& shape) {
  return std::ranges::equal(index, shape, [](auto i, auto n) { return i >= 0 && i < n; });
}

Index in_window(Index index, const std::vector<std::int64_t>& starts,
                const std::vector<std::int64_t>& steps) {
  for (std::size_t axis = 0; axis < index.size(); ++axis) {
    index[axis] = starts[axis] + (steps[axis] * index[axis]);
  }
  return index;
}

/// Where a window of the shape `part` starts in `whole`.
std::vector<std::int64_t> starts_of(const op::Window& window, Operands given, const Shape& part,
                                    const Shape& whole) {
  std::vector<std::int64_t> starts = window.starts;
  for (std::size_t i = 0; i < given.size(); ++i) {
    const std::int64_t axis = window.moving[i];
    const Literal written = given[i]->at(0).real;
    std::int64_t start = written.as_integer();
    if (start < 0 && !is_unsigned(written.dtype)) start += whole[axis];
    if (window.checked && (start < 0 || start > whole[axis] - part[axis])) {
      fail<IndexError>("index {} is out of range for axis {} of extent {}", to_string(written),
                       axis, whole[axis]);
    }
    starts[axis] = start;
  }
  return starts;
}

/// The place in `shape` that coordinate tensors name at an index.
Index locate(Operands coordinates, const Index& index, const Shape& shape, bool checked) {
  Index place = shape;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const Literal written = element_at(*coordinates[axis], index).real;
    std::int64_t i = written.as_integer();
    if (i < 0 && is_unsigned(written.dtype)) i = shape[axis];
    if (i < 0 && checked) i += shape[axis];
    if (checked && (i < 0 || i >= shape[axis])) {
      fail<IndexError>("index {} is out of range for axis {} of extent {}", to_string(written),
                       axis, shape[axis]);
    }
    place[axis] = i;
  }
  return place;
}

/// Computes one node.
struct Evaluator {
  const Type& type;
  Operands operands;

  /// The result whose elements are `element(index, position)`.
  template <class F>
  [[nodiscard]] Results tabulate(F element) const {
    Results results{HostTensor(type)};
    for_each_index(type.shape, [&](const Index& index, std::int64_t position) {
      results[0].set(position, element(index, position));
    });
    return results;
  }
  /// The result whose elements are the first operand's at `source(index)`.
  template <class F>
  [[nodiscard]] Results view(F source) const {
    return tabulate(
        [&](const Index& index, std::int64_t) { return element_at(x(), source(index)); });
  }
  [[nodiscard]] Results single(Literal value) const {
    return tabulate([&](const Index&, std::int64_t) { return Element{value}; });
  }
  [[nodiscard]] const HostTensor& x() const { return *operands[0]; }

  Results operator()(const op::Scalar& scalar) const { return single(scalar.value); }
  Results operator()(const op::Constant& constant) const { return single(constant.value); }

  Results operator()(const op::Iota& /*iota*/) const {
    return tabulate(
        [&](const Index&, std::int64_t i) { return Element{Literal::integer(type.dtype, i)}; });
  }

  Results operator()(const op::Random& /*random*/) const {
    const auto word = [&](std::size_t i) { return operands[i]->at(0).real.bits; };
    return tabulate([&](const Index&, std::int64_t i) {
      return Element{{DType::u32, philox(word(0), word(1), word(2) + (i / 4))[i % 4]}};
    });
  }

  Results operator()(const op::Map& map) const {
    Elements values(operands.size());
    return tabulate([&](const Index& index, std::int64_t) {
      for (std::size_t i = 0; i < values.size(); ++i) values[i] = element_at(*operands[i], index);
      return evaluate(map.op, type.dtype, values);
    });
  }

  Results operator()(const op::Reshape& /*reshape*/) const {
    return tabulate([&](const Index&, std::int64_t position) { return x().at(position); });
  }

  Results operator()(const op::Broadcast& /*broadcast*/) const {
    return view([](const Index& index) { return index; });
  }

  Results operator()(const op::Transpose& transpose) const {
    return view([&](const Index& index) {
      Index source = index;
      for (std::size_t i = 0; i < index.size(); ++i) source[transpose.permutation[i]] = index[i];
      return source;
    });
  }

  Results operator()(const op::Slice& slice) const {
    return view([&](const Index& index) { return in_window(index, slice.starts, slice.steps); });
  }

  Results operator()(const op::Roll& roll) const {
    const std::int64_t n = type.shape[roll.axis];
    return view([&](Index index) {
      index[roll.axis] = floor_mod(index[roll.axis] - (roll.shift % n), n);
      return index;
    });
  }

  Results operator()(const op::Strided& strided) const {
    return tabulate([&](const Index& index, std::int64_t) {
      std::int64_t position = strided.offset;
      for (std::size_t i = 0; i < index.size(); ++i) position += strided.strides[i] * index[i];
      return x().at(position);
    });
  }

  Results operator()(const op::Pad& pad) const {
    const Shape& shape = x().type.shape;
    return tabulate([&](Index index, std::int64_t) {
      for (std::size_t axis = 0; axis < index.size(); ++axis) {
        index[axis] = padded(pad.mode, index[axis] - pad.before[axis], shape[axis]);
      }
      return is_inside(index, shape) ? element_at(x(), index) : operands[1]->at(0);
    });
  }

  Results operator()(const op::Concatenate& concatenate) const {
    Results results{HostTensor(type)};
    std::int64_t start = 0;
    for (const HostTensor* piece : operands) {
      for_each_index(piece->type.shape, [&](Index index, std::int64_t position) {
        index[concatenate.axis] += start;
        results[0].set(position_of(index, type.shape), piece->at(position));
      });
      start += piece->type.shape[concatenate.axis];
    }
    return results;
  }

  Results operator()(const op::Gather& gather) const {
    const Shape& shape = x().type.shape;
    return view([&](const Index& index) {
      Index source = locate(operands.subspan(1), index, shape, gather.checked);
      for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        source[axis] = padded(op::PadMode::edge, source[axis], shape[axis]);
      }
      return source;
    });
  }

  Results operator()(const op::Scatter& scatter) const {
    Results results{x()};
    if (type.count() == 0) return results;
    Shape shape;
    for (const HostTensor* part : operands.subspan(1)) {
      shape = *broadcast_shapes(shape, part->type.shape);
    }
    for_each_index(shape, [&](const Index& index, std::int64_t) {
      const Index place = locate(operands.subspan(2), index, type.shape, scatter.checked);
      if (!is_inside(place, type.shape)) return;
      const std::int64_t position = position_of(place, type.shape);
      const Element value = element_at(*operands[1], index);
      results[0].set(position, scattered(scatter.mode, results[0].at(position), value));
    });
    return results;
  }

  [[nodiscard]] Element scattered(op::ScatterMode mode, Element held, Element value) const {
    using enum op::ScatterMode;
    if (mode == assign) return value;
    const ScalarOp order = mode == min ? ScalarOp::min : ScalarOp::max;
    return evaluate(mode == add ? ScalarOp::add : order, type.dtype, std::array{held, value});
  }

  Results operator()(const op::Update& update) const {
    Results results{x()};
    for_each_index(operands[1]->type.shape, [&](const Index& index, std::int64_t position) {
      const Index place = in_window(index, update.starts, update.steps);
      results[0].set(position_of(place, type.shape), operands[1]->at(position));
    });
    return results;
  }

  Results operator()(const op::DynamicSlice& slice) const {
    const op::Window& window = slice.window;
    return (*this)(op::Slice{starts_of(window, operands.subspan(1), type.shape, x().type.shape),
                             window.steps});
  }

  Results operator()(const op::DynamicUpdate& update) const {
    const op::Window& window = update.window;
    return (*this)(op::Update{
        starts_of(window, operands.subspan(2), operands[1]->type.shape, type.shape), window.steps});
  }

  Results operator()(const op::DynamicReshape& /*reshape*/) const { return (*this)(op::Reshape{}); }

  /// All its values, which the `For` takes one at a time.
  Results operator()(const op::Series& series) const {
    Results results{HostTensor({type.dtype, {series.bits->size()}})};
    for (std::int64_t turn = 0; turn < std::ssize(*series.bits); ++turn)
      results[0].set(turn, {{type.dtype, (*series.bits)[turn]}});
    return results;
  }

  Results operator()(const op::Composite& /*function*/) const { return {*operands[1]}; }

  template <class Op>
  Results operator()(const Op& op) const {
    if constexpr (requires { interpreter::run(op, type, operands); }) {
      return interpreter::run(op, type, operands);
    } else {
      fail<ValueError>("the interpreter cannot compute `{}`", name_of(op));
    }
  }
};

const HostTensor& checked_input(const Node& node, std::span<const HostTensor> inputs) {
  const std::uint32_t index = node.as<op::Input>()->index;
  if (index >= inputs.size() || inputs[index].type != node.type) {
    fail<ValueError>("input {} must be given, as {}", index, to_string(node.type));
  }
  return inputs[index];
}

}  // namespace

Results interpret(const Node& node, Operands operands) {
  return std::visit(Evaluator{node.type, operands}, node.operation);
}

Results interpret(const Graph& graph, std::span<const HostTensor> inputs) {
  const std::vector<bool> live = live_nodes(graph);
  std::vector<Results> values(graph.size());
  std::vector<const HostTensor*> operands;
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    if (!live[id]) continue;
    if (node.is<op::Input>()) {
      values[id] = {checked_input(node, inputs)};
    } else if (const auto* result = node.as<op::Result>()) {
      values[id] = {values[node.operands[0]][result->index]};
    } else {
      operands.clear();
      for (const NodeId operand : node.operands) operands.push_back(values[operand].data());
      values[id] = interpret(node, operands);
    }
  }
  Results outputs;
  for (const NodeId output : graph.outputs) outputs.push_back(values[output][0]);
  return outputs;
}

}  // namespace kiln::detail::ir
