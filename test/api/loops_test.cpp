// Plain C++ loops whose indices and lengths change: their values, and how little they plan.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <thread>

#include "api/support.hpp"

namespace kiln::test {
namespace {

using PlainLoops = OnEveryDevice;
KILN_ON_EVERY_DEVICE_FUSED(PlainLoops);

using testing::HasSubstr;
using Integer = std::int64_t;
using I = Tensor<Integer>;

/// What a function adds to the counters.
template <class F>
Stats spent_on(const F& function) {
  reset_stats();
  const Integer live = stats().live_bytes;
  function();
  Stats spent = stats();
  spent.kernels_compiled += spent.disk_cache_hits;
  spent.peak_bytes -= live;
  return spent;
}

I running_sums(I y) {
  for (Integer j = 1; j < y.shape()[0]; ++j) y(j) = y(j - 1) + y(j);
  return y;
}

TEST_P(PlainLoops, PlanOnceAndUpdateInPlace) {
  const I x = counting<Integer>({3000, 8});
  I y;
  const Stats first = spent_on([&] { eval(y = running_sums(x)); });
  EXPECT_TRUE(all(y == cumsum(x, 0)).item());
  EXPECT_LE(first.plans_made, 3);
  EXPECT_LE(first.kernels_compiled, 2);
  EXPECT_LE(first.peak_bytes, 8 * x.size() * 3 / 2);
  EXPECT_EQ(spent_on([&] { eval(running_sums(x)); }).plans_made, 0);
}

TEST_P(PlainLoops, TakeLengthsThatChange) {
  constexpr Integer n = 1500;
  const I x = counting<Integer>({n});
  const auto program = [&] {
    I y = 0 * x;
    for (Integer k = 1; k < n; ++k) y(slice(k)) += x(k) * x(slice(-k, {}));
    return y;
  };
  std::vector<Integer> expected(n);
  for (Integer k = 1; k < n; ++k) {
    for (Integer i = 0; i < k; ++i) expected[i] += k * (n - k + i);
  }
  const Stats first = spent_on([&] { EXPECT_EQ(program().to_vector(), expected); });
  EXPECT_LE(first.plans_made, 8);
  EXPECT_LE(first.kernels_compiled, 6);
  EXPECT_EQ(spent_on([&] { eval(program()); }).plans_made, 0);
}

TEST_P(PlainLoops, ReduceRaggedRowsOfFloats) {
  const Tensor x = astype<double>(counting<Integer>({4000}) * 37 % 101);
  const std::vector<double> values = x.to_vector();
  Tensor spreads = zeros<double>(150);
  std::vector<double> expected;
  for (Integer i = 0, start = 0; i < 150; ++i) {
    const Integer length = 1 + (i * i % 47);
    spreads(i) = var(x(slice(start, start + length))) + mean(x(slice(start, start + length)));
    const auto part = std::span(values).subspan(start, length);
    const double middle = std::reduce(part.begin(), part.end()) / static_cast<double>(length);
    double squares = 0;
    for (const double value : part) squares += (value - middle) * (value - middle);
    expected.push_back((squares / static_cast<double>(length)) + middle);
    start += length;
  }
  EXPECT_THAT(spreads.to_vector(), testing::Pointwise(testing::DoubleNear(1e-9), expected));
}

TEST_P(PlainLoops, PlanLittleWhenEveryTurnIsRead) {
  const I x = counting<Integer>({700});
  const Stats spent = spent_on([&] {
    for (Integer n = 1; n < 700; ++n)
      ASSERT_EQ(sum(x(slice(n, 2 * n))).item(),
                (n + std::min<Integer>(2 * n, 700) - 1) * (std::min<Integer>(2 * n, 700) - n) / 2);
  });
  EXPECT_LE(spent.plans_made, 10);
  EXPECT_LE(spent.kernels_compiled, 8);
}

TEST_P(PlainLoops, RollVariablesThatNothingElseReads) {
  I x = counting<Integer>({50});
  I totals = zeros<Integer>(2000);
  const Stats spent = spent_on([&] {
    for (int t = 0; t < 2000; ++t) {
      x = x - min(x) + t;
      totals(t) = sum(x);
    }
    eval(totals);
  });
  EXPECT_TRUE(all(totals == 1225 + 50 * arange<Integer>(2000)).item());
  EXPECT_EQ(x(0).item(), 1999);
  EXPECT_LE(spent.plans_made, 6);
}

TEST_P(PlainLoops, KeepACopyFromAnyTurn) {
  I y = zeros<Integer>(900);
  std::vector<I> copies;
  for (Integer j = 0; j < 900; ++j) {
    y(j) = j + 1;
    if (j % 200 == 3) copies.push_back(y);
  }
  EXPECT_EQ(count_nonzero(y).item(), 900);
  for (std::size_t i = 0; i < copies.size(); ++i)
    EXPECT_EQ(count_nonzero(copies[i]).item(), (200 * i) + 4);
}

TEST_P(PlainLoops, LoseNothingWhenATurnThrows) {
  I y = zeros<Integer>(500);
  EXPECT_THROW(for (Integer j = 0;; ++j) y(j) = j, IndexError);
  EXPECT_EQ(sum(y).item(), 499 * 250);
}

TEST_P(PlainLoops, ReportABadIndexOnlyWhereItIsUsed) {
  const I table = counting<Integer>({10});
  I places = counting<Integer>({400}) % 10;
  places(250) = 77;
  eval(places);
  I good = zeros<Integer>(400);
  I bad = good;
  for (Integer j = 0; j < 400; ++j) {
    good(j) = places(j);
    bad(j) = table(good(j));
  }
  EXPECT_ERROR(bad.to_vector(), IndexError, "77");
  EXPECT_EQ(good(250).item(), 77);
}

TEST_P(PlainLoops, KeepAnEarlierBadIndexFromOtherVariables) {
  I bad = take(counting<Integer>({5}), counting({200}), 0);
  I good = zeros<Integer>(200);
  for (Integer j = 1; j < 200; ++j) {
    good(j) = good(j - 1) + 1;
    bad(j) = bad(j - 1) + good(j);
  }
  EXPECT_THROW((void)bad.to_vector(), IndexError);
  EXPECT_EQ(good(-1).item(), 199);
}

TEST_P(PlainLoops, MultiplyMatricesThatMove) {
  for (const Integer n : {3, 200}) {
    const Tensor x = astype<double>(counting({20, n, n}) % 5);
    const Tensor w = astype<double>(counting({n, n}) % 3);
    eval(x, w);
    const Tensor expected = matmul(sum(x, 0), w);
    Tensor rolled = 0 * w;
    Tensor stepped = rolled;
    for (int j = 0; j < 20; ++j) rolled += matmul(x(j), w);
    for (int j = 0; j < 20; ++j) eval(stepped += transpose(matmul(transpose(w), transpose(x(j)))));
    EXPECT_TRUE(all(rolled == expected && stepped == expected).item());
  }
}

TEST_P(PlainLoops, ShareAPlanForShiftsGradientsAndMixedSubscripts) {
  const Tensor x = counting<double>({100, 3});
  const Tensor one = tensor({1}, {});
  const Stats spent = spent_on([&] {
    for (int j = 1; j < 90; ++j) {
      ASSERT_EQ(x(j, one).item(), (3 * j) + 1);
      ASSERT_EQ(roll(x, -j, 0).to_vector()[0], 3 * j);
      const auto [slopes] = grad([&](const auto& y) { return sum(y(slice(j, j + 2))); })(x);
      const std::vector<double> values = slopes.to_vector();
      ASSERT_EQ(std::ranges::find(values, 1) - values.begin(), 3 * j);
      ASSERT_EQ(std::ranges::count(values, 1), 6);
    }
  });
  EXPECT_LE(spent.plans_made, 8);
}

TEST_P(PlainLoops, HaveGradients) {
  const auto last_row = [](Tensor<double> y) {
    for (Integer j = 1; j < 60; ++j) y(j) = y(j - 1) + 2 * y(j);
    return sum(y(-1));
  };
  const auto [slopes] = grad(last_row)(counting<double>({60, 2}));
  EXPECT_TEXT(slopes(slice(3), 0), "[1. 2. 2.]");
}

TEST_P(PlainLoops, RunOnSeveralThreads) {
  const I x = counting<Integer>({1000, 3});
  const I shared = running_sums(x);
  std::vector<Integer> totals(4);
  {
    std::vector<std::jthread> threads;
    threads.reserve(totals.size());
    for (Integer& total : totals)
      threads.emplace_back([&] { total = sum(running_sums(shared)(-1)).item(); });
  }
  EXPECT_THAT(totals, testing::Each(sum(cumsum(cumsum(x, 0), 0)(-1)).item()));
}

TEST_P(PlainLoops, SayWhyTheyAreNotRolled) {
  const I x = counting<Integer>({20, 3});
  EXPECT_THAT(explain(running_sums(x)),
              testing::AllOf(HasSubstr("a loop of 19 turns with 4 operations each is rolled"),
                             HasSubstr("are of the turns unrolled")));
  I y = x;
  for (int t = 0; t < 4; ++t) y(0) = y(0) + y(1);
  EXPECT_THAT(explain(y), HasSubstr("not rolled: it is short"));
}

TEST_P(PlainLoops, OfStencilsTakeSeveralStepsToAPass) {
  if (compiles_slowly(device())) GTEST_SKIP() << "with no vectors, memory is not what limits it";
  constexpr Integer side = 2048;
  constexpr int steps = 24;
  const Slice inner = slice(1, -1);
  const auto relax = [&](Tensor<float> u, bool stepwise) {
    for (int t = 0; t < steps; ++t) {
      u(inner, inner) = 0.25 * (u(slice(-2), inner) + u(slice(2, {}), inner) + u(inner, slice(-2)) +
                                u(inner, slice(2, {})));
      u(0) = u(1);
      if (stepwise) eval(u);
    }
    return u;
  };
  const Tensor start = Philox(1).uniform<float>({side, side});
  eval(start);
  const Tensor tiled = relax(start, false);
  EXPECT_THAT(explain(tiled),
              testing::ContainsRegex("1 stage for each tile of .* turns to a pass"));
  const Stats before = stats();
  reset_stats();
  eval(tiled);
  EXPECT_LE(stats().kernels_launched, steps / 2);
  EXPECT_LE(stats().peak_bytes - before.live_bytes, 2 * side * side * 4)
      << "the result and a spare";
  EXPECT_TRUE(kiln::all(tiled == relax(start, true)).item());
}

TEST_P(PlainLoops, ThatShiftTheirStateAreRolled) {
  const I costs = counting<Integer>({40, 20'000}) % 97;
  eval(costs);
  const auto cheapest = [&](bool stepwise) {
    I best = costs(0);
    for (Integer k = 1; k < 40; ++k) {
      best = costs(k) + minimum(best, roll(best, 1, 0));
      if (stepwise) eval(best);
    }
    return best;
  };
  EXPECT_THAT(explain(cheapest(false)), HasSubstr("each is rolled"));
  EXPECT_EQ(cheapest(false).to_vector(), cheapest(true).to_vector());
}

TEST_P(PlainLoops, ThatWalkOneAxisAreOneKernel) {
  const auto walk = [](I y, bool stepwise) {
    for (Integer k = 1; k < y.shape()[1]; ++k) {
      y(slice(), k) = (y(slice(), k - 1) * y(slice(), k) + k) % 1009;
      if (stepwise) eval(y);
    }
    return y;
  };
  const I start = counting<Integer>({40'000, 50});
  eval(start);
  const I walked = walk(start, false);
  EXPECT_LE(spent_on([&] { eval(walked); }).kernels_launched, 1);
  EXPECT_TRUE(kiln::all(walked == walk(start, true)).item());
}

TEST_P(PlainLoops, LookUpTablesInSlicesThatGrow) {
  const auto total = [](int letters) {
    const Tensor text = arange<int>(101) % letters;
    const Tensor table = arange<int>(20) % 11;
    eval(text, table);
    Tensor h = zeros<int>(101);
    for (int d = 2; d <= 60; ++d) {
      Tensor next = zeros<int>(101);
      next(slice(1, d)) = h(slice(d - 1)) + table(text(slice(d - 1)));
      h = next;
    }
    return sum(h).item();
  };
  EXPECT_EQ(total(20), 7692);
  EXPECT_ERROR(total(40), IndexError, "out of range");
}

using ChangingShapes = OnEveryDevice;
KILN_ON_EVERY_DEVICE_FUSED(ChangingShapes);

TEST_P(ChangingShapes, ShareAFewKernels) {
  const Stats spent = spent_on([&] {
    for (Integer i = 0; i < 3000; ++i) {
      const Shape shape{1 + (i * 7919 % 200), 1 + (i * i * 31 % 199)};
      const std::vector<float> shares = nn::softmax(counting<float>(shape) * 0.01F, -1).to_vector();
      ASSERT_NEAR(std::reduce(shares.begin(), shares.end(), 0.0), shape[0], 1e-3) << shape;
    }
  });
  EXPECT_LE(spent.kernels_compiled, 24);
  EXPECT_LE(spent.plans_made, 32);
}

TEST_P(ChangingShapes, PassThroughReshapesAndRandomNumbers) {
  const std::vector<float> numbers = Philox(3).uniform<float>({3600}).to_vector();
  const Stats spent = spent_on([&] {
    for (Integer i = 0; i < 500; ++i) {
      const Integer m = 2 + (i * 7919 % 58), n = 2 + (i * i * 31 % 57);
      ASSERT_EQ(max(Philox(3).uniform<float>({m, n})(-1)).item(),
                std::ranges::max(std::span(numbers).subspan((m - 1) * n, n)));
    }
  });
  EXPECT_LE(spent.plans_made, 24);
}

TEST_P(ChangingShapes, GetAnExactPlanWhereOneKeepsComingBack) {
  const auto total = [](const Tensor<int>& x) { return sum(x ^ 5).item(); };
  for (Integer n = 0; n < 12; ++n) (void)total(counting({(1 << 21) + n}));
  const Tensor x = counting({(1 << 21) + 64});
  EXPECT_EQ(spent_on([&] { (void)total(x); }).plans_made, 0);
  const auto many_times = [&] {
    for (int i = 0; i < 3000 && stats().plans_made == 0; ++i)
      ASSERT_EQ(total(x), x.size() * (x.size() - 1) / 2);
  };
  EXPECT_EQ(spent_on(many_times).plans_made, 1);
}

TEST_P(ChangingShapes, AreNamedByExplain) {
  const auto program = [](Integer n) { return Tensor(counting({n}) * 7 % 11 - 13); };
  EXPECT_THAT(explain(program(100)), testing::Not(HasSubstr("planned again")));
  eval(program(100));
  EXPECT_THAT(explain(program(100)), testing::Not(HasSubstr("planned again")));
  EXPECT_THAT(explain(program(101)), HasSubstr("planned again: their extents differ"));
}

using LongJoins = OnEveryDevice;
KILN_ON_EVERY_DEVICE_FUSED(LongJoins);

TEST_P(LongJoins, TakePendingPartsOfManyLengths) {
  const Tensor x = counting({200});
  std::vector<Tensor<int>> parts;
  std::vector<int> expected;
  for (int i = 0; i < 1000; ++i) {
    const int length = 1 + (i * i % 150);
    parts.emplace_back(x(slice(length)) * i);
    for (int k = 0; k < length; ++k) expected.push_back(k * i);
  }
  const Stats spent = spent_on([&] { EXPECT_EQ(concatenate(parts).to_vector(), expected); });
  EXPECT_LE(spent.kernels_compiled, 8);
  EXPECT_LE(spent.plans_made, 12);
}

TEST_P(LongJoins, TakePendingScalars) {
  const I x = counting<Integer>({2000, 5});
  std::vector<I> parts;
  parts.reserve(2000);
  for (int i = 0; i < 2000; ++i) parts.push_back(sum(x(i)));
  const std::vector<Integer> expected = sum(x, 1).to_vector();
  const Stats spent = spent_on([&] { EXPECT_EQ(stack(parts).to_vector(), expected); });
  EXPECT_LE(spent.kernels_compiled, 4);
  EXPECT_LE(spent.plans_made, 4);
}

TEST_P(LongJoins, GrowStepByStep) {
  const Tensor piece = counting({3});
  Tensor all = piece;
  const Stats spent = spent_on([&] {
    for (int i = 1; i < 1000; ++i) all = concatenate(std::vector<Tensor<int>>{all, piece + 3 * i});
    eval(all);
  });
  EXPECT_EQ(all.to_vector(), counting({3000}).to_vector());
  EXPECT_LE(spent.kernels_compiled, 12);
  EXPECT_LE(spent.plans_made, 16);
}

using RepeatedWork = OnEveryDevice;
KILN_ON_EVERY_DEVICE_FUSED(RepeatedWork);

TEST_P(RepeatedWork, IsStoredInTheEnd) {
  const Tensor x = counting<float>({1000});
  const Tensor scaled = x / 8;
  for (int i = 0; i < 20; ++i)
    EXPECT_EQ(max(scaled + i).item(), (999.0F / 8) + static_cast<float>(i));
  EXPECT_EQ(kernels_for(scaled), 0);
}

TEST_P(RepeatedWork, OfAScanIsStoredAtOnce) {
  const I offsets = cumsum(counting<Integer>({5000}), 0);
  for (int i = 0; i < 3; ++i) EXPECT_EQ(offsets(i + 3).item(), (i + 3) * (i + 4) / 2);
  EXPECT_EQ(kernels_for(offsets), 0);
}

TEST_P(RepeatedWork, OfKeptStatesNeedsFewKernels) {
  std::vector<Tensor<float>> states{counting<float>({64})};
  for (int i = 0; i < 100; ++i) states.emplace_back(states.back() * 0.5F + 1);
  const Stats spent = spent_on([&] {
    for (const Tensor<float>& state : states) EXPECT_EQ(state.to_vector()[2], 2);
  });
  EXPECT_LE(spent.kernels_compiled, 8);
}

TEST_P(RepeatedWork, IsNotStoredForAFewRows) {
  const Tensor x = counting<float>({1000});
  const Tensor scaled = x / 8;
  for (int i = 0; i < 20; ++i) EXPECT_EQ(scaled(8 * i).item(), i);
  EXPECT_EQ(kernels_for(scaled), 1);
}

}  // namespace
}  // namespace kiln::test
