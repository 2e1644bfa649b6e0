#include <atomic>
#include <barrier>
#include <thread>

#include "fixtures.hpp"

namespace kiln::test {
namespace {

constexpr int threads = 8;

void in_parallel(const std::function<void(int)>& body) {
  std::barrier start(threads);
  std::vector<std::jthread> started;
  started.reserve(threads);
  for (int i = 0; i < threads; ++i) {
    started.emplace_back([&, i] {
      start.arrive_and_wait();
      body(i);
    });
  }
}

using Threads = OnEveryDevice;
KILN_ON_EVERY_DEVICE_FUSED(Threads);

TEST_P(Threads, ComputeOnTensorsOfTheMainThreadWithNoSetUp) {
  const Tensor x = filled<int>({1000}, 3);
  for (int round = 0; round < 20; ++round) {
    const auto expression = x + round;
    const Tensor pending = expression * 2;
    in_parallel([&](int i) {
      if (i % 2 == 0) eval(pending);
      EXPECT_THAT((pending + i).to_vector(), Each((2 * (3 + round)) + i));
      EXPECT_THAT(expression.to_vector(), Each(3 + round));
    });
  }
}

TEST_P(Threads, AndForkLeaveTheChildTheCpu) {
  const Tensor x = filled<int>({1 << 20}, 3);
  ASSERT_EQ(sum(x).item(), 3 << 20);
  const pid_t child = start_child([&] {
    bool right = false;
    try {
      right = sum(x).item() == 3 << 20 && device().backend() == "cpu";
    } catch (const DeviceError&) {
      right = device().backend() != "cpu";
    }
    const DeviceScope cpu("cpu");
    return right && max(arange<int>(1 << 20)).item() == (1 << 20) - 1;
  });
  EXPECT_EQ(wait_for(child), 0);
  EXPECT_EQ(sum(x).item(), 3 << 20);
}

using SharedDevice = OnNewDevice;

TEST_F(SharedDevice, CompilesAndCopiesOnceForAllThreads) {
  const Tensor x = [] {
    const DeviceScope cpu("cpu");
    return filled<int>({1000}, 3);
  }();
  in_parallel([&](int i) { EXPECT_THAT((x.to(device) * i).to_vector(), Each(3 * i)); });
  EXPECT_EQ(stats().kernels_compiled, 1);
  EXPECT_EQ(stats().transfers, 1);
}

TEST_F(SharedDevice, LetsOneThreadFlushAnothersWork) {
  constexpr int n = 1024;
  limit_memory(128 * n * 4);
  const std::int64_t live = stats().live_bytes;
  in_parallel([&](int i) {
    const DeviceScope scope(device);
    Tensor total = filled<int>({n}, 0);
    std::vector<Tensor<int>> largest;
    for (int step = 0; step < 200; ++step) {
      largest.push_back(max(filled<int>({n}, step)));
      total += i;
      if (step % 2 == 0) eval(total);
    }
    EXPECT_THAT(total.to_vector(), Each(200 * i));
    for (int step = 0; step < 200; ++step) EXPECT_EQ(largest[step].item(), step);
  });
  EXPECT_EQ(stats().live_bytes, live);
}

TEST_F(SharedDevice, SurvivesAForkWhileOtherThreadsEvaluate) {
  const Tensor lazy = arange<int>(1000);
  const auto compute = [&] { return max(lazy * 2).item() == 1998; };
  ASSERT_TRUE(compute());
  const std::jthread busy([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) EXPECT_TRUE(compute());
  });
  for (int i = 0; i < 20; ++i) EXPECT_EQ(wait_for(start_child(compute)), 0);
}

}  // namespace
}  // namespace kiln::test
