#include "ir/interpret/interpret.hpp"

#include <gmock/gmock.h>

#include <cmath>
#include <sstream>

#include "ir/text/parse.hpp"
#include "ir/text/print.hpp"
#include "kiln/error.hpp"
#include "support/source_file.hpp"

namespace kiln::detail::ir {
namespace {

std::string text_of(const HostTensor& tensor) {
  std::string text;
  for (std::int64_t i = 0; i < tensor.type.count(); ++i) {
    text += (i > 0 ? " " : "") + to_string(tensor.at(i).real);
  }
  return text;
}

/// The elements of `%y`, given the rest of its definition and `%i`, which is 0 1 2.
std::string value_of(const std::string& definition) {
  return text_of(
      interpret(parse("kir 1\n%i: i32[3] = iota()\n%y" + definition + "\noutput %y"), {})[0]);
}

using Cases = std::initializer_list<std::pair<const char*, const char*>>;

void expect_values(Cases cases) {
  for (const auto& [definition, value] : cases)
    EXPECT_EQ(value_of(definition), value) << definition;
}

TEST(Interpreter, MakesIntegerOperationsTotal) {
  expect_values({
      {"= div(-2147483648:i32, -1)", "-2147483648"},
      {"= rem(-9223372036854775808:i64, -1)", "0"},
      {"= div(7, %i)", "0 7 3"},
      {"= rem(-7, %i)", "0 0 -1"},
      {"= neg(3:u8)", "253"},
      {"= abs(-128:i8)", "-128"},
      {"= shl(1:i8, 8)", "0"},
      {"= shr(-5:i16, -1)", "-1"},
      {"= shr(200:u8, 3)", "25"},
      {"= mul_hi(0xffffffffffffffff:u64, 16)", "15"},
      {"= popcount(-1:i16)", "16"},
      {"= pow(%i, -1)", "0 1 0"},
      {"= pow(-1:i8, -3)", "-1"},
      {"= pow(3:u8, 6)", "217"},
      {"= bit_not(true:bool)", "false"},
      {"= lt(1:u64, 0xffffffffffffffff)", "true"},
  });
}

TEST(Interpreter, RoundsAndSaturates) {
  expect_values({
      {": i8[] = cast(-1e9:f32)", "-128"},
      {": u64[] = cast(1.8446744073709552e19:f64)", "18446744073709551615"},
      {": i32[] = cast(nan:f32)", "0"},
      {": bool[] = cast(nan:f32)", "true"},
      {": f32[] = cast(0x8000008000000001:u64)", "9.223373e+18"},
      {"= round(2.5:f32)", "2"},
      {"= round(-0.5:f64)", "-0"},
      {"= max(1:f32, nan)", "nan"},
      {"= add(2048:f16, 1)", "2048"},
      {"= fma(1.0000001:f32, 1.0000001, -1.0000002)", "1.4210855e-14"},
      {"= sinpi(-3:f32)", "-0"},
      {"= cospi(1.5:f64)", "0"},
      {"= tanpi(1.5:f64)", "-inf"},
      {"= ldexp(1:f32, -149:i32)", "1e-45"},
  });
}

TEST(Interpreter, PadsAsNumPyDoes) {
  expect_values({
      {": i32[9] = pad.reflect(%i, before=[5])", "1 0 1 2 1 0 1 2 1"},
      {": i32[9] = pad.symmetric(%i, before=[5])", "1 2 2 1 0 0 1 2 2"},
      {": i32[9] = pad.wrap(%i, before=[5])", "1 2 0 1 2 0 1 2 0"},
      {": i32[6] = pad.edge(%i, before=[1])", "0 0 1 2 2 2"},
  });
}

TEST(Interpreter, ChecksOrClampsCoordinates) {
  expect_values({
      {"= gather(%i, -1)", "2"},
      {"= gather(%i, -1, checked=false)", "0"},
      {"= gather(%i, 0xffffffffffffffff:u64, checked=false)", "2"},
      {"= scatter.assign(%i, %i, 0)", "2 1 2"},
      {"= scatter.add(%i, %i, -1, checked=false)", "0 1 2"},
  });
  EXPECT_THROW(value_of("= gather(%i, 3)"), IndexError);
  EXPECT_THROW(value_of("= scatter.add(%i, 1, -4)"), IndexError);
}

TEST(Interpreter, PutsNanLastAndKeepsZerosInOrder) {
  const Graph graph = parse(R"(kir 1
    %x: f32[4] = input(0)
    %up = sort(%x, axis=0)
    %down = sort(%x, axis=0, descending=true)
    %1 = result(%up, 1)
    %2 = result(%down, 1)
    %3 = reduce.argmin(%x, axes=[0])
    output %1, %2, %3)");
  std::vector inputs{HostTensor({DType::f32, {4}})};
  int i = 0;
  for (const std::uint64_t bits : {0U, 0xffc00000U, 0x80000000U, 0xc0400000U}) {
    inputs[0].set(i++, {{DType::f32, bits}});
  }
  const std::vector<HostTensor> outputs = interpret(graph, inputs);
  EXPECT_EQ(text_of(outputs[0]), "3 0 2 1");
  EXPECT_EQ(text_of(outputs[1]), "1 0 2 3");
  EXPECT_EQ(text_of(outputs[2]), "1");
}

TEST(Interpreter, GivesVersion1ItsMeaning) {
  std::vector inputs{HostTensor({DType::f32, {2, 3}}), HostTensor({DType::i32, {2}})};
  int i = 0;
  for (const int value : {10, 30, 20, 0, 40, 5})
    inputs[0].set(i++, {Literal::integer(DType::f32, value)});
  inputs[1].set(0, {Literal::integer(DType::i32, -1)});
  const auto outputs =
      interpret(parse(kiln::test::source_file("test/ir/data/version1.kir")), inputs);

  // A line for each output: its name and its elements.
  std::istringstream lines(kiln::test::source_file("test/ir/data/version1.values"));
  for (const HostTensor& output : outputs) {
    std::string name, wanted;
    ASSERT_TRUE(std::getline(lines >> name >> std::ws, wanted));
    if (output.type.dtype == DType::f64) {
      const double value = std::stod(wanted);
      EXPECT_NEAR(output.at(0).real.as_double(), value, 1e-14 * std::abs(value)) << name;
    } else {
      EXPECT_EQ(text_of(output), wanted) << name;
    }
  }
  EXPECT_TRUE((lines >> std::ws).eof());
}

}  // namespace
}  // namespace kiln::detail::ir
