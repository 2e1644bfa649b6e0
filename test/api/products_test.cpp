#include <complex>

#include "api/support.hpp"

namespace kiln::test {
namespace {

using Products = OnEveryDevice;
KILN_ON_EVERY_DEVICE_SAMPLED(Products);

using ProductsAnywhere = OnEveryDevice;
KILN_ON_EVERY_DEVICE(ProductsAnywhere);

TEST_P(ProductsAnywhere, NeverStoreTheirTerms) {
  const Tensor a = counting<float>({64, 64});
  eval(a);
  reset_stats();
  const auto before = stats().live_bytes;
  const Tensor product = matmul(a, eye<float>(64));
  EXPECT_EQ(product.to_vector(), a.to_vector());
  EXPECT_LE(stats().peak_bytes - before, 8 * 64 * 64 * 4);
}

TEST_P(Products, FollowNumPyInEveryRank) {
  const Tensor a = counting({2, 3});
  const Tensor v = tensor<int>({1, 0, 2});
  EXPECT_TEXT(matmul(a, counting({3, 2})), "[[10 13] [28 40]]");
  EXPECT_TEXT(matmul(a, v), "[4 13]");
  EXPECT_TEXT(matmul(v, transpose(a)), "[4 13]");
  EXPECT_TEXT(matmul(v, v), "5");
  EXPECT_TEXT(matmul(counting({2, 1, 1, 2}), counting({3, 2, 1})),
              "[[[[1]] [[3]] [[5]]] [[[3]] [[13]] [[23]]]]");
  EXPECT_TEXT(dot(v, v), "5");
  EXPECT_TEXT(dot(full<int>({}, 2), v), "[2 0 4]");
  EXPECT_TEXT(dot(counting({2, 2}), counting({3, 2, 1})), "[[[1] [3] [5]] [[3] [13] [23]]]");
  EXPECT_TEXT(outer(counting({2, 1}), v), "[[0 0 0] [1 0 2]]");
  const Shape deepest{2, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 3};
  EXPECT_TEXT(flatten(matmul(reshape(a, deepest), counting({3, 2}))), "[10 13 28 40]");
  EXPECT_TEXT(matmul(zeros<int>({2, 0}), zeros<int>({0, 2})), "[[0 0] [0 0]]");
  EXPECT_EQ(matmul(zeros<int>({0, 3}), v).to_vector().size(), 0U);
}

TEST_P(Products, TakeEveryType) {
  using Complex = std::complex<float>;
  const Tensor z = tensor<Complex>({{1, 2}, {3, -1}});
  EXPECT_EQ(dot(z, z).item(), Complex(5, -2));
  EXPECT_EQ(dot(tensor<std::int8_t>({100, 100}), tensor<std::int8_t>({2, 1})).item(), 44);
  EXPECT_EQ(matmul(tensor<bool>({true, true, false, true}, {2, 2}), tensor<bool>({true, false}))
                .to_vector(),
            (std::vector{true, false}));
  // A sum in 16 bits would stop at 2048, or at 256.
  EXPECT_EQ(static_cast<float>(dot(ones<float16>(4096), ones<float16>(4096)).item()), 4096);
  EXPECT_EQ(static_cast<float>(dot(ones<bfloat16>(4096), ones<bfloat16>(4096)).item()), 4096);
  static_assert(holds<decltype(matmul(counting(1), counting<float>(1))), float>);
}

TEST_P(Products, ConvolveWithUnequalPadding) {
  const nn::ConvOptions options{.stride = 2, .padding = 0, .padding_end = 1};
  const Tensor x = counting<float>(4) + 1;
  EXPECT_TEXT(nn::conv(reshape(x, {1, 1, 4}), ones<float>({1, 1, 3}), options), "[[[6. 7.]]]");
  const auto flat = [&](const Shape& data, const Shape& filter) {
    return flatten(nn::conv(broadcast_to(x, data), ones<float>(filter), options));
  };
  EXPECT_TEXT(flat({1, 1, 4, 4}, {1, 1, 3, 3}), "[18. 21. 12. 14.]");
  EXPECT_TEXT(flat({1, 1, 4, 4, 4}, {1, 1, 3, 3, 3}), "[54. 63. 36. 42. 36. 42. 24. 28.]");
}

TEST_P(Products, ConvolveWithEachOption) {
  const Tensor x = counting({1, 1, 5});
  const Tensor w = tensor<int>({1, 10}, {1, 1, 2});
  EXPECT_TEXT(nn::conv(x, w), "[[[10 21 32 43]]]");
  EXPECT_TEXT(nn::conv(x, w, {.flip = true}), "[[[1 12 23 34]]]");
  EXPECT_TEXT(nn::conv(x, w, {.padding = 1, .dilation = 3}), "[[[20 30 41 2]]]");
  EXPECT_TEXT(
      nn::conv(counting({1, 2, 2}), counting({2, 1, 2}), tensor<int>({100, 200}), {.groups = 2}),
      "[[[101] [213]]]");
  EXPECT_TEXT(nn::conv_transpose(counting({1, 1, 3}) + 1, w, {.stride = 3}),
              "[[[1 10 0 2 20 0 3 30]]]");
  EXPECT_TEXT(nn::conv_backward_data(ones<int>({1, 1, 2}), w, {1, 1, 5}, {.stride = 2}),
              "[[[1 10 1 10 0]]]");
  EXPECT_TEXT(nn::conv_backward_filter(x, ones<int>({1, 1, 2}), {1, 1, 2}, {.stride = 2}),
              "[[[2 4]]]");
}

TEST_P(Products, ConvolveOnes) {
  const Tensor line = nn::conv(ones<float>({100, 128, 32}), ones<float>({256, 128, 3}));
  EXPECT_EQ(line.shape(), (Shape{100, 256, 30}));
  EXPECT_TRUE(all(line == 384).item());

  const int batch = device().is_gpu() ? 32 : 1;
  const Tensor volume = nn::relu(nn::conv(ones<float>({batch, 3, 64, 64, 64}),
                                          ones<float>({32, 3, 4, 4, 4}), ones<float>(32)));
  EXPECT_EQ(volume.shape(), (Shape{batch, 32, 61, 61, 61}));
  EXPECT_TRUE(all(volume == 193).item());
}

TEST_P(Products, RunWithTheirNeighboursAsOneKernel) {
  const Tensor x = counting<float>({2, 3, 8, 8});
  const Tensor w = counting<float>({4, 3, 3, 3});
  const Tensor bias = counting<float>(4);
  const Tensor y = nn::relu(nn::conv(-x, w, bias, {.padding = 1}));
  EXPECT_FUSED_KERNELS(1, y);
  EXPECT_EQ(max(y).item(), 0);
}

TEST(ProductErrors, SayWhichExtentsDisagree) {
  const Tensor x = zeros<float>({2, 3, 8, 8});
  const Tensor w = zeros<float>({4, 3, 3, 3});
  EXPECT_ERROR(
      matmul(zeros<int>({2, 3}), zeros<int>({4, 5})), ShapeError,
      "matmul of the shapes (2, 3) and (4, 5): the first has 3 columns, but the second has 4 rows");
  EXPECT_ERROR(matmul(zeros<int>({2, 1, 1}), zeros<int>({3, 1, 1})), ShapeError, "(2,) and (3,)");
  EXPECT_ERROR(matmul(zeros<int>({}), zeros<int>(1)), ShapeError, "no axes");
  EXPECT_ERROR(dot(zeros<int>({2, 3}), zeros<int>({2, 4, 5})), ShapeError, "3 columns");
  EXPECT_ERROR(nn::conv(x, zeros<float>({4, 2, 3, 3})), ShapeError,
               "3 channels, but the filter takes 2");
  EXPECT_ERROR(nn::conv(x, w, {.dilation = {1, 4}}), ShapeError, "axis 3 the filter spans 9");
  EXPECT_ERROR(nn::conv(x, w, {.groups = 3}), ShapeError, "4 channels on axis 0 do not make 3");
  EXPECT_ERROR(nn::conv(x, w, {.stride = {1, 1, 1}}), ShapeError, "3 values, for 2 spatial axes");
  EXPECT_ERROR(nn::conv(x, w, {.stride = 0}), ValueError, "stride = 0");
  EXPECT_ERROR(nn::conv(x, w, {.padding = INT64_MAX}), ShapeError, "padding");
  EXPECT_ERROR(nn::conv(x, w, zeros<float>(3)), ShapeError, "(3,), but there are 4 output");
  EXPECT_ERROR(nn::conv(x(0), w), ShapeError, "the filter has rank 4, but the data has rank 3");
  EXPECT_ERROR(nn::conv_backward_data(zeros<float>({2, 4, 6, 5}), w, x.shape()), ShapeError,
               "(2, 4, 6, 6), not (2, 4, 6, 5)");
  EXPECT_ERROR(nn::conv_transpose(x, w), ShapeError, "3 channels, but the filter has 4");
  EXPECT_ERROR(OptionsScope({.workspace_limit = -1}), ValueError, "workspace_limit");
}

}  // namespace
}  // namespace kiln::test
