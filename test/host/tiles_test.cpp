// Products whose shapes make Kiln cut them in each of its ways, given enough cores. Each is
// compared with a generated kernel's, exactly, since all sums are of small integers.

#include <random>

#include "api/support.hpp"
#include "runtime/vendor/conv_tiles.hpp"

namespace kiln::test {
namespace {

class HostTiles : public testing::Test {
 protected:
  template <class T = float>
  Tensor<T> data(const Shape& shape) {
    std::vector<T> values(zeros<T>(shape).size());
    for (T& value : values) value = static_cast<T>(static_cast<int>(random_() % 7) - 3);
    return tensor(values, shape);
  }

  template <class Product>
  static void check(const Product& product) {
    const auto given = product().to_vector();
    const OptionsScope generated{{.libraries = false}};
    EXPECT_TRUE(given == product().to_vector());
  }

  void check_each_kind(const Shape& x_shape, const Shape& w_shape, const nn::ConvOptions& options) {
    SCOPED_TRACE(to_string(x_shape));
    const Tensor x = data(x_shape);
    const Tensor w = data(w_shape);
    const Tensor bias = data(w_shape[0]);
    const Tensor y = data(nn::conv(x, w, options).shape());
    check([&] { return Tensor(nn::relu(nn::conv(x, w, bias, options))); });
    check([&] { return nn::conv_backward_data(y, w, x_shape, options); });
    check([&] { return nn::conv_backward_filter(x, y, w_shape, options); });
  }

 private:
  DeviceScope cpu_{"cpu"};
  std::minstd_rand random_;
};

TEST_F(HostTiles, OfMatricesCoverRowsColumnsBatchesAndSums) {
  const Tensor a = data({131, 6000});
  const Tensor b = data<double>({5000, 130});
  const Tensor c = data({5, 150, 129});
  check([&] { return matmul(a, transpose(a)); });
  check([&] { return matmul(transpose(b), b); });
  const Tensor aliasing = data({600, 768});
  const Tensor d = data({600, 400});
  check([&] { return matmul(transpose(d), aliasing(slice(), slice(1, {}))); });
  check([&] { return matmul(c, swapaxes(c, 1, 2)); });
}

TEST_F(HostTiles, OfConvolutionsCoverRowsChannelsAndGroups) {
  check_each_kind({1, 16, 203, 40}, {16, 16, 3, 3},
                  {.stride = {3, 1}, .padding = {2, 1}, .padding_end = 0, .dilation = {2, 1}});
  check_each_kind({1, 136, 3, 9}, {200, 136, 3, 3}, {.padding = 1});
  check_each_kind({1, 160, 3, 50}, {320, 16, 3, 3}, {.padding = 1, .groups = 10});
}

/// Whatever the geometry, a tile is a convolution, and has the windows that the whole has there.
TEST(HostConvTiles, MeetTheRowsThatTheirWindowsCover) {
  namespace ir = detail::ir;
  using ir::op::ConvKind;
  std::minstd_rand random;
  const auto below = [&](int end) { return static_cast<std::int64_t>(random() % end); };
  const auto dense = [](const Shape& shape) {
    return ir::Strides{shape, ir::row_major_strides(shape)};
  };
  constexpr std::int64_t width = 100'000;
  int cut = 0;
  for (int i = 0; i < 600; ++i) {
    const ir::op::Conv conv{static_cast<ConvKind>(i % 3),
                            {1 + below(4), 1},
                            {below(5), 0},
                            {below(5), 0},
                            {1 + below(2), 1}};
    const Shape x{1, 16, 9 + below(30), width};
    const Shape w{16, 16, 1 + below(4), 1};
    const Shape y = ir::conv_shape(conv, x, w);
    const bool gives_x = conv.kind == ConvKind::backward_data;
    const bool gives_w = conv.kind == ConvKind::backward_filter;
    const ir::ProductCall call{conv,
                               {detail::DType::f32, gives_x ? x : (gives_w ? w : y)},
                               {dense(gives_x ? y : x), dense(gives_w ? y : w)}};
    const auto tiles = detail::runtime::vendor::conv_tiles(call, 24);
    cut += tiles.size() > 1 ? 1 : 0;
    std::int64_t taps = 0, next_row = 0;
    const auto taps_in = [](const ir::op::Conv& c, const ir::ConvRoles<Shape>& shapes) {
      std::int64_t count = 0;
      for (std::int64_t at = 0; at < shapes.y[2] * shapes.w[2]; ++at) {
        const std::int64_t row =
            (at / shapes.w[2] * c.strides[0]) + (at % shapes.w[2] * c.dilations[0]) - c.padding[0];
        count += row >= 0 && row < shapes.x[2] ? 1 : 0;
      }
      return count;
    };
    for (const auto& tile : tiles) {
      const auto& views = tile.views;
      ASSERT_EQ(ir::conv_shape(tile.conv, views.x.shape, views.w.shape), views.y.shape);
      ASSERT_EQ((views.x.offset / width) - tile.conv.padding[0],
                (views.y.offset / width * conv.strides[0]) - conv.padding[0]);
      const ir::Strides& own = gives_x ? views.x : views.y;
      ASSERT_EQ(std::exchange(next_row, next_row + own.shape[2]), own.offset / width);
      taps += taps_in(tile.conv, {views.x.shape, views.w.shape, views.y.shape});
    }
    ASSERT_EQ(next_row, (gives_x ? x : y)[2]);
    ASSERT_EQ(taps, taps_in(conv, {x, w, y}));
  }
  EXPECT_GT(cut, 200);
}

}  // namespace
}  // namespace kiln::test
