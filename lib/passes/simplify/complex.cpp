// Complex lowering, a scalar replacement of aggregates. Vector units work best on separate real and
// imaginary parts, and no back end should have to know complex numbers. Each complex value becomes
// two real planes. What moves or adds elements is applied to both, a function becomes its real
// formula (complex_math.cpp), and a running product becomes a custom scan on pairs. The planes are
// split from memory and joined again only at inputs, outputs and calls.

#include "passes/simplify/complex.hpp"

#include <algorithm>
#include <span>

#include "ir/regions.hpp"
#include "passes/simplify/complex_math.hpp"
#include "passes/simplify/rewrite.hpp"

namespace kiln::detail::passes {
namespace {

using namespace ir;
using namespace formula;

/// The nodes that stand for a value: its two parts, or itself if it is real.
using Planes = std::vector<NodeId>;

bool mentions_complex(const Graph& graph) {
  return std::ranges::any_of(graph.nodes, [](const Node& node) {
    return is_complex(node.type.dtype) ||
           std::ranges::any_of(regions_of(node.operation),
                               [](const Region* region) { return mentions_complex(**region); });
  });
}

Planes flatten(std::span<const Planes> values) {
  Planes all;
  for (const Planes& planes : values) all.insert(all.end(), planes.begin(), planes.end());
  return all;
}

/// The region that merges two states of two values each, by `merge(left..., right...)`.
template <class Merge>
Region merging_region(DType first, DType second, Merge merge) {
  Graph region;
  std::vector<Value> in;
  for (std::uint32_t i = 0; i < 4; ++i) {
    in.push_back(add_node(region, op::Input{i}, {}, Type{i % 2 == 0 ? first : second}));
  }
  region.outputs = merge(in[0], in[1], in[2], in[3]);
  return std::make_shared<Graph>(std::move(region));
}

// In the next two, a partial product may have overflowed, and yet a zero that it meets must stay.

/// A state is a product, and whether all its factors are finite.
Region product_region(DType dtype) {
  return merging_region(dtype, DType::boolean,
                        [](Value x, Value x_finite, Value y, Value y_finite) {
                          const Value finite = x_finite & y_finite;
                          const Value vanishes = finite & (equal(x, 0) | equal(y, 0));
                          return std::vector{select(vanishes, 0, x * y).id, finite.id};
                        });
}

/// A state is the map y -> a y + b, where b is NaN unless all the factors of a are finite.
Region recurrence_region(DType dtype) {
  return merging_region(dtype, dtype, [](Value a, Value b, Value next_a, Value next_b) {
    return std::vector{select(equal(a, 0), a, a * next_a).id,
                       select(equal(b, 0), next_b, (next_a * b) + next_b).id};
  });
}

class Lowering {
 public:
  /// For a region, `numbers` has the new number of each input's first plane.
  explicit Lowering(const Graph& graph, std::vector<std::uint32_t> numbers = {})
      : graph_(graph), numbers_(std::move(numbers)) {}

  Graph run() && {
    out_.extents = graph_.extents;
    for (const Node& node : graph_.nodes) {
      std::vector<Planes> operands;
      for (const NodeId operand : node.operands) operands.push_back(planes_[operand]);
      planes_.push_back(lower(node, std::move(operands)));
    }
    for (const NodeId output : graph_.outputs) {
      const Planes planes = in_region() ? planes_[output] : Planes{whole(output)};
      out_.outputs.insert(out_.outputs.end(), planes.begin(), planes.end());
    }
    for (const auto& [id, label] : graph_.labels) move_label(id, label);
    return std::move(out_);
  }

 private:
  [[nodiscard]] bool in_region() const { return !numbers_.empty(); }
  Value value(NodeId id) { return {&out_, id}; }
  Complex parts(const Planes& planes) { return {value(planes[0]), value(planes[1])}; }
  Planes shaped(Complex z, const Shape& shape) {
    return {broadcast(z.re, shape).id, broadcast(z.im, shape).id};
  }

  /// The value as one node, as it lies in memory.
  NodeId whole(NodeId id) {
    if (planes_[id].size() == 1) return planes_[id][0];
    const auto [entry, is_new] = wholes_.try_emplace(id, out_.size());
    if (is_new) out_.add(op::Map{ScalarOp::complex}, graph_[id].type, planes_[id]);
    return entry->second;
  }

  /// The planes of the node being lowered, which stays in memory as `stored`.
  Planes split(NodeId stored) {
    if (!is_complex(value(stored).dtype())) return {stored};
    wholes_[static_cast<NodeId>(planes_.size())] = stored;
    return {real(value(stored)).id, imag(value(stored)).id};
  }

  void move_label(NodeId id, const std::string& label) {
    if (wholes_.contains(id)) {
      out_.labels.try_emplace(wholes_[id], label);
    } else if (is_tuple(graph_[id].operation) || planes_[id].size() == 1) {
      out_.labels.try_emplace(planes_[id][0], label);
    } else {
      out_.labels.try_emplace(planes_[id][0], label + "_real");
      out_.labels.try_emplace(planes_[id][1], label + "_imag");
    }
  }

