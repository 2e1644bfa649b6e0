#pragma once

#include <gtest/gtest.h>

#include "ir/text/parse.hpp"
#include "kiln/error.hpp"
#include "passes/loops/build.hpp"
#include "passes/loops/print.hpp"
#include "passes/loops/verify.hpp"
#include "passes/lower/lower.hpp"
#include "passes/nest/build.hpp"
#include "passes/nest/nodes.hpp"
#include "passes/stages/split.hpp"
#include "passes/transforms/transforms.hpp"
#include "support/random/check.hpp"
#include "support/run_program.hpp"

namespace kiln::test {

inline constexpr detail::passes::Axis i0{0}, i1{1};
/// The reduction axis of a nest that has one row axis.
inline constexpr detail::passes::Axis k1{1, 1};

inline constexpr std::string_view negate = "%x: i32[100] = input(0)\n%y = neg(%x)\noutput %y";
inline constexpr std::string_view row_sums =
    "%x: i32[3, 100] = input(0)\n%y = reduce.sum(%x, axes=[1])\noutput %y";

/// The plain loops of a whole `.kir` program with one output, for a test to transform.
class Loops {
 public:
  explicit Loops(std::string_view text) : graph_(ir::parse("kir 1\n" + std::string(text))) {
    tree = build_loops(build_nest(graph_, group()).nest.value());
  }

  [[nodiscard]] detail::passes::Pipeline pipeline() const {
    return pipeline_of(graph_, group()).value();
  }

  Loops& apply(const std::vector<detail::passes::Transform>& transforms) {
    for (const auto& transform : transforms)
      std::visit([&](const auto& it) { detail::passes::transform::apply(it, tree); }, transform);
    return *this;
  }

  /// Verifies the tree, checks what it computes on the kernel interpreter, and gives it as text,
  /// with its finishing nest if it has one.
  std::string run(const ir::Target& target) const {
    std::vector trees{tree};
    if (auto rest = finishing_nest(tree)) trees.push_back(build_loops(std::move(*rest)));
    ir::Program program;
    for (const detail::passes::Buffer& buffer : tree.nest->buffers) {
      using Role = detail::passes::Buffer::Role;
      if (buffer.role == Role::output) program.outputs.push_back(program.buffers.size());
      program.buffers.push_back({.bytes = buffer.bytes(), .zeroed = buffer.zeroed});
      if (buffer.role == Role::input)
        program.buffers.back().input = graph_[buffer.node].as<ir::op::Input>()->index;
    }
    std::string text = "\n";
    for (const detail::passes::LoopNest& each : trees) {
      verify(each, target);
      text += print(each);
      for (ir::Launch& launch : lower(each, target, "test"))
        program.steps.push_back({std::move(launch)});
    }
    EXPECT_EQ(fault_of(graph_,
                       [&](const ir::Graph& graph, const Tensors& inputs) {
                         return run_program(graph, program, target, inputs);
                       }),
              "")
        << text;
    return text;
  }

  detail::passes::LoopNest tree;

 private:
  [[nodiscard]] detail::passes::Group group() const {
    detail::passes::Group group{.outputs = graph_.outputs, .stored = &stored_};
    for (ir::NodeId id = 0; id < graph_.size(); ++id) {
      const bool is_computed =
          !graph_[id].is<ir::op::Input>() && !detail::passes::is_free(graph_[id]);
      if (is_computed || id == graph_.outputs[0]) group.members.push_back(id);
    }
    return group;
  }

  ir::Graph graph_;
  std::vector<bool> stored_ = std::vector<bool>(graph_.size());
};

}  // namespace kiln::test
