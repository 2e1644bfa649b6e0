// Faults planted in what each pass gives must be caught, and blamed on that pass.

#include "passes/verify/verify.hpp"

#include <gmock/gmock.h>

#include <algorithm>

#include "ir/text/parse.hpp"
#include "passes/compilation.hpp"
#include "passes/gradient/gradient.hpp"
#include "passes/verify/fusion.hpp"
#include "passes/verify/graphs.hpp"
#include "passes/verify/program.hpp"

namespace kiln::detail::passes {
namespace {

using namespace ir;
using testing::AllOf;
using testing::HasSubstr;
using testing::ThrowsMessage;

Graph parsed(const std::string& body) { return parse("kir 1\n%x: f32[4, 6] = input(0)\n" + body); }

auto blames(const std::string& pass, const std::string& fault) {
  return ThrowsMessage<InternalError>(
      AllOf(testing::StartsWith("after the pass '" + pass + "': "), HasSubstr(fault)));
}

auto finds(const std::string& fault) { return ThrowsMessage<InternalError>(HasSubstr(fault)); }

TEST(Verifiers, AreOnInTests) { EXPECT_TRUE(verifying()); }

TEST(Verifiers, BlameThePassThatBreaksAGraph) {
  using Planted = Graph (*)(const Graph&);
  const std::pair<Planted, const char*> cases[] = {
      {[](const Graph&) { return parsed("output %x, %x"); }, "outputs have changed"},
      {[](const Graph&) { return parse("kir 1\n%x: f32[4, 6] = input(1)\noutput %x"); }, "is new"},
      {[](const Graph& graph) {
         Graph result = graph;
         result.nodes[1].operands[0] = 1;
         return result;
       },
       "does not come before it"},
      {[](const Graph& graph) {
         Graph result = graph;
         result.nodes[1].operation = op::Transpose{{1, 0}};
         return result;
       },
       "gives f32[6, 4]"},
  };
  for (const auto& [run, fault] : cases) {
    const GraphPass pass{"planted", run, true};
    EXPECT_THAT([&] { run_pass(pass, parsed("%1 = neg(%x)\noutput %1")); },
                blames("planted", fault));
  }
}

TEST(Verifiers, BlameAPassThatLeavesItsWorkUndone) {
  const std::map<std::string, std::pair<const char*, const char*>> cases{
      {"complex", {"%z: c64[3] = input(1)\n %y = neg(%z)", "complex numbers"}},
      {"empties", {"%e: f32[0] = input(1)\n %y = reduce.sum(%e, axes=[0])", "empty tensor"}},
      {"fold", {"%c: f32[6] = broadcast(2:f32)\n %y: f32[2, 3] = reshape(%c)", "constant"}},
      {"views", {"%1: f32[24] = reshape(%x)\n %y: f32[2, 12] = reshape(%1)", "two views"}},
      {"cse", {"%1 = neg(%x)\n %2 = neg(%x)\n %y = add(%1, %2)", "repeat"}},
      {"dead-code", {"%1 = neg(%x)\n %y = exp(%x)", "no output needs"}},
  };
  for (GraphPass pass : graph_passes()) {
    if (pass.postcondition == nullptr) continue;
    const std::string name(pass.name);
    const Graph graph = parsed(std::string(cases.at(name).first) + "\noutput %y");
    EXPECT_NO_THROW(run_pass(pass, graph)) << name;
    pass.run = [](const Graph& same) { return same; };
    EXPECT_THAT([&] { run_pass(pass, graph); }, blames(name, cases.at(name).second));
  }
}

TEST(Verifiers, FindScattersAndProductsThatWereLeft) {
  const Graph scatter = parsed(
      "%t: f32[9] = input(1)\n %i: i32[900] = input(2)\n %y = scatter.assign(%t, 1, %i)\noutput "
      "%y");
  EXPECT_THAT([&] { verify_scatters_parallel(scatter, cuda_target()); }, finds("one thread"));
  const Graph product = parsed("%w: f32[6, 2] = input(1)\n %y = matmul(%x, %w)\noutput %y");
  EXPECT_THAT([&] { verify_products_expanded(product); }, finds("a product is left"));
}

TEST(Verifiers, FindAGradientOfTheWrongType) {
  const Graph forward = parsed("%1 = mul(%x, %x)\n %y = reduce.sum(%1, axes=[0])\noutput %y");
  const std::vector<NodeId> arguments{0};
  Graph backward = differentiate(forward, arguments, true);
  verify_gradient(forward, arguments, backward);
  backward.outputs[0] = 2;
  EXPECT_THAT([&] { verify_gradient(forward, arguments, backward); }, finds("types of the"));
  backward.nodes[1] = {op::Map{ScalarOp::neg}, forward[1].type, {0}};
  EXPECT_THAT([&] { verify_gradient(forward, arguments, backward); }, finds("forward graph"));
}

TEST(Verifiers, BlameTheRecordingForAnInvalidGraph) {
  Graph graph = parsed("%1 = neg(%x)\noutput %1");
  graph.nodes[1].type.dtype = DType::i32;
  EXPECT_THAT([&] { compile(graph, cpu_target(32)); }, blames("record", "not i32[4, 6]"));
}

/// Three kernels: a sum, a product with a scalar, and an update in place of the donated input.
class PlantedFaults : public testing::Test {
 protected:
  template <class Plant>
  void expect_in_fusion(const std::string& fault, Plant plant) {
    Fusion fusion = compiled.fusion;
    plant(fusion.clusters);
    EXPECT_THAT([&] { verify_fusion(compiled.graph, fusion); }, finds(fault));
  }
  template <class Plant>
  void expect_in_program(const std::string& fault, Plant plant) {
    Program program = compiled.program;
    plant(program);
    EXPECT_THAT([&] { verify_program(compiled.graph, program, target, donated); }, finds(fault));
  }
  static Launch& launch(Program& program, std::size_t step) {
    return std::get<Launch>(program.steps.at(step).action);
  }

