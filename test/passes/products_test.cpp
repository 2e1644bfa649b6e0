// The generated products of every target, on the kernel interpreter.

#include <gmock/gmock.h>

#include "ir/support.hpp"
#include "ir/text/parse.hpp"
#include "passes/compile.hpp"
#include "support/random/check.hpp"
#include "support/run_program.hpp"

namespace kiln::test {
namespace {

using namespace detail;
using testing::HasSubstr;

ir::Target target_named(const std::string& name) {
  if (name.starts_with("avx")) return ir::cpu_target(name == "avx2" ? 32 : 64);
  ir::Target target = name == "cuda" ? ir::cuda_target() : ir::opencl_target();
  if (name == "cuda") target.processors = 1;  // so that little data reaches the larger tiles
  return target;
}

class GeneratedProducts : public testing::TestWithParam<std::string> {
 protected:
  /// At these sizes the cost model often finds a plainer schedule as good, so the tile of a product
  /// is asked for, and a split one if there is one.
  ir::Program compile(const ir::Graph& graph) const {
    const auto tuner = [](std::span<const passes::Contender> all) -> std::size_t {
      const auto merit = [](const passes::Contender& it) {
        return it.schedule.starts_with("product")
                   ? 1 + (it.schedule.find("split") != std::string::npos)
                   : 0;
      };
      return std::ranges::max_element(all, {}, merit) - all.begin();
    };
    return passes::compile(graph, target_, {.schedules = {.tuner = tuner, .contenders = SIZE_MAX}});
  }

  /// The schedules of the kernels for a body that reads `%a` and `%b`, and defines `%y`.
  std::vector<std::string> schedules(std::string_view a, std::string_view b,
                                     std::string_view body) {
    graph_ = ir::parse(
        fmt::format("kir 1\n%a: {} = input(0)\n%b: {} = input(1)\n{}\noutput %y", a, b, body));
    std::vector<std::string> all;
    for (const ir::Step& step : compile(graph_).steps) {
      all.push_back(std::get<ir::Launch>(step.action).schedule);
    }
    return all;
  }

  /// Checks the values too, and gives the schedules as one text.
  std::string check(std::string_view a, std::string_view b, std::string_view body) {
    std::string text;
    for (const std::string& schedule : schedules(a, b, body)) text += schedule + '\n';
    const Engine engine = [&](const ir::Graph& graph, const Tensors& inputs) {
      return run_program(graph, compile(graph), target_, inputs);
    };
    EXPECT_EQ(fault_of(graph_, engine), "") << a << ' ' << b << '\n' << body << '\n' << text;
    return text;
  }

 private:
  ir::Target target_ = target_named(GetParam());
  ir::Graph graph_;
};

INSTANTIATE_TEST_SUITE_P(, GeneratedProducts, testing::Values("cuda", "opencl", "avx2", "avx512"),
                         [](const auto& info) { return info.param; });

constexpr std::string_view two_matrices = "%y = matmul(%a, %b)";

// Integers give exact sums, so that a missed element shows.
TEST_P(GeneratedProducts, TileMatricesWithEveryKindOfEdge) {
  for (const auto& [m, k, n] : {std::array{3, 1, 3}, {8, 8, 64}, {13, 7, 37}, {35, 5, 130}}) {
    EXPECT_THAT(
        check(fmt::format("i32[{}, {}]", m, k), fmt::format("i32[{}, {}]", k, n), two_matrices),
        HasSubstr(k > 1 ? "product" : ""));
  }
  EXPECT_THAT(check("i32[2, 1, 5, 6]", "i32[3, 6, 9]", two_matrices), HasSubstr("product"));
  EXPECT_THAT(check("i32[7, 45]", "i32[9, 45]",
                    "%t = transpose(%b, permutation=[1, 0])\n%y = matmul(%a, %t)"),
              HasSubstr("product"));
}

TEST_P(GeneratedProducts, SplitALongSumOfFewRows) {
  EXPECT_THAT(check("i32[3, 4200]", "i32[4200, 4]", two_matrices), HasSubstr("split"));
}

TEST_P(GeneratedProducts, ConvolveInAllThreeDirections) {
  for (const std::string_view options :
       {"strides=[1, 1], padding=[1, 1], padding_end=[0, 0], dilations=[2, 2], flip=true",
        "strides=[2, 2], padding=[3, 1], padding_end=[2, 6], dilations=[1, 1]"}) {
    const auto conv = [&](std::string_view type, std::string_view kind) {
      return fmt::format("%y: {} = conv.{}(%a, %b, groups=2, {})", type, kind, options);
    };
    const std::string_view x = "i32[2, 6, 9, 11]";
    const std::string_view w = "i32[8, 3, 3, 3]";
    const std::string_view y = "i32[2, 8, 6, 8]";
    EXPECT_THAT(check(x, w, conv(y, "forward")), HasSubstr("product"));
    check(y, w, conv(x, "backward_data"));
    EXPECT_THAT(check(x, y, conv(w, "backward_filter")), HasSubstr("product"));
  }
}

TEST_P(GeneratedProducts, TakeTheirProducersAndEpiloguesIntoOneKernel) {
  const std::string_view body = R"(
    %x = neg(%a)
    %c = conv.forward(%x, %b, strides=[1], padding=[1], padding_end=[1], dilations=[1])
    %d = add(%c, 1)
    %y = max(%d, 0))";
  check("i32[2, 3, 20]", "i32[5, 3, 3]", body);
  EXPECT_THAT(schedules("f32[2, 3, 20]", "f32[5, 3, 3]", body),
              testing::ElementsAre(HasSubstr("product")));
}

TEST_P(GeneratedProducts, AreReducedAlongTheirRowsWithoutBeingStored) {
  constexpr std::string_view nearest = R"(
    %t = transpose(%b, permutation=[1, 0])
    %p = matmul(%a, %t)
    %d = neg(%p)
    %y = reduce.argmin(%d, axes=[1]))";
  for (const auto& [m, k, n] : {std::array{70, 5, 37}, {256, 8, 64}, {3, 4, 9}}) {
    const std::string a = fmt::format("i32[{}, {}]", m, k);
    check(a, fmt::format("i32[{}, {}]", n, k), nearest);
    check(fmt::format("f32[{}, {}]", m, k), fmt::format("f32[{}, {}]", k, n),
          "%p = matmul(%a, %b)\n%y = reduce.max(%p, axes=[1])");
  }
  // The first kernel packs the factor whose rows the lanes take.
  const std::vector kernels = schedules("f32[65536, 16]", "f32[500, 16]", nearest);
  ASSERT_EQ(kernels.size(), 2);
  EXPECT_TRUE(kernels[1].starts_with("product")) << kernels[1];
}

