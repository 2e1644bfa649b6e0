#include <gmock/gmock.h>

#include <fstream>

#include "ir/interpret/interpret.hpp"
#include "ir/regions.hpp"
#include "ir/support.hpp"
#include "ir/text/literal_text.hpp"
#include "ir/text/parse.hpp"
#include "ir/text/print.hpp"
#include "ir/text/syntax.hpp"
#include "support/source_file.hpp"

namespace kiln::detail::ir {
namespace {

using testing::HasSubstr;

std::string error_of(std::string_view text) {
  try {
    return "accepted:\n" + print(parse(text, "f.kir"));
  } catch (const ParseError& error) {
    return error.what();
  }
}

std::string replaced(std::string_view text, char from, std::string_view to) {
  std::string result;
  for (const char c : text) result += c == from ? to : std::string_view(&c, 1);
  return result;
}

// Users keep files, so none of these may change. New operations get a file of their own.
TEST(Text, ReadsAndWritesVersion1AsItAlwaysHas) {
  std::string all;
  for (const std::string name : {"version1", "loops", "matrices", "fourier"}) {
    const std::string text = kiln::test::source_file("test/ir/data/" + name + ".kir");
    EXPECT_EQ(print(parse(text)), text);
    all += text;
  }
  for (const std::string_view name : text::operation_names()) {
    if (name == "parameter") continue;  // it exists only while a lambda is traced
    EXPECT_TRUE(all.find(fmt::format("= {}(", name)) != std::string::npos) << name;
  }
}

TEST(Text, GivesAStoredLoopItsMeaning) {
  HostTensor ones({DType::f32, {5, 3}});
  for (int i = 0; i < 15; ++i) ones.set(i, {Literal::floating(DType::f32, 1)});
  const Graph graph = parse(kiln::test::source_file("test/ir/data/loops.kir"));
  const HostTensor sums = interpret(graph, {&ones, 1})[0];
  for (int i = 0; i < 15; ++i) EXPECT_EQ(sums.at(i).real.as_double(), i < 12 ? (i / 3) + 1 : 1);
}

/// The elements of all the outputs of a stored file, for the input [[4, 2], [2, 4]].
std::vector<double> stored_values(const std::string& name) {
  HostTensor a({DType::f64, {2, 2}});
  for (int i = 0; i < 4; ++i) a.set(i, {Literal::floating(DType::f64, i % 3 == 0 ? 4 : 2)});
  std::vector<double> values;
  for (const HostTensor& output :
       interpret(parse(kiln::test::source_file("test/ir/data/" + name)), {&a, 1})) {
    for (int i = 0; i < output.type.count(); ++i) values.push_back(output.at(i).real.as_double());
  }
  return values;
}

TEST(Text, GivesStoredMatricesAndTransformsTheirMeaning) {
  const auto near = [](const std::vector<double>& values) {
    return testing::Pointwise(testing::DoubleNear(1e-14), values);
  };
  // clang-format off
  EXPECT_THAT(stored_values("matrices.kir"), near({
      1, 0, 0, 1,   2, 0, 1, std::sqrt(3),   4, 2, -2, 2,   4, 2, 0.5, 3,
      -std::sqrt(5), -std::sqrt(0.6), 0, std::sqrt(2.4),   2, 6,   2, 6,   6, 2,   6, 2}));
  EXPECT_THAT(stored_values("fourier.kir"), near({
      12, 0, 0, 4,   16, 8, 8, 16,   0, 0, 0, -1,   0, -1,   0.5, 0, -0.5, 0}));
  // clang-format on
}

TEST(Text, InfersTypesAndTakesLiteralsAsOperands) {
  EXPECT_EQ(print(parse(R"(
    # before the version
    kir 1
    %x : f32[2,3,] = input(number=0)  # a comment
    %low = lt(%x, +1e-1)
    %7 = select(%low, 0, %x)
    %y = ldexp(
        %7,   # in brackets, lines go on
        0x10:i32,
    )
    output %y, %"low")")),
            R"(kir 1
%x: f32[2, 3] = input(0)
%1: f32[] = constant(0.1)
%low: bool[2, 3] = lt(%x, %1)
%3: f32[] = constant(0)
%4: f32[2, 3] = select(%low, %3, %x)
%5: i32[] = constant(16)
%y: f32[2, 3] = ldexp(%4, %5)
output %y, %low
)");
}

TEST(Text, TakesFilesAsEditorsSaveThem) {
  const std::string text = kiln::test::source_file("test/ir/data/version1.kir");
  const std::string plain = print(parse("kir 1\n%x: f32[2] = input(0)\noutput %x\n"));
  for (const std::string& variant :
       {replaced(text, '\n', "\r\n"), replaced(text, '\n', "\r"), replaced(text, '\n', " \t\n\n\t"),
        replaced(text, '\n', "# caf\xe9\n"), "\xef\xbb\xbf" + text,
        text.substr(0, text.size() - 1)}) {
    EXPECT_EQ(print(parse(variant)), text);
  }
  EXPECT_EQ(print(parse(replaced(plain, ' ', "\t"))), plain);
}

TEST(Text, ShowsThePlaceOfAnError) {
  EXPECT_EQ(error_of("\xef\xbb\xbfkir 1\r\n\r\n%\"\xce\xb1\"\t= neg(%b)\r\n"),
            "f.kir:3:12: `%b` is not defined above\n"
            "  %\"\xce\xb1\" = neg(%b)\n"
            "             ^");
  const std::string error =
      error_of("kir 1\n" + std::string(100000, ' ') + std::string(100000, 'x'));
  EXPECT_THAT(error, HasSubstr("f.kir:2:100001: "));
  EXPECT_LT(error.size(), 600);
}

TEST(Text, NamesTheCauseOfAnError) {
  const std::pair<std::string, const char*> files[] = {
      {"", "1:1: expected the first line `kir 1`, but found the end of the file"},
      {"kir 2\n", "1:5: this Kiln reads version 1 of the format, not `2`"},
      {std::string("\xff\xfek\0", 4), "UTF-16"},
      {"kir 1\n", "2:1: expected `%name = ...` or a last line `output %name`"},
      {"kir 1\n%x = constant(1)", "its type must be written"},
      {"kir 1\n%x: f32[] = input(0)\noutput %x\n%y = neg(%x)", "4:1: expected nothing after"},
  };
  for (const auto& [text, cause] : files) EXPECT_THAT(error_of(text), HasSubstr(cause));

  const std::pair<std::string, const char*> lines[] = {
      {"%x = neg(%x)", "3:1: `%x` is already defined on line 2"},
      {"%y = sum(%x)",
       "3:6: there is no operation `sum`; did you mean `reduce.sum` or `scan.sum`?"},
      {"%y = sqtr(%x)", "did you mean `sqrt`?"},
      {"%y = neg(x)", "3:10: expected `%name`, a number or `name=value`"},
      {"%y = neg(%x", "4:1: expected `,` or `)`"},
      {"%y-1 = neg(%x)", "put any other in quotes"},
      {"%y = neg(%x) // no", "a comment starts with `#`"},
      {"%y\xc2\xa0= neg(%x)", "3:3: unexpected U+00A0"},
      {"%\"caf\xe9\" = neg(%x)", "the byte 0xe9 is not UTF-8"},
      {"%\"a\\n\" = neg(%x)", "the escapes are"},
      {"%\"a = neg(%x)", "no closing quote"},
      {"%y: float[2] = input(1)", "expected an element type"},
      {"%y: f32 = input(1)", "expected a shape"},
      {"%y: f32[2.5] = input(1)", "3:9: expected an integer"},
      {"%y: f32[1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1] = input(1)", "at most 16 axes"},
      {"%y: f32[2] = input(0)", "3:14: input: number 0 is already taken"},
      {"%y: u8[] = constant(256)", "out of the range of u8"},
      {"%y: u8[] = constant(-1)", "out of the range of u8"},
      {"%y: f16[] = constant(70000)", "out of the range of f16"},
      {"%y: f32[] = constant(1,5)", "3:24: give this value a type"},
      {"%y = roll(%x, axis=0)", "roll: needs `shift=`"},
      {"%y = roll(%x, axis=0, axis=0)", "`axis` is given twice"},
      {"%y = sort(%x, axes=0)", "`sort` has no attribute `axes`; it has `axis`, `descending`"},
      {"%y: f32[2] = sort(%x, axis=0)", "gives a tuple"},
      {"%y: (f32[2]) = sort(%x, axis=0)", "has 2 results here, not 1"},
      {"%y: (f32[2], i32[2]) = sort(%x, axis=0)", "result 1 is i64[2], not i32[2]"},
      {"%y = sort(%x, axis=0)", "4:8: a tuple cannot be an output"},
      {"%y = scan.custom(%x, axis=0) { output %x }", "sees other values only as inputs"},
  };
  for (const auto& [line, cause] : lines) {
    EXPECT_THAT(error_of("kir 1\n%x: f32[2] = input(0)\n" + line + "\noutput %y\n"),
                HasSubstr(cause));
  }
}

TEST(Text, RefusesEveryTruncationOfARegion) {
  const std::string text = kiln::test::source_file("test/ir/data/version1.kir");
  for (std::size_t size = text.find("%42:"); size < text.find("%43:"); ++size) {
    EXPECT_THROW(parse(text.substr(0, size)), ParseError) << size;
  }
}

TEST(Text, KeepsToItsLimits) {
  const auto nested = [](int depth) {
    std::string text = "kir 1\n";
    for (int i = 0; i < depth; ++i) text += "%b: bool[] = input(0)\n%l = loop(%b) while {\n";
    text += "%b: bool[] = input(0)\noutput %b";
    for (int i = 0; i < depth; ++i) text += "} do { %b: bool[] = input(0)\noutput %b }\noutput %b";
    return text;
  };
  EXPECT_EQ(parse(nested(max_region_depth)).size(), 2);
  EXPECT_THAT(error_of(nested(100000)), HasSubstr("regions nest at most 64 deep"));

  std::ifstream endless("/dev/zero");
  EXPECT_THAT([&] { parse(endless, "-"); },
              testing::ThrowsMessage<ParseError>(HasSubstr("256 MiB")));
  std::ifstream folder("/");
  EXPECT_THROW(parse(folder, "/"), IoError);
}

TEST(Text, KeepsAnyLabel) {
  Graph graph;
  for (const std::string label : {"x", "x", "x.1", "", "0", "a\n\"\\#", "\xff\xce\xb1", "output"}) {
    graph.outputs.push_back(graph.add(op::Constant{}, {}));
    graph.labels[graph.outputs.back()] = label;
  }
  EXPECT_EQ(parse(print(graph)).labels, graph.labels);
}

TEST(Text, WritesLiteralsExactlyAndBriefly) {
  for (const DType dtype :
       {DType::f16, DType::bf16, DType::i16, DType::f32, DType::f64, DType::i64, DType::u64}) {
    const int spare = (8 * size_of(dtype)) - 16;
    for (std::uint64_t high = 0; high < 1 << 16; high += spare == 0 ? 1 : 16) {
      for (const std::uint64_t low : {0, 1}) {
        const Literal value{dtype, (high << spare) | low};
        if (text::parse_literal(to_string(value), dtype) != value) FAIL() << to_string(value);
      }
    }
  }
  EXPECT_EQ(to_string(Literal{DType::f32, 0x3f800001}), "1.0000001");
  EXPECT_EQ(to_string(Literal::floating(DType::f16, 0.1)), "0.1");
  EXPECT_EQ(to_string(Literal{DType::f32, 0xffc00000}), "-nan");
}

TEST(Text, IsDocumented) {
  const std::string page = kiln::test::source_file("docs/ir.md");
  for (const std::string_view name : text::operation_names()) {
    if (name != "parameter") {
      EXPECT_TRUE(page.find(fmt::format("`{}`", name)) != std::string::npos) << name;
    }
  }
  int examples = 0;
  for (std::size_t at = 0; (at = page.find("```\nkir 1", at + 1)) != std::string::npos;
       ++examples) {
    EXPECT_THAT(error_of(page.substr(at + 4, page.find("```", at + 4) - at - 4)),
                HasSubstr("accepted"));
  }
  EXPECT_GE(examples, 2);
}

}  // namespace
}  // namespace kiln::detail::ir
