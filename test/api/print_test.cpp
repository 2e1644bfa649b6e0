#include <complex>

#include "api/support.hpp"

namespace kiln::test {
namespace {

using Printing = OnEveryDevice;
KILN_ON_EVERY_DEVICE_SAMPLED(Printing);

TEST_P(Printing, AlignsAndNests) {
  EXPECT_EQ(printed(tensor<int>({1, -20, 3, 4}, {2, 2})), "[[  1 -20]\n [  3   4]]");
  EXPECT_EQ(printed(counting({2, 1, 2})), "[[[0 1]]\n\n [[2 3]]]");
  EXPECT_EQ(printed(tensor({true, true})), "[ True  True]");
  EXPECT_EQ(printed(tensor<std::int8_t>({65})), "[65]");
  EXPECT_EQ(printed(tensor<int>({}, {3, 0})), "[]");
}

TEST_P(Printing, GivesFloatsTheirShortestDigits) {
  EXPECT_EQ(printed(tensor({0.1F, 2.0F, -3.25F})), "[ 0.1   2.   -3.25]");
  EXPECT_EQ(printed(tensor({1 / 3.0, 0.5})), "[0.33333333 0.5       ]");
  EXPECT_EQ(printed(tensor({1.5F, nan, -inf})), "[ 1.5  nan -inf]");
  EXPECT_EQ(printed(tensor({1e-5, 1.5, 1e100})), "[1.0e-005 1.5e+000 1.0e+100]");
  EXPECT_EQ(printed(tensor({1e10})), "[1.e+10]");
  EXPECT_EQ(printed(tensor<float16>({0.1, 3.14159})), "[0.1  3.14]");
  EXPECT_EQ(printed(tensor<float16>({8768})), "[8768.]");
  EXPECT_EQ(printed(tensor<std::complex<float>>({{1, 2.5}, {-3, -4}})), "[ 1.+2.5j -3.-4.j ]");
}

TEST_P(Printing, WritesOneValueAsAScalar) {
  EXPECT_EQ(printed(tensor<float>({2}, {})), "2.0");
  EXPECT_EQ(printed(tensor<double>({1 / 3.0}, {})), "0.3333333333333333");
  EXPECT_EQ(printed(tensor<float>({1e20F}, {})), "1e+20");
  EXPECT_EQ(printed(tensor<std::complex<float>>({{1, -2}}, {})), "(1-2j)");
}

TEST_P(Printing, WrapsAndElides) {
  EXPECT_EQ(printed(counting(26)),
            "[ 0  1  2  3  4  5  6  7  8  9 10 11 12 13 14 15 16 17 18 19 20 21 22 23\n 24 25]");
  EXPECT_EQ(printed(counting(1001)), "[   0    1    2 ...  998  999 1000]");
  EXPECT_EQ(printed(counting({501, 2})),
            "[[   0    1]\n [   2    3]\n [   4    5]\n ...\n [ 996  997]\n [ 998  999]\n"
            " [1000 1001]]");
}

TEST_P(Printing, ComputesOnlyTheEdgesOfAHugeTensor) {
  EXPECT_TEXT(arange<std::int64_t>(1'000'000'000'000),
              "[0 1 2 ... 999999999997 999999999998 999999999999]");
}

}  // namespace
}  // namespace kiln::test
