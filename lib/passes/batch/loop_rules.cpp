// The batching rules of operations that hold a function, which is batched in its turn. A loop's
// state becomes a stack only if it is one at the start, or a stack reaches it in some turn.

#include <algorithm>

#include "passes/batch/rules.hpp"

namespace kiln::detail::passes::batching {
namespace {

bool always(const ir::Node& /*node*/) { return true; }

std::vector<bool> marks_of(std::span<const Image> images) {
  std::vector<bool> marks;
  for (const Image& image : images) marks.push_back(image.is_stack);
  return marks;
}

std::vector<Image> images_of(const Values& values, const std::vector<bool>& marks) {
  std::vector<Image> images;
  for (std::size_t i = 0; i < values.size(); ++i) images.push_back({values[i], marks[i]});
  return images;
}

/// Whether running it on values that it was not meant for does no harm: it reports no index, ends,
/// and calls nothing of the user's.
bool is_harmless(const ir::Graph& function) {
  return std::ranges::all_of(function.nodes, [](const ir::Node& node) {
    if (const auto* gather = node.as<op::Gather>()) return !gather->checked;
    if (const auto* scatter = node.as<op::Scatter>()) return !scatter->checked;
    if (const auto* checkpoint = node.as<op::Checkpoint>())
      return is_harmless(*checkpoint->body.graph);
    return !node.is<op::DynamicSlice>() && !node.is<op::DynamicUpdate>() && !node.is<op::Loop>() &&
           !node.is<op::For>() && !node.is<op::External>();
  });
}

/// Whether the output of a function follows from a marked input.
bool follows(const ir::Graph& function, const std::vector<bool>& marks) {
  return reached_nodes(function, marks, always)[function.outputs[0]];
}

}  // namespace

// If members end at different turns, the loop runs until all have ended, and the state of each is
// held from its own end on. Its condition then stays true, unless it reads the counter.
std::optional<Values> rule(const Step& step, const op::For& loop) {
  if (step.has_stack(0, 2)) return std::nullopt;
  const ir::Graph& body = *loop.body.graph;
  const ir::Graph* until = loop.until.graph.get();
  const std::size_t count = loop.results.size();
  const std::span inputs = std::span(step.operands).subspan(1);
  std::vector<bool> marks = carried_marks(body, 1, marks_of(inputs), always);
  const bool diverges = until != nullptr && follows(*until, marks);
  if (diverges) {
    std::vector<bool> counter(marks.size());
    counter[0] = true;
    if (!is_harmless(body) || follows(*until, counter)) return std::nullopt;
    std::fill_n(marks.begin() + 1, count, true);
  }

  const auto has_ended = [&](ir::Graph& graph, const Values& own) {
    return batch_function(graph, *until, images_of(own, marks), step.size)[0].value;
  };
  const Body turn = [&](ir::Graph& graph, const Values& own) {
    Values next;
    for (const Image& image : batch_function(graph, body, images_of(own, marks), step.size)) {
      next.push_back(marks[1 + next.size()] ? image.stacked(step.size) : image.value);
    }
    if (!diverges) return next;
    const Value ended = has_ended(graph, own);
    for (std::size_t k = 0; k < count; ++k) {
      Shape column = step.size;
      while (column.size() < shape_of(next[k]).size()) column.push_back(1);
      next[k] = select(reshaped(ended, column), own[1 + k], next[k]);
    }
    return next;
  };
  const Body condition = [&](ir::Graph& graph, const Values& own) {
    const Value ended = has_ended(graph, own);
    return Values{diverges ? add_node(op::Reduce{ir::Combiner::min, {0}}, {ended}) : ended};
  };

  Values states;
  Values captures;
  for (std::size_t j = 1; j < inputs.size(); ++j) {
    (j <= count ? states : captures).push_back(marks[j] ? step.stacked(j + 1) : step.x(j + 1));
  }
  Values results = add_loop({step.x(0), step.x(1), loop.turns}, states, captures, turn,
                            until != nullptr ? condition : nullptr);
  for (std::size_t k = 0; k < count; ++k) {
    results[k] = Image{results[k], marks[1 + k]}.stacked(step.size);
  }
  return results;
}

Values rule(const Step& step, const op::Checkpoint& checkpoint) {
  Values operands;
  for (const Image& image : step.operands) operands.push_back(image.value);
  return add_checkpoint(operands, [&](ir::Graph& graph, const Values& own) {
    const std::vector<Image> inputs = images_of(own, marks_of(step.operands));
    Values outputs;
    for (const Image& image : batch_function(graph, *checkpoint.body.graph, inputs, step.size)) {
      outputs.push_back(image.stacked(step.size));
    }
    return outputs;
  });
}

Values one_by_one(const Step& step) {
  const ir::Node& node = step.node;
  const bool is_tuple = ir::is_tuple(node.operation);
  Values stacks;
  for (std::uint32_t k = 0; k < (is_tuple ? ir::result_count(node) : 1); ++k) {
    stacks.push_back(empty_stack(step.x(), step.size,
                                 is_tuple ? result_type(step.graph(), node, k) : node.type));
  }
  Values captures;
  for (const Image& image : step.operands) captures.push_back(image.value);
  const Bounds members{integer(step.x(), DType::i64, 0), integer(step.x(), DType::i64, step.size),
                       step.size};
  return add_loop(members, stacks, captures, [&](ir::Graph& /*graph*/, const Values& own) {
    Values operands(own.end() - std::ssize(captures), own.end());
    for (std::size_t i = 0; i < operands.size(); ++i) {
      if (step.is_stack(i)) operands[i] = row_at(operands[i], own[0]);
    }
    const Value made = add_node(node.operation, operands, node.type);
    Values next = is_tuple ? results_of(made) : Values{made};
    for (std::size_t k = 0; k < next.size(); ++k) next[k] = with_row(own[1 + k], own[0], next[k]);
    return next;
  });
}

}  // namespace kiln::detail::passes::batching
