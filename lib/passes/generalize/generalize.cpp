// A graph is recorded with exact starts and extents, and a loop that changes them would need a plan
// for each turn. This pass takes the numbers that have changed out of the graph. A start becomes a
// scalar operand of its window, and an extent becomes a `DynamicExtent`:
//
//   slice(x), starts = [7] : f32[12]     becomes     dynamic_slice(x, scalar 0) : f32[61]
//
// Types are inferred again from there on. Operations that would cut or merge a dynamic axis are
// restated as ones that do not, where that is possible.

#include "passes/generalize/generalize.hpp"

#include <algorithm>
#include <map>
#include <numeric>

#include "ir/builder/value.hpp"
#include "ir/checked.hpp"
#include "ir/support.hpp"
#include "ir/typing/infer.hpp"
#include "passes/generalize/description.hpp"
#include "passes/generalize/dynamic_axes.hpp"
#include "passes/simplify/rewrite.hpp"

namespace kiln::detail::passes {
namespace {

namespace op = ir::op;
using namespace ir::formula;
using ir::NodeId;

/// A larger product of two matrices is left to the libraries and the packed kernels.
constexpr std::int64_t most_multiplications = 1 << 26;

bool has_bit(std::uint32_t bits, std::size_t position) { return ((bits >> position) & 1U) != 0; }

/// The extents of a selection, with an axis for each of the tensor's.
Shape in_tensor(const Box& box, const Shape& selection, std::size_t rank) {
  Shape extents;
  std::size_t next = 0;
  for (std::size_t axis = 0; axis < rank; ++axis) {
    while (has_bit(box.inserted, next)) ++next;
    extents.push_back(has_bit(box.dropped, axis) ? 1 : selection[next++]);
  }
  return extents;
}

class Generalizer {
 public:
  Generalizer(const ir::Graph& graph, const Pattern* pattern, NodeId first)
      : graph_(graph), pattern_(pattern), first_(first) {
    first_scalar_ =
        static_cast<std::uint32_t>(std::ranges::count_if(graph.nodes, [](const ir::Node& it) {
          return it.is<op::Scalar>() || it.is<op::Series>();
        }));
  }

  ir::Graph run() {
    ir::Graph general = graph_;
    for (std::uint32_t i = 0; pattern_ != nullptr && i < pattern_->variables().size(); ++i) {
      if (const std::int64_t bound = pattern_->variables()[i].bound; bound > 0)
        general.extents.push_back({bound, first_scalar_ + i});
    }
    return rewrite(general, [this](ir::Graph& out, ir::Node& node) -> std::optional<NodeId> {
      out_ = &out;
      bind(node);
      return restate(node);
    });
  }

 private:
  [[nodiscard]] const Shape& shape_of(NodeId id) const { return (*out_)[id].type.shape; }
  [[nodiscard]] bool is_dynamic(std::int64_t extent) const {
    return out_->dynamic(extent) != nullptr;
  }
  [[nodiscard]] bool is_dynamic(const Shape& shape) const { return out_->has_dynamic_axis(shape); }

  NodeId scalar(std::uint32_t index) {
    const auto [known, added] = scalars_.try_emplace(index, out_->size());
    if (added) out_->add(op::Scalar{index, {DType::i64, 0}}, {DType::i64, {}});
    return known->second;
  }

  /// Notes which starts of the next node are variables, and gives it the bounds of its extents.
  void bind(ir::Node& node) {
    moving_.clear();
    if (pattern_ == nullptr || next_node_++ < first_ || next_number_ == pattern_->size()) return;
    Description own;
    own.add(node.operation, node.type);
    std::size_t axis = 0;
    for (std::size_t i = 0; i < own.numbers.size(); ++i) {
      const std::int32_t variable = pattern_->variable_of(next_number_++);
      if (variable != Pattern::constant && is_extent(own.numbers[i])) {
        node.type.shape[axis] = pattern_->variables()[variable].bound;
      } else if (variable != Pattern::constant) {
        moving_[static_cast<std::int64_t>(i)] = scalar(first_scalar_ + variable);
      }
      axis += is_extent(own.numbers[i]) ? 1 : 0;
    }
  }

  NodeId add(ir::Operation operation, std::vector<NodeId> operands, const ir::Type& declared) {
    const ir::Type type = ir::infer_type(*out_, operation, operands, declared);
    return out_->add(std::move(operation), type, std::move(operands));
  }

  NodeId reshape(NodeId x, const Shape& shape) {
    return shape_of(x) == shape ? x : add(op::Reshape{}, {x}, {(*out_)[x].type.dtype, shape});
  }

  op::Window window(op::Slice fixed, std::vector<NodeId>& operands) const {
    op::Window result{std::move(fixed.starts), std::move(fixed.steps), {}, false};
    for (const auto& [axis, start] : moving_) {
      result.starts[axis] = 0;
      result.moving.push_back(axis);
      operands.push_back(start);
    }
    return result;
  }

