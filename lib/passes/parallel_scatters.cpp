#include "passes/parallel_scatters.hpp"

#include <algorithm>
#include <bit>
#include <memory>

#include "passes/nest/nodes.hpp"
#include "passes/simplify/cse.hpp"
#include "passes/simplify/formula.hpp"
#include "passes/simplify/rewrite.hpp"

namespace kiln::detail::passes {
namespace {

using formula::convert;
using formula::Value;
using ir::NodeId;
using ir::op::Scatter;
using ir::op::ScatterMode;

/// One thread makes a store in about the time that the device passes over this many elements.
constexpr std::int64_t elements_per_store = 100'000;
constexpr std::int64_t always_few = 32;
/// Atomics on one cache line take turns. A small target is copied until it has this many elements
/// for each processor, as long as each of them still receives several values.
constexpr std::int64_t elements_per_processor = 2048;
constexpr std::int64_t least_values_per_element = 16;
constexpr std::int64_t least_copies = 32;

/// (sum, starts a run) pairs: the sum starts again wherever a run does.
ir::Region segmented_sum(DType dtype) {
  auto region = std::make_shared<ir::Graph>();
  std::vector<Value> in;
  for (std::uint32_t i = 0; i < 4; ++i) {
    in.push_back(
        {region.get(), region->add(ir::op::Input{i}, {i % 2 == 0 ? dtype : DType::boolean})});
  }
  region->outputs = {select(in[3], in[2], in[0] + in[2]).id, (in[1] | in[3]).id};
  return region;
}

class ScatterRewriter {
 public:
  ScatterRewriter(ir::Graph& out, const ir::Node& node)
      : out_(out),
        op_(*node.as<Scatter>()),
        type_(node.type),
        domain_(domain_of(out, node)),
        count_(ir::element_count(domain_)),
        index_(std::max(count_, type_.count()) <= INT32_MAX ? DType::i32 : DType::i64),
        target_{&out, node.operands[0]},
        values_{&out, node.operands[1]},
        coordinates_(node.operands.begin() + 2, node.operands.end()) {}

  std::optional<NodeId> rewrite(const ir::Target& target) {
    const bool few = count_ <= always_few + (type_.count() / elements_per_store);
    if (op_.unique || few) return std::nullopt;
    if (op_.mode == ScatterMode::assign) return last_writer_wins().id;

    const bool narrow = size_of(type_.dtype) < 4;
    const bool sorted = op_.deterministic && op_.mode == ScatterMode::add && is_float(type_.dtype);
    const std::int64_t copies = copies_for(target);
    if (!narrow && !sorted && copies == 1) return std::nullopt;
    if (narrow) {
      const DType wide = is_float(type_.dtype) ? DType::f32 : DType::i32;
      target_ = convert(ScalarOp::cast, target_, wide);
      values_ = convert(ScalarOp::cast, values_, wide);
    }
    const Value result = sorted       ? sum_sorted_runs()
                         : copies > 1 ? through_copies(copies)
                                      : at_coordinates(op_, type_.shape, {target_, values_});
    return convert(ScalarOp::cast, result, type_.dtype).id;
  }

 private:
  Value add(const ir::Operation& operation, const ir::Type& type,
            const std::vector<Value>& operands) {
    std::vector<NodeId> ids(operands.size());
    std::ranges::transform(operands, ids.begin(), &Value::id);
    return {&out_, out_.add(operation, type, std::move(ids))};
  }
  Value at_coordinates(const ir::Operation& operation, const Shape& shape,
                       std::vector<Value> operands) {
    for (const NodeId id : coordinates_) operands.push_back({&out_, id});
    return add(operation, {operands[0].dtype(), shape}, operands);
  }
  Value integer(DType dtype, std::int64_t value) {
    return {&out_, add_constant(out_, ir::Literal::integer(dtype, value))};
  }
  Value reshape(Value x, const Shape& shape) {
    return add(ir::op::Reshape{}, {x.dtype(), shape}, {x});
  }
  Value spread(Value x, const Shape& shape) { return {&out_, broadcast(out_, x.id, shape)}; }
  Value positions(const Shape& shape) {
    return reshape(add(ir::op::Iota{}, {index_, ir::element_count(shape)}, {}), shape);
  }
  Value take_values(Value position, const Shape& shape) {
    return add(ir::op::Gather{false}, {values_.dtype(), shape},
               {reshape(spread(values_, domain_), count_), position});
  }

