// The schedules of scatters and histograms.

#include "passes/schedules_fixture.hpp"

namespace kiln::test {
namespace {

using namespace detail;

/// Scatters `count` values into %x, at unchecked positions below `places`.
std::string scatter_of(int count, int places, const char* dtype, const char* mode) {
  return fmt::format(R"(%raw: u8[{0}] = input(1)
      %values: {2}[{0}] = input(2)
      %at = rem(%raw, {1})
      %y = scatter.{3}(%x, %values, %at, checked=false)
      output %y)",
                     count, places, dtype, mode);
}

TEST_P(Schedules, ManyValuesIntoASmallTarget) {
  for (const char* dtype : {"u8", "i32", "f32"}) {
    for (const char* mode : {"add", "min", "max"}) {
      seen.clear();
      check({7}, scatter_of(5000, 9, dtype, mode), dtype);
      EXPECT_EQ(seen.find("reduction") == std::string::npos, !target.is_gpu()) << seen;
    }
  }
}

TEST_P(Schedules, HistogramsHavePrivateCopies) {
  for (const auto& [dtype, mode] : {std::pair{"i32", "add"}, {"u32", "min"}, {"i64", "max"}}) {
    seen.clear();
    check({70}, scatter_of(17001, 90, dtype, mode), dtype);
    const bool has_atomics = !target.is_gpu() || dtype != std::string_view("i64");
    EXPECT_EQ(seen.find("histogram") != std::string::npos, has_atomics) << seen;
  }
}

TEST_P(Schedules, ScattersWhosePositionsRepeat) {
  for (const char* dtype : {"u8", "f32"}) {
    for (const char* mode : {"assign", "add", "max"}) {
      check({40},
            fmt::format(R"(
        %raw: u8[900] = input(1)
        %values: {}[900] = input(2)
        %at = rem(%raw, 50)
        %y = scatter.{}(%x, %values, %at, checked=false, deterministic=true)
        output %y)",
                        dtype, mode),
            dtype);
    }
  }
}

TEST_P(Schedules, ScattersOfWholeRows) {
  for (const int width : {3, 16, 301}) {
    for (const char* mode : {"assign", "add"}) {
      check({9, width}, fmt::format(R"(
        %raw: u8[60, 1] = input(1)
        %values: i32[60, {0}] = input(2)
        %rows = rem(%raw, 11)
        %columns: i32[{0}] = iota()
        %y = scatter.{1}(%x, %values, %rows, %columns, checked=false)
        output %y)",
                                    width, mode));
    }
  }
  EXPECT_EQ(testing::Value(seen, testing::HasSubstr("bands")), !target.is_gpu()) << seen;
}

TEST_P(Schedules, RowsOfFloatsAreAddedInVectors) {
  for (const int width : {4, 30, 64}) {
    check({60, width},
          fmt::format(R"(
      %raw: u8[60, 1] = input(1)
      %values: f32[60, {0}] = cast(%x)
      %zero: f32[] = constant(0)
      %zeros: f32[9, {0}] = broadcast(%zero)
      %rows = rem(%raw, 9)
      %columns: i32[{0}] = iota()
      %y = scatter.add(%zeros, %values, %rows, %columns, checked=false)
      output %y)",
                      width),
          "i8");
  }
  EXPECT_EQ(vector_atomics > 0, target.vector_atomics);
}

TEST_P(Schedules, RowsThatOverlapAreNotScatteredSideBySide) {
  check({400}, R"(
    %raw: u8[60, 1] = input(1)
    %values: i32[60, 40] = input(2)
    %starts: i32[60, 1] = cast(%raw)
    %columns: i32[40] = iota()
    %at = add(%starts, %columns)
    %y = scatter.add(%x, %values, %at, checked=false)
    output %y)");
  EXPECT_THAT(seen, testing::Not(testing::HasSubstr("bands")));
}

}  // namespace
}  // namespace kiln::test
