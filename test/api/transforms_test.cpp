// Forward mode, pullbacks, vmap and checkpoints, alone and inside each other, and the structures
// that they take.

#include <map>

#include "api/support.hpp"

namespace kiln::test {
namespace {

using Transformations = OnEveryDevice;
KILN_ON_EVERY_DEVICE_SAMPLED(Transformations);

using D = Tensor<double>;

struct Layer {
  BOOST_HANA_DEFINE_STRUCT(Layer, (D, weights), (D, bias));
};

D wave(const Shape& shape, double phase = 0) { return sin(counting<double>(shape) + phase); }

#define EXPECT_CLOSE(a, b)               \
  EXPECT_EQ(D(a).shape(), D(b).shape()); \
  EXPECT_TRUE(allclose(a, b, {.rtol = 1e-10, .atol = 1e-12}))

/// A function with a loop, a moving subscript, a product and a captured tensor in it.
D recurrent(const D& x) {
  const D mix = wave({3, 3}, 5);
  return fori_loop(0, 4, x, [&](auto i, auto h) {
    h(i % 3) += 0.5;
    return D(tanh(matmul(mix, h)) * x);
  });
}

TEST_P(Transformations, PushTangentsForward) {
  const D a = wave({4}), b = wave({4}, 1), da = wave({4}, 2), db = wave({4}, 3);
  const auto f = [](const D& x, const D& y) { return std::tuple{x * y, sum(exp(x))}; };
  const auto [value, tangent] = jvp(f, std::tuple{a, b}, std::tuple{da, db});
  EXPECT_CLOSE(std::get<0>(value), a * b);
  EXPECT_CLOSE(std::get<0>(tangent), da * b + a * db);
  EXPECT_CLOSE(std::get<1>(tangent), sum(exp(a) * da));
  EXPECT_ERROR(jvp(f, std::tuple{a, b}, std::tuple{da, wave({3})}), ShapeError, "jvp");
}

TEST_P(Transformations, PullBackManyTimesAsTheAdjointOfForwardMode) {
  const D x = wave({3}), dx = wave({3}, 1);
  const auto [y, dy] = jvp(recurrent, std::tuple{x}, std::tuple{dx});
  const auto [same, pull] = vjp(recurrent, x);
  EXPECT_CLOSE(y, same);
  for (const double phase : {2.0, 3.0}) {
    const D g = wave({3}, phase);
    EXPECT_CLOSE(sum(std::get<0>(pull(g)) * dx), sum(g * dy));
  }
}

TEST_P(Transformations, MapAsAPlainLoopDoes) {
  const D xs = wave({5, 3});
  int calls = 0;
  const auto f = [&](const D& x) {
    ++calls;
    return D(sort(recurrent(x), 0) + x(argmax(x)));
  };
  const D ys = vmap(f)(xs);
  EXPECT_EQ(calls, 1);
  for (int i = 0; i < 5; ++i) {
    EXPECT_CLOSE(ys(i), f(xs(i)));
  }
  EXPECT_EQ(vmap(f)(zeros<double>({0, 3})).shape(), (Shape{0, 3}));
  EXPECT_ERROR(vmap([](const D& x) { return D(x * x(0).item()); })(xs), ValueError, "no value");
  EXPECT_ERROR(vmap([](const D& x, const D& y) { return D(x + y); })(xs, wave({4, 3})), ShapeError,
               "vmap");
}

TEST_P(Transformations, NestInAnyOrder) {
  const D xs = wave({4, 3});
  const auto loss = [](const D& x) { return sum(recurrent(x) * x); };
  const auto [each] = vmap(grad(loss))(xs);
  const auto [together] = grad([&](const D& all) { return sum(vmap(loss)(all)); })(xs);
  EXPECT_CLOSE(each, together);
  EXPECT_CLOSE(each(2), std::get<0>(grad(loss)(xs(2))));
}

TEST_P(Transformations, GiveJacobiansAndHessians) {
  const D m = wave({2, 3}), x = wave({3}, 1), square = wave({3, 3});
  EXPECT_CLOSE(jacobian([&](const D& v) { return matmul(m, v); })(x), m);
  EXPECT_CLOSE(jacobian([&](const D& v) { return matmul(v, m); })(wave({2})), transpose(m));
  EXPECT_CLOSE(hessian([&](const D& v) { return dot(v, matmul(square, v)); })(x),
               square + transpose(square));
}

TEST_P(Transformations, RecomputeInsideACheckpoint) {
  const auto block = [](D h) {
    for (int i = 0; i < 4; ++i) h = tanh(h * 1.5);
    return h;
  };
  const auto deep = [](const auto& layer) {
    return [=](D h) {
      for (int i = 0; i < 3; ++i) h = layer(h);
      return sum(h);
    };
  };
  const D x = wave({6});
  EXPECT_CLOSE(std::get<0>(grad(deep(checkpoint(block)))(x)), std::get<0>(grad(deep(block))(x)));
  EXPECT_CLOSE(vmap(checkpoint(block))(wave({2, 3})), block(wave({2, 3})));
}

TEST_P(Transformations, StopAtAConstantInsideALoop) {
  const auto f = [](const D& x) {
    return sum(fori_loop(0, 2, x, [](auto /*i*/, auto h) { return D(h * stop_gradient(h)); }));
  };
  EXPECT_TEXT(std::get<0>(grad(f)(tensor({2.0, 3.0}))), "[8. 27.]");
}

TEST_P(Transformations, TakeMapsAndStructs) {
  const std::map<std::string, Layer> model{{"first", {wave({2, 2}), wave({2})}},
                                           {"second", {wave({2, 2}, 1), wave({2}, 1)}}};
  const auto [slopes] = grad([](const auto& layers) {
    return sum(layers.at("first").weights * 3) + sum(layers.at("second").bias);
  })(model);
  const auto stepped = tree_map([](const D& x, const D& g) { return x - g; }, model, slopes);
  eval(stepped);
  EXPECT_CLOSE(stepped.at("first").weights, wave({2, 2}) - 3);
  EXPECT_CLOSE(stepped.at("first").bias, wave({2}));
  EXPECT_CLOSE(stepped.at("second").bias, wave({2}, 1) - 1);
  const std::map<std::string, Layer> other{{"first", model.at("first")},
                                           {"third", model.at("second")}};
  EXPECT_ERROR(tree_map([](const D& x, const D& y) { return x + y; }, model, other), ValueError,
               "tree_map");
}

}  // namespace
}  // namespace kiln::test
