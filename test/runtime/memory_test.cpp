#include "fixtures.hpp"
#include "runtime/graph/pending.hpp"

namespace kiln::test {
namespace {

using Memory = OnNewDevice;

TEST_F(Memory, IsUpdatedInPlace) {
  Tensor x = filled({n}, 1);
  const Tensor y = filled({n}, 2);
  reset_stats();
  x += y;
  eval(x);
  x(5) = 9;
  EXPECT_THAT(x.to_vector(), testing::Contains(3).Times(n - 1));
  EXPECT_LT(stats().peak_bytes - stats().live_bytes, bytes);
}

TEST_F(Memory, OfTemporariesIsFreedAtTheirLastUse) {
  const OptionsScope unfused({.fuse = false});
  const Tensor x = filled({n}, 0);
  Tensor y = x;
  for (int i = 0; i < 30; ++i) y = y + 1;
  reset_stats();
  const std::int64_t before = stats().live_bytes;
  EXPECT_THAT(y.to_vector(), Each(30));
  EXPECT_LE(stats().peak_bytes - before, 2 * bytes);
  EXPECT_EQ(stats().live_bytes - before, bytes);
}

TEST_F(Memory, IsReusedUntilItIsTrimmed) {
  for (int i = 0; i < 3; ++i) (void)filled({n - i}, 0);
  EXPECT_EQ(stats().device_allocations, 1);
  device.trim();
  (void)filled({n}, 0);
  EXPECT_EQ(stats().device_allocations, 2);
}

TEST_F(Memory, RunsOutWithTheSizesAndLosesNothing) {
  limit_memory(4 * bytes);
  (void)filled({3 * n}, 0);  // idle, and in the way
  const Tensor x = filled({2 * n}, 1);
  Tensor other = filled({n}, 2);
  const Tensor y = x + 1;
  EXPECT_THAT([&] { eval(y); },
              ThrowsMessage<OutOfMemory>(
                  AllOf(HasSubstr("131072"), HasSubstr("196608"), HasSubstr("262144"))));
  EXPECT_THAT(x.to_vector(), Each(1));
  other = {};
  EXPECT_THAT(y.to_vector(), Each(2));
}

TEST_F(Memory, FillsItsLimitToTheLastByte) {
  limit_memory(bytes + 64);
  EXPECT_THAT(filled({n + 16}, 1).to_vector(), Each(1));
  EXPECT_THROW((void)filled({n + 17}, 1), OutOfMemory);
}

TEST_F(Memory, RefusesAnAbsurdSize) {
  EXPECT_THROW(eval(ones<float>({std::int64_t{1} << 50})), OutOfMemory);
}

TEST(MemoryLimit, ComesFromTheEnvironment) {
  const VariableScope limit("KILN_MEMORY_LIMIT", "1024");
  const DeviceScope scope(FaultyDevice().device);
  EXPECT_THAT([] { return filled({257}, 0); },
              ThrowsMessage<OutOfMemory>(HasSubstr("KILN_MEMORY_LIMIT is 1024")));
  const VariableScope nonsense("KILN_MEMORY_LIMIT", "lots");
  EXPECT_THROW((void)kiln::device("cpu"), ValueError);
}

using Laziness = OnNewDevice;

TEST_F(Laziness, AMillionStepsNeedFewKernelsAndNoDeepStack) {
  for (const bool read : {false, true}) {
    Tensor v = zeros<int>({4});
    for (int i = 0; i < 1'000'000; ++i) v = v + 1;
    if (!read) continue;
    EXPECT_LE(stats().kernels_compiled, 3);
    EXPECT_THAT(v.to_vector(), Each(1'000'000));
  }
}

TEST_F(Laziness, ADeepGraphIsDestroyedWithoutRecursion) {
  const std::int64_t before = stats().live_bytes;
  {
    detail::Handle chain = detail::handle_of(filled({4}, 0));
    const detail::ir::Type type = detail::runtime::type_of(chain);
    for (int i = 0; i < 1'000'000; ++i) {
      chain = detail::runtime::record(detail::ir::op::Reshape{}, type, {&chain, 1});
    }
  }
  EXPECT_EQ(stats().live_bytes, before);
}

TEST_F(Laziness, BoundsTensorsThatAreNeverAssigned) {
  std::optional<Tensor<int>> v = zeros<int>({4});
  for (int i = 0; i < 3000; ++i) v.emplace(Tensor(*v + 1));
  EXPECT_GT(stats().kernels_launched, 0);
  EXPECT_THAT(v->to_vector(), Each(3000));
}

TEST_F(Laziness, CutsALoopOfSeveralStatementsAtOnePlace) {
  Tensor a = filled<unsigned>({64}, 1);
  Tensor b = filled<unsigned>({64}, 2);
  unsigned x = 1;
  unsigned y = 2;
  const auto step = [](auto& p, auto& q) {
    p = (p * 3U) + q;
    q = (q ^ p) - 7U;
    p = ~p + (q >> 3U);
    q = q + (p & 255U) + 1U;
  };
  for (int i = 0; i < 3000; ++i) {
    step(a, b);
    step(x, y);
  }
  EXPECT_LE(stats().kernels_compiled, 4);
  EXPECT_THAT(a.to_vector(), Each(x));
  EXPECT_THAT(b.to_vector(), Each(y));
}

/// Descends through ever fewer elements and back, as a multigrid cycle does. Each level adds 200.
Tensor<int> cycle(Tensor<int> u) {
  for (int i = 0; i < 10; ++i) u = ((u + 9) ^ 0) + 1;
  if (u.size() > 64) u(slice({}, {}, 2)) = cycle(u(slice({}, {}, 2)));
  for (int i = 0; i < 10; ++i) u = ((u + 9) | 0) + 1;
  return u;
}

TEST_F(Laziness, CutsEveryTurnOfALongCycleWhereItCutTheFirst) {
  const auto plans_for = [](int turns) {
    const std::int64_t before = stats().plans_made;
    Tensor u = filled<int>({64 << 7}, 0);
    for (int i = 0; i < turns; ++i) u = cycle(std::move(u));
    const std::vector<int> values = u.to_vector();
    EXPECT_THAT(std::vector(values.begin(), values.begin() + 3),
                ElementsAre(turns * 1600, turns * 200, turns * 400));
    return stats().plans_made - before;
  };
  EXPECT_LE(plans_for(3), 12);  // a turn is five pieces
  EXPECT_LE(plans_for(20), 1);
  EXPECT_EQ(plans_for(20), 0);
}

TEST_F(Laziness, BoundsAShortChainBesideALongCycle) {
  Tensor u = filled<int>({256}, 0);
  Tensor turns = filled<int>({4}, 0);
  for (int i = 0; i < 700; ++i) {
    u = cycle(std::move(u));
    turns += 1;
  }
  EXPECT_LE(detail::handle_of(turns).get()->depth, 300);
  EXPECT_THAT(turns.to_vector(), Each(700));
}

TEST_F(Laziness, DoesNotCutTwoShortLoopsAtEveryTurn) {
  Tensor a = filled<int>({4}, 0);
  Tensor b = filled<int>({5}, 0);
  for (int i = 0; i < 145; ++i) {
    a -= 1;
    b -= 1;
  }
  // It is long enough to tell its place in the program by itself, but not deep.
  const auto step = [](Tensor<int>& x) {
    std::vector<Tensor<int>> terms;
    terms.reserve(8);
    for (int i = 0; i < 8; ++i) terms.emplace_back((((x & 0) ^ i) | 1) >> 3);
    x = ((((terms[0] + terms[1]) + terms[2]) + terms[3]) +
         (((terms[4] + terms[5]) + terms[6]) + terms[7])) +
        x + 1;
  };
  for (int i = 0; i < 200; ++i) {
    step(a);
    step(b);
  }
  EXPECT_LT(stats().kernels_launched, 200);
  EXPECT_THAT(a.to_vector(), Each(55));
  EXPECT_THAT(b.to_vector(), Each(55));
}

TEST_F(Laziness, DoesNotCutALoopAtATableOfPairs) {
  Tensor x = filled({256}, 1);
  Tensor<float> pairs;
  const std::int64_t before = stats().live_bytes;
  for (int i = 0; i < 200; ++i) {
    pairs = x(slice(), newaxis) - x;
    pairs = abs(pairs);
    x = x + max(pairs, 1) + 1;
  }
  EXPECT_THAT(x.to_vector(), Each(201));
  EXPECT_LT(stats().peak_bytes - before, 256 * 256 * 4);
}

TEST_F(Laziness, AddsManyFreshTensorsInTheRoomOfEight) {
  limit_memory(8 * bytes);
  Tensor total = zeros<float>({n});
  for (int i = 0; i < 500; ++i) total += filled({n}, 1);
  EXPECT_THAT(total.to_vector(), Each(500));
  EXPECT_LE(stats().kernels_compiled, 5);
}

TEST_F(Laziness, KeepsManySumsOfFreshTensorsInTheRoomOfEight) {
  limit_memory(8 * bytes);
  std::vector<Tensor<float>> sums;
  for (int i = 0; i < 500; ++i) {
    const Tensor fresh = filled({n}, static_cast<float>(i));
    sums.push_back(sum(fresh));
  }
  for (int i = 0; i < 500; ++i) EXPECT_EQ(sums[i].item(), i * n);
}

TEST_F(Laziness, RunsPendingWorkBeforeItRunsOutOfMemory) {
  limit_memory(8 * bytes);
  const Tensor total = sum(filled({5 * n}, 1));
  EXPECT_THAT(filled({5 * n}, 2).to_vector(), Each(2));
  EXPECT_EQ(total.item(), 5 * n);
}

TEST_F(Laziness, LeavesAloneWorkThatWouldFreeNothing) {
  limit_memory(4 * bytes);
  Tensor x = filled({n}, 1);
  for (int i = 0; i < 10; ++i) x = x * 2;
  EXPECT_THAT(x.to_vector(), Each(1024));
  EXPECT_EQ(stats().kernels_launched, 1);
}

TEST_F(Laziness, ReportsAFailureAtTheReadAndNotAtAnAssignment) {
  faults->compilation.arm(0);
  Tensor v = zeros<int>({4});
  for (int i = 0; i < 400; ++i) v = v + 1;
  EXPECT_THROW(eval(v), DeviceError);
  faults->compilation.disarm();
  EXPECT_THAT(v.to_vector(), Each(400));
}

TEST_F(Laziness, TriesAGraphThatFailsLessAndLessOften) {
  int calls = 0;
  const CustomOp op = custom_op("fail", {.shape = [](auto in) { return std::vector{in[0]}; },
                                         .host =
                                             [&](auto, auto) {
                                               ++calls;
                                               throw std::runtime_error("planted");
                                             }});
  Tensor<int> v = op(filled<int>({4}, 0));
  for (int i = 0; i < 20'000; ++i) v = v + 1;
  EXPECT_THAT([&] { eval(v); }, ThrowsMessage<std::exception>(HasSubstr("planted")));
  // Each attempt plans the whole graph, so their lengths must grow geometrically.
  EXPECT_LE(calls, 10);
}

/// Fails each call of one kind in turn, in a plan of several steps that overwrites its inputs.
template <class Expected>
void fail_every_call(Fault Faults::* kind, bool needs_new_device) {
  const OptionsScope unfused({.fuse = false});
  FaultyDevice faulty;
  int failures = 0;
  for (bool failed = true; failed; failures += failed ? 1 : 0) {
    if (needs_new_device) faulty = FaultyDevice();
    const DeviceScope scope(faulty.device);
    const std::int64_t live = stats().live_bytes;
    {
      const Tensor kept = filled({n}, 2);
      Tensor x = filled({n}, 1);
      Tensor y = filled({n}, 5);
      x += kept;
      y *= x;
      const Tensor total = sum(y - kept) + 1;
      faulty.device.trim();
      (*faulty.faults.*kind).arm(failures);
      try {
        eval(x, y, total);
        failed = false;
      } catch (const Expected&) {
        EXPECT_THAT(kept.to_vector(), Each(2));
      }
      (*faulty.faults.*kind).disarm();
      EXPECT_THAT((y + 0).to_vector(), Each(15)) << failures;
      EXPECT_THAT(x.to_vector(), Each(3)) << failures;
      EXPECT_EQ(total.item(), (13 * n) + 1) << failures;
    }
    EXPECT_EQ(stats().live_bytes, live) << failures;
  }
  EXPECT_GE(failures, 2);
}

TEST(Failures, OfEachAllocationLoseNothing) {
  fail_every_call<OutOfMemory>(&Faults::allocation, false);
}
TEST(Failures, OfEachCompilationLoseNothing) {
  fail_every_call<DeviceError>(&Faults::compilation, true);
}
TEST(Failures, OfEachLaunchLoseNothing) { fail_every_call<DeviceError>(&Faults::launch, false); }

}  // namespace
}  // namespace kiln::test
