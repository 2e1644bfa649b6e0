// Runs of short kernels that a device queues with one call.

#include <gmock/gmock.h>

#include <kiln/kiln.hpp>
#include <thread>

#include "support/devices.hpp"
#include "support/faulty_device.hpp"

namespace kiln::test {
namespace {

using testing::Each;

constexpr int length = 100;

Tensor<int> stored(int value) {
  Tensor x = full<int>(length, value);
  eval(x);
  return x;
}

/// Adds 10 `step` in four kernels, the first of which overwrites `x`.
void advance(Tensor<int>& x, int step) {
  const OptionsScope unfused{{.fuse = false}};
  for (int i = 1; i <= 4; ++i) x += i * step;
  eval(x);
}

TEST(CommandGraphs, AreOneCallThatCountsEachKernel) {
  const FaultyDevice faulty({.has_command_graphs = true});
  const DeviceScope scope{faulty.device};
  Tensor x = stored(0);
  reset_stats();
  faulty.faults->launch.arm(1);
  advance(x, 1);
  EXPECT_EQ(stats().kernels_launched, 4);
  EXPECT_THAT(x.to_vector(), Each(10));
}

TEST(CommandGraphs, LoseNothingWhenTheyFail) {
  for (int calls = 0; calls < 2; ++calls) {
    const FaultyDevice faulty({.has_command_graphs = true});
    const DeviceScope scope{faulty.device};
    const OptionsScope unfused{{.fuse = false}};
    Tensor x = stored(1);
    const Tensor at = stored(3);
    x = (x + 1) * 2 + 3;
    x = (take(x, at) + 1) * 2 + 3;  // its report is zeroed, which starts a second command graph
    faulty.faults->launch.arm(calls);
    EXPECT_THROW(eval(x), DeviceError);
    faulty.faults->launch.disarm();
    EXPECT_THAT(x.to_vector(), Each(19));
  }
}

TEST(CommandGraphs, MakeSeveralTripsOfALoopAndLoseNoneWhenTheyFail) {
  // A scan cannot be a stage, so each turn is a launch.
  const auto loop = [](const Tensor<int>& x) {
    return fori_loop(0, 75, x, [](const auto& i, const auto& old) {
      return astype<int>(flip(cumsum(old), 0) % 7 + i);
    });
  };
  const std::vector<int> expected = loop(stored(1)).to_vector();
  int failures = 0;
  for (int calls = 0; calls == failures; ++calls) {
    const FaultyDevice faulty({.has_command_graphs = true});
    const DeviceScope scope{faulty.device};
    const Tensor x = loop(stored(1));
    faulty.faults->launch.arm(calls);
    try {
      eval(x);
    } catch (const DeviceError&) {
      ++failures;
    }
    faulty.faults->launch.disarm();
    EXPECT_EQ(x.to_vector(), expected) << "after " << calls << " calls";
  }
  EXPECT_THAT(failures, testing::AllOf(testing::Gt(1), testing::Lt(20)));
}

TEST(CommandGraphs, HoldLittleOfALimitedMemory) {
  const FaultyDevice faulty({.has_command_graphs = true});
  const DeviceScope scope{faulty.device};
  const OptionsScope unfused{{.fuse = false}};
  faulty.limit_memory(std::int64_t{8} * length * sizeof(int));
  const Tensor x = stored(0);
  Tensor y = x;
  for (int i = 0; i < 20; ++i) y = flip(y, 0) * x + 1;
  EXPECT_THAT(y.to_vector(), Each(1));
}

using CommandGraphsOnDevices = OnEveryDevice;
KILN_ON_EVERY_DEVICE_FUSED(CommandGraphsOnDevices);

TEST_P(CommandGraphsOnDevices, TakeNewScalarsAndBuffersFromEveryThread) {
  const Device device = current_device();
  const auto work = [&](int start) {
    const DeviceScope scope{device};
    Tensor x = stored(start);
    for (int step = 1; step <= 200; ++step) advance(x, step);
    EXPECT_THAT(x.to_vector(), Each(start + (10 * 200 * 201 / 2)));
  };
  const std::jthread first(work, 1);
  const std::jthread second(work, 2);
  work(3);
}

}  // namespace
}  // namespace kiln::test
