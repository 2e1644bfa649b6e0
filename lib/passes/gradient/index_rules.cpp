// The pullbacks of operations that move elements to or from computed positions.

#include "passes/gradient/rules.hpp"
#include "passes/nest/nodes.hpp"

namespace kiln::detail::passes::gradient {
namespace {

using op::ScatterMode;

/// The coordinate that an unchecked gather uses.
Value clamped(Value coordinate, std::int64_t extent) {
  const DType wide = is_signed(coordinate.dtype()) ? DType::i64 : DType::u64;
  return map(Op::min, map(Op::max, cast(coordinate, wide), 0), extent - 1);
}

/// Reads and writes other tensors at the positions of one scatter.
class Positions {
 public:
  Positions(const Step& step, const op::Scatter& scatter)
      : checked_(scatter.checked), domain_(domain_of(*step.y.graph, step.node)) {
    for (std::size_t i = 2; i < step.node.operands.size(); ++i) coordinates_.push_back(step.x(i));
  }

  [[nodiscard]] Value read(Value x) const {
    return add_node(op::Gather{checked_}, joined({{&x, 1}, coordinates_}),
                    ir::Type{x.dtype(), domain_});
  }

  /// As `read`, with zeros for the values that the scatter dropped.
  [[nodiscard]] Value read_kept(Value x) const {
    Value found = read(x);
    for (std::size_t axis = 0; axis < coordinates_.size() && !checked_; ++axis) {
      found = select(cast(coordinates_[axis], DType::u64) < shape_of(x)[axis], found, 0);
    }
    return found;
  }

  [[nodiscard]] Value write(ScatterMode mode, Value target, Value values) const {
    return add_node(op::Scatter{mode, checked_},
                    joined({Values{target, broadcast(values, domain_)}, coordinates_}));
  }

  /// The order in which the values are written.
  [[nodiscard]] Value turns(Value peer) const {
    return positions(*peer.graph, index_type(ir::element_count(domain_)), domain_);
  }

 private:
  bool checked_;
  Shape domain_;
  Values coordinates_;
};

void through_assignment(const Step& step, const Positions& at, bool unique) {
  const Value zero = step.g.constant(0);
  step.give(0, at.write(ScatterMode::assign, step.g, zero));
  if (!step.wants(1)) return;
  const Value g = at.read_kept(step.g);
  if (unique) return step.give(1, g);
  const Value turn = at.turns(g);
  const Value none = broadcast(turn.constant(-1), shape_of(step.g));
  step.give(1, select(equal(at.read(at.write(ScatterMode::max, none, turn)), turn), g, zero));
}

/// All that attain an element's extreme share its gradient equally.
void through_extreme(const Step& step, const Positions& at) {
  const Value kept = attains(step.x(0), step.y);
  const Value won = attains(step.x(1), at.read(step.y));
  const Value ties = at.write(ScatterMode::add, cast(kept, DType::i32), cast(won, DType::i32));
  const Value g = widened(step.g);
  const Value share = g / cast(ties, g.dtype());
  step.give(0, select(~kept, 0, share));
  step.give(1, select(~won, 0, at.read_kept(share)));
}

}  // namespace

void rule(const Step& step, const op::Gather& gather) {
  const Shape whole = shape_of(step.x());
  std::optional<Value>& sum = step.sum(0);
  Values operands{widened(sum ? *sum : zeros_like(step.x())), widened(step.g)};
  for (std::size_t axis = 0; axis < whole.size(); ++axis) {
    operands.push_back(gather.checked ? step.x(1 + axis) : clamped(step.x(1 + axis), whole[axis]));
  }
  // The user wrote no scatter, and is promised the same bits on every run.
  const op::Scatter scatter{
      .mode = ScatterMode::add, .checked = gather.checked, .deterministic = true};
  sum = cast(add_node(scatter, operands), step.x().dtype());
}

void rule(const Step& step, const op::Scatter& scatter) {
  const Positions at(step, scatter);
  if (ir::element_count(domain_of(*step.y.graph, step.node)) == 0) return step.give(0, step.g);
  if (scatter.mode == ScatterMode::assign) return through_assignment(step, at, scatter.unique);
  if (scatter.mode != ScatterMode::add) return through_extreme(step, at);
  step.give(0, step.g);
  step.give(1, at.read_kept(step.g));
}

void rule(const Step& step, const op::Update& update) {
  const ir::Type part{step.g.dtype(), shape_of(step.x(1))};
  step.give(1, add_node(op::Slice{update.starts, update.steps}, {step.g}, part));
  step.give(0, add_node(update, {step.g, zeros_like(step.x(1))}));
}

void rule(const Step& step, const op::DynamicSlice& slice) {
  const Values starts = operands_of(*step.y.graph, step.node, 1);
  std::optional<Value>& sum = step.sum(0);
  const Value values =
      sum ? add_node(slice, joined({{&*sum, 1}, starts}), step.node.type) + step.g : step.g;
  sum = add_node(op::DynamicUpdate{slice.window},
                 joined({Values{sum ? *sum : zeros_like(step.x()), values}, starts}));
}

void rule(const Step& step, const op::DynamicUpdate& update) {
  const Values starts = operands_of(*step.y.graph, step.node, 2);
  step.give(1, add_node(op::DynamicSlice{update.window}, joined({{&step.g, 1}, starts}),
                        type_of(step.x(1))));
  step.give(0, add_node(update, joined({Values{step.g, zeros_like(step.x(1))}, starts})));
}

void rule(const Step& step, const op::Sort& sort) {
  const Shape& shape = step.node.type.shape;
  Values operands{zeros_like(step.g), step.g};
  for (std::int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    operands.push_back(axis == sort.axis
                           ? add_node(op::Result{1}, {step.y})
                           : coordinate(*step.g.graph, index_type(shape[axis]), shape, axis));
  }
  step.give(0, add_node(op::Scatter{.checked = false, .unique = true}, operands));
}

}  // namespace kiln::detail::passes::gradient