  [[nodiscard]] std::int64_t copies_for(const ir::Target& target) const {
    const std::int64_t room = target.processors * elements_per_processor;
    const std::int64_t elements = std::min(room, count_ / least_values_per_element);
    const auto copies = static_cast<std::int64_t>(std::bit_floor(
        static_cast<std::uint64_t>(elements / std::max<std::int64_t>(1, type_.count()))));
    const bool pays = count_ >= room && copies >= least_copies && type_.count() > 0;
    return pays && type_.shape.size() < max_rank ? copies : 1;
  }

  /// Neighbouring values go to different copies of the target, along a new last axis, which is then
  /// reduced. A sum's copies start from zero.
  Value through_copies(std::int64_t copies) {
    const DType dtype = target_.dtype();
    const bool sums = op_.mode == ScatterMode::add;
    Shape column = type_.shape, all = type_.shape;
    column.push_back(1);
    all.push_back(copies);
    const Value start = sums ? integer(dtype, 0) : reshape(target_, column);
    coordinates_.push_back((positions(domain_) & integer(index_, copies - 1)).id);
    const Value scattered = at_coordinates(op_, all, {spread(start, all), values_});

    const ir::Combiner extreme =
        op_.mode == ScatterMode::min ? ir::Combiner::min : ir::Combiner::max;
    const ir::op::Reduce reduce{sums ? ir::Combiner::sum : extreme, {std::ssize(type_.shape)}};
    const Value reduced = add(reduce, {dtype, type_.shape}, {scattered});
    return sums ? target_ + reduced : reduced;
  }

  /// An atomic maximum finds the last writer of each element, whose value is then gathered.
  Value last_writer_wins() {
    const Value none = integer(index_, -1);
    const Value writer = at_coordinates(Scatter{ScatterMode::max, op_.checked}, type_.shape,
                                        {spread(none, type_.shape), positions(domain_)});
    return select(none < writer, take_values(writer, type_.shape), target_);
  }

  /// The row-major position that each value goes to, or -1 if it is dropped.
  Value addresses() {
    Value address = at_coordinates(ir::op::Gather{op_.checked}, domain_, {positions(type_.shape)});
    for (std::size_t axis = 0; axis < coordinates_.size() && !op_.checked; ++axis) {
      const Value coordinate = convert(ScalarOp::cast, {&out_, coordinates_[axis]}, DType::u64);
      address =
          select(coordinate < integer(DType::u64, type_.shape[axis]), address, integer(index_, -1));
    }
    return reshape(address, count_);
  }

  /// A stable sort brings the values of one element together, and the end of each run has their
  /// sum.
  Value sum_sorted_runs() {
    const Value sorted = add(ir::op::Sort{}, {index_, count_}, {addresses()});
    const Value address = add(ir::op::Result{0}, {index_, count_}, {sorted});
    const Value order = add(ir::op::Result{1}, {DType::i64, count_}, {sorted});
    const auto differs_from = [&](std::int64_t shift, std::int64_t edge) {
      const Value neighbour = add(ir::op::Roll{0, shift}, {index_, count_}, {address});
      return (!equal(address, neighbour)) | equal(positions(count_), integer(index_, edge));
    };
    const ir::Type sums{values_.dtype(), count_};
    const ir::op::Scan scan{
        .combiner = ir::Combiner::custom, .arity = 2, .region = segmented_sum(sums.dtype)};
    const Value totals = add(ir::op::Result{0}, sums,
                             {add(scan, sums, {take_values(order, count_), differs_from(1, 0)})});
    const Value where = select(differs_from(-1, count_ - 1), address, integer(index_, -1));
    const Value flat =
        add(Scatter{.mode = ScatterMode::add, .checked = false, .unique = true},
            {sums.dtype, type_.count()}, {reshape(target_, type_.count()), totals, where});
    return reshape(flat, type_.shape);
  }

  ir::Graph& out_;
  Scatter op_;
  ir::Type type_;
  Shape domain_;
  std::int64_t count_;
  DType index_;
  Value target_, values_;
  std::vector<NodeId> coordinates_;
};

}  // namespace

ir::Graph parallelize_scatters(ir::Graph graph, const ir::Target& target) {
  if (target.is_cpu() || std::ranges::none_of(graph.nodes, &ir::Node::is<Scatter>)) return graph;
  // Scatters through one index then share the search for writers, or the sort.
  return merge_common_nodes(rewrite(graph, [&](ir::Graph& out, ir::Node& node) {
    return node.is<Scatter>() ? ScatterRewriter(out, node).rewrite(target) : std::nullopt;
  }));
}

}  // namespace kiln::detail::passes