  Planes lower(const Node& node, std::vector<Planes> operands) {
    const auto is_pair = [](const Planes& planes) { return planes.size() == 2; };
    if (node.is<op::Input>()) return input(node);
    if (listed_results(node.operation) != nullptr) return external(node);
    if (node.is<op::Fourier>()) return split(external(node)[0]);
    if (node.is<op::Result>()) return result(node);
    if (!regions_of(node.operation).empty())
      return tuple(node.operation, node.type.shape, operands);
    if (!is_complex(node.type.dtype) && std::ranges::none_of(operands, is_pair)) {
      return {out_.add(node.operation, node.type, flatten(operands))};
    }
    // An update of a tensor that is in memory stays whole, so that it can be in place.
    if ((node.is<op::Update>() || node.is<op::DynamicUpdate>()) &&
        wholes_.contains(node.operands[0]))
      return split(external(node)[0]);
    if (const auto* each = node.as<op::Map>()) return elementwise(each->op, node.type, operands);
    if (is_product(node.operation)) return bilinear(node, operands[0], operands[1]);
    const auto* reduce = node.as<op::Reduce>();
    const auto* scan = node.as<op::Scan>();
    if (reduce != nullptr && reduce->combiner == Combiner::prod) {
      return product(*reduce, node.type, operands[0]);
    }
    if (scan != nullptr && scan->combiner != Combiner::sum) {
      return multiplying_scan(*scan, node.type, std::move(operands));
    }
    return each_plane(node.operation, node.type, operands);
  }

  /// An operation that treats both parts alike: one that moves, selects or adds elements.
  Planes each_plane(const Operation& operation, const Type& type,
                    std::span<const Planes> operands) {
    Planes planes;
    for (const bool first : {true, false}) {
      std::vector<NodeId> ids;
      for (const Planes& operand : operands)
        ids.push_back(first ? operand.front() : operand.back());
      planes.push_back(out_.add(operation, {real_type(type.dtype), type.shape}, std::move(ids)));
    }
    return planes;
  }

  /// A complex matrix product or convolution is four real ones.
  Planes bilinear(const Node& node, const Planes& a, const Planes& b) {
    const auto times = [&](NodeId x, NodeId y) {
      return value(out_.add(node.operation, {real_type(node.type.dtype), node.type.shape}, {x, y}));
    };
    return {(times(a[0], b[0]) - times(a[1], b[1])).id, (times(a[0], b[1]) + times(a[1], b[0])).id};
  }

  Planes input(const Node& node) {
    if (!in_region()) return split(out_.add(node.operation, node.type));
    const std::uint32_t number = numbers_[node.as<op::Input>()->index];
    const Type type{real_type(node.type.dtype), {}};
    Planes planes{out_.add(op::Input{number}, type)};
    if (type != node.type) planes.push_back(out_.add(op::Input{number + 1}, type));
    return planes;
  }

  Planes external(const Node& node) {
    std::vector<NodeId> operands;
    for (const NodeId operand : node.operands) operands.push_back(whole(operand));
    return {out_.add(node.operation, node.type, std::move(operands))};
  }

  Planes result(const Node& node) {
    const NodeId lowered = planes_[node.operands[0]][0];
    if (!results_.contains(lowered)) return split(out_.add(node.operation, node.type, {lowered}));
    return results_[lowered][node.as<op::Result>()->index];
  }

  /// Lowers a region whose inputs are the given values.
  static Region lower_region(const Region& region, std::span<const Planes> inputs) {
    std::vector<std::uint32_t> numbers{0};
    for (const Planes& planes : inputs) numbers.push_back(numbers.back() + planes.size());
    return std::make_shared<Graph>(Lowering(*region, std::move(numbers)).run());
  }

  /// An operation with regions, each of whose complex values becomes two.
  Planes tuple(Operation operation, const Shape& shape, const std::vector<Planes>& operands) {
    std::uint32_t* arity = nullptr;
    std::visit(
        [&](auto& op) {
          if constexpr (requires { op.arity; }) arity = &op.arity;
        },
        operation);
    const auto state = std::span(operands).first(*arity);
    *arity = flatten(state).size();
    // A reduction's identities stand where its combiner's right side does. A scan has none.
    std::vector<Planes> inputs = operands;
    if (std::holds_alternative<op::Scan>(operation)) {
      inputs.insert(inputs.begin(), state.begin(), state.end());
    }
    for (Region* region : regions_of(operation)) *region = lower_region(*region, inputs);

    const Type type{value(state[0][0]).dtype(), shape};
    const NodeId id = out_.add(std::move(operation), type, flatten(operands));
    std::uint32_t index = 0;
    for (Planes planes : state) {
      for (NodeId& plane : planes) {
        plane = out_.add(op::Result{index++}, {value(plane).dtype(), shape}, {id});
      }
      results_[id].push_back(std::move(planes));
    }
    return {id};
  }

