#pragma once

#include <optional>
#include <span>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "ir/builder/subgraphs.hpp"
#include "passes/gradient/gradient.hpp"

// Every derivative has one form, a pullback: a rule that adds the nodes which take the cotangent of
// an operation's result to those of its operands. Reverse mode applies the rules as they are, and
// forward mode applies their transposes. For that, a rule must be linear in `g` as it is written:
// it may scale, select, move and add `g`, but not compare it or multiply it by itself.

namespace kiln::detail::passes::gradient {

namespace op = ir::op;
using namespace ir::formula;

/// A tangent or a cotangent for each of some values, where that is not zero.
using Tangents = std::vector<std::optional<Value>>;
using Given = std::span<const std::optional<Value>>;

/// What is known so far of the cotangents of a graph's nodes.
struct Cotangents {
  std::unordered_set<ir::NodeId> active;  ///< the nodes that vary smoothly with an argument
  std::unordered_map<ir::NodeId, std::optional<Value>> sums;
  bool contract = true;
};

/// One node whose cotangent `g` is complete, and is to be handed on to its operands.
class Step {
 public:
  Step(Cotangents& cotangents, Value result, Value cotangent)
      : y(result), g(cotangent), node((*result.graph)[result.id]), cotangents_(cotangents) {}

  [[nodiscard]] Value x(std::size_t i = 0) const { return {y.graph, node.operands[i]}; }
  [[nodiscard]] bool is_active(std::size_t i) const {
    return cotangents_.active.contains(node.operands[i]);
  }
  [[nodiscard]] bool wants(std::size_t i) const {
    return is_active(i) && (*y.graph)[node.operands[i]].type.count() > 0;
  }
  /// Whether sums of products may use FMA.
  [[nodiscard]] bool contract() const { return cotangents_.contract; }

  /// Adds to the cotangent of operand `i`, if it wants one. `part` has the shape that the operand
  /// was broadcast to, and may have another float type.
  void give(std::size_t i, Value part) const;

  /// What operand `i` has been given so far, for a rule that updates it in place.
  [[nodiscard]] std::optional<Value>& sum(std::size_t i) const {
    return cotangents_.sums[node.operands[i]];
  }

  const Value y, g;
  const ir::Node node;

 private:
  Cotangents& cotangents_;
};

/// A node, and a cotangent for it.
struct Seed {
  ir::NodeId node;
  Value cotangent;
};

/// Adds a vector-Jacobian product to the graph. The `nodes`, which ascend, are taken as a function
/// of the `arguments`, and all others as constants. Gives the cotangent of each argument, if the
/// seeds reach it.
std::vector<std::optional<Value>> pull_back(ir::Graph& graph, std::span<const ir::NodeId> nodes,
                                            std::span<const ir::NodeId> arguments,
                                            std::span<const Seed> seeds, bool contract);

/// Adds a Jacobian-vector product to the graph, and gives the tangents of the outputs.
Tangents push_forward(ir::Graph& graph, std::span<const Direction> directions,
                      const Values& outputs, bool contract);
/// The tangents of the results of a tuple that holds a function, given those of its operands.
Tangents through_function(Value tuple, Given tangents, bool contract);

/// Whether a node or a scalar operation can have a derivative that is not zero everywhere.
bool can_vary(const ir::Node& node);
bool is_smooth(ScalarOp operation);

inline void accumulate(std::optional<Value>& sum, Value part) { sum = sum ? *sum + part : part; }

/// The complex conjugate; a real `x` itself.
inline Value conjugate(Value x) { return is_complex(x.dtype()) ? complex(real(x), -imag(x)) : x; }

/// Whether `x` is the `extreme` that a minimum or maximum gave, as a NaN always is.
inline Value attains(Value x, Value extreme) { return equal(x, extreme) | ~equal(x, x); }

/// The shape with an extent of 1 along the axes.
inline Shape with_ones(Shape shape, const Integers& axes) {
  for (const std::int64_t axis : axes) shape[axis] = 1;
  return shape;
}

// A rule for each primitive. At least one operand wants a cotangent.

void rule(const Step& step, const op::Map& operation);
void rule(const Step& step, const op::Composite& function);

void rule(const Step& step, const op::Reshape& reshape);
void rule(const Step& step, const op::Broadcast& broadcast);
void rule(const Step& step, const op::Transpose& transpose);
void rule(const Step& step, const op::Slice& slice);
void rule(const Step& step, const op::Roll& roll);
void rule(const Step& step, const op::Pad& pad);
void rule(const Step& step, const op::Concatenate& concatenate);
void rule(const Step& step, const op::Strided& view);

void rule(const Step& step, const op::Gather& gather);
void rule(const Step& step, const op::Scatter& scatter);
void rule(const Step& step, const op::Update& update);
void rule(const Step& step, const op::DynamicSlice& slice);
void rule(const Step& step, const op::DynamicUpdate& update);
/// `g` is the cotangent of the sorted values.
void rule(const Step& step, const op::Sort& sort);

void rule(const Step& step, const op::Reduce& reduce);
void rule(const Step& step, const op::Scan& scan);

void rule(const Step& step, const op::Matmul& matmul);
void rule(const Step& step, const op::Conv& conv);
void rule(const Step& step, const op::Fourier& fourier);

// For these, `cotangents` has an entry for each result, and `step.g` is not used.
void rule(const Step& step, const op::For& loop, Given cotangents);
void rule(const Step& step, const op::Checkpoint& checkpoint, Given cotangents);
void rule(const Step& step, const op::Linalg& linalg, Given cotangents);

/// The gradient of each determinant of `a` by its matrix, which a singular one has too.
Value determinant_slope(Value a);
/// The cotangent of `a`, from that of its pseudo-inverse `p`.
Value through_pseudo_inverse(Value a, Value p, Value g);

}  // namespace kiln::detail::passes::gradient
