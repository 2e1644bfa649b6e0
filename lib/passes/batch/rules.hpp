#pragma once

#include <optional>

#include "ir/builder/subgraphs.hpp"

namespace kiln::detail::passes::batching {

namespace op = ir::op;
using namespace ir::formula;

/// A value under `vmap`: a stack with an element for each member of the batch along its first axis,
/// or one value that all members share.
struct Image {
  Value value;
  bool is_stack = false;

  /// As a stack of `size`.
  [[nodiscard]] Value stacked(std::int64_t size) const {
    return is_stack ? value : broadcast(value, with_leading(size, shape_of(value)));
  }
};

/// One node, of whose operands at least one is a stack.
struct Step {
  ir::Node node;
  std::vector<Image> operands;
  std::int64_t size;  ///< of the batch, which is not empty

  [[nodiscard]] ir::Graph& graph() const { return *operands[0].value.graph; }
  [[nodiscard]] bool is_stack(std::size_t i) const { return operands[i].is_stack; }
  /// Whether any operand from `first` up to `end` is a stack.
  [[nodiscard]] bool has_stack(std::size_t first, std::size_t end = SIZE_MAX) const;
  [[nodiscard]] Value x(std::size_t i = 0) const { return operands[i].value; }
  /// The shape of one member's operand.
  [[nodiscard]] Shape shape(std::size_t i) const;
  /// The greatest rank of such a shape, from operand `first` on.
  [[nodiscard]] std::size_t rank_from(std::size_t first) const;

  [[nodiscard]] Value stacked(std::size_t i) const { return operands[i].stacked(size); }
  /// The operands from `first` on, in a form that broadcasts with a stack of values of this rank.
  [[nodiscard]] Values aligned(std::size_t first, std::size_t rank) const;
  /// Adds the node that gives the stack of results.
  [[nodiscard]] Value add(ir::Operation operation, const Values& inputs) const;
};

/// Adds a function's nodes for inputs that may be stacks, and gives its outputs.
std::vector<Image> batch_function(ir::Graph& graph, const ir::Graph& function,
                                  std::span<const Image> inputs, std::int64_t size);

/// The stack of a node's values, or of each result of a tuple. Without a rule for the operation,
/// or for these operands, it gives nothing.
std::optional<Values> apply_rule(const Step& step);

Value rule(const Step& step, const op::Matmul& matmul);
Value rule(const Step& step, const op::Conv& conv);
Values rule(const Step& step, const op::Linalg& linalg);

std::optional<Values> rule(const Step& step, const op::For& loop);
Values rule(const Step& step, const op::Checkpoint& checkpoint);
/// What serves for any operation: a loop over the members of the batch.
Values one_by_one(const Step& step);

}  // namespace kiln::detail::passes::batching
