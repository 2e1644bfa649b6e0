#include "api/contraction_order.hpp"
#include "api/support.hpp"

namespace kiln::test {
namespace {

using Matrices = OnEveryDevice;
KILN_ON_EVERY_DEVICE_SAMPLED(Matrices);

TEST_P(Matrices, HaveTriangles) {
  const Tensor x = counting({2, 3}) + 1;
  EXPECT_TEXT(tril(x), "[[1 0 0] [4 5 0]]");
  EXPECT_TEXT(triu(x, 1), "[[0 2 3] [0 0 6]]");
  EXPECT_TEXT(tril(x, INT64_MAX), text(x));
  EXPECT_TEXT(triu(x, INT64_MIN), text(x));
  EXPECT_TEXT(tril(full<float>({1, 2, 2}, nan), -1), "[[[0. 0.] [nan 0.]]]");
  EXPECT_ERROR(tril(tensor(1)), ShapeError, "tril: axis -1");
}

TEST_P(Matrices, HaveDiagonals) {
  const Tensor x = counting({2, 2, 3});
  EXPECT_TEXT(diagonal(x), "[[0 9] [1 10] [2 11]]");
  EXPECT_TEXT(diagonal(x, 1, -2, -1), "[[1 5] [7 11]]");
  EXPECT_EQ(diagonal(x, INT64_MIN).shape(), Shape({3, 0}));
  EXPECT_TEXT(trace(x, 0, 1, 2), "[4 16]");
  EXPECT_EQ(trace(zeros<float>({0, 3})).item(), 0);
  EXPECT_TEXT(diag(tensor({1, 2}), -1), "[[0 0 0] [1 0 0] [0 2 0]]");
  EXPECT_TEXT(diag(x(1), 2), "[8]");
  EXPECT_TEXT(diag(zeros<int>(0), 1), "[[0]]");
  static_assert(holds<decltype(trace(x)), std::int64_t>);
  EXPECT_ERROR(diagonal(x, 0, 1, -2), ShapeError, "diagonal: ");
  EXPECT_ERROR(diag(x), ShapeError, "neither a vector's nor a matrix's");
  EXPECT_ERROR(diag(tensor({1}), INT64_MIN), ShapeError, "diag: ");
}

TEST_P(Matrices, HaveOtherProducts) {
  EXPECT_TEXT(kron(tensor({1, 10}), counting({2, 2})), "[[0 1 0 10] [2 3 20 30]]");
  EXPECT_TEXT(cross(counting({3, 2}), tensor({1, 0, 0}), 0), "[[0 0] [4 5] [-2 -3]]");
  const Tensor z = complex(tensor({1.0, 0.0}), tensor({2.0, 3.0}));
  EXPECT_EQ(vecdot(z, z).item(), 14.0);
  EXPECT_TEXT(tensordot(counting({2, 3}), counting({3, 2, 2}), {0, 1}, {1, 0}), "[100 115]");
  EXPECT_TEXT(tensordot(tensor({1, 2}), tensor({3, 4}), 0), "[[3 4] [6 8]]");
  EXPECT_ERROR(cross(z, z), ShapeError, "does not have 3 elements");
  EXPECT_ERROR(vecdot(z, tensor({1.0})), ShapeError, "differ along axis -1");
  EXPECT_ERROR(tensordot(z, counting(3), 1), ShapeError, "do not match");
}

using Einsum = OnEveryDevice;
KILN_ON_EVERY_DEVICE_SAMPLED(Einsum);

TEST_P(Einsum, ReadsNumPysNotation) {
  const Tensor a = counting({2, 2}), stack = counting({3, 2, 2});
  EXPECT_EQ(einsum("ii", a).item(), 3);
  EXPECT_TEXT(einsum("ba", a), "[[0 2] [1 3]]");
  EXPECT_TEXT(einsum("...ii -> i...", stack), "[[0 4 8] [3 7 11]]");
  EXPECT_TEXT(einsum("...ij,jk", stack, a), text(matmul(stack, a)));
  EXPECT_TEXT(einsum("ij,jk,kl->li", a, a, a), "[[6 22] [11 39]]");
  EXPECT_TEXT(einsum("ij,ij->i", a, counting({2, 1}) + 1), "[1 10]");
  EXPECT_TEXT(einsum(",i", tensor(0.5), tensor({2, 3})), "[1. 1.5]");
  EXPECT_TEXT(einsum("ij,jk", zeros<int>({1, 0}), zeros<int>({0, 2})), "[[0 0]]");
  EXPECT_TEXT(einsum("ij,jk", a > 1, a > 0), "[[False False] [True True]]");
}

TEST_P(Einsum, SaysWhatIsWrong) {
  const Tensor a = counting({2, 3});
  EXPECT_ERROR(einsum("ij,jk", a), ValueError, "names 2 operands, and is given 1");
  EXPECT_ERROR(einsum("i1", a), ValueError, "expected letters");
  EXPECT_ERROR(einsum("ij->ii", a), ValueError, "has 'i' twice");
  EXPECT_ERROR(einsum("ij->k", a), ValueError, "no operand has 'k'");
  EXPECT_ERROR(einsum("...j->j", a), ValueError, "lacks '...'");
  EXPECT_ERROR(einsum("ijk", a), ShapeError, "does not fit the shape (2, 3)");
  EXPECT_ERROR(einsum("ii", a), ShapeError, "'i' has the extent 2, and also 3");
  EXPECT_ERROR(einsum("ij,jk", a, a), ShapeError, "'j' has the extent 3, and also 2");
}

TEST_P(Einsum, NeverMakesALargeProductThatItCanAvoid) {
  // From left to right, the first product would have 2^40 elements.
  const Tensor tall = ones<float>({1 << 20, 2});
  EXPECT_EQ(einsum("ia,ja,jb,ib", tall, tall, tall, tall).item(), 0x1p42F);
}

TEST(ContractionOrder, IsTheCheapestOfAChain) {
  using namespace detail::ops;
  const std::vector<LabelSet> chain{0b0011, 0b0110, 0b1100};
  const auto first_pair = [&](const std::vector<std::int64_t>& extents) {
    return contraction_order(chain, 0b1001, extents).at(0);
  };
  EXPECT_EQ(first_pair({10, 100, 5, 50}), FactorPair(0, 1));
  EXPECT_EQ(first_pair({50, 5, 100, 10}), FactorPair(1, 2));
}

}  // namespace
}  // namespace kiln::test