  Planes one(DType dtype) {
    return {constant(out_, Literal::integer(real_type(dtype), 1)).id,
            constant(out_, Literal::integer(real_type(dtype), 0)).id};
  }

  /// Zero where a complex value is finite, and NaN elsewhere.
  Value times_zero(const Planes& z) { return (value(z[0]) * 0) + (value(z[1]) * 0); }
  Planes is_finite(const Planes& z) { return {equal(times_zero(z), 0).id}; }

  Planes product(op::Reduce reduce, const Type& type, const Planes& x) {
    reduce.combiner = Combiner::custom;
    reduce.arity = 2;
    reduce.region = product_region(type.dtype);
    const Planes yes{constant(out_, {DType::boolean, 1}).id};
    return results_[tuple(reduce, type.shape, {x, is_finite(x), one(type.dtype), yes})[0]][0];
  }

  /// Whether each element is the first along the axis.
  Value is_first(const Shape& shape, std::int64_t axis) {
    return equal(coordinate(out_, DType::i64, shape, axis), 0);
  }

  Planes multiplying_scan(op::Scan scan, const Type& type, std::vector<Planes> operands) {
    const bool affine = scan.combiner == Combiner::recurrence;
    const auto replace_first = [&](const Planes& first, const Planes& others) {
      const Planes condition{is_first(type.shape, scan.axis).id};
      return each_plane(op::Map{ScalarOp::select}, type, std::vector{condition, first, others});
    };
    if (affine) {
      const Complex scaled =
          complex_function(ScalarOp::mul, parts(operands[0]), parts(operands[2]));
      const Planes first =
          shaped(complex_function(ScalarOp::add, scaled, parts(operands[1])), type.shape);
      const Value mark = times_zero(operands[0]);
      const Complex term = parts(operands[1]);
      const Planes others = shaped({term.re + mark, term.im + mark}, type.shape);
      operands = {shaped(parts(operands[0]), type.shape), replace_first(first, others)};
    } else {
      if (scan.exclusive) {
        const Planes earlier = each_plane(op::Roll{scan.axis, 1}, type, operands);
        operands = {replace_first(one(type.dtype), earlier)};
      }
      operands.push_back(is_finite(operands[0]));
    }
    scan.combiner = Combiner::custom;
    scan.exclusive = false;
    scan.arity = operands.size();
    scan.region = affine ? recurrence_region(type.dtype) : product_region(type.dtype);
    return results_[tuple(scan, type.shape, operands)[0]][affine ? 1 : 0];
  }

  Planes elementwise(ScalarOp op, const Type& type, std::span<const Planes> operands) {
    if (op == ScalarOp::select) return each_plane(op::Map{op}, type, operands);
    if (op == ScalarOp::cast) return cast_planes(operands[0], type);
    if (op == ScalarOp::bitcast) return bitcast_planes(operands[0], type.dtype);
    if (op == ScalarOp::complex) return shaped(parts(flatten(operands)), type.shape);
    const Complex z = parts(operands.front());
    const Complex w = parts(operands.back());
    switch (op) {
      case ScalarOp::real: return {z.re.id};
      case ScalarOp::imag: return {z.im.id};
      case ScalarOp::abs: return {hypot(z.re, z.im).id};
      case ScalarOp::eq: return {(equal(z.re, w.re) & equal(z.im, w.im)).id};
      case ScalarOp::ne: return {(~(equal(z.re, w.re) & equal(z.im, w.im))).id};
      default: return shaped(complex_function(op, z, w), type.shape);
    }
  }

  Planes cast_planes(const Planes& x, const Type& type) {
    const Value re = cast(value(x[0]), real_type(type.dtype));
    const Value im = x.size() == 2 ? cast(value(x[1]), re.dtype()) : re.constant(0);
    if (is_complex(type.dtype)) return shaped({re, im}, type.shape);
    return {type.dtype == DType::boolean ? (re | im).id : re.id};
  }

  /// The real part is the low half of a 64-bit word.
  Planes bitcast_planes(const Planes& x, DType to) {
    if (x.size() == 2 && is_complex(to)) return x;
    constexpr int width = 32;
    if (is_complex(to)) {
      const Value word = bitcast(value(x[0]), DType::u64);
      const auto part = [](Value bits) { return bitcast(cast(bits, DType::u32), DType::f32).id; };
      return {part(word), part(word >> width)};
    }
    const auto bits = [&](NodeId id) { return cast(bitcast(value(id), DType::u32), DType::u64); };
    return {bitcast(bits(x[0]) | (bits(x[1]) << width), to).id};
  }

  const Graph& graph_;
  std::vector<std::uint32_t> numbers_;
  Graph out_;
  std::vector<Planes> planes_;                     ///< by old node
  std::map<NodeId, NodeId> wholes_;                ///< by old node
  std::map<NodeId, std::vector<Planes>> results_;  ///< by new tuple that has regions
};

}  // namespace

Graph lower_complex(const Graph& graph) {
  return mentions_complex(graph) ? Lowering(graph).run() : graph;
}

}  // namespace kiln::detail::passes
