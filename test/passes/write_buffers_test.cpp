// Results that are larger than the cache, and whose rows do not start on lines. The interpreter
// checks that a store which claims to be aligned is so, and that none leaves its array.

#include <kiln/kiln.hpp>

#include "passes/schedules_fixture.hpp"
#include "support/retargeted_device.hpp"

namespace kiln::test {
namespace {

using testing::HasSubstr;

class WriteBuffers : public Schedules {
 protected:
  void expect_buffered(const Shape& shape, std::string_view body, std::string_view dtype = "i32") {
    seen.clear();
    check(shape, body, dtype);
    EXPECT_THAT(seen, HasSubstr("from a write buffer")) << shape << '\n' << body;
  }
};

NamedTarget with_small_cache(const char* name, int vector_bytes) {
  ir::Target target = ir::cpu_target(vector_bytes);
  target.cache_bytes = 1 << 16;
  return {name, target};
}

INSTANTIATE_TEST_SUITE_P(, WriteBuffers,
                         testing::Values(with_small_cache("avx2", 32),
                                         with_small_cache("avx512", 64)),
                         testing::PrintToStringParamName());

Shape rows_of(std::int64_t length) { return {(18000 / length) + 2, length}; }

TEST_P(WriteBuffers, Maps) {
  for (const int length : {10, 17, 101, 255}) {
    for (const char* dtype : {"i32", "f64"}) {
      expect_buffered(
          rows_of(length),
          fmt::format("%row: {}[{}] = input(1)\n%y = sub(%x, %row)\noutput %y", dtype, length),
          dtype);
    }
  }
}

TEST_P(WriteBuffers, RowsThatAreReducedFirst) {
  for (const int length : {3, 10, 17, 45, 101, 257, 1001, 4099, 9001})
    expect_buffered(rows_of(length), normalise);
}

TEST_P(WriteBuffers, ScansAlongEachAxis) {
  for (const int length : {3, 17, 101, 257, 1001}) expect_buffered(rows_of(length), scans(1));
  for (const Shape& shape :
       {Shape{9001, 3}, Shape{2050, 17}, Shape{2050, 51}, Shape{300, 257}, Shape{70, 2051}}) {
    expect_buffered(shape, scans(0));
  }
  expect_buffered({61, 100, 3}, scans(1));
}

TEST_P(WriteBuffers, SeveralResults) {
  expect_buffered(rows_of(301), R"(%a = scan.sum(%x, axis=1)
    %b = scan.max(%x, axis=1)
    %c: i64[61, 301] = cast(%a)
    output %b, %c)");
}

TEST_P(WriteBuffers, StencilsMeetTheirEdgesInOrder) {
  for (const char* mode : {"edge", "wrap"}) {
    expect_buffered({70, 301}, fmt::format(R"(%p: i32[72, 303] = pad.{}(%x, before=[1, 1])
      %a: i32[70, 301] = slice(%p, starts=[0, 0], steps=[1, 1])
      %b: i32[70, 301] = slice(%p, starts=[2, 2], steps=[1, 1])
      %y = sub(%a, %b)
      output %y)",
                                           mode));
  }
}

TEST_P(WriteBuffers, AreNotUsedForAlignedRowsOrInPlace) {
  check({300, 64}, scans(0));
  check({200, 110}, R"(%part: i32[200, 101] = slice(%x, starts=[0, 3], steps=[1, 1])
    %sums = scan.sum(%part, axis=1)
    %y: i32[200, 110] = update(%x, %sums, starts=[0, 3], steps=[1, 1])
    output %y)");
  EXPECT_THAT(seen, testing::AllOf(HasSubstr("streamed"), testing::Not(HasSubstr("write buffer"))));
}

// A core is many times slower where plain and streaming stores meet in one line.
TEST_P(WriteBuffers, StreamAllButTheLinesAtTheirEnds) {
  for (const int width : {3, 10, 24, 28, 33}) {
    const ir::Graph graph = ir::parse(fmt::format(
        "kir 1\n%x: f32[4000000, {}] = input(0)\n%y = scan.max(%x, axis=0)\noutput %y", width));
    const ir::Program program = detail::passes::compile(graph, target, {});
    const auto& kernel = *std::get<ir::Launch>(program.steps.back().action).kernel;
    std::map<bool, int> to_memory;
    for (const auto& in : kernel.code) {
      if (in.opcode == detail::kernel::Opcode::store &&
          kernel.arrays[in.access.array].space == detail::kernel::Space::global) {
        ++to_memory[in.access.streaming];
      }
    }
    EXPECT_GT(to_memory[true], 0) << width;
    const bool is_aligned = width * 4 % target.vector_bytes == 0;
    EXPECT_EQ(to_memory[false], is_aligned ? 0 : 2 * 64 / target.vector_bytes) << width;
  }
}

// Groups on different cores share the lines at their ends.
TEST_P(WriteBuffers, OnRealCores) {
  const DeviceScope scope{retargeted(device("cpu"), target)};
  for (const std::int64_t length : {3, 17, 101, 1001, 40001}) {
    const std::int64_t rows = (400000 / length) + 1;
    const Tensor<int> x = reshape(arange<int>(rows * length) % 7, {rows, length});
    std::vector<int> along = x.to_vector();
    std::vector<int> down = along;
    for (std::int64_t i = 1; i < rows * length; ++i) {
      if (i % length > 0) along[i] += along[i - 1];
      if (i >= length) down[i] += down[i - length];
    }
    EXPECT_EQ(astype<int>(cumsum(x, 1)).to_vector(), along) << length;
    EXPECT_EQ(astype<int>(cumsum(x, 0)).to_vector(), down) << length;
  }
}

}  // namespace
}  // namespace kiln::test
