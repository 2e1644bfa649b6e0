#include <thread>

#include "fixtures.hpp"

namespace kiln::test {
namespace {

TEST(Devices, AreFoundByIdAndByBackEnd) {
  ASSERT_FALSE(devices().empty());
  EXPECT_EQ(devices()[0], device("cpu"));
  EXPECT_TRUE(device("cpu").supports<double>());
  for (const Device& listed : devices()) {
    EXPECT_EQ(device(listed.id()), listed);
    EXPECT_EQ(device(listed.backend()).id(), listed.backend() + ":0");
    EXPECT_GT(listed.memory(), 0);
    EXPECT_NE(listed.name(), "");
  }
}

TEST(Devices, SayWhyOneIsMissing) {
  EXPECT_THAT([] { return device("cpu:7"); },
              ThrowsMessage<DeviceError>(AllOf(HasSubstr("cpu:7"), HasSubstr("cpu:0"))));
  EXPECT_THAT([] { return device("cuda:99"); }, ThrowsMessage<DeviceError>(HasSubstr("cuda has")));
  for (const char* name : {"", "tpu", "cpu:", "cpu:0:0", "CPU"}) {
    EXPECT_THROW((void)device(name), DeviceError) << name;
  }
}

TEST(Devices, ScopesNestAndBelongToOneThread) {
  const Device initial = current_device();
  const Device a = FaultyDevice().device;
  const Device b = FaultyDevice().device;
  const auto in_a_new_thread = [&] {
    Device seen = initial;
    std::thread([&] { seen = current_device(); }).join();
    return seen;
  };
  {
    const DeviceScope outer(a);
    {
      const DeviceScope inner(b);
      EXPECT_EQ(zeros<float>({2}).device(), b);
    }
    EXPECT_EQ(in_a_new_thread(), initial);
    set_default_device(b);
    EXPECT_EQ(in_a_new_thread(), b);
    EXPECT_EQ(current_device(), a);
  }
  EXPECT_EQ(current_device(), b);
  set_default_device(initial);
}

TEST(Options, AreInheritedAndBelongToOneThread) {
  const OptionsScope outer({.contract = false});
  {
    const OptionsScope inner({.deterministic = true});
    EXPECT_FALSE(detail::current_options().contract);
    EXPECT_TRUE(detail::current_options().deterministic);
    std::thread([] { EXPECT_TRUE(detail::current_options().contract); }).join();
  }
  EXPECT_FALSE(detail::current_options().deterministic);
}

TEST(Transfers, GoBetweenAnyTwoDevices) {
  for (const Device& from : test_devices()) {
    const DeviceScope scope(from);
    const Tensor x = tensor<int>({1, 2, 3});
    for (const Device& to : test_devices()) {
      reset_stats();
      const Tensor moved = x.to(to);
      EXPECT_EQ(moved.device(), to);
      EXPECT_THAT(moved.to_vector(), ElementsAre(1, 2, 3));
      EXPECT_THAT((x.to(to) + moved).to_vector(), ElementsAre(2, 4, 6));
      EXPECT_EQ(stats().transfers, from == to ? 0 : 1) << from << " to " << to;
      EXPECT_THAT(filled({0, 2}, 0).to(to).to_vector(), ElementsAre());
    }
    EXPECT_THAT(x.to_vector(), ElementsAre(1, 2, 3));
  }
}

TEST(Transfers, LetTwoDevicesOfOneBackEndWorkTogether) {
  std::vector<Device> pair = devices();
  std::erase_if(pair, [](const Device& device) { return device.backend() != "opencl"; });
  if (pair.size() < 2) GTEST_SKIP() << "needs two OpenCL devices, as the CTest two-devices sets up";
  const Tensor a = tensor<int>({1, 2, 3}).to(pair[0]);
  const Tensor b = tensor<int>({10, 20, 30}).to(pair[1]);
  eval(a, b);
  reset_stats();
  for (int round = 0; round < 4; ++round) {
    const DeviceScope scope(pair[round % 2]);
    const Tensor total = a + b;
    EXPECT_EQ(total.device(), pair[round % 2]);
    EXPECT_THAT(total.to_vector(), ElementsAre(11, 22, 33));
  }
  EXPECT_EQ(stats().transfers, 2);
}

using Placement = OnNewDevice;

TEST_F(Placement, FollowsTheOperands) {
  const Tensor x = tensor<int>({1, 2, 3, 4}, {2, 2});
  const Tensor index = tensor<int>({1});
  const Tensor lazy = ones<int>({2});
  const DeviceScope elsewhere("cpu");
  for (const Tensor<int>& y : {Tensor(x * 2), take(x, index), Tensor(lazy + 1), pad(x, {{1, 1}})}) {
    EXPECT_EQ(y.device(), device);
    eval(y);
  }
  EXPECT_EQ(stats().transfers, 0);
}

TEST_F(Placement, OfOperandsThatAreApartIsTheCurrentDevice) {
  const Tensor here = tensor<int>({1, 2}) * 2;
  const DeviceScope second(FaultyDevice().device);
  const Tensor there = arange<int>(2);
  const DeviceScope third("cpu");
  for (int i = 0; i < 3; ++i) {
    const Tensor y = here + there + i;
    EXPECT_EQ(y.device(), kiln::device("cpu"));
    EXPECT_THAT(y.to_vector(), ElementsAre(2 + i, 5 + i));
  }
  EXPECT_EQ(stats().transfers, 2);
}

TEST_F(Placement, ACopyDoesNotSeeALaterWrite) {
  Tensor x = filled({64}, 1);
  const Tensor before = x.to(kiln::device("cpu"));
  eval(before);
  x += 1;
  eval(x);
  EXPECT_THAT(x.to(kiln::device("cpu")).to_vector(), Each(2));
  EXPECT_THAT(before.to_vector(), Each(1));
}

TEST_F(Placement, MovingBackAndForthKeepsNoTrail) {
  const Tensor first = filled({256}, 0);
  const std::int64_t live = stats().live_bytes;
  Tensor x = first;
  for (int i = 0; i < 1000; ++i) x = x.to(i % 2 == 0 ? kiln::device("cpu") : device);
  EXPECT_THAT(x.to_vector(), Each(0));
  EXPECT_LE(stats().live_bytes - live, 2 * 1024);
}

TEST(Fallback, RunsDoublesOnTheCpuOrThrows) {
  const Device device = FaultyDevice({.has_double = false}).device;
  EXPECT_FALSE(device.supports<std::complex<double>>());
  EXPECT_TRUE(device.supports<std::int64_t>());
  const DeviceScope scope(device);
  const Tensor x = tensor<float>({1, 2});
  const Tensor y = astype<double>(x) + 1e-10;
  reset_stats();
  {
    const OptionsScope strict({.fallback = false});
    EXPECT_THAT([&] { eval(y); }, ThrowsMessage<DeviceError>(HasSubstr("double")));
    EXPECT_THAT((x * 2).to_vector(), ElementsAre(2, 4));
  }
  EXPECT_THAT(y.to_vector(), ElementsAre(1 + 1e-10, 2 + 1e-10));
  EXPECT_EQ(y.device(), device);
  EXPECT_EQ(stats().fallbacks, 1);

  const Tensor z = astype<float>(y);
  eval(z);
  EXPECT_THAT((z + x).to_vector(), ElementsAre(2, 4));
  EXPECT_EQ(stats().fallbacks, 2);
}

}  // namespace
}  // namespace kiln::test