  NodeId slice(NodeId x, op::Slice part, const Shape& shape) {
    const ir::Type type{(*out_)[x].type.dtype, shape};
    if (shape == shape_of(x) && std::ranges::count(part.steps, 1) == std::ssize(shape)) return x;
    std::vector operands{x};
    if (moving_.empty() && !is_dynamic(shape) && !is_dynamic(shape_of(x)))
      return add(std::move(part), operands, type);
    op::DynamicSlice dynamic{window(std::move(part), operands)};
    return add(std::move(dynamic), operands, type);
  }

  NodeId update(NodeId target, NodeId values, op::Slice part) {
    const ir::Type type = (*out_)[target].type;
    std::vector operands{target, values};
    if (moving_.empty() && !is_dynamic(type.shape) && !is_dynamic(shape_of(values)))
      return add(op::Update{std::move(part.starts), std::move(part.steps)}, operands, type);
    op::DynamicUpdate dynamic{window(std::move(part), operands)};
    return add(std::move(dynamic), operands, type);
  }

  static op::Slice part_of(const Box& box, std::size_t rank) {
    return {{box.starts.begin(), box.starts.begin() + rank}, Integers(rank, 1)};
  }

  /// A window that has starts on the device already gets the moving ones beside those.
  NodeId checked_window(const ir::Node& node, const op::Window& given) {
    auto start = node.operands.end() - std::ssize(given.moving);
    std::vector operands(node.operands.begin(), start);
    for (const std::int64_t axis : given.moving) moving_[axis] = *start++;
    op::Window all = window({given.starts, given.steps}, operands);
    all.checked = true;
    if (node.is<op::DynamicSlice>())
      return add(op::DynamicSlice{std::move(all)}, operands, node.type);
    return add(op::DynamicUpdate{std::move(all)}, operands, node.type);
  }

  /// A roll is a window on its operand repeated.
  NodeId roll(const ir::Node& node, std::int64_t axis) {
    const Shape& shape = node.type.shape;
    const Integers zeros(shape.size());
    const NodeId twice =
        add(op::Pad{zeros, op::PadMode::wrap}, node.operands,
            {node.type.dtype, with_extent(shape, axis, ir::checked_mul(2, shape[axis]))});
    moving_ = {{axis, moving_.at(0)}};
    return slice(twice, {zeros, Integers(shape.size(), 1)}, shape);
  }

  /// Each piece is assigned to its place, which starts where those before it end.
  NodeId concatenate(const ir::Node& node, std::int64_t axis) {
    const std::size_t rank = node.type.shape.size();
    const Value zero = constant(*out_, {real_type(node.type.dtype), 0});
    NodeId whole =
        broadcast(is_complex(node.type.dtype) ? complex(zero, zero) : zero, node.type.shape).id;
    std::optional<Value> start;
    for (const NodeId piece : node.operands) {
      const std::int64_t extent = shape_of(piece)[axis];
      if (extent == 0) continue;
      if (start) moving_[axis] = start->id;
      whole = update(whole, piece, {Integers(rank), Integers(rank, 1)});
      const ir::DynamicExtent* dynamic = out_->dynamic(extent);
      const Value length = dynamic != nullptr
                               ? Value{out_, scalar(dynamic->index)}
                               : constant(*out_, ir::Literal::integer(DType::i64, extent));
      start = start ? *start + length : length;
    }
    return whole;
  }

  /// A reduction has one loop, which can end early only if its dynamic axis is the outermost. So
  /// the axes from the last dynamic one on are reduced first.
  NodeId reduce(NodeId x, op::Reduce outer, const ir::Type& type) {
    op::Reduce inner = outer;
    const auto last = std::find_if(inner.axes.rbegin(), inner.axes.rend(), [&](std::int64_t axis) {
                        return is_dynamic(shape_of(x)[axis]);
                      }).base();
    const std::ptrdiff_t before = last - inner.axes.begin() - 1;
    const bool is_outermost =
        std::all_of(inner.axes.begin(), inner.axes.begin() + std::max<std::ptrdiff_t>(before, 0),
                    [&](std::int64_t axis) { return shape_of(x)[axis] == 1; });
    if (is_outermost) return add(std::move(outer), {x}, type);
    inner.axes.erase(inner.axes.begin(), inner.axes.begin() + before);
    inner.keepdims = true;
    return reduce(add_node(std::move(inner), {Value{out_, x}}).id, std::move(outer), type);
  }

