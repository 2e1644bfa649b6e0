#pragma once

#include <optional>
#include <vector>

#include "passes/gradient/tensors.hpp"

namespace kiln::detail::passes::gradient {

/// What is known so far of the loss's gradient for each node of the forward graph.
struct Gradients {
  std::vector<bool> active;  ///< it varies smoothly with an argument
  std::vector<std::optional<Value>> sums;
  bool contract = true;
};

/// One node whose gradient is complete, and is to be handed on to its operands.
class Step {
 public:
  Step(Gradients& gradients, Value result, Value gradient)
      : y(result), g(gradient), node((*result.graph)[result.id]), gradients_(gradients) {}

  [[nodiscard]] Value x(std::size_t i = 0) const { return {y.graph, node.operands[i]}; }
  [[nodiscard]] bool is_active(std::size_t i) const { return gradients_.active[node.operands[i]]; }
  [[nodiscard]] bool wants(std::size_t i) const {
    return is_active(i) && (*y.graph)[node.operands[i]].type.count() > 0;
  }

  /// Adds to the gradient of operand `i`, if it wants one. `part` has the shape that the operand
  /// was broadcast to, and may have another float type.
  void give(std::size_t i, Value part) const;

  /// What operand `i` has been given so far, for a rule that updates it in place.
  [[nodiscard]] std::optional<Value>& sum(std::size_t i) const {
    return gradients_.sums[node.operands[i]];
  }

  const Value y, g;
  const ir::Node node;

 private:
  Gradients& gradients_;
};

/// Whether a scalar operation has a derivative that is not zero everywhere.
bool is_smooth(ScalarOp operation);

// A rule for each primitive. At least one operand wants a gradient.

void rule(const Step& step, const op::Map& map);

void rule(const Step& step, const op::Reshape& reshape);
void rule(const Step& step, const op::Broadcast& broadcast);
void rule(const Step& step, const op::Transpose& transpose);
void rule(const Step& step, const op::Slice& slice);
void rule(const Step& step, const op::Roll& roll);
void rule(const Step& step, const op::Pad& pad);
void rule(const Step& step, const op::Concatenate& concatenate);
void rule(const Step& step, const op::Strided& strided);

void rule(const Step& step, const op::Gather& gather);
void rule(const Step& step, const op::Scatter& scatter);
void rule(const Step& step, const op::Update& update);
/// `g` is the gradient of the sorted values.
void rule(const Step& step, const op::Sort& sort);

void rule(const Step& step, const op::Reduce& reduce);
void rule(const Step& step, const op::Scan& scan);

void rule(const Step& step, const op::Matmul& matmul);
void rule(const Step& step, const op::Conv& conv);

}  // namespace kiln::detail::passes::gradient
