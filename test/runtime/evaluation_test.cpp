#include <cmath>

#include "fixtures.hpp"
#include "runtime/observe/observe.hpp"

namespace kiln::test {
namespace {

/// Values whose sum depends on the order.
Tensor<float> rough(const Shape& shape) {
  std::vector<float> values = filled(shape, 0).to_vector();
  for (std::size_t i = 0; i < values.size(); ++i)
    values[i] = std::sin(static_cast<float>(i)) * 1e3F;
  return tensor(values, shape);
}

using Plans = OnNewDevice;

TEST_F(Plans, SeeWhichNodeAnEdgePointsTo) {
  const Tensor a = tensor<float>({1});
  const Tensor b = tensor<float>({2});
  const Tensor c = tensor<float>({4});
  const Tensor p = a + b;
  const Tensor q = a + c;
  EXPECT_EQ((p * q - q).item(), 10);
  EXPECT_EQ((p * q - p).item(), 12);
}

// All of these end in the same operations, so each is first compared with the edges of the last.
TEST_F(Plans, NoticeHowAGraphDiffersFromTheOneBefore) {
  const Tensor a = filled({n}, 1);
  const Tensor b = filled({n}, 2);
  const auto first = [](const Tensor<float>& x) { return x.to_vector()[0]; };
  for (int round = 0; round < 3; ++round) {
    const Tensor sum = a + b;
    EXPECT_EQ(first((a + b) / (b + b)), 0.75F);
    EXPECT_EQ(first((a + a) / (b + a)), 2.0F / 3);
    EXPECT_EQ(first(sum / sum), 1);
    EXPECT_EQ(first(sum / (b + b)), 0.75F);
    eval(sum);
    EXPECT_EQ(first(sum / (a + a)), 1.5F);
  }
  const std::int64_t plans = stats().plans_made;
  EXPECT_EQ(first((b + a) / (a + a)), 1.5F);
  EXPECT_EQ(stats().plans_made, plans);
}

// One place in a program is first checked against the plan that it used last.
TEST_F(Plans, NoticeNewShapesTypesAndOperationsAtOnePlace) {
  for (int round = 0; round < 3; ++round) {
    for (const Shape& shape : {Shape{6}, Shape{7}, Shape{2, 3}, Shape{3, 2}, Shape{0}, Shape{}}) {
      const Tensor x = filled(shape, 3);
      const Tensor<float> y = x * x + 1;
      EXPECT_EQ(y.to_vector(), std::vector<float>(x.size(), 10));
    }
    const Tensor column = filled({3, 1}, 2);
    EXPECT_EQ((column * filled({3, 1}, 3) + 1).to_vector(), std::vector<float>(3, 7));
    EXPECT_EQ((column * filled({1, 3}, 3) + 1).to_vector(), std::vector<float>(9, 7));
    EXPECT_EQ((filled<double>({}, 0.1) * 3 + 1).item(), std::fma(0.1, 3.0, 1.0));
    const Tensor five = filled({3, 1}, 5);
    EXPECT_THAT((column * five + column).to_vector(), Each(12));
    EXPECT_THAT((column * five - column).to_vector(), Each(8));
    EXPECT_THAT((column - column * five).to_vector(), Each(-8));
    // These differ too far from their ends to be told apart by their places.
    const auto tail = [](const Tensor<float>& x) { return (-(-(-(-(-(-x)))))).to_vector()[0]; };
    EXPECT_EQ(tail(column + column), 4);
    EXPECT_EQ(tail(column - column), 0);
  }
}

TEST_F(Plans, NoticeWhoHoldsAValueAtOnePlace) {
  const auto next = [](Tensor<float> x) {
    Tensor<float> y = std::move(x) * 2;
    eval(y);
    return y;
  };
  Tensor x = filled({n}, 1);
  for (int round = 0; round < 3; ++round) x = next(std::move(x));
  EXPECT_EQ(stats().peak_bytes, bytes);
  EXPECT_THAT(next(x).to_vector(), Each(16));
  EXPECT_THAT(x.to_vector(), Each(8));

  const OptionsScope unfused({.fuse = false});
  const std::int64_t plans = stats().plans_made;
  EXPECT_THAT(next(x).to_vector(), Each(16));
  EXPECT_EQ(stats().plans_made, plans + 1);
}

TEST_F(Plans, ReuseTheBufferOfAnInputThatComesTwice) {
  Tensor x = filled({n}, 3);
  const Tensor y = filled({n}, 1);
  eval(x * y);
  reset_stats();
  x = x * x;
  EXPECT_EQ(x.to_vector()[0], 9);
  EXPECT_EQ(stats().peak_bytes, 2 * bytes);
}

TEST_F(Plans, TakeNewScalarsWithoutCompilingOrAllocating) {
  const Tensor x = filled({n}, 3);
  for (int i = 0; i < 200; ++i) ASSERT_EQ((x * i + 1).to_vector()[0], (3 * i) + 1);
  EXPECT_EQ(stats().kernels_compiled, 1);
  EXPECT_EQ(stats().kernels_launched, 200);
  EXPECT_EQ(stats().device_allocations, 2);
}

TEST_F(Plans, ServeEveryBatch) {
  const Tensor rows = reshape(arange<int>(800 * 6), {800, 6});
  eval(rows);
  const auto data = rows * 2;
  const auto batch_sum = [&](int start) {
    return sum(data(slice(start, start + 10), slice(1, {}, 2)) - rows(start + 1, 2) * 3).item();
  };
  const auto expected = [](int start) {
    return (2 * 30 * ((6 * start) + 30)) - (90 * ((6 * start) + 8));
  };
  reset_stats();
  for (int start = 0; start <= 790; ++start) ASSERT_EQ(batch_sum(start), expected(start));
  EXPECT_EQ(stats().plans_made, 2);
}

TEST_F(Plans, BindFusionAtEvaluation) {
  const Tensor x = filled({n}, 3);
  const Tensor y = -(x + 1);
  eval(-(x + 1));
  EXPECT_EQ(stats().kernels_launched, 1);
  const OptionsScope unfused({.fuse = false});
  EXPECT_THAT(y.to_vector(), Each(-4));
  EXPECT_EQ(stats().kernels_launched, 3);
}

TEST_F(Plans, TakeRootsThatRepeatOrAreStoredOrNested) {
  const Tensor x = filled({n}, 3);
  const Tensor y = x + 1;
  const Tensor z = y * 2;
  eval(z, y, x, y, std::vector{z, z});
  EXPECT_THAT(y.to_vector(), Each(4));
  EXPECT_THAT(z.to_vector(), Each(8));
  EXPECT_EQ(stats().kernels_launched, 1);
}

TEST_F(Plans, AreShownWithoutEvaluating) {
  const Tensor x = filled({n}, 3);
  const Tensor y = sqrt(x + 1);
  EXPECT_THAT(dump(Stage::graph, y, x), AllOf(HasSubstr("sqrt"), HasSubstr("f32[16384]")));
  for (const Stage stage : {Stage::optimized, Stage::fused, Stage::kernel, Stage::source}) {
    EXPECT_THAT(dump(stage, y), HasSubstr("sqrt"));
  }
  EXPECT_EQ(stats().kernels_launched + stats().kernels_compiled, 0);
  EXPECT_THAT(y.to_vector(), Each(2));
}

using HeldValues = OnNewDevice;

TEST_F(HeldValues, AreStoredIfSmallAndNotIfLarge) {
  const Tensor x = filled({64, 256}, 2);
  const Tensor rows = sum(x, 1, keepdims);
  const Tensor scaled = x / rows;
  const Tensor y = scaled * 256;
  const std::int64_t before = stats().live_bytes;
  eval(y);
  EXPECT_EQ(stats().live_bytes - before, bytes + (64 * 4));
  reset_stats();
  EXPECT_THAT(rows.to_vector(), Each(512));
  EXPECT_EQ(stats().kernels_launched, 0);
  EXPECT_THAT(scaled.to_vector(), Each(1.0F / 256));
}

TEST_F(HeldValues, AreStoredIfThatFreesAsMuch) {
  Tensor velocity = filled({n}, 1);
  Tensor position = filled({n}, 0);
  const Tensor force = filled({n}, 2);
  for (int i = 0; i < 10; ++i) {
    velocity += force;
    position += velocity;
    eval(position);
  }
  EXPECT_THAT(velocity.to_vector(), Each(21));
  EXPECT_THAT(position.to_vector(), Each(120));
  EXPECT_EQ(stats().kernels_launched, 10);
  EXPECT_EQ(stats().kernels_compiled, 1);
}

TEST_F(HeldValues, OfALoopDoNotGrowItsGraph) {
  Tensor velocity = zeros<float>({n});
  Tensor position = zeros<float>({n});
  for (int i = 0; i < 50; ++i) {
    velocity += 2;
    position += velocity;
    eval(position);
  }
  EXPECT_THAT(position.to_vector(), Each(50 * 51));
  EXPECT_LE(stats().kernels_compiled, 3);
}

TEST_F(HeldValues, KeepTheirInputsFromBeingOverwritten) {
  Tensor x = filled({n}, 1);
  const Tensor copy = x;
  x += 1;
  eval(x);
  const auto view = broadcast_to(x, {2, n});
  x = sum(view, 0);
  eval(x);
  EXPECT_THAT(copy.to_vector(), Each(1));
  EXPECT_THAT(view.to_vector(), Each(2));
  EXPECT_THAT(x.to_vector(), Each(4));
}

TEST_F(HeldValues, OfOneSortAreComputedOnce) {
  const auto [values, indices] = topk(tensor<int>({3, 9, 1, 7}), 4);
  EXPECT_THAT(values.to_vector(), ElementsAre(9, 7, 3, 1));
  EXPECT_THAT(dump(Stage::graph, indices), testing::Not(HasSubstr("sort")));
  EXPECT_THAT(indices.to_vector(), ElementsAre(1, 3, 0, 2));
}

TEST_F(HeldValues, AreStoredIfTheyWouldBeScannedAgainAndAgain) {
  const Tensor counts = filled<std::int64_t>({100'000}, 2);
  const Tensor forwards = cumsum(counts);
  const Tensor backwards = cumsum(counts, 0, {.reverse = true});
  for (int i = 0; i < 2; ++i) eval(forwards(i), backwards(i));
  const double moved = detail::runtime::tally.bytes_moved;
  for (int i = 0; i < 100'000; i += 500) {
    ASSERT_EQ(forwards(i).item(), 2 * (i + 1));
    ASSERT_EQ(backwards(i).item(), 2 * (100'000 - i));
  }
  EXPECT_LT(detail::runtime::tally.bytes_moved - moved, 100'000) << "a read scanned again";
}

TEST_F(HeldValues, StayPendingIfTheyAreCheapOrThereIsNoRoom) {
  limit_memory(3 * bytes);
  const Tensor counts = filled<std::int64_t>({n}, 2);
  const Tensor offsets = cumsum(counts);
  const std::int64_t before = stats().live_bytes;
  for (int i = 0; i < 4; ++i) ASSERT_EQ(max(offsets).item(), 2 * n);
  EXPECT_EQ(stats().live_bytes, before);
  const Tensor small = filled({64}, 1);
  const Tensor cheap = small * 2;
  for (int i = 0; i < 4; ++i) ASSERT_EQ(max(cheap).item(), 2);
  EXPECT_THAT(dump(Stage::graph, cheap), HasSubstr("mul"));
}

class KeptStates : public OnNewDevice {
 protected:
  KeptStates() {
    Tensor x = filled({n}, 0);
    for (int i = 0; i < 100; ++i) states.push_back(x = x * 0.5F + 1);
  }
  static float expected(int i) {
    float x = 0;
    for (; i >= 0; --i) x = (x * 0.5F) + 1;
    return x;
  }
  std::vector<Tensor<float>> states;
};

TEST_F(KeptStates, AreReadLastFirstWithFewKernels) {
  for (int i = 99; i >= 0; --i) ASSERT_THAT(states[i].to_vector(), Each(expected(i)));
  EXPECT_LE(stats().kernels_compiled, 8);
}

TEST_F(KeptStates, AreReducedInOrderWithFewKernels) {
  for (int i = 0; i < 100; ++i) ASSERT_EQ(max(states[i]).item(), expected(i));
  EXPECT_LE(stats().kernels_compiled, 8);
}

TEST_F(KeptStates, AreSampledInAnyOrderWithFewKernels) {
  for (int i = 0; i < 100; ++i) ASSERT_EQ(states[i * 37 % 100](5).item(), expected(i * 37 % 100));
  EXPECT_LE(stats().kernels_compiled, 16);
}

using OneTensor = OnEveryDevice;
KILN_ON_EVERY_DEVICE_FUSED(OneTensor);

TEST_P(OneTensor, NeverShowsTwoSums) {
  const Tensor a = rough({96, 1, 70});
  const Tensor b = rough({1, 80, 70});
  const Tensor pairs = sum(a * b, -1);
  const Tensor table = sum(a * b(ellipsis, slice(0, 1)) * rough({40, 1, 1, 1}), -1);
  for (const Tensor<float>& held : {pairs, table}) {
    const std::vector largest = max(held, -1).to_vector();
    eval(held);
    EXPECT_EQ(max(held, -1).to_vector(), largest);
  }
}

TEST_P(OneTensor, NeverShowsTwoScans) {
  for (const Shape& shape : {Shape{2, 5000}, Shape{5000, 70}}) {
    const Tensor held = cumsum(rough(shape));
    const std::vector largest = max(held, 0).to_vector();
    eval(held);
    EXPECT_EQ(max(held, 0).to_vector(), largest);
  }
}

using IndexErrors = OnEveryDevice;
KILN_ON_EVERY_DEVICE_FUSED(IndexErrors);

TEST_P(IndexErrors, ReachEveryReadThatDependsOnThemAndNoOther) {
  const Tensor x = tensor<int>({1, 2, 3});
  const Tensor bad = take(x, tensor<int>({0, 7}));
  const Tensor good = take(x, tensor<int>({0, -1}));
  eval(bad, good);
  const Tensor later = bad + 1;
  const Tensor unrelated = good + 1;
  eval(later, unrelated);
  for (const Tensor<int>& read : {bad, bad, later, later.to(kiln::device("cpu"))}) {
    EXPECT_THAT([&] { return read.to_vector(); }, ThrowsMessage<IndexError>(HasSubstr("7")));
  }
  EXPECT_THAT(good.to_vector(), ElementsAre(1, 3));
  EXPECT_THAT(unrelated.to_vector(), ElementsAre(2, 4));
}

TEST_P(IndexErrors, AreRememberedThroughLongLoopsInBoundedMemory) {
  const Tensor x = tensor<int>({1, 2, 3});
  Tensor total = tensor<int>({0});
  const std::int64_t before = stats().live_bytes;
  for (int i = 0; i < 600; ++i) {
    total += take(x, tensor<int>({i == 300 ? 3 : 1}));
    eval(total);
    if (i == 299) {
      EXPECT_EQ(total.item(), 600);
    }
  }
  EXPECT_LT(stats().live_bytes - before, 100 * 8);
  EXPECT_THROW((void)total.item(), IndexError);
}

}  // namespace
}  // namespace kiln::test