TEST(ThinProducts, AreTiledWithNoCopyOfALargeFactor) {
  for (const char* body :
       {"%b: f32[8000, 5000] = input(1)\n%y = matmul(%a, %b)",
        "%b: f32[5000, 8000] = input(1)\n%t = transpose(%b, permutation=[1, 0])\n"
        "%y = matmul(%a, %t)"}) {
    const ir::Graph graph =
        ir::parse(fmt::format("kir 1\n%a: f32[16, 8000] = input(0)\n{}\noutput %y", body));
    const ir::Program program = passes::compile(graph, ir::cpu_target(64));
    for (const ir::LogicalBuffer& buffer : program.buffers)
      EXPECT_TRUE(buffer.input || buffer.bytes < graph[1].type.bytes() / 10) << body;
    EXPECT_TRUE(std::ranges::any_of(program.steps, [](const ir::Step& step) {
      return std::get<ir::Launch>(step.action).schedule.starts_with("product");
    })) << body;
  }
}

TEST(Panels, AreWholeWhateverTheNumberOfColumns) {
  ir::Target target = ir::cpu_target(32);
  target.near_cache_bytes = 1 << 14;
  const ir::Graph graph = ir::parse(R"(kir 1
    %a: i32[17, 256] = input(0)
    %b: i32[256, 515] = input(1)
    %y = matmul(%a, %b)
    output %y)");
  const ir::Program program = passes::compile(graph, target);
  const auto& packing = std::get<ir::Launch>(program.steps.front().action);
  EXPECT_TRUE(packing.packs);
  EXPECT_THAT(program.buffers,
              testing::Contains(testing::Field(&ir::LogicalBuffer::bytes, 256 * 528 * 4)));
  const Engine engine = [&](const ir::Graph& it, const Tensors& inputs) {
    return run_program(it, program, target, inputs);
  };
  EXPECT_EQ(fault_of(graph, engine), "");
}

TEST(ThinProducts, HaveThePlainValues) {
  ir::Target target = ir::cpu_target(32);
  target.cache_bytes = 1 << 16;
  target.near_cache_bytes = 1 << 14;
  for (const char* body : {"%b: i32[700, 301] = input(1)\n%y = matmul(%a, %b)",
                           "%b: i32[301, 700] = input(1)\n%t = transpose(%b, permutation=[1, 0])\n"
                           "%y = matmul(%a, %t)"}) {
    const ir::Graph graph =
        ir::parse(fmt::format("kir 1\n%a: i32[11, 700] = input(0)\n{}\noutput %y", body));
    const Engine engine = [&](const ir::Graph& it, const Tensors& inputs) {
      return run_program(it, passes::compile(it, target), target, inputs);
    };
    EXPECT_EQ(fault_of(graph, engine), "") << body;
  }
}

TEST_P(GeneratedProducts, KeepTheirTilesWhereFusionWouldLoseThem) {
  EXPECT_THAT(schedules("f32[8, 64, 32, 32]", "f32[64, 32, 3, 3]",
                        "%y: f32[8, 32, 64, 64] = conv.backward_data(%a, %b, strides=[2, 2], "
                        "padding=[1, 1], padding_end=[1, 1], dilations=[1, 1])"),
              testing::Contains(HasSubstr("product")));
  EXPECT_THAT(schedules("f32[512, 512]", "f32[512, 512]",
                        "%c = matmul(%a, %b)\n%y = reduce.max(%c, axes=[1])"),
              testing::Contains(HasSubstr("product")));
}

}  // namespace
}  // namespace kiln::test