  Target target = cuda_target();
  std::vector<bool> donated{true};
  Compilation compiled = compile_in_stages(parsed(R"(%s: f32[] = scalar(0, value=2)
      %1 = reduce.sum(%x, axes=[0], keepdims=true)
      %2 = mul(%1, %s)
      %3 = update(%x, %2, starts=[1, 0], steps=[1, 1])
      output %3)"),
                                           target, {.fuse = false, .donated = donated});
};

TEST_F(PlantedFaults, InClustersAreFound) {
  using List = std::vector<Cluster>;
  ASSERT_EQ(compiled.fusion.clusters.size(), 3);
  expect_in_fusion("no earlier kernel stores", [](List& all) { std::swap(all[0], all[1]); });
  expect_in_fusion("no kernel stores an output", [](List& all) { all.pop_back(); });
  expect_in_fusion("neither read nor computed", [](List& all) { all[1].inputs.clear(); });
  expect_in_fusion("not in memory", [](List& all) { all[2].inputs.erase(all[2].inputs.begin()); });
  expect_in_fusion("does not compute", [](List& all) { all[0].outputs = all[1].outputs; });
  expect_in_fusion("stored twice", [](List& all) { all.push_back(Cluster(all[1])); });
  expect_in_fusion("round it differently", [](List& all) { all.push_back(Cluster(all[0])); });
  expect_in_fusion("not ascending", [](List& all) { std::ranges::reverse(all[2].inputs); });
}

TEST_F(PlantedFaults, InBuffersAndStepsAreFound) {
  ASSERT_EQ(compiled.program.steps.size(), 3);
  expect_in_program("is read before it is written",
                    [](Program& p) { p.steps.erase(p.steps.begin()); });
  expect_in_program("after its last use",
                    [](Program& p) { p.steps[0].last_uses = p.steps[2].last_uses; });
  expect_in_program("never released", [](Program& p) { p.steps[2].last_uses.clear(); });
  expect_in_program("in step 2, buffer 0 is written, but holds an input",
                    [](Program& p) { p.buffers[0].overwritten = false; });
  expect_in_program("fewer than 96 bytes", [](Program& p) {
    p.outputs[0] = static_cast<LogicalBufferId>(p.buffers.size());
    p.buffers.push_back({.bytes = 8});
  });
  expect_in_program("one buffer for each array",
                    [](Program& p) { launch(p, 0).buffers.pop_back(); });
  expect_in_program("parameters that it takes",
                    [](Program& p) { launch(p, 1).parameters.clear(); });
  expect_in_program("has 0 groups", [](Program& p) { launch(p, 0).groups = 0; });
  expect_in_program("no such parameter", [](Program& p) {
    kernel::Kernel broken = *launch(p, 1).kernel;
    broken.parameters.clear();
    launch(p, 1).kernel = std::make_shared<kernel::Kernel>(broken);
  });
  donated.clear();
  expect_in_program("was not donated", [](Program&) {});
}

TEST(Verifiers, FindASortThatWasLeft) {
  Program program;
  program.steps.push_back({Call{op::Sort{}}});
  EXPECT_THAT([&] { verify_sorts_expanded(program); }, finds("a sort is left"));
}

}  // namespace
}  // namespace kiln::detail::passes
