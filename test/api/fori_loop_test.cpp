// Loops that are recorded once, and subscripts whose values are on the device.

#include "api/support.hpp"

namespace kiln::test {
namespace {

using ForiLoop = OnEveryDevice;
KILN_ON_EVERY_DEVICE_SAMPLED(ForiLoop);

using D = Tensor<double>;
using I = Tensor<std::int64_t>;

TEST_P(ForiLoop, CallsItsBodyOnce) {
  int calls = 0;
  const Tensor x = counting({4, 2});
  const Tensor sums = fori_loop(1, 4, x, [&](auto i, auto y) {
    ++calls;
    y(i) += y(i - 1);
    return y;
  });
  EXPECT_TEXT(sums, "[[0 1] [2 4] [6 9] [12 16]]");
  EXPECT_TEXT(x, "[[0 1] [2 3] [4 5] [6 7]]");
  EXPECT_EQ(calls, 1);
}

TEST_P(ForiLoop, CarriesAStructureWhosePartsTradePlaces) {
  const auto [a, b] = fori_loop(0, 50, std::tuple{zeros<std::int64_t>({}), ones<std::int64_t>({})},
                                [](auto /*i*/, auto state) {
                                  auto& [before, now] = state;
                                  return std::tuple{now, I(before + now)};
                                });
  EXPECT_EQ(a.item(), 12586269025);
  EXPECT_EQ(b.item(), 20365011074);
}

TEST_P(ForiLoop, PlansNothingForNewBoundsAndCaptures) {
  const auto power = [](int n, double base, const D& step) {
    return fori_loop(0, n, ones<double>(3), [&](auto /*i*/, auto x) { return D(x * base + step); });
  };
  EXPECT_TEXT(power(3, 2, counting<double>({3})), "[8. 15. 22.]");
  const auto plans = stats().plans_made;
  EXPECT_EQ(power(2, 3, counting<double>({3})).to_vector(), (std::vector{9.0, 13.0, 17.0}));
  EXPECT_EQ(power(-1, 3, counting<double>({3})).to_vector(), (std::vector{1.0, 1.0, 1.0}));
  EXPECT_EQ(stats().plans_made, plans);
}

TEST_P(ForiLoop, NestsAndTakesBoundsFromTensors) {
  const I pairs = fori_loop(0, sum(counting({5})), zeros<std::int64_t>({}), [](auto i, auto outer) {
    return fori_loop(0, i, outer, [&](auto j, auto inner) { return I(inner + i * j); });
  });
  EXPECT_EQ(pairs.item(), 870);
}

TEST_P(ForiLoop, TestsItsConditionBeforeEachTurn) {
  const auto halved = [](double start) {
    return fori_loop(
        0, 100, full<double>(2, start), [](auto /*i*/, auto x) { return D(x / 2); },
        [](const auto& x) { return max(x) < 1; });
  };
  EXPECT_TEXT(halved(12), "[0.75 0.75]");
  EXPECT_TEXT(halved(0.5), "[0.5 0.5]");
}

TEST_P(ForiLoop, HoldsProductsSortsAndCustomOperations) {
  CustomOpDefinition definition;
  definition.shape = [](std::span<const TensorType> in) { return std::vector{in[0]}; };
  definition.host = [](const auto& in, const auto& out) {
    std::ranges::transform(in[0].template elements<double>(),
                           out[0].template elements<double>().begin(),
                           [](double v) { return v + 1; });
  };
  const CustomOp plus_one = custom_op("plus_one", definition);
  const D swap = tensor({0.0, 1.0, 1.0, 0.0}, {2, 2});
  const D y = fori_loop(0, 3, counting<double>({2}),
                        [&](auto /*i*/, auto x) { return D(matmul(swap, plus_one(sort(x, 0)))); });
  EXPECT_TEXT(y, "[4. 3.]");
}

TEST_P(ForiLoop, HasTheGradientOfThePlainLoop) {
  const D x = sin(counting<double>({6, 3}));
  const auto turn = [](const auto& i, D y, const D& rate) {
    y(i) = tanh(y(i - 1) * rate + y(i));
    return y;
  };
  const auto plain = [&](D y, const D& rate) {
    for (int i = 1; i < 6; ++i) y = turn(i, y, rate);
    return sum(y * y);
  };
  const auto [for_y, for_rate] = grad(plain)(x, x(1));
  for (const bool is_counted : {true, false}) {
    const auto rolled = [&](const D& start, const D& rate) {
      const auto body = [&](auto i, auto y) { return turn(i, y, rate); };
      const D y =
          is_counted ? fori_loop(1, 6, start, body) : fori_loop(1, full<int>({}, 6), start, body);
      return sum(y * y);
    };
    const auto [y, rate] = grad(rolled)(x, x(1));
    EXPECT_TRUE(allclose(y, for_y, {.rtol = 1e-12}));
    EXPECT_TRUE(allclose(rate, for_rate, {.rtol = 1e-12}));
  }
}

TEST_P(ForiLoop, RefusesWhatItCannotRecord) {
  const D x = counting<double>({3});
  EXPECT_ERROR(fori_loop(0, 3, x, [](auto i, auto y) { return D(y + i.item()); }), ValueError,
               "no value to read");
  EXPECT_ERROR(fori_loop(0, 3, x, [](auto /*i*/, auto y) { return D(y(slice(2))); }), ShapeError,
               "fori_loop");
  EXPECT_ERROR(fori_loop(0, counting({2}), x, [](auto /*i*/, auto y) { return y; }), ShapeError,
               "one integer");
  const auto until = [](const D& y) {
    return sum(fori_loop(
        0, 3, y, [](auto /*i*/, auto z) { return D(z * z); },
        [](const auto& z) { return max(z) > 9; }));
  };
  EXPECT_ERROR(grad(until)(x), ValueError, "until");
}

TEST_P(ForiLoop, ReportsABadSubscriptOfAnyTurnAtTheRead) {
  const D x = counting<double>({3});
  const D total =
      fori_loop(0, 5, zeros<double>({}), [&](auto i, auto s) { return D(s + x(4 - i)); });
  EXPECT_ERROR(total.item(), IndexError, "out of range");
}

using DeviceSubscripts = OnEveryDevice;
KILN_ON_EVERY_DEVICE_SAMPLED(DeviceSubscripts);

TEST_P(DeviceSubscripts, ReadAndAssignAsIntegersDo) {
  Tensor x = counting({3, 4});
  const Tensor one = tensor({1}, {});
  EXPECT_TEXT(x(one, slice({}, {}, -2)), "[7 5]");
  EXPECT_TEXT(x(-one, newaxis, one), "[9]");
  EXPECT_TEXT(x(slice(), slice_at(one, 2)), "[[1 2] [5 6] [9 10]]");
  EXPECT_TEXT(x(slice_at(-2, 2), 0), "[4 8]");
  EXPECT_TEXT(x(tensor({2, 0}), slice_at(one + 1, 2)), "[[10 11] [2 3]]");
  x(one, slice_at(astype<std::uint8_t>(one), 3)) *= -1;
  EXPECT_TEXT(x, "[[0 1 2 3] [4 -5 -6 -7] [8 9 10 11]]");
}

TEST_P(DeviceSubscripts, FailAtTheReadIfTheyDoNotFit) {
  Tensor x = counting({4});
  const Tensor past = x(slice_at(3, 2));
  EXPECT_ERROR(past.to_vector(), IndexError, "3");
  EXPECT_ERROR(x(slice_at(tensor({-5}, {}), 2)).to_vector(), IndexError, "-5");
  EXPECT_ERROR(x(slice_at(0, 5)), IndexError, "do not fit");
  EXPECT_ERROR(x(slice_at(0, -1)), ValueError, "negative");
  EXPECT_ERROR(x(slice_at(x, 1)), ShapeError, "one integer");
  x(tensor({4}, {})) = 1;
  EXPECT_ERROR(x.to_vector(), IndexError, "4");
}

using MaskedReductions = OnEveryDevice;
KILN_ON_EVERY_DEVICE_SAMPLED(MaskedReductions);

TEST_P(MaskedReductions, EqualThoseOfTheCopiedElements) {
  D x = sin(counting<double>({5, 4, 3}));
  x(0, 0, 0) = nan;
  const Tensor some = x > 0.2;
  const Tensor rows = counting({4}) % 2 == 1;
  const auto expect_same = [](const auto& select, const auto& reduce) {
    const D masked = astype<double>(reduce(select()));
    const D copied = astype<double>(reduce(D(select())));
    EXPECT_EQ(masked.shape(), copied.shape());
    EXPECT_TRUE(allclose(masked, copied, {.rtol = 1e-12}));
  };
  const auto scattered = [&] { return x(some); };
  expect_same(scattered, [](auto&& y) { return sum(y) + prod(y) + mean(y) + count_nonzero(y); });
  expect_same(scattered, [](auto&& y) { return max(y) - min(y) + stddev(y, 0, {.ddof = 1}); });
  expect_same(scattered, [](auto&& y) { return argmax(y, keepdims); });
  expect_same([&] { return x(slice(1, {}), rows); }, [](auto&& y) { return mean(y, 1); });
  expect_same([&] { return x(slice(1, {}), rows); },
              [](auto&& y) { return var(y, {-1, 1}, keepdims); });
  expect_same([&] { return x(slice(1, {}), rows); }, [](auto&& y) { return sum(y, 2); });
  expect_same([&] { return x(2, newaxis, rows); },
              [](auto&& y) { return max(y, {0, 2}, keepdims); });
}

TEST_P(MaskedReductions, ComputeNothingAtTheCall) {
  const Tensor x = counting<float>({100});
  const auto before = stats().kernels_launched;
  const Tensor average = mean(x(x >= 50));
  const Tensor of_none = mean(x(x < 0));
  EXPECT_EQ(stats().kernels_launched, before);
  EXPECT_EQ(average.item(), 74.5F);
  EXPECT_TEXT(of_none, "nan");
}

TEST_P(MaskedReductions, HaveAssignmentsThatCountNothingEither) {
  Tensor x = counting({2, 3});
  const Tensor y = counting<double>({3, 3}) + 0.5;
  const Tensor ends = counting({3}) != 1;
  const auto before = stats().kernels_launched;
  x(slice(), ends) = y(slice(1, {}), ends);
  x(0, ends) *= x(1, ends);
  EXPECT_EQ(stats().kernels_launched, before);
  EXPECT_TEXT(x, "[[18 1 40] [6 4 8]]");
  x(slice(), ends) = y(0, ends);
  EXPECT_TEXT(x, "[[0 1 2] [0 4 2]]");
}

TEST_P(MaskedReductions, TakeExpressionsOfOneMaskWithoutCounting) {
  Tensor x = counting<double>({2, 3}) - 2;
  const Tensor w = counting({2, 3});
  const Tensor scale = full<double>({}, 10);
  const Tensor positive = x > 0;
  const auto before = stats().kernels_launched;
  const Tensor weighted = sum(x(positive) * w(positive)) / sum(w(positive) + 1);
  const Tensor spread = var(sqrt(x(positive) * x(positive)), 0, {.keepdims = true, .ddof = 1});
  const Tensor large = count_nonzero(where(x(positive) > 1, w(positive), 0));
  x(positive) = log2(exp2(x(positive))) * scale + w(positive);
  x(positive) -= 2 * w(positive);
  EXPECT_EQ(stats().kernels_launched, before);
  EXPECT_DOUBLE_EQ(weighted.item(), 26.0 / 15);
  EXPECT_TEXT(spread, "[1.]");
  EXPECT_EQ(large.item(), 2);
  EXPECT_TEXT(x, "[[-2. -1. 0.] [7. 16. 25.]]");
}

TEST_P(MaskedReductions, CountAnExpressionThatAnythingElseTakes) {
  Tensor x = counting<double>({6});
  const Tensor low = x < 3;
  const Tensor high = x >= 3;
  const Tensor three = counting<double>({3});
  const auto named = x(high) * 2 + 1;
  EXPECT_EQ(named.shape(), Shape{3});
  EXPECT_TEXT(named, "[7. 9. 11.]");
  EXPECT_TEXT(D(-x(high)), "[-3. -4. -5.]");
  EXPECT_TEXT(x(high) * three + x(high), "[3. 8. 15.]");
  EXPECT_TEXT(three - 2 * x(high), "[-6. -7. -8.]");
  EXPECT_TEXT(x(high) * x(high) - x(low), "[9. 15. 23.]");
  EXPECT_TEXT(x(x == 1) + three(slice(), newaxis), "[[1.] [2.] [3.]]");
  EXPECT_TEXT(where(three > 0, x(high), x(high) * 2), "[6. 4. 5.]");
  EXPECT_EQ(argmax(x(high) + 1).item(), 2);
  EXPECT_EQ(D(x(x < 0) + 1).shape(), Shape{0});
  EXPECT_ERROR(x(high) * 2 + x(x < 2), ShapeError, "(3,) and (2,)");
  EXPECT_ERROR(max(x(x < 0) + 1), ShapeError, "no elements");
  EXPECT_ERROR(sum(x(low) + 1, 1), ShapeError, "(3,)");
  x(low) = x(high) + 1;
  x(high) *= x(low) - 4;
  x(slice(3)) += 2 * x(high);
  EXPECT_TEXT(x, "[4. 13. 26. 0. 4. 10.]");
}

TEST_P(MaskedReductions, ReportABadMaskAtEveryRead) {
  const D x = counting<double>({3});
  const Tensor bad = x(tensor({0, 1, 99})) > 0;
  const auto doubled = x(bad) * 2 + 1;
  EXPECT_ERROR(doubled.to_vector(), IndexError, "99");
  EXPECT_ERROR(sum(doubled).item(), IndexError, "99");
  EXPECT_ERROR(sum(x(bad) * 2).item(), IndexError, "99");
}

TEST_P(MaskedReductions, TakeExpressionsThatAreMovedAfterARead) {
  D x = counting<double>({4});
  const Tensor odd = x % 2 == 1;
  const auto read = [](auto expression) {
    EXPECT_EQ(expression.ndim(), 1);
    return expression;
  };
  x(odd) += read(x(odd) * 2);
  x(slice()) += read(x * x);
  EXPECT_TEXT(x, "[0. 12. 6. 90.]");

  auto summed = x(odd) / 2;
  auto assigned = x(odd) + 1;
  EXPECT_EQ(sum(std::move(summed)).item(), 51);
  x(odd) = std::move(assigned);
  // NOLINTNEXTLINE(bugprone-use-after-move): what is moved from is empty
  EXPECT_EQ(summed.size() + assigned.size(), 0);
}

TEST_P(MaskedReductions, KeepWhatAMaskLeavesOutFromAGradient) {
  const D x = counting<double>({4}) - 2;
  const Tensor positive = x > 0;
  const auto loss = [&](const D& w) { return sum(sqrt(x(positive)) * w); };
  EXPECT_EQ(std::get<0>(grad(loss)(full<double>({}, 3))).item(), 1);
}

TEST_P(MaskedReductions, KeepTheRulesForNothingAndForIntegers) {
  const Tensor x = counting<std::int8_t>({6}) - 9;
  EXPECT_EQ(max(x(x < -5)).item(), -6);
  EXPECT_EQ(min(x(x > -6)).item(), -5);
  EXPECT_TRUE(all(x(x > 0)).item());
  EXPECT_FALSE(max((x > 0)(x < 0)).item());
  EXPECT_ERROR(max(x(x > 0)), ShapeError, "no elements");
  EXPECT_TEXT(std::get<0>(grad([](const D& y) { return mean(y(y > 1)); })(counting<double>({4}))),
              "[0. 0. 0.5 0.5]");
}

}  // namespace
}  // namespace kiln::test
