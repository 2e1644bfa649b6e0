// Scatters whose positions may repeat. A GPU makes them with atomics, but those cannot say which
// assignment is the last, add floats in a fixed order, or update an element narrower than 32 bits,
// and they take turns on a small target. This pass rewrites each such scatter as operations that do
// run in parallel. An assignment finds each element's last writer by an atomic maximum, and
// gathers. A deterministic sum sorts by address, and scans the segments. Narrow elements are
// widened. A small target that groups cannot keep in shared memory is spread over copies, which are
// then reduced.

#include "passes/parallel_scatters.hpp"

#include <algorithm>
#include <bit>
#include <memory>

#include "ir/builder/value.hpp"
#include "passes/loops/private_copies.hpp"
#include "passes/nest/nodes.hpp"
#include "passes/simplify/cse.hpp"
#include "passes/simplify/rewrite.hpp"

namespace kiln::detail::passes {
namespace {

using namespace ir::formula;
using ir::NodeId;
using ir::op::Scatter;
using ir::op::ScatterMode;

/// One thread makes a store in about the time that the device goes through this many elements.
constexpr std::int64_t elements_per_store = 100'000;
constexpr std::int64_t always_few = 32;
/// Atomics on one cache line take turns. A small target is copied until it has this many elements
/// for each processor, as long as each of them still receives several values.
constexpr std::int64_t elements_per_processor = 2048;
constexpr std::int64_t least_values_per_element = 16;
constexpr std::int64_t least_copies = 32;

/// (sum, starts a segment) pairs: the sum starts again wherever a segment does.
ir::Region segmented_sum(DType dtype) {
  auto region = std::make_shared<ir::Graph>();
  std::vector<Value> in;
  for (std::uint32_t i = 0; i < 4; ++i) {
    const ir::Type type{i % 2 == 0 ? dtype : DType::boolean};
    in.push_back(add_node(*region, ir::op::Input{i}, {}, type));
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
        index_(index_type(std::max(count_, type_.count()))),
        target_{&out, node.operands[0]},
        values_{&out, node.operands[1]} {
    for (const NodeId id : std::span(node.operands).subspan(2)) coordinates_.push_back({&out, id});
  }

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
      target_ = cast(target_, wide);
      values_ = cast(values_, wide);
    }
    const Value result = sorted       ? sum_sorted_segments()
                         : copies > 1 ? through_copies(copies)
                                      : at_coordinates(op_, {target_, values_});
    return cast(result, type_.dtype).id;
  }

 private:
  Value at_coordinates(const ir::Operation& operation, std::vector<Value> operands,
                       const std::optional<ir::Type>& type = {}) {
    operands.insert(operands.end(), coordinates_.begin(), coordinates_.end());
    return add_node(operation, operands, type);
  }
  Value numbered(const Shape& shape) { return positions(out_, index_, shape); }
  Value take_values(Value position) {
    return add_node(ir::op::Gather{false},
                    {reshaped(broadcast(values_, domain_), count_), position});
  }

  [[nodiscard]] std::int64_t copies_for(const ir::Target& target) const {
    if (can_privatize(type_.dtype, type_.count(), target) &&
        count_ >= least_values_to_privatize(type_.count())) {
      return 1;
    }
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
    const bool sums = op_.mode == ScatterMode::add;
    Shape column = type_.shape, all = type_.shape;
    column.push_back(1);
    all.push_back(copies);
    const Value start = sums ? target_.constant(0) : reshaped(target_, column);
    coordinates_.push_back(numbered(domain_) & (copies - 1));
    const Value scattered = at_coordinates(op_, {broadcast(start, all), values_});

    const ir::Combiner extreme =
        op_.mode == ScatterMode::min ? ir::Combiner::min : ir::Combiner::max;
    const ir::op::Reduce reduce{sums ? ir::Combiner::sum : extreme, {std::ssize(type_.shape)}};
    const Value reduced = add_node(reduce, {scattered});
    return sums ? target_ + reduced : reduced;
  }

  /// An atomic maximum finds the last writer of each element, whose value is then gathered.
  Value last_writer_wins() {
    const Value none = integer(target_, index_, -1);
    const Value writer = at_coordinates(Scatter{ScatterMode::max, op_.checked},
                                        {broadcast(none, type_.shape), numbered(domain_)});
    return select(none < writer, take_values(writer), target_);
  }

  /// The row-major position that each value goes to, or -1 if it is dropped.
  Value addresses() {
    Value address = at_coordinates(ir::op::Gather{op_.checked}, {numbered(type_.shape)},
                                   ir::Type{index_, domain_});
    for (std::size_t axis = 0; axis < coordinates_.size() && !op_.checked; ++axis) {
      address = select(cast(coordinates_[axis], DType::u64) < type_.shape[axis], address, -1);
    }
    return reshaped(address, count_);
  }

  /// A stable sort brings the values of one element together, and the end of each segment has their
  /// sum.
  Value sum_sorted_segments() {
    const Value sorted = add_node(ir::op::Sort{}, {addresses()});
    const Value address = add_node(ir::op::Result{0}, {sorted});
    const Value order = add_node(ir::op::Result{1}, {sorted});
    const auto differs_from = [&](std::int64_t shift, std::int64_t edge) {
      const Value neighbour = add_node(ir::op::Roll{0, shift}, {address});
      return ~equal(address, neighbour) | equal(numbered(count_), edge);
    };
    const ir::op::Scan scan{
        .combiner = ir::Combiner::custom, .arity = 2, .region = segmented_sum(values_.dtype())};
    const Value totals =
        add_node(ir::op::Result{0}, {add_node(scan, {take_values(order), differs_from(1, 0)})});
    const Value where = select(differs_from(-1, count_ - 1), address, -1);
    const Value flat = add_node(Scatter{.mode = ScatterMode::add, .checked = false, .unique = true},
                                {reshaped(target_, type_.count()), totals, where});
    return reshaped(flat, type_.shape);
  }

  ir::Graph& out_;
  Scatter op_;
  ir::Type type_;
  Shape domain_;
  std::int64_t count_;
  DType index_;
  Value target_, values_;
  std::vector<Value> coordinates_;
};

}  // namespace

ir::Graph parallelize_scatters(ir::Graph graph, const ir::Target& target) {
  if (!target.is_gpu() || std::ranges::none_of(graph.nodes, &ir::Node::is<Scatter>)) return graph;
  // Scatters through one index then share the search for writers, or the sort.
  return merge_common_nodes(rewrite(graph, [&](ir::Graph& out, ir::Node& node) {
    return node.is<Scatter>() ? ScatterRewriter(out, node).rewrite(target) : std::nullopt;
  }));
}

}  // namespace kiln::detail::passes