  /// Products are otherwise strided views of flat memory, and these strides are not known.
  NodeId matmul(const ir::Node& node) {
    const auto with_axis = [&](NodeId x, std::size_t from_end) {
      const Shape& old = shape_of(x);
      Shape shape(std::span(old.begin(), old.size() - from_end));
      shape.push_back(1);
      for (std::size_t axis = old.size() - from_end; axis < old.size(); ++axis)
        shape.push_back(old[axis]);
      return widened(Value{out_, reshape(x, shape)});
    };
    ir::infer_type(*out_, node.operation, node.operands, node.type);
    const Value left = with_axis(node.operands[0], 0);
    const Value terms = left * with_axis(node.operands[1], 2);
    const Shape& all = shape_of(terms.id);
    if (all[-1] > 1 && all[-3] > 1 && ir::element_count(all) > most_multiplications)
      fail<ValueError>("a large product gains more from exact extents than planning it costs");
    const op::Reduce sum{.axes = {std::ssize(node.type.shape) - 1},
                         .of_product = !is_complex(node.type.dtype)};
    return cast(add_node(sum, {terms}), node.type.dtype).id;
  }

  void expand_negations(op::Map& map, std::vector<NodeId>& operands) {
    for (std::size_t i = 0; i < operands.size(); ++i) {
      if (has_bit(map.negated, i)) operands[i] = (-Value{out_, operands[i]}).id;
    }
    map.negated = 0;
  }

  std::optional<NodeId> restate(ir::Node& node) {
    if (auto* map = std::get_if<op::Map>(&node.operation)) expand_negations(*map, node.operands);
    const std::vector<NodeId>& operands = node.operands;
    if (const auto* subscript = node.as<op::Subscript>()) {
      const std::size_t rank = shape_of(operands[0]).size();
      const Shape extents = in_tensor(subscript->box, node.type.shape, rank);
      return reshape(slice(operands[0], part_of(subscript->box, rank), extents), node.type.shape);
    }
    if (const auto* assign = node.as<op::Assign>()) {
      const std::size_t rank = node.type.shape.size();
      const NodeId values =
          reshape(operands[1], in_tensor(assign->box, shape_of(operands[1]), rank));
      return update(operands[0], values, part_of(assign->box, rank));
    }
    const auto has_dynamic = [&](NodeId id) { return is_dynamic(shape_of(id)); };
    if (moving_.empty() && !is_dynamic(node.type.shape) &&
        std::ranges::none_of(operands, has_dynamic))
      return std::nullopt;

    if (const auto* part = node.as<op::Slice>()) return slice(operands[0], *part, node.type.shape);
    if (const auto* part = node.as<op::Update>())
      return update(operands[0], operands[1], {part->starts, part->steps});
    if (const op::Window* given = checked_window_of(node.operation))
      return checked_window(node, *given);
    if (const auto* it = node.as<op::Roll>(); it != nullptr && !moving_.empty())
      return roll(node, it->axis);
    if (const auto* pad = node.as<op::Pad>();
        pad != nullptr && pad->mode == op::PadMode::constant) {
      const NodeId filled = broadcast(Value{out_, operands[1]}, node.type.shape).id;
      return update(filled, operands[0], {pad->before, Integers(pad->before.size(), 1)});
    }
    if (node.is<op::Matmul>()) return matmul(node);
    if (node.is<op::Reshape>() && !is_plain_reshape(*out_, shape_of(operands[0]), node.type.shape))
      return add(op::Result{}, {add(op::DynamicReshape{{node.type}}, operands, node.type)},
                 node.type);
    if (const auto* join = node.as<op::Concatenate>()) {
      const auto grows = [&](NodeId id) { return is_dynamic(shape_of(id)[join->axis]); };
      if (std::ranges::any_of(operands, grows)) return concatenate(node, join->axis);
    }
    if (const auto* it = node.as<op::Reduce>(); it != nullptr && it->combiner <= ir::Combiner::max)
      return reduce(operands[0], *it, node.type);
    if (node.is<op::Map>()) {
      node.type.shape = {};
      for (const NodeId operand : operands) {
        const std::optional<Shape> common =
            ir::broadcast_shapes(node.type.shape, shape_of(operand));
        if (!common) fail<ValueError>("the operands' extents are not known to be equal");
        node.type.shape = *common;
      }
    }
    if (node.is<op::Input>()) return std::nullopt;
    return add(node.operation, operands, node.type);
  }

  const ir::Graph& graph_;
  const Pattern* pattern_;
  NodeId first_;
  std::uint32_t first_scalar_ = 0;

  ir::Graph* out_ = nullptr;
  NodeId next_node_ = 0;
  std::size_t next_number_ = 0;
  std::map<std::uint32_t, NodeId> scalars_;
  std::map<std::int64_t, NodeId> moving_;  // the starts of the node in hand, by axis
};

}  // namespace

std::optional<ir::Graph> generalize(const ir::Graph& graph, const Pattern& pattern, NodeId first) {
  try {
    ir::Graph general = Generalizer(graph, &pattern, first).run();
    if (keeps_dynamic_axes(general)) return general;
  } catch (const Error&) {
    // The types agree for the real extents and not for their bounds, as after a padding.
    if (!pattern.has_variable_extents()) throw;
  }
  return std::nullopt;
}

ir::Graph expand_abbreviations(const ir::Graph& graph) {
  return Generalizer(graph, nullptr, 0).run();
}

}  // namespace kiln::detail::passes
